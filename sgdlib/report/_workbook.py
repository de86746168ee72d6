"""Turn a workbook's sheets into CSV text.

A small workbook can unpack into more than memory holds, and calamine cannot be interrupted. So this
file runs itself as a script, and watches that process. To start quickly, it leaves sgdlib unloaded.
"""

import csv
import json
import sys
from contextlib import suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from python_calamine import CalamineSheet, SheetTypeEnum, SheetVisibleEnum, load_workbook

MAX_CELLS, MAX_MEMORY = 2 * 10**7, 2 * 10**9


def sheets(data: bytes, wanted: str) -> dict[str, str]:
    """The text of that sheet or, if none is named, of each visible one."""
    with TemporaryDirectory() as folder:
        source, out = Path(folder, "source"), Path(folder, "out")
        source.write_bytes(data)
        command = [sys.executable, "-P", "-X", "utf8", __file__, source, wanted]
        with out.open("wb") as log, psutil.Popen(command, stdout=log, stderr=log) as child:
            while child.poll() is None:
                _stop_if_too_large(child)
        last_line = out.read_text("utf-8").strip().rpartition("\n")[2]
    if not last_line.startswith("{"):
        raise ValueError(last_line.split("Error: ")[-1])
    return json.loads(last_line)


def _stop_if_too_large(child: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [*child.children(), child]  # on Windows, a venv's python is only a launcher
        if sum(each.memory_info().rss for each in family) > MAX_MEMORY:
            family[0].kill()
            raise ValueError(f"its cells take more than the limit of {MAX_MEMORY:,} bytes")
    psutil.wait_procs([child], timeout=0.05)


def as_text(cell: Any) -> str:
    """A stored value, written so that it has one reading."""
    text = str(cell)
    if text in ("None", "nan", "<NA>", "NaT") and not isinstance(cell, str):
        return ""
    if isinstance(cell, float) and "e" not in text:  # 1.092 could be a thousand and ninety-two
        return f"{text}0" if text[-4:-3] == "." else text.removesuffix(".0")
    return text


def _as_csv(sheet: CalamineSheet) -> str:
    if (sheet.total_height + 1) * sheet.width > MAX_CELLS:
        sys.exit(f"sheet {sheet.name!r} spans more than the limit of {MAX_CELLS:,} cells")
    # A cell that is merged down a column holds for each of its rows.
    merged = {start: end[0] for start, end in sheet.merged_cell_ranges or []}
    held: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    writer = csv.writer(text := StringIO())
    for i, cells in enumerate(sheet.iter_rows()):
        for j, cell in enumerate(cells, start=sheet.start[1] if sheet.start else 0):
            if j not in held or held[j][0] < i:
                held[j] = merged.get((i, j), i), cell
        writer.writerow(as_text(value) for _, value in held.values())
    return text.getvalue()


def _main(source: str, wanted: str) -> None:
    workbook = load_workbook(source)
    tabs = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    named = [each.name for each in tabs if each.name.strip().lower() == wanted.strip().lower()]
    visible = [each.name for each in tabs if each.visible == SheetVisibleEnum.Visible]
    if not (chosen := named if wanted else visible):
        sys.exit(f"sheet must be one of {', '.join(repr(each.name) for each in tabs)}")
    print(json.dumps({name: _as_csv(workbook.get_sheet_by_name(name)) for name in chosen}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
