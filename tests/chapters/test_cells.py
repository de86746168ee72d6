"""A lesson's experiment is in view, and is kept apart from its illustrations and exercises."""

import builtins
import re

import nbformat
import pytest
from papermill.translators import PythonTranslator

from tools.cells import (
    code_cells,
    experiment,
    imports,
    is_folded,
    is_tagged,
    names_borrowed,
    names_bound,
    set_up,
    split,
)
from tools.chapters import LESSONS

ALWAYS_THERE = {*dir(builtins), "display", "seed"}


@pytest.fixture(params=LESSONS, ids=lambda path: path.stem)
def lesson(request):
    return nbformat.read(request.param, 4)


def title(cell):
    return cell.source.partition("\n")[0]


def borrowings(cells, names):
    return {title(cell): found for cell in cells if (found := names_borrowed(cell) & names)}


def test_the_parameters_come_first_and_in_view_and_each_is_used(lesson):
    first, *others = code_cells(lesson.cells)
    assert is_tagged(first, "parameters") and not is_folded(first)
    assert names_bound(first) <= set().union(*map(names_borrowed, others))


def test_papermill_finds_each_parameter(lesson):
    first = code_cells(lesson.cells)[0]
    found = {parameter.name for parameter in PythonTranslator.inspect(first)}
    assert found == names_bound(first), "write one name to a line, and no = in a comment"


def test_the_experiment_draws_and_is_checked_and_asks_what_if(lesson):
    code = "\n".join(cell.source for cell in experiment(lesson))
    assert "plots.show(" in code and "check(" in code
    assert any("> **What if?**" in cell.source for cell in lesson.cells)


def test_the_experiment_needs_no_illustration(lesson):
    at_hand = ALWAYS_THERE | names_bound(*set_up(lesson), *experiment(lesson))
    assert borrowings(experiment(lesson), names_bound(*code_cells(lesson.cells)) - at_hand) == {}


def test_nothing_in_view_feeds_an_illustration(lesson):
    others = [cell for cell in code_cells(lesson.cells) if cell not in experiment(lesson)]
    assert borrowings(others, names_bound(*experiment(lesson)) - {"seed"}) == {}


def test_nothing_reads_a_name_from_a_check(lesson):
    cells = code_cells(lesson.cells)
    checks = [cell for cell in cells if cell.source.startswith("# Check")]
    assert borrowings(cells, names_bound(*checks)) == {}


def test_a_solution_needs_nothing_but_its_sheet(lesson):
    _, exercises, solutions = split(lesson)
    worked = code_cells(exercises) + [c for c in code_cells(solutions) if not is_folded(c)]
    at_hand = ALWAYS_THERE | names_bound(imports(lesson), *worked)
    assert borrowings(worked, names_bound(*code_cells(lesson.cells)) - at_hand) == {}


def test_a_cell_fits_on_a_screen(lesson):
    cells = code_cells(lesson.cells)
    too_long = [c for c in cells if len(c.source.splitlines()) > (40 if is_folded(c) else 24)]
    assert list(map(title, too_long)) == []


def test_a_folded_cell_has_a_title_and_checks_are_folded_apart(lesson):
    for cell in code_cells(lesson.cells):
        assert cell.source.startswith("# ") or not is_folded(cell), cell.source
        if re.search(r"\bcheck\(", cell.source):
            assert is_folded(cell) and cell.source.startswith(("# Check", "# Tests")), title(cell)
            assert ".show(" not in cell.source, title(cell)
