"""Choose a table's columns. Sphinx's own either cannot wrap or cannot cross a page."""

import re
from statistics import mean

from docutils import nodes

LINE = 88  # characters of a table's type that surely fit across the page
GAP = 3  # between two columns
NARROW = 16  # a column no wider than this never wraps


def columns(table: nodes.table) -> list[str]:
    """LaTeX's column types: l, c or r at natural width, and ``Y{share}`` for one that wraps."""
    cells = list(zip(*(row.children for row in table.findall(nodes.row))))
    widths = [max(map(_width, column)) for column in cells]
    kinds = [_alignment(column[0]) for column in cells]
    if sum(widths) + GAP * (len(widths) - 1) <= LINE:
        return kinds
    wrapped = [i for i, width in enumerate(widths) if width > NARROW] or range(len(widths))
    # The power gives a short column more than its proportion, as it has fewer places to break.
    needs = {i: (widths[i] + mean(map(_width, cells[i]))) ** 0.7 for i in wrapped}
    for i, need in needs.items():
        kinds[i] = f"Y{{{need * len(needs) / sum(needs.values()):.3f}}}"
    return kinds


def height(table: nodes.table) -> float:
    """Roughly, in lines."""
    return sum(1 + _width(row) // LINE for row in table.findall(nodes.row))


def _alignment(heading: nodes.entry) -> str:
    return {"text-right": "r", "text-center": "c"}.get("".join(heading["classes"]), "l")


def _width(node: nodes.Node) -> float:
    """Roughly, in characters."""
    if isinstance(node, nodes.math):
        symbols = re.sub(r"\\(math\w+|operatorname|text)|[{}^_ ]", "", node.astext())
        return 1.4 * len(re.sub(r"\\[a-zA-Z]+", "x", symbols))
    if isinstance(node, nodes.raw):
        return NARROW
    if isinstance(node, nodes.Text):
        return len(node) * (1.15 if isinstance(node.parent, nodes.literal) else 1)
    return sum(map(_width, node.children))
