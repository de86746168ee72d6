"""Recognise rows that sum up others by their arithmetic, and so in any language."""

from decimal import Decimal
from itertools import product

import numpy as np

from .._validate import Array

FOOT = 8  # rows at the end, where a spreadsheet's summaries stand
_GROUP = 1000  # rows, beyond which a summary must be large or stand in the foot
_CLOSE = 0.005  # a total of rounded numbers is off by less than this share
_CHANCE = 1e-4  # an ordinary row is mistaken for a summary about this rarely, at most
_LENIENT = 0.03  # the same, for one of a series of subtotals


def summary_rows(amounts: Array) -> np.ndarray:
    """Which rows total those above them, or those below."""
    is_summary = np.zeros(len(amounts), bool)
    # One column leads the search. It may be a rate, which is not summed, so a few take turns.
    for lead, direction in product(range(min(amounts.shape[1], 3)), (1, -1)):
        rows = np.flatnonzero(~is_summary & ~np.isnan(amounts[:, lead]))[::direction]
        led = np.roll(amounts[rows], -lead, axis=1)
        n_sure, sure = _scan(led, is_lenient=False)
        # Subtotals that run to the very last row vouch for one another, so each needs less proof.
        n_likely, likely = _scan(led, is_lenient=True)
        found = likely if n_likely > max(n_sure, 1) and likely[-1] == len(rows) - 1 else sure
        is_summary[rows[found]] = True
    return is_summary


def _scan(amounts: Array, is_lenient: bool) -> tuple[int, list[int]]:
    """How many summaries the arithmetic proves, and the rows of all that were found."""
    data, found, n_proven = list[int](), [], 0
    sums, starts = [0.0], [0]  # running sums of the first column, and where each group starts
    bar = _LENIENT if is_lenient else _CHANCE
    ordinary = np.quantile(np.abs(amounts[:, 0]), 0.99) if len(amounts) else 0

    def sums_up_from(start: int) -> bool:
        """The running sums rule out nearly every row, at little cost."""
        size, total = len(data) - start, sums[-1] - sums[start]
        if size < 2 or (size > _GROUP and abs(value) <= ordinary and row < len(amounts) - FOOT):
            return False
        is_near = abs(value - total) <= _CLOSE * abs(value)
        is_near |= abs(value - total / size) < (0.051 if value % 1 else 0.51)  # a rounded mean
        return is_near and _chance_of_row(amounts[row], amounts[data[start:]]) < bar

    for row, value in enumerate(amounts[:, 0].tolist()):
        size = len(data) - starts[-1]
        # A summary that follows another may span several groups.
        is_proven = any(map(sums_up_from, {0, *starts[-1 if size else -30 :]}))
        n_proven += is_proven
        if is_proven or (is_lenient and size == 1 and _repeats(amounts[row], amounts[data[-1]])):
            found.append(row)
            starts.append(len(data))
        else:
            data.append(row)
            sums.append(sums[-1] + value)
    return n_proven, found


def _repeats(row: Array, other: Array) -> bool:
    """The subtotal of one row only repeats it."""
    return bool(((row == other) | np.isnan(row)).all())


def _chance_of_row(row: Array, group: Array) -> float:
    """Small only if the first and half of the row's numbers are the group's sums or means."""
    if _chance(row[0], group[:, 0]) is None:
        return 1
    chances = [_chance(value, column) for value, column in zip(row, group.T) if not np.isnan(value)]
    matching = [chance for chance in chances if chance is not None]
    # A total towers over its terms, as an ordinary row seldom does over many. Otherwise, each row
    # of the group has had its own chance to match.
    towers = abs(row[0]) > 2 * np.abs(group[:, 0]).max()
    if 2 * len(matching) < len(chances) or (len(matching) == 1 and not towers):
        return 1
    # Columns rise and fall together, so each further match says less.
    chance = np.prod(np.sort(matching) ** (1 / np.arange(1, len(matching) + 1)))
    return chance * (0.5 ** np.count_nonzero(group[:, 0]) if towers else len(group))


def _chance(value: float, others: Array) -> float | None:
    """If the value is the sum or the mean, how often an ordinary one would come as close."""
    others = others[~np.isnan(others)]
    if not len(others):
        return None
    rounding, miss = 0.501 * min(_last_digit(value), 1), abs(value - others.sum())
    step = min(map(_last_digit, [value, *others[:9]]))
    if value and miss <= min(_CLOSE * abs(value), rounding + step * len(others) ** 0.5 / 2):
        # A value that repeats among zeros is their sum too, as in a panel. That proves nothing.
        return 1 if value in others else min(1, max(2 * miss, step) / abs(value))
    if abs(value - others.mean()) > rounding:
        return None
    as_close = np.mean(np.abs(others - value) <= rounding)
    return float(max(as_close, rounding / max(others.std(), rounding)))


def _last_digit(value: float) -> float:
    """The place of it: 0.01 for 2.35, and 100 for 2,300."""
    return 10.0 ** int(Decimal(f"{value:.9g}").normalize().as_tuple().exponent)
