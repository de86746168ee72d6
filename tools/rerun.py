"""Hold a chapter to the rule that, after Run All, any cell can be run again."""

from collections import defaultdict
from copy import deepcopy
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from .cells import code_cells, is_tagged, names_borrowed, names_bound
from .chapters import run_papermill


def rebound_names(notebook: NotebookNode) -> list[str]:
    """The names that one cell reads from another, although several cells bind them."""
    binders: dict[str, int] = defaultdict(int)
    borrowed: set[str] = set()
    for cell in code_cells(notebook.cells):
        for name in names_bound(cell):
            binders[name] += 1
        borrowed |= names_borrowed(cell)
    return sorted(name for name in borrowed if binders[name] > 1)


def run_twice(
    notebook: NotebookNode, folder: Path, **parameters: Any
) -> tuple[NotebookNode, list[str]]:
    """Run all under papermill, and then run each cell again.

    Return the first run, and the first line of each cell whose output differed in the second. That
    one goes backwards. Going forwards, an early cell would repair what a later one had spoilt
    before any cell could suffer from it. A cell tagged ``timing`` may differ.
    """
    cells = [cell for cell in code_cells(notebook.cells) if not is_tagged(cell, "parameters")]
    again = [new_code_cell(cell.source) for cell in reversed(cells)]
    doubled = new_notebook(cells=deepcopy(notebook.cells) + again, metadata=notebook.metadata)
    nbformat.write(doubled, folder / "twice.ipynb")
    result = run_papermill(folder / "twice.ipynb", folder, **parameters)
    result.cells, second = result.cells[: -len(again)], result.cells[-len(again) :]
    first = {cell.id: cell for cell in result.cells}
    changed = [
        cell.source.partition("\n")[0]
        for cell, rerun in zip(reversed(cells), second)
        if _shown(rerun) != _shown(first[cell.id]) and not is_tagged(cell, "timing")
    ]
    return result, changed


def _shown(cell: NotebookNode) -> tuple[str, list[Any]]:
    """What was printed, which arrives in pieces of any length, and what was displayed."""
    outputs = cell.get("outputs", [])
    printed = "".join(output.get("text", "") for output in outputs)
    return printed, [output.data for output in outputs if "data" in output]
