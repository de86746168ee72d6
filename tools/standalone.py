"""What a notebook needs once it has left the book, as a download or as a sheet."""

import re

INSTALL = (
    "This notebook needs the book's library, `sgdlib`, which is not on PyPI. In a copy of the "
    'book\'s repository, run `pip install ".[book]"`. On Colab, run '
    '`%pip install "sgdlib[book] @ git+URL"`, with the address of that repository for `URL`.'
)
LINK = re.compile(r"\[([^][]+)\]\(([\w-]+)\.(?:ipynb|md)(#(?:[^()\s]|\([^()]*\))*)?\)")


def without_links(markdown: str) -> str:
    """A link to a page of the book would be dead, so only its words are kept."""
    return LINK.sub(r"\1", markdown)
