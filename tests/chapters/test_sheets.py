"""A chapter's sheet stands alone, gives nothing away, and tells right answers from near misses."""

import re
import tomllib
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell

from tools.cells import code_cells, is_folded, split
from tools.chapters import LESSONS
from tools.sheets import checker, compute_answers, sheet, with_tolerance

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
NUMBER = re.compile(r"[-−]?\d+(?:(?:,|\{,\})\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
REFERENCE = re.compile(
    r"\((?:\d+[a-e]?|[A-F])\.\w+\)|\b[A-F]\.\d\b|\b(?:[Cc]hapter|[Aa]ppendix|[Ff]igure)\b"
    r"|(?:Proposition|Corollary|Theorem|Remark|Lemma|Definition) \w+\.\w+|\.(?:ipynb|md)\b"
)
MISTAKES = [
    pytest.param(path.stem, mistake, id=f"{path.stem}: {mistake['name']}")
    for path in sorted(Path(__file__).parent.glob("projects/*.toml"))
    for mistake in tomllib.loads(path.read_text("utf8"))["mistake"]
]


def marker(answers):
    """The sheet's own check_answer, made to return what it prints."""
    exec(checker(answers).source, names := {})

    def mark(*arguments):
        with redirect_stdout(StringIO()) as printed:
            names["check_answer"](*arguments)
        return printed.getvalue()

    return mark


def worked(chapter, answers):
    """The sheet, followed by the solutions as a student sees them."""
    notebook = sheet(chapter, answers)
    notebook.cells += [cell for cell in split(chapter)[2] if not is_folded(cell)]
    return notebook


@each_lesson
def test_a_sheet_has_every_exercise_and_no_solution_and_cites_nothing(path):
    chapter = nbformat.read(path, 4)
    _, *cells = sheet(chapter, answers={}).cells
    shown = "\n".join(cell.source for cell in cells)
    n_exercises = sum(cell.source.startswith("#### Solution") for cell in chapter.cells)
    assert shown.count("## Exercise ") == n_exercises >= 3
    assert [cell.source for cell in split(chapter)[2] if cell.source in shown] == []
    assert REFERENCE.findall(" ".join(c.source for c in cells if c.cell_type == "markdown")) == []


def test_the_checker_takes_what_is_within_the_tolerance_and_nothing_else():
    rng = np.random.default_rng(0)
    for value in (rng.choice([-1, 1], 200) * 10 ** rng.uniform(-8, 8, 200)).tolist():
        tolerance = rng.choice([0.01, 0.05, 0.3]).item()
        mark = marker({1: {"it": [value, tolerance]}})
        for miss in (-0.99, 0, 0.99, -1.01, 1.01):
            assert ("✓" in mark(1, "it", value * (1 + miss * tolerance))) == (abs(miss) < 1)
        assert "✗" in mark(1, "it", -value) and "✗" in mark(1, "it", 0)


def test_a_count_is_exact_and_no_answer_can_be_read_off():
    answers = {1: {"count": 358, "zero": 0.0, "value": 1548.7}}
    mark = marker(answers)
    assert all("✓" in mark(1, "count", each) for each in (358, 358.0, np.int64(358), np.r_[358]))
    assert "✗" in mark(1, "count", 357) and "✓" in mark(1, "zero", -1e-12)
    assert not re.search(r"\b(358|1548)\b", checker(answers).source)
    for wrong in ("1/6", [1, 2], None, np.nan):
        assert "give one finite number" in mark(1, "value", wrong)


@pytest.mark.slow
@each_lesson
def test_a_worked_solution_passes_its_checker_and_a_near_miss_fails(path, tmp_path):
    chapter = nbformat.read(path, 4)
    answers = compute_answers(chapter)
    notebook = worked(chapter, answers)
    nbformat.validate(notebook)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        "".join(out.get("text", "") for out in cell.outputs) if "outputs" in cell else cell.source
        for cell in notebook.cells
    ]
    _, *solutions = "\n".join(shown).split("#### Solution")
    mark = marker(answers)
    assert answers
    for exercise, questions in answers.items():
        written = NUMBER.findall(solutions[exercise - 1])
        numbers = [float(re.sub("[{,}]", "", each).replace("−", "-")) for each in written]
        for question, answer in questions.items():
            assert any("✓" in mark(exercise, question, each) for each in numbers), question
            value, tolerance = with_tolerance(answer)
            for side in (-1, 1):
                near_miss = value + side * (1.1 * tolerance * value or 1)
                assert "✗" in mark(exercise, question, near_miss), question


@pytest.mark.slow
@pytest.mark.parametrize("label, mistake", MISTAKES)
def test_a_projects_tests_reject_a_mistake(label, mistake, tmp_path):
    [path] = [path for path in LESSONS if path.name.startswith(f"{label}-")]
    notebook = worked(nbformat.read(path, 4), answers={})
    [cell] = [cell for cell in code_cells(notebook.cells) if mistake["right"] in cell.source]
    position = notebook.cells.index(cell)
    notebook.cells[position] = new_code_cell(
        cell.source.replace(mistake["right"], mistake["wrong"])
    )
    with pytest.raises(CellExecutionError) as error:
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert error.value.ename == "FailedCheck"
