"""From a table to X and y, with a sentence on everything that was left out to get them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._rescaling import MAX_COLUMNS
from ._columns import Cells, Column, LeftOut, typed
from ._grid import read_grid
from ._header import UNNAMED
from ._options import Options
from ._table import Table
from ._text import TableError, counted, isolated, names, on_lines, quoted, series
from ._totals import FOOT, summary_rows
from ._workbook import MAX_CELLS


@dataclass(frozen=True, eq=False)
class Design:
    """The complete rows of a table. A column of categories gives several columns of X."""

    X: pd.DataFrame
    target: Column
    columns: list[Column]
    sources: list[Column]  # for each column of X
    lines: np.ndarray  # of the file, for each row
    n_read: int
    notes: list[str]


def read(options: Options) -> Design:
    table = Table(read_grid(options), options)
    cells = [Cells(name, texts, table, options) for name, texts in table.take_columns()]
    _drop_other_rows(cells, table, options)
    lines, columns = cells[0].lines, _typed(cells, table, options)
    used = _complete(columns, lines, table.notes)
    target, *columns = [_restricted(column, used) for column in columns]
    _check_target(target, options)
    for column in [column for column in columns if not np.ptp(column.values)]:
        table.notes.append(f"Left out {quoted(column.name)}, which is constant.")
        columns.remove(column)
    notes = [table.how, *table.notes]
    if not columns:
        raise TableError(f"No column is left to explain {quoted(target.name)}. {' '.join(notes)}")
    X, sources = _encoded(columns)
    return Design(X, target, columns, sources, lines[used], len(lines), notes)


def _drop_other_rows(cells: list[Cells], table: Table, options: Options) -> None:
    """Leave out units, footnotes and totals, before they can confuse a column's type."""
    target, lines = cells[0], cells[0].lines
    numeric = [each for each in cells if each.is_number.sum() > each.is_word.sum()]
    n_words = sum((each.is_word for each in numeric), np.zeros(len(lines), int))
    n_numbers = sum((each.is_number for each in numeric), np.zeros(len(lines), int))
    is_outside = (np.cumsum(n_numbers) == 0) | (np.cumsum(n_numbers[::-1]) == 0)[::-1]
    is_remark = (n_words > 0) & (is_outside | (target.texts == ""))
    is_total = np.zeros(len(lines), bool)
    if target in numeric and options.totals is None:
        is_total = _totals(numeric, table, options)
    for rows, what in (is_remark, "units or a note"), (is_total, "totals or averages"):
        table.notes += [f"Left out {on_lines(lines[rows])}: {what}."] if rows.any() else []
    for each in cells:
        each.keep(~is_remark & ~is_total)


def _totals(numeric: list[Cells], table: Table, options: Options) -> np.ndarray:
    """The rows that their arithmetic gives away. One that only looks like them is refused."""
    lines, labels = numeric[0].lines, table.summary_labels
    is_total = summary_rows(np.column_stack([each.numbers for each in numeric]))
    is_in_foot = np.arange(len(lines)) >= len(lines) - FOOT
    follows = is_in_foot & (np.cumsum(is_total[::-1]) == 0)[::-1] & is_total[is_in_foot].any()
    follows &= len(lines) > 2 * FOOT and not is_total[0]  # totals on top are followed by rows
    # "Average" may be a category, but then it recurs.
    counts = Counter(labels.values())
    is_labelled = np.isin(lines, [line for line in labels if "total" in labels[line].lower()])
    is_labelled |= is_in_foot & np.isin(lines, [n for n in labels if counts[labels[n]] == 1])
    is_total |= is_labelled & (follows | numeric[0].is_gap)
    if (doubtful := (is_labelled | follows) & ~is_total & numeric[0].is_number).any():
        skip = options.skiprows or 0
        skipped = [*(range(skip) if isinstance(skip, int) else skip), *(lines[doubtful] - 1)]
        raise TableError(
            f"By label or by place, {on_lines(lines[doubtful])} may sum up other rows. If so, set "
            f"skiprows=[{','.join(map(str, skipped))}]. To fit every row, set totals='keep'."
        )
    return is_total


def _typed(cells: list[Cells], table: Table, options: Options) -> list[Column]:
    """The target, then the columns that can explain it. One refusal names every bad one."""
    columns, faults = [], {}
    while cells:  # each column's text is freed in turn
        each = cells.pop(0)
        try:
            columns.append(typed(each, table, options))
        except LeftOut as reason:
            if each.name == table.target:
                raise TableError(f"The target {quoted(each.name)} {reason}.") from None
            if not (each.name.startswith(UNNAMED) and each.is_gap.all()):
                table.notes.append(f"Left out {quoted(each.name)}, which {reason}.")
        except TableError as fault:
            faults[each.name] = f"Column {fault}"
    if faults:
        more = f" See also {names(list(faults)[5:], 40)}." if len(faults) > 5 else ""
        if list(faults) != [table.target]:
            more += " Or list such a column in drop or categorical."
        raise TableError(" ".join(list(faults.values())[:5]) + more)
    return columns


def _complete(columns: list[Column], lines: np.ndarray, notes: list[str]) -> np.ndarray:
    """Which rows have a value in every column."""
    gaps = {column.name: np.isnan(column.values) for column in columns}
    used = ~np.any(list(gaps.values()), axis=0)
    counts = +Counter({name: int(is_gap.sum()) for name, is_gap in gaps.items()})
    where = series(f"{count:,} in {quoted(name)}" for name, count in counts.most_common())
    if not used.any():
        raise TableError(f"No row is complete. Values are missing: {where}. See drop.")
    if counts:
        notes.append(
            f"Dropped {counted((~used).sum(), 'row')} of {len(used):,} for missing values or "
            f"errors: {where}. See {on_lines(lines[~used])}."
        )
    return used


def _restricted(column: Column, used: np.ndarray) -> Column:
    column.values = column.values[used]
    if column.labels:
        present, positions = np.unique(column.values, return_inverse=True)
        column.labels = [column.labels[int(position)] for position in present]
        column.values = positions.astype(float)
    return column


def _check_target(target: Column, options: Options) -> None:
    """Refuse a target that cannot be explained, and turn a choice of two numbers into labels."""
    name = f"The target {quoted(target.name)}"
    values, first, positions = np.unique(target.values, return_index=True, return_inverse=True)
    if len(values) == 1:
        raise TableError(f"{name} is {quoted(target.shown(0))} in every row that is complete.")
    if len(values) > 2 and target.labels:
        raise TableError(
            f"{name} must hold numbers or two labels, but holds {names(target.labels)}. "
            "If some mark a missing value, add them to na_values."
        )
    if len(values) > 2 and options.loss == "logistic":
        raise TableError(f"{name} has {len(values):,} values; the logistic loss needs two labels.")
    if len(values) == 2 and options.loss != "squared":
        target.labels, target.how = [target.shown(row) for row in first], "two labels"
        target.values = positions.astype(float)


def _encoded(columns: list[Column]) -> tuple[pd.DataFrame, list[Column]]:
    """Each category but the first becomes a column of zeros and ones."""
    sources = [each for each in columns for _ in range(len(each.labels) - 1 if each.labels else 1)]
    if len(sources) > MAX_COLUMNS or len(sources) * len(columns[0].values) > MAX_CELLS:
        raise TableError(
            f"The categories make {len(sources):,} columns, past the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. {quoted(max(columns, key=sources.count).name)} has "
            "most: list it in drop."
        )
    terms = []
    for column in columns:
        name = isolated(column.name)
        terms += [] if column.labels else [pd.Series(column.values, name=name)]
        for position, label in enumerate((column.labels or [])[1:], start=1):
            terms.append(pd.Series(column.values == position, name=f"{name} = {isolated(label)}"))
    return pd.concat(terms, axis=1).astype(float), sources
