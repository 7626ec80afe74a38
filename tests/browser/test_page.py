"""The web page, in a real browser. These need `chromium` on PATH."""

import io
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import simplexnet as sn
from simplexnet.plotting.style import INSIDE_OUT, MISSING

FLAGS = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Open the page of a thing, offline. It must load nothing else, and report no error."""
    page = browser.new_page(viewport={"width": 640, "height": 520}, offline=True)
    path, problems = tmp_path / "view.html", []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(thing, **options):
        sn.plot(thing, path=path, **options)
        page.goto(path.as_uri())
        page.wait_for_selector("#view[data-ready]")
        return page

    yield open_page
    page.close()
    assert not problems


def painted(page):
    """Where the middle of the view, away from the colour bar and the buttons, is not white."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    image = imread(io.BytesIO(page.locator("#view").screenshot()))
    return image[40:, :500, :3].min(axis=2) < 0.95


def slide(page, share):
    page.locator("#pose").fill(str(share))


def test_the_slider_goes_from_rest_to_deformed_and_dragging_rotates(show):
    rest = sn.torus()
    page = show(sn.PLMap(rest, rest.points * [0.5, 0.5, 0.25]))
    deformed = painted(page)
    slide(page, 0.5)
    halfway = painted(page)
    slide(page, 0)
    at_rest = painted(page)
    assert 0.01 < deformed.mean() < 0.6 * halfway.mean() < 0.4 * at_rest.mean()

    page.mouse.move(280, 200)
    page.mouse.down()
    page.mouse.move(280, 300, steps=5)
    page.mouse.up()
    turned = painted(page)
    assert (turned != at_rest).mean() > 0.03
    slide(page, 1)
    slide(page, 0)
    assert (painted(page) != turned).mean() < 0.01  # The slider leaves the camera where the user put it.


def test_a_small_volume_far_from_the_origin_looks_as_it_does_there(show):
    ball = sn.ball(2)
    page = show(ball)
    near = painted(page)
    expect(page.locator("#pose")).to_be_hidden()
    assert near.mean() > 0.1
    assert (painted(show(ball.with_points(1e-3 * ball.points + 5e6))) != near).mean() < 0.01


def test_inverted_cells_and_missing_values_have_their_own_colours(show):
    K = sn.box([0, 0], [4, 1], (4, 1))
    folded = np.c_[np.interp(K.points[:, 0], range(5), [0, 1, 2, 1.5, 3]), K.points[:, 1]] - K.points
    K = K.with_data({"u": folded, "T": np.where(K.points[:, 0] > 0, K.points[:, 1], np.nan)})
    page = show(sn.field_map(K, "T", displacement="u"))
    slide(page, 0)
    assert "inside out" in page.locator("header").inner_text() and "no value" in page.locator("header").inner_text()
    everywhere = painted(page).sum()
    image = imread(io.BytesIO(page.locator("#view").screenshot()))[40:, :500, :3]
    for color in INSIDE_OUT, MISSING:
        assert (np.abs(image - to_rgb(color)).max(axis=2) < 0.03).sum() == pytest.approx(everywhere / 4, rel=0.2)


def test_titles_and_names_stay_text(show):
    title, name = "</title></script><b>R&D</b> $title", '<a href="#top">s<sub>1</sub></a>'
    curve = sn.sphere(8, dim=1)
    page = show(curve.with_data({name: np.arange(curve.n_vertices)}), title=title, color=name)
    assert page.title() == page.locator("h1").inner_text() == title
    assert page.locator("#legend").inner_text() == f"colour: {name}"
    assert page.locator("header b, header a, sub").count() == 0
    assert painted(page).any()
