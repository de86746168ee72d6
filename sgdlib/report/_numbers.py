"""Read numbers as people write them, and find which mark is the decimal one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from math import isfinite, nan

_CODES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|CNY|ZAR|kr|Rs|Rp"
CURRENCY = re.compile(rf"[A-Z]{{0,2}}[$£¥₠-₿]|{_CODES}")
# "4th" has no unit, but "850 sq ft" and "$12/mo" have.
_UNIT = r"(?!(?:st|nd|rd|th)$)(?:sq\.? |/)?(?:[%‰°℃$£¥₠-₿]|[^\W\d_])[^\s\d()]{0,9}[23]?"
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
# Full-width forms, typographic signs and Arabic marks. NFKC would also make 102 of 10². Ł is what
# becomes of £ when a file has no other hint of its encoding.
_PLAIN = {0xFEE0 + code: code for code in range(33, 127)} | str.maketrans("−–’٫٬٪￥Ł", "--'.'%¥£")


@cache
def _patterns(decimal: str, thousands: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A plain number, and one with any of groups, a currency, a unit or an accountant's sign."""
    point, gaps = re.escape(decimal), re.escape(f",. '{thousands}".replace(decimal, ""))
    whole = rf"\d+|(?!0)\d{{1,3}}(?P<gap>[{gaps}])(?:\d{{2,3}}(?P=gap))*\d{{3}}"
    digits = rf"(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"-?\d+(?:{point}\d+)?"), re.compile(
        rf"(?P<a>[-+(]?) ?(?P<currency>{CURRENCY.pattern})? ?(?P<b>[-+(]?) ?(?P<digits>{digits})"
        rf"(?:{point}--?)?"  # "12,-" is a round price, and not a debt
        rf"(?P<c>\)|(?<=\d)-(?!\w)|) ?(?P<unit>{_UNIT})?(?P<d>\)?)"
    )


def parse(cell: str, decimal: str, thousands: str = "") -> tuple[float, str]:
    """The number and its unit, or NaN if the cell is no finite number under this decimal mark."""
    plain, dressed = _patterns(decimal, thousands)
    if plain.fullmatch(cell):
        value, unit = float(cell.replace(decimal, ".")), ""
    elif match := dressed.fullmatch(cell.translate(_PLAIN)):
        digits = match["digits"].replace(match["gap"] or "", "").replace(decimal, ".")
        value = float(digits) * _SIGNS.get("".join(match.group(*"abcd")), nan)
        unit = (match["currency"] or "") + (match["unit"] or "")
    else:  # Excel's accounting format writes zero as "$ -"
        is_zero = cell.count("-") == 1 and CURRENCY.fullmatch(cell.replace("-", "").strip())
        return (0.0 if is_zero else nan), ""
    return (value, unit) if isfinite(value) else (nan, "")


def is_number(cell: str) -> bool:
    return bool(_marks_that_fit(cell))


def _marks_that_fit(cell: str) -> str:
    return "".join(mark for mark in ".," if isfinite(parse(cell, mark)[0]))


def proven_marks(cells: Iterable[str]) -> Counter[str]:
    """A vote of the first cells that are numbers under only one decimal mark, such as 12,5."""
    fitting = (_marks_that_fit(cell) for cell in cells if re.search(r"[.,．，]\d|٫", cell))
    return Counter(islice((marks for marks in fitting if len(marks) == 1), 1000))


def decimal_mark(cells: Sequence[str], given: str | None, others: set[str], sep: str) -> str | None:
    """A column's decimal mark, or None if cells such as 1.092 leave it open.

    ``others`` holds the marks that the file's other columns prove.
    """
    if given and given not in ".,":
        return given
    if proven := proven_marks(cells):
        return proven.most_common(1)[0][0]
    numbers = [cell.translate(_PLAIN) for cell in cells if is_number(cell)]
    if given or not any("." in cell or "," in cell for cell in numbers):
        return given or "."
    if others == {","}:
        return ","
    # That leaves the point, and it takes two signs to settle it. The last one is the column's own
    # look: three decimals stand in every cell, while a small number has no thousands to mark.
    if any("." in cell for cell in numbers):
        looks_right = all("." in cell for cell in numbers)
    else:
        looks_right = others == {"."} or not all(re.fullmatch(r"-?\d+,\d+", n) for n in numbers)
    return "." if (others == {"."}) + (sep == ",") + looks_right >= 2 else None
