"""The built book in a real browser, from file:// and with no network.

BOOK_HTML names another build than _build/html, and CHROMIUM or FIREFOX another browser.
"""

import os
import re
import subprocess
import sys
from functools import cache
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import nbformat
import numpy as np
import pytest
from browser import DESKTOP, HTML, PHONE, SHORT_PHONE, swipe, tap, visit
from matplotlib.image import imread
from playwright.sync_api import expect

from tools.chapters import PAGES

LANDING = "chapters/index"
CHAPTER = "chapters/2b-stationary-distribution"
MOVING = "iframe.sgd-sliders"
STATIC = "article figure img:not(.sgd-still img)"
SAMPLE = [LANDING, CHAPTER, "chapters/playground"]


@cache
def anchors(path):
    return set(re.findall(r'\sid="([^"]+)"', path.read_text("utf8")))


def is_broken(url):
    parts = urlsplit(url)
    if parts.scheme != "file":
        return False
    path = Path(url2pathname(parts.path))
    if not path.is_file() or HTML not in path.parents:
        return True
    return bool(parts.fragment) and unquote(parts.fragment) not in anchors(path)


def ink_contrast(element):
    """The WCAG contrast, in a screenshot, between a picture's background and its strongest ink."""
    rgb = imread(BytesIO(element.screenshot()))[..., :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    light = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    darkest, background, lightest = np.quantile(light, [0.001, 0.5, 0.999])
    return max(background / darkest, lightest / background)


def figures(page):
    """The documents inside the page's moving figures."""
    return [frame.content_frame for frame in page.locator(MOVING).all()]


def picture(figure):
    """A fingerprint of what is drawn, leaving out the controls and the read-out."""
    return hash(str(figure.locator(".plot").evaluate_all("(l) => l.map((c) => c.toDataURL())")))


def drag(page, slider, to):
    """Put a finger on the slider's thumb and pull it to a fraction of the track."""
    slider.evaluate("(e) => e.scrollIntoView({block: 'center', behavior: 'instant'})")
    slider.hover()  # waits until the slider is at rest and nothing covers it
    box, start = slider.bounding_box(), slider.evaluate("(e) => e.value / e.max")
    y = box["y"] + box["height"] / 2
    swipe(page, *((box["x"] + 12 + at * (box["width"] - 24), y) for at in (start, to)))


def marked(name):
    # The group keeps a page's tests in one worker, where they share a visit.
    marks = [pytest.mark.xdist_group(name)] + ([pytest.mark.sample] if name in SAMPLE else [])
    return pytest.param(name, marks=marks, id=Path(name).name)


@pytest.fixture(scope="class", params=[marked(name) for name in PAGES])
def shared_visit(browser, request):
    """One visit serves all the tests of a page, since typesetting it is the slow part."""
    with visit(browser, request.param) as result:
        result.unfold()
        result.settle()
        result.faults_on_loading = result.take_faults()
        yield result


@pytest.fixture
def opened(shared_visit):
    """Each test starts from the same screen, and answers for the errors and requests it causes."""
    shared_visit.set_theme("light")
    shared_visit.resize(DESKTOP)
    yield shared_visit
    assert shared_visit.take_faults() == []


class TestEveryPage:
    def test_loads_with_no_error_and_no_external_request(self, shared_visit):
        assert shared_visit.faults_on_loading == []

    def test_mathematics_is_rendered(self, opened):
        assert opened.audit("mathematics") == []

    def test_links_and_images_lead_somewhere(self, opened):
        urls = opened.page.locator("a[href]").evaluate_all("(links) => links.map((a) => a.href)")
        assert sorted(filter(is_broken, set(urls))) == []
        assert opened.audit("images") == []

    def test_figures_have_alt_text_and_captions(self, opened):
        assert opened.audit("descriptions") == []

    @pytest.mark.parametrize("theme", ["dark", "light"])
    def test_figures_and_checks_are_legible(self, opened, theme):
        opened.set_theme(theme)
        opened.settle()
        assert opened.audit("legibility") == []
        # Screenshots are slow, and the figures of one kind share their styles.
        for kind in (STATIC, MOVING):
            for element in opened.page.locator(kind).all()[:1]:
                assert ink_contrast(element) >= 4.5
                background = np.median(imread(BytesIO(element.screenshot()))[..., :3])
                assert (background < 0.5) == (theme == "dark")

    def test_controls_work_by_keyboard(self, opened):
        assert opened.audit("frames") == []
        for figure in figures(opened.page):
            expect(figure.locator("body.ready")).to_be_visible()
            for chosen in figure.locator("[type=radio]:checked").element_handles():
                before = picture(figure)
                chosen.press("ArrowRight")
                assert picture(figure) != before
                chosen.check()
            for control in figure.locator("input:not([type=radio])").all():
                expect(control).to_have_accessible_name(re.compile(r"\S"))
                start, before = control.input_value(), picture(figure)
                if control.get_attribute("type") == "checkbox":
                    there, back = "Space", "Space"
                elif start == "0":
                    there, back = "ArrowRight", "ArrowLeft"
                else:
                    there, back = "ArrowLeft", "ArrowRight"
                control.press(there)
                assert control.input_value() != start or there == "Space"
                # Neighbouring frames may look alike, but the two ends must not.
                seen = {before, picture(figure)}
                control.press(back)
                assert picture(figure) == before
                if there != "Space":
                    for key in ("Home", "End"):
                        control.press(key)
                        seen.add(picture(figure))
                    control.fill(start)
                assert len(seen) > 1, "the picture does not follow this control"

    def test_fits_a_phone(self, opened):
        opened.resize(SHORT_PHONE)
        assert opened.audit("width") == []
        assert opened.audit("labels") == []
        assert opened.audit("frames") == []

    def test_moving_figures_fit_the_screen_of_a_phone(self, opened):
        if figures(opened.page):  # laying out a long page again is slow
            opened.resize(SHORT_PHONE)
        assert opened.audit("height") == []

    @pytest.mark.chromium_only("a finger")
    def test_controls_work_by_touch(self, opened):
        opened.resize(SHORT_PHONE)
        for figure in figures(opened.page):
            for slider in figure.get_by_role("slider").all():
                start, last = slider.input_value(), slider.get_attribute("max")
                seen = {picture(figure)}
                for end, value in enumerate(["0", last]):
                    drag(opened.page, slider, to=end)
                    expect(slider).to_have_value(value)
                    seen.add(picture(figure))
                assert len(seen) > 1, "the picture does not follow this slider"
                slider.fill(start)
            for switch in figure.get_by_role("switch").all():
                before = picture(figure)
                tap(switch)
                assert picture(figure) != before
                tap(switch)


def test_five_figures_move(browser):
    pages = [(HTML / f"{name}.html").read_text("utf8") for name in PAGES]
    assert sum(page.count('<iframe class="sgd-sliders"') for page in pages) >= 5


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_holds_the_picture_and_its_slider(browser, size):
    with visit(browser, LANDING, viewport=size) as landing:
        figure = figures(landing.page)[0]
        for part in [*figure.locator(".plot").all(), figure.get_by_role("slider")]:
            box = part.bounding_box()
            assert 0 < box["y"] < box["y"] + box["height"] <= size["height"]


@pytest.mark.chromium_only("a choice of motion for each page")
def test_the_film_plays_in_view_and_waits_out_of_it(browser):
    with visit(browser, LANDING, reduced_motion="no-preference") as landing:
        figure = figures(landing.page)[0]
        button, time = figure.get_by_role("button"), figure.get_by_role("slider")
        expect(button).to_have_accessible_name("Pause")
        landing.page.evaluate("scrollTo({top: 3000, behavior: 'instant'})")
        expect(button).to_have_accessible_name("Play")
        assert time.input_value() != time.get_attribute("max")
        landing.page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
        expect(time).to_have_value(time.get_attribute("max"))
        expect(button).to_have_accessible_name("Play")


def test_with_reduced_motion_the_film_waits_for_its_button(browser):
    with visit(browser, LANDING) as landing:
        figure = figures(landing.page)[0]
        button, time = figure.get_by_role("button"), figure.get_by_role("slider")
        assert time.input_value() == time.get_attribute("max")
        button.press("Enter")
        expect(time).to_have_value(re.compile(r"^[1-9]\d?$"))
        tap(button)
        paused = time.input_value()
        landing.page.wait_for_timeout(500)
        assert time.input_value() == paused != time.get_attribute("max")


@pytest.mark.sample
def test_search_finds_a_chapter(browser):
    with visit(browser, LANDING) as landing:
        page = landing.page
        page.get_by_role("button", name="Search").first.click()
        page.locator("input[type=search]:visible").fill("coupling")
        page.keyboard.press("Enter")
        page.wait_for_url("**/search.html?q=coupling")
        page.locator(f"#search-results a[href*='{CHAPTER}']").first.click()
        page.wait_for_url(f"**/{CHAPTER}.html*")
        assert landing.errors == landing.external == []


def test_the_menu_works_on_a_phone(browser):
    with visit(browser, LANDING, viewport=PHONE, is_mobile=True) as landing:
        link = landing.page.locator(f".bd-docs-nav a[href*='{Path(CHAPTER).name}']")
        expect(link).not_to_be_in_viewport()
        tap(landing.page.locator(".primary-toggle:visible"))
        tap(link)
        landing.page.wait_for_url(f"**/{CHAPTER}.html")


def test_solutions_are_folded_until_asked_for(browser):
    with visit(browser, CHAPTER) as chapter:
        solutions = chapter.page.locator("details.solution").all()
        assert solutions
        for solution in solutions:
            text, summary = solution.locator("> p").first, solution.locator("> summary")
            expect(text).to_be_hidden()
            tap(summary)
            expect(text).to_be_visible()
            summary.press("Enter")
            expect(text).to_be_hidden()


def test_a_downloaded_notebook_runs_on_its_own(browser, tmp_path):
    with visit(browser, CHAPTER) as chapter:
        chapter.page.get_by_label("Download this page").click()
        with chapter.page.expect_download() as download:
            chapter.page.get_by_role("button", name=".ipynb").click()
        notebook = tmp_path / download.value.suggested_filename
        download.value.save_as(notebook)
    assert notebook.name == f"{Path(CHAPTER).name}.ipynb"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "papermill", notebook.name, "executed.ipynb"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    cells = nbformat.read(tmp_path / "executed.ipynb", as_version=4).cells
    shown = str([cell.get("outputs") for cell in cells])
    assert "sgd-check" in shown and "sgd-sliders" in shown
    assert "pip install" in cells[0].source
