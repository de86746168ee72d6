"""Typeset the LaTeX that Sphinx wrote, and refuse a PDF that has a visible fault."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.chapters import ROOT

PDF = ROOT / "_build/sgd-as-a-markov-chain.pdf"
SOURCE = ROOT / "_build/latex/book.tex"
MOST_OVERFLOW = 3.0  # points, about a millimetre
FAULT = re.compile(
    r"^!|^\S+:\d+: |^Missing character|^Package sgdbook Warning"
    r"|Warning: .*(reference .* undefined|multiply defined)",
    re.IGNORECASE,
)
OVERFULL = re.compile(r"Overfull \\[hv]box \(([\d.]+)pt")


def faults(log: str) -> list[str]:
    """TeX's errors, missing glyphs, broken links and lines that run into the margin."""
    return [
        line
        for line in log.splitlines()
        if FAULT.search(line) or ((box := OVERFULL.match(line)) and float(box[1]) > MOST_OVERFLOW)
    ]


def typeset(source: Path, pdf: Path) -> None:
    pdf.unlink(missing_ok=True)
    options = ["-norc", "-g", "-xelatex", "-interaction=nonstopmode", "-file-line-error"]
    run = subprocess.run(
        ["latexmk", *options, source.name],
        cwd=source.parent,
        env=os.environ | {"max_print_line": "10000"},  # or TeX wraps its messages
        capture_output=True,
    )
    log = source.with_suffix(".log")
    found = faults(log.read_text("utf8", "replace")) if log.exists() else []
    if found or run.returncode:
        details = "\n".join(found) or run.stderr.decode(errors="replace")
        sys.exit(f"{details}\n\nNo PDF was made. The line numbers are those of {source}.")
    shutil.copy(source.with_suffix(".pdf"), pdf)


if __name__ == "__main__":
    print("Typesetting the book, which takes a minute or two.")
    typeset(SOURCE, PDF)
    print(f"The PDF is {PDF}")
