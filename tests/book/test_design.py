"""The page's design: its margins, its folds, its size, its printed form and its accessibility."""

import shutil
import subprocess

import pytest
from browser import HTML, PHONE, ROOT, visit
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from required import stop_for_lack_of

CHAPTER = "chapters/2d-bias-and-variance"
AXE = "axe-core@4.14.1"
SERIOUS_FINDINGS = """async () => (
  await axe.run({preload: false, resultTypes: ["violations"]})).violations
  .filter(({impact}) => ["serious", "critical"].includes(impact))
  .flatMap(({id, nodes}) => nodes.map((node) => `${id}: ${node.html.slice(0, 120)}`))"""


@pytest.fixture(scope="module")
def axe():
    if not shutil.which("npm"):
        stop_for_lack_of("npm", "bash tools/lint_javascript.sh")
    folder = ROOT / "_build/axe"
    subprocess.run(["npm", "install", "--prefix", folder, "--prefer-offline", AXE], check=True)
    return folder / "node_modules/axe-core/axe.min.js"


@pytest.mark.sample
def test_the_site_is_small():
    sizes = {path: path.stat().st_size for path in HTML.rglob("*") if path.is_file()}
    assert sum(sizes.values()) < 41e6
    assert [path.name for path in HTML.rglob("*.html") if sizes[path] > 1.5e6] == []


@pytest.mark.sample
def test_notes_and_the_lectures_numbers_flank_the_text_where_there_is_room(browser):
    with visit(browser, CHAPTER) as chapter:
        page = chapter.page
        text = page.locator("article section > p").first.bounding_box()
        note = page.locator(".note.short > p").first
        assert note.bounding_box()["x"] > text["x"] + text["width"]
        for number in (".lecture > .eqno", ".lecture-number"):
            box = page.locator(f"{number}:visible").first.bounding_box()
            assert box["x"] + box["width"] < text["x"]
        chapter.resize(PHONE)
        expect(note).to_be_hidden()


def test_one_button_shows_the_folded_code(browser):
    with visit(browser, CHAPTER) as chapter:
        page = chapter.page
        folds = page.locator("section > details.fold")
        expect(folds.locator("visible=true")).to_have_count(0)
        page.get_by_role("button", name="Show all code").click()
        expect(folds.locator("pre:visible").last).to_be_visible()
        page.get_by_role("button", name="Show less code").click()
        expect(folds.locator("visible=true")).to_have_count(0)


@pytest.mark.chromium_only("print styles on the screen")
@pytest.mark.parametrize("name", ["5-confidence-intervals", "8-batches-and-momentum", "api"])
def test_paper_holds_every_note_and_the_whole_of_every_formula(browser, name):
    with visit(browser, f"chapters/{name}") as opened:
        page = opened.page
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        opened.resize({"width": 700, "height": 1000})  # A4, less its margins
        for wanted in page.locator("section > .note > p, div.math[id]").all():
            assert wanted.is_visible()
        formulas = page.locator("mjx-container[display]:visible")
        excess = formulas.evaluate_all("(l) => l.map((e) => e.scrollWidth - e.clientWidth)")
        assert max(excess) <= 2


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("name", ["tour", "2d-bias-and-variance", "7-your-data", "api"])
def test_axe_finds_nothing_serious(browser, axe, name, theme):
    with visit(browser, f"chapters/{name}", color_scheme=theme) as opened:
        opened.unfold()
        opened.page.evaluate("location.hash = 'sgdlib.simulate'")  # an entry is tinted as a target
        opened.settle()
        opened.page.wait_for_timeout(1000)  # the theme takes a moment to make code focusable
        opened.page.add_script_tag(path=axe)
        assert opened.page.evaluate(SERIOUS_FINDINGS) == []


@pytest.mark.sample
def test_a_lesson_shows_its_picture_before_its_code():
    page = BeautifulSoup((HTML / f"{CHAPTER}.html").read_text("utf8"), "html.parser")
    assert page.select_one("figure.sgd-figure, .tag_parameters").name == "figure"
    assert "settings" in page.select_one(".tag_parameters").find_previous_sibling("p").text


@pytest.mark.sample
def test_a_restated_result_is_named_once():
    page = BeautifulSoup((HTML / "chapters/b-proofs.html").read_text("utf8"), "html.parser")
    assert page.select_one("blockquote.statement:-soup-contains(restated) strong").text == (
        "Proposition 2.2, restated."
    )
