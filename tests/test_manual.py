"""The docs' snippets and the tutorials run, and their own assertions hold."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets(page, empty_folder):
    (empty_folder / "page.py").write_text("\n".join(snippets(page)))
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("script", sorted(ROOT.glob("tutorials/*.py")), ids=lambda script: script.name)
def test_tutorial(script, empty_folder):
    assert "assert " in script.read_text()
    runpy.run_path(str(script), run_name="__main__")


def test_the_api_reference_is_current():
    assert runpy.run_path(str(ROOT / "docs" / "make.py"))["api_reference"]() == (ROOT / "docs" / "api.md").read_text()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)
