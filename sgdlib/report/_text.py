"""Tidy what a file says, and word what the report says."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from math import floor, isfinite, log10
from typing import Any

# Unicode's counterparts of <bdi> and </bdi>, which a terminal understands too.
ISOLATE, END_ISOLATE = "\u2068", "\u2069"
_INVISIBLE = re.compile("[\0\x1a\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")


class TableError(ValueError):
    """A fault in the table or the parameters. Its message is one line, and names the remedy."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this in place of a traceback."""
        return [f"TableError: {self}"]


def tidy(cell: str) -> str:
    """One spelling for texts that print alike."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", cell).split()))


def isolated(text: str) -> str:
    """Keep right-to-left text from reordering the numbers and words around it."""
    is_right_to_left = any(unicodedata.bidirectional(char) in ("R", "AL", "AN") for char in text)
    return f"{ISOLATE}{text}{END_ISOLATE}" if is_right_to_left else text


def quoted(name: str) -> str:
    return f"'{isolated(name)}'"


def excerpt(cell: str) -> str:
    return quoted(cell if len(cell) <= 60 else f"{cell[:59]}…")


def series(items: Iterable[Any], most: int = 6) -> str:
    """As in "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def names(items: Iterable[str], most: int = 6) -> str:
    return series(map(quoted, items), most)


def on_lines(numbers: Collection[int]) -> str:
    return f"line{'s' * (len(numbers) > 1)} {series(numbers)}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded(value: float, place: int) -> str:
    """To a multiple of 10 ** place, and never with an exponent."""
    if not isfinite(value):
        return "∞"
    return f"{Decimal(round(value / 10.0**place)).scaleb(place):,f}".replace("-", "−")


def significant(value: float, digits: int = 2) -> str:
    """To that many digits, less any zeros that end the decimals."""
    size = floor(log10(abs(value))) if value and isfinite(value) else 0
    text = rounded(value, size + 1 - digits)
    return text.rstrip("0").rstrip(".") if "." in text else text
