"""Find the line that names the columns."""

import re
from collections import Counter
from statistics import mode

from ._grid import Grid, Row
from ._numbers import is_number
from ._options import Options, as_list, is_named
from ._text import TableError, names, tidy

UNNAMED = "Unnamed: "


def find_header(grid: Grid, options: Options) -> Row:
    """The row with most names among those that name the target, unless the options say."""
    rows = [(line, cells) for line, cells in grid.head if any(cells)]
    if not rows:
        raise TableError("The file holds no table. Check data and skiprows.")
    if options.names is not None:
        return 0, [tidy(str(name)) for name in as_list(options.names)]

    def names_target(row: Row) -> bool:
        return any(is_named(options.target, name) for name in distinct(row[1]))

    def merit(row: Row) -> tuple[int, int, bool]:
        filled = [cell for cell in row[1] if cell]
        return sum(not is_number(cell) for cell in filled), len(filled), row[1][0][:1] != "#"

    is_fixed = isinstance(options.skiprows, int) or grid.schema is not None
    candidates = rows[:1] if is_fixed else rows
    usual = mode(sum(map(bool, cells)) for _, cells in rows)
    full = (row for row in candidates if sum(map(bool, row[1])) >= usual - 1 and any(row[1][1:]))
    header = max(filter(names_target, candidates), key=merit, default=next(full, rows[0]))
    line, cells = header
    if not is_fixed and _is_data(cells, mode(sum(map(is_number, row)) for _, row in rows)):
        raise TableError(
            f"The file seems to have no header: line {line} holds {names(cells)}. Set names, as "
            f"in names='size,age,price'. If these are the names, set skiprows={line - 1}."
        )
    if not names_target(header) or len(cells) < 2:
        raise TableError(
            f"Set target to one of two or more columns. Found on line {line}: "
            f"{names(distinct(cells), 40)}. If those are not the columns, set skiprows, sep or "
            f"encoding. The file was read as {grid.how}."
        )
    return header


def _is_data(cells: list[str], usual: int) -> bool:
    """Whether a row has as many numbers as is usual, and they are not years or 0, 1, 2, ..."""
    numbers = [cell for cell in cells if is_number(cell)]
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    are_positions = len(numbers) > 2 and numbers == [str(j) for j in range(len(numbers))]
    return len(numbers) >= usual and not (are_years or are_positions)


def aligned(header: list[str], below: list[list[str]], sep: str) -> list[str]:
    """The names, each above its own column."""
    usual = mode(map(len, below))
    rows = [cells for cells in below if len(cells) == usual]
    if usual == len(header) + 1 and any(cells[-1] for cells in rows):  # R does not name row labels
        counts = [int(cells[0]) for cells in rows if cells[0].isdecimal()]
        if counts == sorted(counts) and len({cells[0] for cells in rows}) == len(rows):
            return ["", *header]
    if sep == " " and max(map(len, below)) < len(header):
        if header[0] != "#" or usual + 1 != len(header):  # NumPy's header is a comment
            raise TableError(f"The rows have {usual} cells. Quote the names that hold a space.")
        return header[1:]
    return header


def distinct(header: list[str]) -> list[str]:
    """As in pandas, a blank is "Unnamed: 3" and a second "x" is "x.1"."""
    given = [cell or f"{UNNAMED}{j}" for j, cell in enumerate(header)]
    result, taken, seen = [], set(given), Counter[str]()
    for name in given:
        while seen[name] and f"{name}.{seen[name]}" in taken:
            seen[name] += 1
        result.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return result
