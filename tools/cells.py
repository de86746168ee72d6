"""The kinds of cell in a chapter, and the names that pass between them. See docs/writing.md."""

import symtable

from nbformat import NotebookNode

Cells = list[NotebookNode]


def code_cells(cells: Cells) -> Cells:
    return [cell for cell in cells if cell.cell_type == "code"]


def is_tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def is_folded(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("jupyter", {}).get("source_hidden"))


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


def imports(chapter: NotebookNode) -> NotebookNode:
    [cell] = [cell for cell in code_cells(chapter.cells) if cell.source.startswith("# Imports")]
    return cell


def set_up(chapter: NotebookNode) -> Cells:
    """The cells that the experiment and the illustrations may share."""
    cells = code_cells(chapter.cells)
    return [cell for cell in cells if cell.source.startswith(("# Imports", "# Set-up"))]


def experiment(chapter: NotebookNode) -> Cells:
    """The code in view, and the folded cells that are tagged as following it."""
    text = code_cells(split(chapter)[0])
    return [cell for cell in text if not is_folded(cell) or is_tagged(cell, "experiment")]


def names_bound(*cells: NotebookNode) -> set[str]:
    symbols = [symbol for cell in cells for symbol in _scope(cell).get_symbols()]
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def names_borrowed(cell: NotebookNode) -> set[str]:
    """The names that a cell reads, but does not bind."""
    return _globals_read(_scope(cell)) - names_bound(cell)


def cells_behind(names: set[str], cells: Cells) -> Cells:
    """Those of the cells that must run for the names to exist, in their order."""
    needed, wanted = [], set(names)
    for cell in reversed(code_cells(cells)):
        if wanted & names_bound(cell):
            needed.append(cell)
            wanted = (wanted - names_bound(cell)) | names_borrowed(cell)
    return needed[::-1]


def _scope(cell: NotebookNode) -> symtable.SymbolTable:
    return symtable.symtable(cell.source, "cell", "exec")


def _globals_read(scope: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
    return names.union(*map(_globals_read, scope.get_children()))
