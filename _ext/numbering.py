r"""Give equations and results the lecture's numbers, and link every mention of them.

The notebooks hold only plain Markdown, which JupyterLab shows well: ``\tag{2.3}`` in an equation,
and a block quote that opens with ``**Proposition 2.2**``. See docs/writing.md.
"""

import re
from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.nodes import make_refnode, traverse_parent

logger = logging.getLogger(__name__)

NUMBER = r"(?:(?:1[01]|[1-9])[a-e]?|[A-F])\.(?:[1-9]\d?|[a-z])"
KIND = "Proposition|Corollary|Theorem|Remark|Lemma|Definition|Assumption"
RESULT = rf"(?:{KIND})s?\s{NUMBER}|[Aa]dvantage\sA[1-3]|R[1-4]"
TAG = re.compile(rf"\\tag\{{({NUMBER})\}}")
HEADING = re.compile(rf"({RESULT})(?: \(.*\))?\.?", re.DOTALL)
ASSUMPTION = r"A\.[1-8]"  # in brackets too: the only equation of that form is (A.9)
EQUATION = rf"\((?!{ASSUMPTION}\)){NUMBER}\)"
MENTION = re.compile(rf"(?<![\w.])(?:{EQUATION}|(?:{RESULT}|{ASSUMPTION})(?!\.?\w))")
LECTURES = r"[1-3A-D]\.\d+"  # any other number is the book's own
# An assumption keeps its number in the line, since it has no other name.
LECTURES_RESULT = re.compile(rf"(?!Assumption)((?:{KIND})s?)(\s{LECTURES})")
NEVER_LINKED = (nodes.FixedTextElement, nodes.literal, nodes.math, nodes.reference, nodes.title)


def anchor(name: str) -> str:
    """'(2.3)' becomes eq-2-3, 'Remarks 2.9' remark-2-9, and 'A.4' assumption-a-4."""
    if name.startswith("("):
        name = "eq " + name
    elif name.startswith("A."):
        name = "Assumption " + name
    return nodes.make_id(re.sub(r"s\s", " ", name))


def mark_targets(app: Sphinx, doctree: nodes.document) -> None:
    targets: list[tuple[str, nodes.Element]] = []
    for equation in doctree.findall(nodes.math_block):
        if tag := TAG.search(equation.astext()):
            equation[:] = [nodes.Text(TAG.sub("", equation.astext()).strip())]
            equation["number"] = tag[1]
            targets.append((f"({tag[1]})", equation))
    for quote, lead in _boxes(doctree):
        heading = HEADING.fullmatch(lead.astext())
        quote["classes"].append("statement" if re.match(RESULT, lead.astext()) else "aside")
        if heading:
            lead["classes"].append("statement-name")
            targets.append((heading[1], quote))
    for name, node in targets:
        node["ids"].insert(0, anchor(name))
    # Sphinx drops a page's metadata when it rereads the page, so nothing goes stale.
    app.env.metadata[app.env.docname]["numbered"] = [anchor(name) for name, _ in targets]
    in_view = " ".join(filter(_is_in_view, doctree.findall(nodes.Text)))
    app.env.metadata[app.env.docname]["cited"] = set(re.findall(EQUATION, in_view))


def _is_in_view(text: nodes.Text) -> bool:
    """Folded code and checks cite nearly everything, so book.css shows every number with them."""
    cells = (each.get("cell_metadata", {}) for each in traverse_parent(text.parent))
    is_folded = any(cell.get("jupyter", {}).get("source_hidden") for cell in cells)
    return not is_folded and 'class="sgd-check ' not in text


def _boxes(doctree: nodes.document) -> Iterator[tuple[nodes.block_quote, nodes.strong]]:
    for quote in doctree.findall(nodes.block_quote):
        lead = quote.next_node(nodes.strong)
        if lead is not None and quote.astext().startswith(lead.astext()):
            yield quote, lead


def _homes(env: BuildEnvironment) -> list[tuple[str, str]]:
    return [(key, page) for page in env.all_docs for key in env.metadata[page].get("numbered", [])]


def refuse_duplicates(app: Sphinx, env: BuildEnvironment) -> None:
    seen: dict[str, str] = {}
    for key, page in _homes(env):
        if key in seen:
            logger.warning(f"{key} is already stated in {seen[key]}", location=page)
        seen[key] = page


def link_mentions(app: Sphinx, doctree: nodes.document, page: str) -> None:
    homes = dict(_homes(app.env))
    for text in list(doctree.findall(nodes.Text)):
        if not MENTION.search(text) or not _is_prose(text):
            continue
        pieces: list[nodes.Node] = []
        for position, part in enumerate(re.split(f"({MENTION.pattern})", text)):
            piece: nodes.Node = nodes.Text(part)
            if position % 2 and (key := anchor(part)) in homes:
                piece = make_refnode(app.builder, page, homes[key], key, piece)
            elif position % 2:
                logger.warning(f"{part} is mentioned, but stated nowhere", location=page)
            pieces.append(piece)
        text.parent.replace(text, pieces)


def set_numbers_apart(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Mark for book.css the lecture's numbers, and those of our own that nothing cites."""
    cited = {name for each in app.env.all_docs for name in app.env.metadata[each]["cited"]}
    for equation in doctree.findall(nodes.math_block):
        if re.fullmatch(LECTURES, equation.get("number") or ""):
            equation["classes"].append("lecture")
        elif f"({equation.get('number')})" not in cited:
            equation["classes"].append("uncited")
    for _, lead in _boxes(doctree):
        # A result that is only restated has become a link by now, and is left as one.
        if app.builder.format == "html" and (name := LECTURES_RESULT.match(lead[0].astext())):
            number = nodes.inline("", name[2], classes=["lecture-number"])
            lead[:1] = [nodes.Text(name[1]), number, nodes.Text(lead[0].astext()[name.end() :])]


def _is_prose(text: nodes.Text) -> bool:
    return not any(
        isinstance(node, NEVER_LINKED) or "statement-name" in node["classes"]
        for node in traverse_parent(text.parent)
    )


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", mark_targets)
    app.connect("env-updated", refuse_duplicates)
    app.connect("doctree-resolved", link_mentions)
    app.connect("doctree-resolved", set_numbers_apart)
