"""Replace Sphinx's search, which drops numbers and shows no snippets from file://.

The index has an entry for each numbered item, glossary term, API object, cited work and section.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from docutils import nodes
from links import MARK
from sphinx import addnodes
from sphinx.application import Sphinx

HERE = Path(__file__).parent
GLOSSARY, BIBLIOGRAPHY = "chapters/glossary", "chapters/references"
PASSAGES = (nodes.paragraph, nodes.math_block)
Entry = dict[str, Any]


def _text(node: nodes.Node) -> str:
    if isinstance(node, nodes.math | nodes.math_block):
        return rf"\({' '.join(node.astext().split())}\)"
    if isinstance(node, nodes.raw):
        return ""
    return node.astext() if isinstance(node, nodes.Text) else "".join(map(_text, node.children))


def _passages(node: nodes.Element) -> Iterator[str]:
    """The text of a node, without what has an entry of its own, and without code."""
    if isinstance(node, PASSAGES):
        yield _text(node)
    elif isinstance(node, nodes.row):
        yield " · ".join(map(_text, node.children))
    elif "cell" not in node["classes"]:
        for child in node.children:
            if isinstance(child, nodes.Element) and not isinstance(
                child, nodes.section | addnodes.desc
            ):
                yield from _passages(child)


def _places(app: Sphinx, page: str) -> Iterator[Entry]:
    numbered = app.env.metadata[page].get("numbered", [])
    for node in app.env.get_doctree(page).findall(nodes.Element):
        if not node["ids"]:
            continue
        anchor, text = node["ids"][0], _passages(node)
        if anchor in numbered and isinstance(node, nodes.math_block):
            kind, title = "numbered", f"Equation ({node['number']})"
        elif anchor in numbered:
            kind, title = "numbered", _text(node.next_node(nodes.strong)).rstrip(".")
        elif isinstance(node, addnodes.desc_signature):
            kind, title, text = "object", anchor, _passages(node.parent)
        elif isinstance(node, nodes.section):
            kind, title = "section", _text(node[0])
        else:
            continue
        url = f"{app.builder.get_target_uri(page)}#{anchor}"
        yield {"kind": kind, "title": title, "url": url, "text": list(text)}


def _terms(app: Sphinx) -> Iterator[Entry]:
    """A term, and any other that its meaning sets in italics, leads to where it is taught."""
    glossary = app.env.get_and_resolve_doctree(GLOSSARY, app.builder)
    for body in glossary.findall(nodes.tbody):
        for term, meaning, taught in (row.children for row in body.children):
            link = taught.next_node(nodes.reference).get("refuri", "")
            url = urljoin(app.builder.get_target_uri(GLOSSARY), link)
            for name in (term, *meaning.findall(nodes.emphasis)):
                yield {"kind": "term", "title": _text(name), "url": url, "text": [_text(meaning)]}


def _works(app: Sphinx) -> Iterator[Entry]:
    for entry in app.env.get_doctree(BIBLIOGRAPHY).findall(nodes.paragraph):
        if mark := MARK.match(entry.astext()):
            url = f"{app.builder.get_target_uri(BIBLIOGRAPHY)}#{mark[1]}"
            title, rest = re.split(r"(?<=\d{4}\))\.", _text(entry), maxsplit=1)  # after the year
            yield {"kind": "work", "title": title.strip(), "url": url, "text": [rest]}


def write_index(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.name != "html":
        return
    pages = sorted(app.env.all_docs)
    entries = list(_terms(app)) if GLOSSARY in pages else []
    entries += _works(app) if BIBLIOGRAPHY in pages else []
    # A hit on one of these long lists would land far above its entry.
    whole = [page for page in pages if page not in (GLOSSARY, BIBLIOGRAPHY)]
    entries += [entry for page in whole for entry in _places(app, page)]
    entries += [next(_places(app, page)) | {"text": []} for page in pages if page not in whole]
    titles = {app.builder.get_target_uri(page): _text(app.env.titles[page]) for page in pages}
    index = json.dumps({"entries": entries, "titles": titles})
    script = (HERE / "search.js").read_text("utf8")
    Path(app.outdir, "search.js").write_text(f"window.bookIndex = {index};\n{script}", "utf8")


def load_mathjax(app: Sphinx, page: str, *_: Any) -> None:
    """Snippets hold formulas, and Sphinx loads MathJax only where it has seen one."""
    if page == "search":
        app.env.get_domain("math").data["has_equations"][page] = True


def setup(app: Sphinx) -> None:
    app.connect("config-inited", lambda _, config: config.templates_path.append(str(HERE)))
    app.connect("html-page-context", load_mathjax, priority=100)
    app.connect("build-finished", write_index)
