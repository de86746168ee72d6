"""Each lesson's experiment runs to the end with the settings that a reader might try."""

import nbformat
import pytest

from tools.cells import experiment, set_up
from tools.chapters import LESSONS, check_records, run_papermill, variations
from tools.forecast import CHAPTER as TRANSFORMER

QUICK = [lesson for lesson in LESSONS if lesson != TRANSFORMER]  # see test_forecast.py
CASES = [
    pytest.param(lesson, name, id=f"{lesson.stem}-{name}")
    for lesson in QUICK
    for name in variations(lesson)
    if name != "other"  # with which test_chapters.py runs the whole chapter
]


@pytest.mark.parametrize("lesson", QUICK, ids=lambda path: path.stem)
def test_a_lesson_is_tried_with_other_settings_few_chains_and_outside_its_theory(lesson):
    names = variations(lesson).keys()
    assert {"other", "few"} <= names and any(name.startswith("outside") for name in names)


@pytest.mark.slow
@pytest.mark.parametrize("lesson, name", CASES)
def test_an_experiment_draws_and_is_checked_or_says_what_fails(lesson, name, tmp_path):
    """The other cells are left out, as test_cells.py shows that no setting reaches them."""
    notebook = nbformat.read(lesson, 4)
    kept = set_up(notebook) + experiment(notebook)
    notebook.cells = [cell for cell in notebook.cells if cell in kept]
    nbformat.write(notebook, path := tmp_path / "experiment.ipynb")
    (folder := tmp_path / "run").mkdir()
    executed = run_papermill(path, folder, as_reader=True, seed=1, **variations(lesson)[name])

    outputs = [output for cell in executed.cells for output in cell.outputs]
    printed = "".join(output.get("text", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "encountered in" not in printed  # NumPy's warning of an overflow or a NaN
    assert ("Outside the theory:" in printed) == name.startswith("outside")
    assert name.startswith("outside") or check_records(executed) or "Inconclusive" in printed
