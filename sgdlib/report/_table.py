"""Gather the cells below the header. Each line is a row, or is reported, or is refused."""

import re
from array import array
from collections.abc import Iterator
from itertools import dropwhile, islice
from statistics import mode
from typing import Any

import narwhals as nw
import numpy as np
from numpy.dtypes import StringDType

from .._rescaling import MAX_COLUMNS
from ._grid import SEPARATORS, Grid
from ._header import aligned, distinct, find_header
from ._numbers import is_number, proven_marks
from ._options import Options, as_list, is_named
from ._text import TableError, counted, excerpt, names, on_lines, tidy
from ._workbook import MAX_CELLS

_BLOCK = 10**5  # cells held as Python strings at a time; those take thrice the memory
_SUMMARY = re.compile(
    r"\s*((\S+ |sub-?)?totals?|sum|average|avg|mean|median|min|max|std?\.? ?dev)\W*", re.IGNORECASE
)


class Table:
    """The text of the columns in use, the target's first, with each row's line in the file."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.sep, self.notes = grid.sep, list[str]()
        self.header_line, self.header = find_header(grid, options)
        below = [cells for line, cells in grid.head if line > self.header_line]
        if not below:
            raise TableError(f"No row follows the header on line {self.header_line}.")
        self.names = distinct(aligned(self.header, below, grid.sep))
        self.how = f"Read as {grid.how}."
        if above := [cells for line, cells in grid.head if line < self.header_line and any(cells)]:
            title = excerpt(next(filter(None, above[0])))
            self.how += f" Skipped {counted(len(above), 'line')} above the header, from {title}."
        self.decimal_marks = set(proven_marks(cell for cells in below for cell in cells))
        if not grid.sep:  # stored numbers say nothing of how the author types one
            self.decimal_marks.discard(".")

        [self.target] = self.named("target", [options.target])
        self.chosen = self.named("columns", options.columns)
        self.categorical = self.named("categorical", options.categorical)
        for name, kind in zip(self.names, (grid.schema or {}).values()):
            self.categorical += [name] if kind in (nw.Categorical, nw.Enum) else []
        self.numeric = self.named("numeric", options.numeric)
        unwanted = {self.target, *self.named("drop", options.drop)}
        in_use = [self.target, *(n for n in self.chosen or self.names if n not in unwanted)]
        n_cells = min(grid.height, options.nrows or grid.height) * len(in_use)
        if len(in_use) > MAX_COLUMNS + 1 or n_cells > MAX_CELLS:
            raise TableError(
                f"The table has {n_cells:,} cells in {len(in_use):,} columns, past the limit of "
                f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns. Set nrows or columns."
            )

        self.lines = array("q")
        self.summary_labels: dict[int, str] = {}  # such as "Total", by line
        positions = {name: self.names.index(name) for name in in_use}
        rows = self._rows(grid, max(positions.values()), options.nrows)
        self._blocks = {name: [np.array([], StringDType())] for name in in_use}
        while block := list(islice(rows, _BLOCK // len(self.names) + 1)):
            columns = list(zip(*block))
            for name, j in positions.items():
                self._blocks[name].append(np.array(columns[j], StringDType()))

    def take_columns(self) -> Iterator[tuple[str, np.ndarray]]:
        """The cells are handed over, so that their memory can be freed."""
        for name in list(self._blocks):
            yield name, np.concatenate([block.astype(object) for block in self._blocks.pop(name)])

    def named(self, parameter: str, value: Any) -> list[str]:
        """The columns that a parameter lists. One name may hold commas."""
        found = []
        is_one = isinstance(value, str) and any(is_named(value, name) for name in self.names)
        for given in [value] if is_one else as_list(value):
            alike = [name for name in self.names if is_named(given, name)]
            if len(matches := [name for name in alike if name == given] or alike) != 1:
                raise TableError(
                    f"{parameter} {given!r} matches {len(matches) or 'none'} of the columns found: "
                    f"{names(matches or self.names, 40)}."
                )
            found += matches
        return list(dict.fromkeys(found))

    def _rows(self, grid: Grid, last: int, nrows: int | None) -> Iterator[list[str]]:
        """Each row, padded to the header's width. ``last`` is the last column in use."""
        head = [cells for line, cells in grid.head if line > self.header_line]
        width, usual, notes = len(self.names), mode(map(len, head)), []
        # Where the last column may be blank, a row can gain a cell and still seem to fit.
        is_last_optional = any(len(cells) > 1 and not any(cells[width - 1 :]) for cells in head)
        below = dropwhile(lambda row: row[0] <= self.header_line, grid.rows)
        rows = ((line, cells) for line, cells in below if len(cells) > 1 or "".join(cells).strip())
        for line, cells in islice(rows, nrows):
            if not (filled := [cell for cell in cells if cell.strip()]):
                continue
            is_lone = len(filled) == 1 and (len(cells) == 1 or not is_number(tidy(filled[0])))
            if self.sep and (is_lone or "\n" in (text := "".join(cells)) or "\r" in text):
                self._refuse_hidden_rows(line, filled)
            is_comment = cells[0].startswith("#") and len(cells) != width
            is_header = tidy(cells[0]) == self.header[0] and [*map(tidy, cells)] == self.header
            if is_lone or is_comment or is_header:
                notes.append(line)
                continue
            is_long = len(cells) > max(width, usual) and is_last_optional
            if is_long or "".join(cells[width:]).strip() or last < len(cells) < min(width, usual):
                raise TableError(
                    f"Line {line} has {len(cells)} cells, but the header has {width}, so some may "
                    f"have slipped. Name every column, and quote cells that hold {self.sep!r}; "
                    f"or add {line - 1} to the list skiprows."
                )
            if _SUMMARY.fullmatch(filled[0]):
                self.summary_labels[line] = tidy(filled[0])
            self.lines.append(line)
            yield cells[:width] + [""] * (width - len(cells))
        if notes:
            self.notes.append(f"Skipped {on_lines(notes)}: a note, or the header again.")
        if unread := next(rows, None):
            self.notes.append(f"Did not read line {unread[0]} or beyond, as nrows is {nrows}.")

    def _refuse_hidden_rows(self, line: int, cells: list[str]) -> None:
        """A stray quotation mark, or a change of separator, makes one cell of whole rows."""
        for cell in cells:
            breaks = len([part for part in cell.splitlines() if part.strip()]) - 1
            for sep in {self.sep, *SEPARATORS} - ({" "} if self.sep != " " else set()):
                pieces = cell.split(sep) if breaks or len(cells) == 1 else []
                is_wide = len(pieces) > max(breaks, 1) * (len(self.names) - 1)
                if is_wide and sum(is_number(tidy(each)) for each in pieces) > breaks / 3:
                    raise TableError(
                        f"A cell on line {line} seems to hold whole rows: {excerpt(tidy(cell))}. "
                        "Look there for a stray quotation mark, or for another separator."
                    )
