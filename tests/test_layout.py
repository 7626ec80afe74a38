"""The checks of the package's layout can fail."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each import breaks one contract of pyproject.toml.
FAULTS = {
    "No files or folders import each other in a circle": (
        "topology/complex.py",
        "if TYPE_CHECKING:\n    import simplexnet.topology.hasse",
    ),
    "Layers of geometry": ("geometry/meshing/alpha.py", "def lazy():\n    import simplexnet.geometry.curved.mesh"),
    "A module that is imported by its name does not import its loader": (
        "io/mesh/formats/obj.py",
        "import simplexnet.io.mesh.formats.registry",
    ),
}


def test_lazy_circles_and_imports_from_a_higher_folder_break_the_contracts(tmp_path):
    pytest.importorskip("importlinter")
    shutil.copytree(ROOT / "simplexnet", tmp_path / "simplexnet", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for name, text in FAULTS.values():
        with (tmp_path / "simplexnet" / name).open("a") as file:
            file.write(f"\n{text}\n")
    lint = [sys.executable, "-c", "from importlinter.cli import lint_imports_command as run; run()"]
    report = " ".join(subprocess.run(lint, cwd=tmp_path, capture_output=True, text=True).stdout.split())
    assert [name for name in FAULTS if f"{name} BROKEN" not in report] == []
    assert f"{len(FAULTS)} broken" in report


def test_a_folder_opens_with_its_docstring_and_no_code():
    """The contracts compare the children of a folder, so they would miss a circle through its `__init__.py`."""
    for path in ROOT.glob("simplexnet/*/**/__init__.py"):
        module = ast.parse(path.read_text(encoding="utf-8"))
        assert ast.get_docstring(module) and len(module.body) == 1, path
