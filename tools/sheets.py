"""Write each chapter's exercises as a notebook to hand out, in _build/sheets: `make sheets`.

A sheet holds the exercises, the cells of the chapter that their solutions rely on, and the numbers
in the chapter's cell tagged ``answers``, for a student to check against. See docs/writing.md.
"""

import re
from ast import literal_eval
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from pathlib import Path
from pprint import pformat

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from .chapters import LESSONS, ROOT
from .rerun import code_cells, names_borrowed, names_bound

Cells = list[NotebookNode]
Answers = dict[int, dict[str, float]]  # by the exercise's number, and then by the question

FOLDED = {"jupyter": {"source_hidden": True, "outputs_hidden": True}}
OPENING = """# Exercises for {title}

These go with that chapter of *SGD as a Markov chain*, and numbers in brackets refer to its
equations. Run all the cells once. The folded ones repeat the set-up from the chapter.

Where an answer is a number, put yours in place of the dots in `check_answer`, and run the cell."""
CHECKER = '''# The answers, which check_answer compares with yours
ANSWERS = {answers}


def check_answer(exercise, question, yours):
    """Say whether your number is within 2% of ours, or within 1e-6 if ours is zero."""
    if yours is ...:
        print(f"{{question}}: not answered yet")
        return
    try:
        yours = float(np.asarray(yours).item())
    except (TypeError, ValueError):
        print(f"{{question}}: give one number, such as 0.25 or 1 / 4, not {{yours!r}}")
        return
    ours = ANSWERS[exercise][question]
    right = abs(yours - ours) <= (0.02 * abs(ours) or 1e-6)
    print(f"{{question}}: {{'✓ right' if right else '✗ not within 2% of our answer'}}")'''


def split(chapter: NotebookNode) -> tuple[Cells, Cells, Cells]:
    """The cells of the text, of the exercises, and of their solutions."""
    text: Cells = []
    exercises: Cells = []
    solutions: Cells = []
    part = text
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            if cell.source.startswith(("## Exercises", "### Exercise")):
                part = exercises
            elif cell.source.startswith("#### Solution"):
                part = solutions
            elif cell.source.startswith("## "):
                part = text
        part.append(cell)
    return text, exercises, solutions


def cells_behind(names: set[str], cells: Cells) -> Cells:
    """Those of the cells that must run for the names to exist, in their order."""
    needed, wanted = [], set(names)
    for cell in reversed(code_cells(cells)):
        if wanted & names_bound(cell):
            needed.append(cell)
            wanted = (wanted - names_bound(cell)) | names_borrowed(cell)
    return deepcopy(needed[::-1])


def compute_answers(chapter: NotebookNode) -> Answers:
    report = "{n: {q: float(a) for q, a in each.items()} for n, each in answers.items()}"
    cells = [*cells_behind({"answers"}, chapter.cells), new_code_cell(f"print({report})")]
    NotebookClient(new_notebook(cells=cells, metadata=chapter.metadata)).execute()
    return literal_eval(cells[-1].outputs[0].text)


def sheet(chapter: NotebookNode, answers: Answers) -> NotebookNode:
    text, exercises, solutions = split(chapter)
    names = {"np", "sgd", "seed"}.union(*map(names_borrowed, code_cells(exercises + solutions)))
    names |= set(re.findall(r"`(\w+)", " ".join(cell.source for cell in exercises)))
    set_up = cells_behind(names, text)
    for cell in set_up:
        cell.outputs, cell.execution_count = [], None
        if cell.metadata.pop("tags", None) or cell.metadata.get("jupyter"):
            cell.metadata = FOLDED
    title = text[0].source.partition("\n")[0].removeprefix("# ")
    checker = new_code_cell(CHECKER.format(answers=pformat(answers, sort_dicts=False)))
    checker.metadata = FOLDED
    cells = [new_markdown_cell(OPENING.format(title=title)), *set_up, checker]
    for number, statement in numbered(exercises):
        cells += [*statement, new_code_cell("# Your work")]
        if calls := [f"check_answer({number}, {each!r}, ...)" for each in answers.get(number, [])]:
            cells.append(new_code_cell("\n".join(calls)))
    return new_notebook(cells=cells, metadata=chapter.metadata)


def numbered(exercises: Cells) -> list[tuple[int, Cells]]:
    """Each exercise's number and cells. Links into the book become text, as a sheet travels."""
    result: list[tuple[int, Cells]] = []
    for cell in deepcopy(exercises):
        if cell.cell_type == "markdown":
            cell.source = cell.source.removeprefix("## Exercises").strip()
            cell.source = re.sub(r"\[([^][]+)\]\([\w-]+\.(?:ipynb|md)[^)]*\)", r"\1", cell.source)
        if heading := re.search(r"^### Exercise (\d+)", cell.source, re.MULTILINE):
            cell.source = cell.source.replace("### Exercise", "## Exercise")
            result.append((int(heading[1]), []))
        if result:
            result[-1][1].append(cell)
    return result


def write_sheet(path: Path, folder: Path = ROOT / "_build/sheets") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    chapter = nbformat.read(path, as_version=4)
    nbformat.write(sheet(chapter, compute_answers(chapter)), folder / path.name)
    return folder / path.name


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for path in pool.map(write_sheet, LESSONS):
            print(path.relative_to(ROOT))
