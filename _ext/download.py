"""Make the download button save a notebook that works away from the book."""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

INSTALL = (
    "This notebook needs the book's library, `sgdlib`, which is not on PyPI. In a copy of the "
    'book\'s repository, run `pip install ".[book]"`. On Colab, run '
    '`%pip install "sgdlib[book] @ git+URL"`, with the address of that repository for `URL`.'
)
LINK = re.compile(r"\[([^][]+)\]\(([\w-]+)\.(?:ipynb|md)(?:#(?:[^()\s]|\([^()]*\))*)?\)")


def relinked(markdown: str, site: str = "") -> str:
    """Point each link to a page of the book at the published site, or else keep only its words."""
    return LINK.sub(rf"[\1]({site.rstrip('/')}/chapters/\2.html)" if site else r"\1", markdown)


def standalone(chapter: Path, site: str = "") -> nbformat.NotebookNode:
    notebook = nbformat.read(chapter, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relinked(cell.source, site)
    opening = f"> From *SGD as a Markov chain*. {INSTALL}"
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(opening, id="install"))
    return notebook


def embed_notebook(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """A browser shows a linked notebook as raw JSON, but saves one that the page itself holds."""
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if button.get("label") == "download-source-button" and button["text"] == ".ipynb":
                source = Path(app.env.doc2path(page))
                text = nbformat.writes(standalone(source, app.config.html_baseurl))
                href = f"data:application/x-ipynb+json;base64,{b64encode(text.encode()).decode()}"
                link = f"{{download: '{source.name}', href: '{href}'}}"
                button["javascript"] = f"Object.assign(document.createElement('a'), {link}).click()"
                button["type"] = "javascript"
                del button["url"]


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", embed_notebook, priority=900)
