"""Build the API reference with autodoc, in place of the plain copy that tools/api.py wrote."""

import re

from sphinx.application import Sphinx

BLOCK = re.compile(r"<!-- autodoc\n(.*?)-->.*?<!-- end -->", re.DOTALL)


def use_autodoc(app: Sphinx, page: str, source: list[str]) -> None:
    source[0] = BLOCK.sub(r"```{eval-rst}\n\1```", source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", use_autodoc)
