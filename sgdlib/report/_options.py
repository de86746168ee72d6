"""The report's parameters, as Python, papermill or a command line gives them."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ._text import TableError, names, tidy


@dataclass(frozen=True)
class Options:
    """docs/report.md says what each one means. Names stay as given until the header is known."""

    data: Any = None
    target: Any = None
    loss: str | None = None
    columns: Any = None
    drop: Any = None
    categorical: Any = None
    numeric: Any = None
    l2: float | list[float] = 0.0
    max_steps: int | None = None
    seed: Any = 0
    sheet: Any = None
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    names: Any = None
    skiprows: int | list[int] | None = None
    nrows: int | None = None
    totals: str | None = None
    na_values: Any = "NA,N/A,n/a,#N/A,NaN,nan,NULL,null"


DEFAULTS = vars(Options())


def checked_options(given: Mapping[str, Any]) -> Options:
    refuse_unknown(given)
    values = dict(given)
    for name, (read, expected) in _READERS.items():
        try:
            values[name] = DEFAULTS[name] if given.get(name) is None else read(given[name])
        except (TypeError, ValueError, OverflowError):
            raise TableError(f"{name} must be {expected}, not {given[name]!r}.") from None
    if values.get("data") is None and values.get("target") is None:
        values["target"] = "vote"  # of the example
    if values["decimal"] and values["decimal"] == values["thousands"]:
        raise TableError(f"decimal and thousands are both {values['decimal']!r}. Change one.")
    values["decimal"] = values["decimal"] or {".": ",", ",": "."}.get(values["thousands"])
    return Options(**values)


def refuse_unknown(given: Iterable[str]) -> None:
    if unknown := [name for name in given if name not in DEFAULTS]:
        known = ", ".join(DEFAULTS)
        raise TableError(f"Unknown parameter {names(unknown)}. The parameters are {known}.")


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def is_named(given: Any, name: str) -> bool:
    """Whether a parameter's value means this name, in any letter case."""
    if type(given) in (int, float):  # papermill turns 007 into 7, and 2020_21 into 202021
        with suppress(ValueError):
            return str(float(name)) == str(float(given))
    spellings = name.casefold(), name.casefold().removeprefix("# ")  # NumPy comments its header out
    return given is not None and tidy(str(given)).casefold() in spellings


def _matching(pattern: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        text = {r"\t": "\t", "tab": "\t", "space": " "}.get(value, value)
        if not re.fullmatch(pattern, text):
            raise ValueError
        return str(text)

    return read


def _whole(value: Any) -> int:
    if float(value) < 0 or float(value) % 1:
        raise ValueError
    return int(value) if str(value).isdecimal() else int(float(value))


def _lines(value: Any) -> int | list[int]:
    if isinstance(value, str) and re.search(r"[\[,]", value):
        value = as_list(value.strip("[]"))
    return [_whole(each) for each in value] if isinstance(value, list | tuple) else _whole(value)


def _penalty(value: Any) -> float | list[float]:
    weights = [float(each) for each in as_list(value)]
    return weights[0] if len(weights) == 1 else weights


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "loss": (_matching("squared|logistic"), "'squared' or 'logistic'"),
    "l2": (_penalty, "a number"),
    "max_steps": (_whole, "a whole number"),
    "seed": (lambda s: _whole(s) if isinstance(s, str | float) else s, "a whole number"),
    "sep": (_matching(r'[^"\r\n]|\\s\+'), r"one character, 'tab', 'space' or '\s+'"),
    "decimal": (_matching(r"[^\w\s+-]"), "one mark, such as ','"),
    "thousands": (_matching(r"[^\da-zA-Z+-]"), "one mark, such as ',', or 'space'"),
    "encoding": (str, "a name"),
    "skiprows": (_lines, "a number of lines, or a list such as [1]"),
    "nrows": (_whole, "a whole number"),
    "totals": (_matching("keep"), "'keep'"),
}
