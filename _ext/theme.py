"""Mend the theme's scripts and buttons, and drop the files that no page loads."""

import shutil
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

Context = dict[str, Any]
# Pages load mathjax/tex-chtml.js, which fetches fonts, TeX's extensions and aids to accessibility.
UNUSED = [
    *("**/*.map", "locales", "mathjax/output/svg*", "mathjax/input/[am]*"),
    *("mathjax/*mml*.js", "mathjax/*svg*.js", "mathjax/*full*.js", "mathjax/sre/*node*"),
]


def drop_thebe(app: Sphinx, page: str, template: str, context: Context, _: Any) -> None:
    """Jupyter Book adds Thebe's scripts even when Thebe is off, and they raise an error."""
    scripts = context.get("script_files", [])
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename}{s.attributes}".lower()]


def launch_only_notebooks(app: Sphinx, page: str, template: str, context: Context, _: Any) -> None:
    """The landing page is executed, but it is Markdown, which Colab cannot open."""
    if context.get("page_source_suffix") != ".ipynb":
        groups = context.get("header_buttons", [])
        groups[:] = [group for group in groups if group.get("label") != "launch-buttons"]


def add_code_button(app: Sphinx, page: str, template: str, context: Context, _: Any) -> None:
    """One button stands for all the page's folded cells. book.js makes it work."""
    if '<details class="fold">' in context.get("body", ""):
        button = {"type": "javascript", "javascript": "", "label": "code", "text": "Show all code"}
        context["header_buttons"].insert(0, button)


def drop_unused_files(app: Sphinx, error: Exception | None) -> None:
    for path in [path for name in UNUSED for path in Path(app.outdir, "_static").glob(name)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("html-page-context", launch_only_notebooks, priority=900)
    app.connect("html-page-context", add_code_button, priority=900)
    app.connect("build-finished", drop_unused_files, priority=900)
