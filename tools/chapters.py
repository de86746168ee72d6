"""Execute a chapter under papermill, and read back its checks."""

import os
import tomllib
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from myst_nb.core.read import read_myst_markdown_notebook

ROOT = Path(__file__).parents[1]
CHAPTERS = sorted(ROOT.glob("chapters/*.ipynb"))
# The report is about the reader's table, and the tour is a story: neither has exercises.
LESSONS = [chapter for chapter in CHAPTERS if chapter.stem not in ("7-your-data", "tour")]
LANDING = ROOT / "chapters/index.md"
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text("utf8"))
# Every page in the book's order, such as "chapters/index".
PAGES = [TOC["root"], *(page["file"] for part in TOC["parts"] for page in part["chapters"])]


def variations(chapter: Path) -> dict[str, dict[str, Any]]:
    """The settings that a reader might try in a lesson, by name."""
    path = ROOT / f"tests/chapters/variations/{chapter.stem.partition('-')[0]}.toml"
    return tomllib.loads(path.read_text("utf8")) if path.exists() else {}


def execute(chapter: Path, folder: Path, **parameters: Any) -> list[dict[str, Any]]:
    """Run in ``folder``, where the result is also saved, and return the record of each check."""
    if chapter.suffix == ".md":
        text, chapter = chapter.read_text("utf8"), folder / f"{chapter.stem}.ipynb"
        nbformat.write(read_myst_markdown_notebook(text), chapter)
    return check_records(run_papermill(chapter, folder, **parameters))


def run_papermill(
    chapter: Path, folder: Path, *, as_reader: bool = False, **parameters: Any
) -> nbformat.NotebookNode:
    """An inconclusive check is an error, unless the chapter runs as it would for a reader."""
    os.environ["PYTHONWARNINGS"] = "" if as_reader else "error:Inconclusive"
    # papermill would only warn, and run with the default.
    if unknown := set(parameters) - set(papermill.inspect_notebook(chapter)):
        raise ValueError(f"{chapter.name} has no parameter {sorted(unknown)}")
    # By default papermill would validate and save the whole notebook twice for each cell.
    quietly = {"progress_bar": False, "request_save_on_cell_execute": False}
    output = folder / chapter.name
    return papermill.execute_notebook(chapter, output, parameters, cwd=folder, **quietly)


def check_records(notebook: nbformat.NotebookNode) -> list[dict[str, Any]]:
    """The record of each check that an executed notebook shows, alone or in a group."""
    records: list[dict[str, Any]] = []
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            metadata = output.get("metadata", {})
            records += [metadata["check"]] if "check" in metadata else metadata.get("checks", [])
    return records
