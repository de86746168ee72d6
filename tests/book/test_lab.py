"""A copy of a real chapter, used in JupyterLab as a reader would use it."""

import re
import shutil

import nbformat
import pytest
from browser import DESKTOP, ROOT
from lab import serve
from playwright.sync_api import expect

CHAPTER = "2c-least-squares.ipynb"
CELLS = nbformat.read(ROOT / "chapters" / CHAPTER, as_version=4).cells
LINKS = re.findall(r"\]\(([^)]+)\)", "".join(c.source for c in CELLS if c.cell_type == "markdown"))

pytestmark = pytest.mark.xdist_group("lab")  # one server and one run serve all these tests


def command(page, name, **arguments):
    """Do what a menu entry does, and wait until it is done."""
    script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => true)"
    page.wait_for_function(script, arg=[name, arguments])  # unlike evaluate, this has a time limit


def current_tab(page):
    tab = page.evaluate("jupyterapp.shell.currentWidget.id")
    return page.locator(f'[id="{tab}"]')


def open_file(page, name):
    command(page, "docmanager:open", path=name)
    page.wait_for_function("jupyterapp.shell.currentWidget.context.isReady")
    return current_tab(page)


def follow(page, link):
    """Click the first link with this address, and return the tab that it opens."""
    name, _, fragment = link.partition("#")
    ending = f'[href$="#{fragment}"]' if fragment else ""
    current_tab(page).locator(f'a[href*="/{name}"]{ending}').first.click()
    expect(page.locator(".lm-DockPanel-tabBar .lm-mod-current")).to_have_text(name)
    return current_tab(page)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(ROOT / "chapters", tmp_path_factory.mktemp("lab") / "chapters")


@pytest.fixture(scope="module")
def page(browser, folder):
    """JupyterLab, once the chapter has been run and saved."""
    with (
        serve(folder, home=folder.parent) as (url, token),
        browser.new_context(viewport=DESKTOP, reduced_motion="reduce") as context,
    ):
        context.set_default_timeout(300_000)
        context.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{url}lab/tree/{CHAPTER}?token={token}")
        # Run before the kernel is up, and JupyterLab asks which kernel to use.
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady")
        command(page, "notebook:run-all-cells")
        command(page, "docmanager:save")
        yield page


@pytest.fixture
def chapter(page):
    return open_file(page, CHAPTER)


def test_run_all_raises_no_alarm(page, folder):
    cells = nbformat.read(folder / CHAPTER, as_version=4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code)
    # JupyterLab paints both red, even when a cleared progress bar has left no text.
    outputs = [output for cell in code for output in cell.outputs]
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []


def test_what_was_folded_stays_folded(chapter):
    solutions, folded = [], []
    for index, cell in enumerate(CELLS):
        shown = chapter.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')
        if cell.source.startswith("#### Solution"):
            solutions.append(chapter.locator(f'.jp-Cell[data-windowed-list-index="{index + 1}"]'))
            expect(shown.locator(".jp-showHiddenCellsButton")).to_be_visible()
        if cell.metadata.get("jupyter", {}).get("source_hidden"):
            folded.append(shown.locator(".jp-InputPlaceholder"))
    assert solutions and folded
    for solution in solutions:
        expect(solution).to_be_hidden()
    for placeholder in folded:
        expect(placeholder).to_be_attached()


@pytest.mark.parametrize("kind", [r"\.ipynb#", r"references\.md#"], ids=["section", "citation"])
def test_a_link_lands_on_its_target(page, chapter, kind):
    link = next(link for link in LINKS if re.search(kind, link))
    target = follow(page, link).locator(f'[data-jupyter-id="{link.partition("#")[2]}"]')
    expect(target.first).to_be_in_viewport()


def test_the_notation_opens_rendered(page, chapter):
    expect(follow(page, "notation.md").locator("table mjx-container").first).to_be_visible()


def test_a_page_opens_rendered_from_the_list_of_files(page):
    expect(open_file(page, "lecture-map.md").locator("table").first).to_be_visible()


def test_the_api_reference_is_readable(page):
    reference = open_file(page, "api.md")
    expect(reference.get_by_role("heading", name="sgdlib.simulate(")).to_be_attached()
    expect(reference).to_contain_text("Run independent chains")
    expect(reference).not_to_contain_text("autofunction")


def test_a_captions_formula_is_typeset(chapter):
    formula = chapter.locator("figcaption math").first
    formula.scroll_into_view_if_needed()
    expect(formula).to_be_visible()


def test_the_landing_page_opens_as_a_notebook(page):
    landing = open_file(page, "index.md")
    expect(landing.get_by_role("heading", level=1)).to_be_visible()
    expect(landing.locator(".jp-CodeCell").first).to_be_attached()


def test_a_slider_moves_its_figure(chapter):
    frame = chapter.locator("iframe.sgd-sliders").first
    frame.scroll_into_view_if_needed()
    plot, slider = frame.content_frame.locator(".plot"), frame.content_frame.get_by_role("slider")
    pictures = []
    for key in ("Home", "End"):
        slider.first.press(key)
        pictures.append(plot.evaluate_all("(all) => all.map((canvas) => canvas.toDataURL())"))
    assert pictures[0] != pictures[1]
    expect(chapter.locator(".sgd-still").first).to_be_hidden()


def test_an_untrusted_copy_shows_a_still_and_a_hint(page, folder):
    notebook = nbformat.read(folder / CHAPTER, as_version=4)
    notebook.cells[0].source += "\n\nA classmate's remark."  # so our signature no longer fits
    nbformat.write(notebook, folder / "classmate.ipynb")
    copy = open_file(page, "classmate.ipynb")
    still = copy.locator(".sgd-still").first
    still.scroll_into_view_if_needed()
    expect(still.locator("img")).to_be_visible()
    assert still.locator("img").evaluate("(image) => image.naturalWidth") > 0
    expect(still.get_by_text("trust it")).to_be_visible()
    expect(copy.locator("iframe")).to_have_count(0)
