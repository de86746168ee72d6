"""Open a lesson with its picture, which a notebook can draw only after the code behind it."""

from docutils import nodes
from figures import FIGURE
from sphinx.application import Sphinx


def lift_first_figure(app: Sphinx, doctree: nodes.document) -> None:
    """Move a section's first figure, and the prose after it, ahead of the settings' paragraph."""
    settings = doctree.next_node(_is_settings_in_view)
    if settings is None:
        return
    section = settings.parent
    rest = section.children[section.index(settings) :]
    rest = [node for node in rest if not isinstance(node, nodes.section)]
    cell = next((node for node in rest if node.next_node(_is_figure)), None)
    if cell is None:
        return
    output = cell.next_node(lambda node: _has_class(node, "cell_output"))
    prose = [node for node in rest[rest.index(cell) :] if not _has_class(node, "cell")]
    for node in (output, *prose):
        node.parent.remove(node)
    picture = nodes.container("", output, classes=["cell"])
    section.insert(section.index(settings) - 1, [picture, *prose])


def _is_settings_in_view(node: nodes.Node) -> bool:
    if not (isinstance(node, nodes.Element) and _has_class(node, "tag_parameters")):
        return False
    return not node["cell_metadata"].get("jupyter", {}).get("source_hidden")


def _is_figure(node: nodes.Node) -> bool:
    return isinstance(node, nodes.raw) and node.astext().startswith(FIGURE)


def _has_class(node: nodes.Node, name: str) -> bool:
    return isinstance(node, nodes.Element) and name in node["classes"]


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", lift_first_figure, priority=390)  # before cells are folded
