"""Every chapter runs with other settings, and bears out what the lecture map says of it."""

import re
import subprocess
import sys

import nbformat
import pytest

from _ext.download import standalone
from tools.cells import split
from tools.chapters import CHAPTERS, LESSONS, ROOT, TOC, check_records, execute, variations
from tools.forecast import CHAPTER as TRANSFORMER
from tools.rerun import rebound_names, run_twice
from tools.store import COMPARED

each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
each_lesson = pytest.mark.parametrize("chapter", LESSONS, ids=lambda path: path.stem)

ROW = re.compile(r"^\| (.+?) \| .+ \| \[\w+\]\((.+?)\) \| (.+?) \|$", re.MULTILINE)
ENTRIES = ROW.findall((ROOT / "chapters/lecture-map.md").read_text("utf8"))

LECTURE = {
    *(f"(1.{i})" for i in range(1, 5)),
    *(f"(2.{i})" for i in (1, 3, 4, 7, 8, 11, 12, 15, 16, 18, 19, 20, 21)),
    *(f"(3.{i})" for i in (1, 2, *range(4, 11))),
    *(f"Advantage A{i}" for i in range(1, 4)),
    *(f"R{i}" for i in range(1, 5)),
    *(f"Proposition {n}" for n in ("2.2", "2.6", "B.23", "D.30")),
    *(f"Remark {n}" for n in ("2.9", "2.13", "2.17", "2.22", "3.3")),
    *(f"Definition D.{i}" for i in (1, 3, 11, 13, 16, 18)),
    *(f"A.{i}" for i in range(1, 9)),
    *("(A.9)", "Corollary 2.5", "Theorem 2.10", "Theorem 2.14", "Lemma D.4"),
}


def assert_checks_what_the_map_says(chapter, checks):
    assert checks
    labels = {label for check in checks for label in check["labels"]}
    claimed = {item for item, page, how in ENTRIES if page == chapter.name and "checked" in how}
    assert claimed <= labels


def other_settings(chapter):
    return {"seed": 1} | variations(chapter).get("other", {})


# The transformer takes minutes, so its second seed is left to the next test.
@pytest.mark.parametrize("chapter", sorted({*CHAPTERS} - {TRANSFORMER}), ids=lambda path: path.stem)
def test_one_run_with_other_settings_passes_the_mapped_checks(chapter, tmp_path):
    assert_checks_what_the_map_says(chapter, execute(chapter, tmp_path, **other_settings(chapter)))


@pytest.mark.slow
@each_chapter
def test_any_cell_runs_again(chapter, tmp_path):
    """This includes the test above, which `make test-all` therefore leaves out."""
    executed, changed = run_twice(nbformat.read(chapter, 4), tmp_path, **other_settings(chapter))
    assert changed == []
    assert_checks_what_the_map_says(chapter, check_records(executed))


def test_the_map_covers_the_lecture():
    assert {item for item, _, _ in ENTRIES} >= LECTURE


@pytest.mark.parametrize("item, page, how", ENTRIES)
def test_a_map_entry_points_to_the_page_that_states_it(item, page, how):
    text = "\n".join(cell.source for cell in nbformat.read(ROOT / "chapters" / page, 4).cells)
    if item.startswith("("):
        assert rf"\tag{{{item[1:-1]}}}" in text
    else:
        assert re.search(rf"^> \*\*(Assumption )?{re.escape(item)}(?!\d)", text, re.MULTILINE)
    words = {"defined", "assumed", "stated", "proved", "sketched", "checked"}
    assert set(re.sub(r" in \[appendix \w\]\(.+?\)", "", how).split(", ")) <= words


@each_chapter
def test_a_chapter_is_listed_and_stored_clean(chapter):
    parts = TOC["parts"]
    assert {"file": f"chapters/{chapter.stem}"} in [c for part in parts for c in part["chapters"]]
    code = [cell for cell in nbformat.read(chapter, 4).cells if cell.cell_type == "code"]
    assert "parameters" in code[0].metadata.tags
    stored = [cell for cell in code if cell.outputs or cell.execution_count]
    assert stored == [cell for cell in code if COMPARED in cell.metadata.get("tags", [])]
    assert all(output.output_type == "stream" for cell in stored for output in cell.outputs)


@each_chapter
def test_a_download_has_no_dead_link(chapter):
    def links(notebook):
        prose = "".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        return re.findall(r"\]\((\S+?\.(?:ipynb|md|html|png))", prose)

    nbformat.validate(standalone(chapter))
    assert [link for link in links(standalone(chapter)) if "://" not in link] == []
    published = links(standalone(chapter, "https://example.org/book/"))
    assert len(published) == len(links(nbformat.read(chapter, 4)))
    assert all(link.startswith("https://") for link in published)


@each_lesson
def test_run_all_does_not_end_inside_a_solution(chapter):
    """JupyterLab selects the last cell, and would unfold whatever hides it."""
    notebook = nbformat.read(chapter, 4)
    assert notebook.cells[-1] not in split(notebook)[2]


@each_chapter
def test_a_formula_in_a_box_stays_on_one_line(chapter):
    """JupyterLab would typeset the quote's next > as part of the formula."""
    cells = [cell for cell in nbformat.read(chapter, 4).cells if cell.cell_type == "markdown"]
    quoted = [line for cell in cells for line in cell.source.splitlines() if line.startswith(">")]
    assert [line for line in quoted if len(re.findall(r"\$+", line)) % 2] == []


@each_chapter
def test_no_panel_is_called_left_or_right(chapter):
    """On a phone the panels stack."""
    text = "\n".join(cell.source for cell in nbformat.read(chapter, 4).cells)
    assert re.findall(r"\b(?:Left|Right)[:,]|\b(?:left|right)(?:-hand)? panel", text) == []


@each_chapter
def test_a_chapters_own_equations_are_numbered_in_order(chapter):
    """The lecture's may come in any order, and one that moves to a side topic keeps its number."""
    text = "\n".join(cell.source for cell in nbformat.read(chapter, 4).cells)
    text, label = text.partition("## Exercises")[0], chapter.stem.partition("-")[0]
    numbers = [int(number) for number in re.findall(rf"\\tag\{{{label}\.(\d+)\}}", text)]
    assert numbers == sorted(numbers)


@each_chapter
def test_a_name_that_cells_share_is_bound_once(chapter):
    assert rebound_names(nbformat.read(chapter, 4)) == []


@each_lesson
def test_a_chapter_stores_key_numbers_for_nbval(chapter):
    cells = nbformat.read(chapter, 4).cells
    [cell] = [cell for cell in cells if COMPARED in cell.metadata.get("tags", [])]
    assert cell.execution_count and re.search(r"\d\.\d{3}", cell.outputs[0].text)


@pytest.mark.slow
def test_a_changed_formula_fails_nbval(tmp_path):
    """The fault is far too small for a simulation to see, and the checks are switched off."""
    notebook = nbformat.read(ROOT / "chapters/2c-least-squares.ipynb", 4)
    fault = (
        "import sgdlib.checks, sgdlib.theory\n"
        "sgdlib.checks.check = lambda *args, **options: None\n"
        "true_limit = sgdlib.theory.stability_limit\n"
        "sgdlib.theory.stability_limit = lambda *args, **kw: 1.0001 * true_limit(*args, **kw)"
    )
    notebook.cells.insert(0, nbformat.v4.new_code_cell(fault))
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    nbval = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env"]
    result = subprocess.run([*nbval, "changed.ipynb"], cwd=tmp_path, capture_output=True, text=True)
    assert " 1 failed" in result.stdout and "Cell outputs differ" in result.stdout
