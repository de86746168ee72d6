"""Give each column one type and one convention. docs/report.md states the rules."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.dtypes import StringDType

from .._validate import Array
from ._header import UNNAMED
from ._numbers import CURRENCY, decimal_mark, parse
from ._options import DEFAULTS, Options, as_list
from ._table import Table
from ._text import TableError, excerpt, names, quoted, significant, tidy

MAX_CATEGORIES = 30  # more have to be asked for
# A spreadsheet's errors, and what Stata, SAS, the World Bank and MySQL write for no value.
_ERROR = re.compile(r"#[A-ZÄÖÜ¡¿/0]+[!?]|#N/?[AVD]|Err:\d+|\.\.?|\\N")
_DATE = re.compile(
    r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}([ T,].*)?|\d\d?\.? \w{3,}\.? \d{4}"
    r"|(\w+, )?\w{3,}\.? \d\d?, \d{4}|\d+:\d\d.*|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
    r"|\d\d?[- ]?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(\d{4}(:.*)?)?"
)
_NINES = re.compile(r"-9|-?9+[789](\.9+)?|777+|888+")
_NEARLY_A_NUMBER = re.compile(r"[^A-Za-z#]{1,3}\d[\d.,]*|\D{0,8}\d+[.,][\d.,]+\D{0,8}")


class LeftOut(Exception):
    """A column cannot explain anything, for the reason given."""


@dataclass(eq=False)
class Column:
    name: str
    values: Array  # numbers, or positions in `labels`; NaN where missing
    labels: list[str] | None = None
    how: str = "categories"  # it was read, for the page

    def shown(self, row: int) -> str:
        value = self.values[row]
        return self.labels[int(value)] if self.labels else f"{value:.10g}"

    def counts(self) -> dict[str, int]:
        """The number of rows in each category."""
        return dict(zip(self.labels, np.bincount(self.values.astype(int)))) if self.labels else {}


class Cells:
    """A column's text, and the number in each cell that has one, before its type is known."""

    def __init__(self, name: str, cells: np.ndarray, table: Table, options: Options) -> None:
        codes, spellings = pd.factorize(cells)
        texts = [tidy(spelling) for spelling in spellings]
        self.decimal = decimal_mark(texts, options.decimal, table.decimal_marks, table.sep)
        parsed = [parse(text, self.decimal or ".", options.thousands or "") for text in texts]
        numbers = np.array([number for number, _ in parsed], float)
        marks = _missing_marks(options)
        is_gap = np.isin(numbers, [parse(mark, ".")[0] for mark in marks])
        is_gap |= np.array([text in marks or bool(_ERROR.fullmatch(text)) for text in texts], bool)

        self.name, self.lines = name, np.asarray(table.lines)
        self.texts = np.array(texts, StringDType())[codes]
        self.units = pd.Categorical([unit for _, unit in parsed])[codes]
        self.numbers, self.is_gap = numbers[codes], is_gap[codes]

    @property
    def is_number(self) -> np.ndarray:
        return ~self.is_gap & ~np.isnan(self.numbers)

    @property
    def is_word(self) -> np.ndarray:
        return ~self.is_gap & np.isnan(self.numbers)

    def keep(self, rows: np.ndarray) -> None:
        for part in ("lines", "texts", "units", "numbers", "is_gap"):
            setattr(self, part, getattr(self, part)[rows])

    def refusal(self, where: np.ndarray, remedy: str) -> TableError:
        """Quote the first cell that ``where`` marks."""
        row = where.argmax()
        cell, line = excerpt(self.texts[row]), self.lines[row]
        return TableError(f"{quoted(self.name)} holds {cell} on line {line}. {remedy}")


def _missing_marks(options: Options) -> set[str]:
    marks = {""}
    for mark in as_list(options.na_values):
        marks.add(text := tidy(str(mark)))
        if isinstance(mark, float):  # papermill has forgotten how NaN or Inf was spelt
            marks |= {text.title(), text.upper(), text.replace("nan", "NaN")}
    return marks


def typed(cells: Cells, table: Table, options: Options) -> Column:
    """The column as numbers or as categories. Raises `LeftOut` or `TableError` if it is neither."""
    name, filled = cells.name, ~cells.is_gap
    is_declared = name in table.categorical + table.numeric
    is_asked_for = is_declared or name in [table.target, *table.chosen]
    if not filled.any():
        raise LeftOut("is empty, or holds only errors or formulas that were never computed")
    if name in table.categorical:
        return _categories(cells, table, options)
    if not is_declared and all(map(_DATE.fullmatch, cells.texts[filled])):
        if is_asked_for:
            raise cells.refusal(filled, "That is a date or a time, unless it is listed in numeric.")
        raise LeftOut("holds dates or times")

    if not is_declared and all(re.fullmatch(r"\d[A-Z]+", t) for t in cells.texts[cells.is_number]):
        cells.numbers[:] = np.nan  # 3G and 4G are labels, and not amounts of G

    # A zero needs no unit, and a currency is often written only here and there.
    units = Counter(cells.units[cells.is_number & (cells.numbers != 0)].tolist())
    if any(CURRENCY.fullmatch(unit) for unit in units):
        del units[""]
    if not cells.is_word.any() and len(units) <= 1:
        column = _numbers(cells, next(iter(units), ""), name in table.numeric, options)
    else:
        _require_words(cells, is_asked_for, name == table.target)
        column = _categories(cells, table, options)

    if not is_asked_for and (name.startswith(UNNAMED) or name == f"{table.target}.1"):
        values = column.values[filled]
        is_first = all(each.startswith(UNNAMED) for each in table.names[: table.names.index(name)])
        if is_first and len(set(values)) == len(values) and not (values % 1).any():
            raise LeftOut("numbers the rows")
        raise TableError(f"{quoted(name)} has no name of its own. Name it in the file.")
    if re.fullmatch(r".+\.\d+", name) and name not in table.header:
        table.notes.append(f"{quoted(name)} is a second column of that name.")
    is_blank = np.isnan(column.values)
    if is_blank.any() and np.ptp(column.values[~is_blank]) == 0 and name != table.target:
        remedy = "The rest are the same or blank. If a blank means no, list it in categorical."
        raise cells.refusal(filled, remedy)
    if is_blank.mean() > 0.5 and not is_asked_for:  # such as a small table beside the main one
        remedy = "Most of it is blank. To fit only the rows that fill it, list it in columns."
        raise cells.refusal(filled, remedy)
    return column


def _numbers(cells: Cells, unit: str, is_declared: bool, options: Options) -> Column:
    values = np.where(cells.is_gap, np.nan, cells.numbers)
    if cells.decimal is None:
        other = np.array([parse(text, ",")[0] for text in cells.texts])
        if (differs := ~cells.is_gap & (other != values)).any():
            point, comma = values[differs][0], other[differs][0]
            remedy = f"That is {point:g} with decimal='.', or {comma:g} with decimal=','. Set one."
            raise cells.refusal(differs, remedy)
    if not is_declared:
        padded = np.strings.startswith(cells.texts, "0") & np.strings.isdecimal(cells.texts)
        if (padded := padded & (np.strings.str_len(cells.texts) > 1) & ~cells.is_gap).any():
            remedy = "List it in categorical if those are codes, or in numeric if they are amounts."
            raise cells.refusal(padded, remedy)
        if codes := _missing_value_codes(values[~cells.is_gap]):
            marks = ",".join([*map(str, as_list(options.na_values)), *map("{:.15g}".format, codes)])
            raise cells.refusal(
                np.isin(values, codes),
                f"That stands apart, like a code for a missing value. If it is one, set "
                f"na_values={marks!r}. If it is a number, list the column in numeric.",
            )
    row = int(np.strings.str_len(np.where(cells.is_gap, "", cells.texts)).argmax())
    how = f"numbers in {unit}" if unit else "numbers"
    if not re.fullmatch(r"-?\d+(\.\d+)?", text := cells.texts[row]):
        how += f": {excerpt(text)} is {significant(values[row], 12)}"
    return Column(cells.name, values, how=how)


def _missing_value_codes(values: Array) -> list[float]:
    """Up to three values at one end that stand apart, and are nines, or whole and recurring."""
    distinct, counts = np.unique(values, return_counts=True)
    for k in range(1, min(4, (len(distinct) + 1) // 2)):
        for end, rest in (slice(k), distinct[k:]), (slice(-k, None), distinct[:-k]):
            codes = distinct[end]
            gap = max(rest[0] - codes[-1], codes[0] - rest[-1])
            is_apart = gap > np.ptp(rest) or (codes[-1] < 0 <= rest[0] and gap > 1)
            are_nines = [bool(_NINES.fullmatch(f"{code:.15g}")) for code in codes]
            # The largest city recurs too, as do the largest dose and a full share: ask more there.
            is_far = gap > 3 * np.ptp(rest)
            is_high = is_far and len(rest) >= 10 and not 0 < codes[0] < 9
            is_odd = (is_far or len(rest) >= 4) if codes[-1] < 0 else is_high
            if is_apart and (are_nines | is_odd & (counts[end] > 1) & (codes % 1 == 0)).all():
                return codes.tolist()
    return []


def _require_words(cells: Cells, is_asked_for: bool, is_target: bool) -> None:
    """Let through only words that recur, as categories do."""
    filled, is_number = ~cells.is_gap, cells.is_number
    texts = pd.unique(cells.texts[filled].astype(object))
    is_varied = len(texts) > min(MAX_CATEGORIES, max(filled.sum() / 2, 2))
    are_amounts = 2 * sum(bool(_NEARLY_A_NUMBER.fullmatch(t)) for t in texts[:99]) > len(texts[:99])
    are_amounts |= 2 * is_number.sum() > filled.sum()
    if len(texts) > 0.75 * filled.sum() and not (is_asked_for or are_amounts):
        raise LeftOut("holds names or remarks, and not categories")
    # Among words, "4WD" is a word. But "12" is not, and neither is "12 kg" beside "7 kg".
    units = Counter(dict(zip(cells.texts[is_number], cells.units[is_number])).values())
    unit, n_alike = max(units.items(), key=lambda item: item[1], default=("", 0))
    if "" in units or 2 * n_alike > len(texts) or (are_amounts and is_varied):
        if is_number.any() and not are_amounts:
            raise cells.refusal(is_number, "That is a number among words.")
        raise cells.refusal(
            cells.is_word | (is_number & (cells.units != unit)),
            "That is not a number, or is written unlike the others. If it marks a missing value, "
            "add it to na_values. If the line is no row, set skiprows or nrows.",
        )
    if is_varied and not is_target:
        raise cells.refusal(filled, f"Its {len(texts):,} different texts are many for categories.")


def _categories(cells: Cells, table: Table, options: Options) -> Column:
    texts, is_gap = cells.texts.astype(object), cells.is_gap
    # NA may be North America. As a category of its own, it is harmless even where it is not.
    is_default = set(as_list(DEFAULTS["na_values"])) <= _missing_marks(options)
    if (
        cells.is_word.any()
        and is_default
        and cells.name != table.target
        and (texts == "NA").sum() > 1
    ):
        is_gap = is_gap & (texts != "NA")
    spellings = dict(zip(texts[~is_gap], cells.numbers[~is_gap]))
    if cells.name in table.categorical:
        if len(spellings) == 1 and cells.name != table.target:  # a column of ticks
            return Column(cells.name, (~is_gap).astype(float), ["blank", *spellings])
        label_of = {text: text for text in spellings}
    else:
        commonest = reversed(Counter(texts[~is_gap]).most_common())
        by_fold = {text.casefold(): text for text, _ in commonest}
        if len(by_fold) < len(spellings) and max(map(len, spellings)) == 2:  # AA, Aa and aa
            raise TableError(
                f"{quoted(cells.name)} holds {names(sorted(spellings))}. If letter case matters, "
                "list it in categorical. If not, spell each one way."
            )
        label_of = {text: by_fold[text.casefold()] for text in spellings}
    order = str.casefold if cells.is_word.any() else spellings.__getitem__
    labels = sorted(sorted(set(label_of.values())), key=order)
    position = {label: float(j) for j, label in enumerate(labels)}
    values = np.array([position.get(label_of.get(text), np.nan) for text in texts])
    how = "categories" if len(labels) == len(spellings) else "categories, in any letter case"
    return Column(cells.name, values, labels, how)
