"""Write each chapter's exercises as a notebook to hand out, in _build/sheets: `make sheets`.

A sheet holds the chapter's section of exercises without the solutions, and can mark the numbers
in the chapter's cell tagged ``answers``. See docs/writing.md.
"""

import argparse
import ast
import inspect
import re
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from functools import partial
from pathlib import Path
from pprint import pformat

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from _ext.download import INSTALL, relinked

from . import marking
from .cells import Cells, cells_behind, code_cells, imports, names_borrowed, names_bound, split
from .chapters import LESSONS, ROOT

Answer = int | float | list[float]  # a count, an exact value, or an estimate and its tolerance
Answers = dict[int, dict[str, Answer]]  # by the exercise's number, and then by the question

TOLERANCE = 0.01  # of an exact value, which a student works to three digits
OPENING = """# Exercises for {title}

From *SGD as a Markov chain*. {install}

Run all the cells once. Where an answer is a number, put yours in place of the dots in
`check_answer`, and run that cell."""
PRINT_ANSWERS = """
print({n: {q: np.asarray(a).tolist() for q, a in each.items()} for n, each in answers.items()})"""


def compute_answers(chapter: NotebookNode) -> Answers:
    cells = [
        *deepcopy(cells_behind({"answers", "np"}, chapter.cells)),
        new_code_cell(PRINT_ANSWERS),
    ]
    NotebookClient(new_notebook(cells=cells, metadata=chapter.metadata)).execute()
    return ast.literal_eval(cells[-1].outputs[0].text)


def with_tolerance(answer: Answer) -> tuple[float, float]:
    if isinstance(answer, list):
        return answer[0], answer[1]
    return answer, 0 if isinstance(answer, int) or answer == 0 else TOLERANCE


def mark(question: str, answer: Answer) -> marking.Mark:
    """Lay the bins so that one of them holds just the numbers within the tolerance."""
    value, tolerance = with_tolerance(answer)
    edge = (
        round(marking.bin_position(value * (1 - tolerance), tolerance) % 1, 4) if tolerance else 0
    )
    return tolerance, edge, marking.fingerprint(question, value, tolerance, edge)


def checker(answers: Answers) -> NotebookNode:
    marks = {n: {q: mark(q, answer) for q, answer in each.items()} for n, each in answers.items()}
    source = f"{inspect.getsource(marking)}\n\nMARKS = {pformat(marks, sort_dicts=False)}"
    return new_code_cell(source, metadata={"jupyter": {"source_hidden": True}})


def sheet_imports(chapter: NotebookNode) -> NotebookNode:
    """Those of the chapter's imports that the exercises and their solutions use."""
    _, exercises, solutions = split(chapter)
    worked = [cell for cell in solutions if not cell.metadata.get("jupyter")]
    used = {"np", "sgd"}.union(*map(names_borrowed, code_cells(exercises + worked)))
    statements = map(ast.unparse, ast.parse(imports(chapter).source).body)
    lines = [line for line in statements if used & names_bound(new_code_cell(line))]
    return new_code_cell("\n".join(lines + ["\nseed = 0"] * ("seed" in used)))


def blanks(number: int, answers: dict[str, Answer]) -> Cells:
    """A cell to work in, and one that marks the numbers."""
    calls = []
    for question, answer in answers.items():
        _, tolerance = with_tolerance(answer)
        how = f"within {tolerance:.0%}" if tolerance else "exactly"
        calls.append(f"check_answer({number}, {question!r}, ...)  # {how}")
    return [new_code_cell(source) for source in ["# Your work", "\n".join(calls)] if source]


def sheet(chapter: NotebookNode, answers: Answers) -> NotebookNode:
    text, exercises, _ = split(chapter)
    title = text[0].source.partition("\n")[0].removeprefix("# ")
    opening = new_markdown_cell(OPENING.format(title=title, install=INSTALL))
    cells = [opening, sheet_imports(chapter), checker(answers)]
    waiting: Cells = []  # until the end of the present exercise
    for cell in deepcopy(exercises):
        if cell.cell_type == "markdown":
            source = relinked(cell.source).removeprefix("## Exercises").strip()
            cell.source = source.replace("### Exercise", "## Exercise")
            if heading := re.search(r"^## Exercise (\d+)", cell.source, re.MULTILINE):
                cells += waiting
                waiting = blanks(int(heading[1]), answers.get(int(heading[1]), {}))
        cells.append(cell)
    return new_notebook(cells=cells + waiting, metadata=chapter.metadata)


def write_sheet(path: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    chapter = nbformat.read(path, as_version=4)
    nbformat.write(sheet(chapter, compute_answers(chapter)), folder / path.name)
    return folder / path.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--for-lab", action="store_true", help="add any missing to chapters/sheets")
    folder, lessons = ROOT / "_build/sheets", LESSONS
    if parser.parse_args().for_lab:  # a sheet there may hold a student's work
        folder = ROOT / "chapters/sheets"
        lessons = [path for path in LESSONS if not (folder / path.name).exists()]
    with ProcessPoolExecutor(2) as pool:
        for path in pool.map(partial(write_sheet, folder=folder), lessons):
            print(path.relative_to(ROOT))


if __name__ == "__main__":
    main()
