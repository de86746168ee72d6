"""From a text file, a workbook or a data frame to a grid of text."""

import bz2
import csv
import gzip
import lzma
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any
from zipfile import ZipFile

import chardet
import narwhals as nw

from ._numbers import is_number
from ._options import Options, is_named
from ._text import TableError, names, quoted, tidy
from ._workbook import as_text, sheets

HEAD = 200  # lines, in which the separator and the header are sought
MAX_LINE, MAX_BYTES = 10**6, 5 * 10**8
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
]
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOK = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # how one starts, whatever the file is called

Row = tuple[int, list[str]]  # the line on which it starts, counting from 1, and its cells


@dataclass
class Grid:
    rows: Iterator[Row]  # all but those in `skiprows`
    height: int  # in lines
    how: str  # it was read, for the page
    sep: str = ""  # none in a sheet or a frame
    schema: Any = None  # the types of a frame's columns

    def __post_init__(self) -> None:
        head, n_cells = list[Row](), 0
        while len(head) < HEAD and n_cells < MAX_LINE and (row := next(self.rows, None)):
            head.append(row)
            n_cells += len(row[1])
        self.rows = chain(head, self.rows)
        self.head = [(line, [*map(tidy, cells)]) for line, cells in head if "".join(cells).strip()]


def read_grid(options: Options) -> Grid:
    if nw.dependencies.is_into_dataframe(options.data):
        frame = nw.from_native(options.data, eager_only=True)
        cells = ([*map(as_text, row)] for row in chain([frame.columns], frame.iter_rows()))
        rows = _unskipped(enumerate(cells, start=1), options)
        return Grid(rows, len(frame), "a data frame, whose names count as line 1", "", frame.schema)
    try:
        data = _unpacked(Path(options.data).expanduser())
        return (_sheet_grid if data.startswith(_WORKBOOK) else _text_grid)(data, options)
    except TableError:
        raise
    except Exception as error:  # each decompressor has exceptions of its own
        cause = tidy(str(getattr(error, "strerror", None) or error)).rstrip(".")
        raise TableError(f"Cannot read data {quoted(tidy(str(options.data)))}: {cause}.") from None


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:
            members = [each for each in archive.namelist() if not each.startswith("__MACOSX")]
            if len(members := [each for each in members if each[-1] != "/"]) != 1:
                raise ValueError(f"it must hold one file, but holds {names(members) or 'none'}")
            return archive.open(members[0]).read(MAX_BYTES + 1)
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


def _sheet_grid(data: bytes, options: Options) -> Grid:
    """The one sheet that has the target."""
    parts = ZipFile(BytesIO(data)).infolist() if data.startswith(b"PK") else []
    if max(len(data), sum(part.file_size for part in parts)) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
    grids = {}
    for name, text in sheets(data, str(options.sheet or "")).items():
        rows = _unskipped(_rows(_lines(text.encode(), "utf-8"), ",", '"'), options)
        grids[tidy(name)] = Grid(rows, text.count("\n"), f"sheet {quoted(tidy(name))}")
    fitting = [name for name, grid in grids.items() if _has_target(grid, options.target)]
    choices = fitting or [name for name, grid in grids.items() if grid.head] or [*grids][:1]
    if len(choices) > 1:
        raise TableError(
            f"{len(fitting) or 'None'} of the sheets have a column {options.target!r}. "
            f"Set sheet to one of {names(choices, 40)}."
        )
    return grids[choices[0]]


def _has_target(grid: Grid, target: Any) -> bool:
    """Whether the name stands above numbers or labels that recur, and not in a list of names."""
    for i, (_, cells) in enumerate(grid.head):
        for j in (j for j, cell in enumerate(cells) if is_named(target, cell)):
            below = [row[j] for _, row in grid.head[i + 1 :] if j < len(row) and row[j]]
            if any(map(is_number, below)) or len(set(below)) < len(below):
                return True
    return False


def _text_grid(data: bytes, options: Options) -> Grid:
    """Of the usual dialects, the one that reveals the target, most numbers and the evenest rows."""
    if len(data) > MAX_BYTES and options.nrows is None:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes; set nrows")
    among: dict[str, Any] = {"include_encodings": _ENCODINGS, "compat_names": False}
    encoding = options.encoding or chardet.detect(data, max_bytes=MAX_BYTES, **among)["encoding"]
    encoding, height = encoding or "utf-8", max(data.count(b"\n"), data.count(b"\r"))

    def merit(grid: Grid) -> tuple[bool, int, int]:
        rows = [cells for _, cells in grid.head if len(cells) > 1]
        usual = mode([*map(len, rows), 0])
        even = [cells for cells in rows if len(cells) == usual]
        # Half a quotation in a cell shows that its row was cut in the wrong places.
        whole = (row for row in even if not any(c[:1] == '"' != c[-1:] for c in row))
        has_target = any(is_named(options.target, cell) for cell in chain(*rows))
        return has_target, sum(map(is_number, chain(*whole))), len(even)

    grids, faults = [], []
    for sep in [options.sep] if options.sep else [*SEPARATORS, r"\s+"]:
        mark = sep.replace(r"\s+", " ")
        how = f"{encoding} text, separated by {SEPARATORS.get(mark, repr(mark))}"
        for quote in "\"'":
            rows = _unskipped(_rows(_lines(data, encoding), sep, quote), options)
            try:
                grids.append(Grid(rows, height, how, mark))
            except TableError as fault:
                faults.append(fault)
    if not grids:
        raise faults[0]
    return max(grids, key=merit)


def _rows(lines: Iterator[str], sep: str, quote: str) -> Iterator[Row]:
    if sep == r"\s+":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    # Between single spaces a cell may be empty, so there each space counts.
    dialect: dict[str, Any] = {"quotechar": quote, "skipinitialspace": sep != " "}
    reader, line = csv.reader(lines, delimiter=sep.replace(r"\s+", " "), **dialect), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"Cannot read the row that starts on line {line}: {error}. Look there for a "
            "quotation mark that is never closed."
        ) from None


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    try:
        text = TextIOWrapper(BytesIO(data), encoding, newline="")
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise TableError(f"The file passes the limit of {MAX_LINE:,} characters in a line.")
            yield line.removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise TableError(f"The file is no workbook, nor {encoding} text. Set encoding.") from None
    if len(data) > MAX_BYTES:
        raise TableError(f"The file passes the limit of {MAX_BYTES:,} bytes. Lower nrows.")


def _unskipped(rows: Iterator[Row], options: Options) -> Iterator[Row]:
    skip = options.skiprows or 0
    skipped = range(skip) if isinstance(skip, int) else set(skip)
    return (row for row in rows if row[0] - 1 not in skipped)
