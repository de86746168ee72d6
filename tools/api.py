"""Write the docstrings into chapters/api.md as plain Markdown, for JupyterLab to show.

The page keeps its autodoc directives in comments, and the site uses those: see _ext/api.py.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from _ext.api import BLOCK

from .chapters import ROOT

PAGE = ROOT / "chapters/api.md"
SETTINGS = """
extensions = ["sphinx.ext.autodoc", "sphinx_markdown_builder"]
autodoc_member_order, autodoc_preserve_defaults, autodoc_typehints = "bysource", True, "none"
"""


def as_markdown(blocks: list[str]) -> list[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "conf.py").write_text(SETTINGS + 'root_doc = "0"', "utf8")
        for number, directives in enumerate(blocks):
            (folder / f"{number}.rst").write_text(f":orphan:\n\n{directives}", "utf8")
        command = [sys.executable, "-m", "sphinx", "-qWb", "markdown", ".", "out"]
        subprocess.run(command, cwd=folder, check=True)
        texts = [(folder / f"out/{number}.md").read_text("utf8") for number in range(len(blocks))]
    return [for_jupyterlab(text) for text in texts]


def for_jupyterlab(text: str) -> str:
    """It has other anchors than Sphinx, and ends a formula at a blank line."""
    text = re.sub(r"\[([^][]+)\]\((?:\d+\.md)?#[^)]*\)", r"\1", text)
    return re.sub(r"\$\$\n(.*?)\s*\$\$", r"$$\n\1\n$$", text, flags=re.DOTALL)


def refreshed(page: str) -> str:
    texts = iter(as_markdown(BLOCK.findall(page)))
    return BLOCK.sub(lambda old: f"<!-- autodoc\n{old[1]}-->\n\n{next(texts)}\n<!-- end -->", page)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf8")), "utf8")
