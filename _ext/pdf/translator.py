"""Where the book's LaTeX differs from Sphinx's. The macros are in sgdbook.sty."""

import re
import unicodedata
from typing import Any

from docutils import nodes
from numbering import KIND
from sphinx import addnodes
from sphinx.util.nodes import traverse_parent
from sphinx.writers.latex import LaTeXTranslator

from . import tables

LABEL = r"\d+[a-z]?|[A-Z]"  # of a chapter
NAMED_NUMBER = re.compile(rf"\b(chapter|appendix|exercise|{KIND}) (?=\d|(?-i:[A-F])\b)", re.I)
BOXES = {"statement", "aside", "note"}
TALLEST_UNBROKEN_TABLE = 14  # lines
TALLEST_UNBROKEN_CELL = 20


class BookTranslator(LaTeXTranslator):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.this_is_the_title = 0  # Sphinx would take the preface's heading for the book's
        contents = self.builder.env.get_doctree(self.config.root_doc).findall(addnodes.toctree)
        self.parts = {part["includefiles"][0]: part.get("caption") for part in contents}

    def visit_start_of_file(self, node: nodes.Element) -> None:
        if part := self.parts.get(node["docname"]):
            self.body.append(f"\n\\bookpart{{{self.encode(part)}}}\n")
        super().visit_start_of_file(node)

    def visit_title(self, node: nodes.Element) -> None:
        """A chapter's heading opens with its own label, such as "2a. ", or has none."""
        if self.sectionnames[self.sectionlevel] != "chapter":
            return super().visit_title(node)
        label = re.match(rf"({LABEL})\. ", node.astext())
        if label:
            node[0] = nodes.Text(node[0][label.end() :])
        self.body.append(rf"\bookchapter{{{label[1] if label else ''}}}{{")
        self.context.append("}\n" + self.hypertarget_to(node.parent))
        self.in_title = 1

    def visit_block_quote(self, node: nodes.Element) -> None:
        kind = "statement" if "statement" in node["classes"] else "aside"
        self.body.append(f"\n\\begin{{sphinxclass{kind}}}")
        self.context.append(f"\\end{{sphinxclass{kind}}}\n")
        if node["ids"]:  # in the first line, so that no page break parts the two
            node.next_node(nodes.paragraph).insert(0, nodes.target(ids=node["ids"]))

    def depart_block_quote(self, node: nodes.Element) -> None:
        self.body.append(self.context.pop())

    def visit_math(self, node: nodes.Element) -> None:
        if node.astext().startswith("f") and not self.in_title:
            self.body.append(r"\hspace{0.12em}")  # its tail would fill the space before it
        super().visit_math(node)

    def visit_math_block(self, node: nodes.Element) -> None:
        formula = re.sub(r"\n\s*\n", "\n", node.astext().strip())
        if r"\\" in formula:
            formula = rf"\begin{{aligned}}{formula}\end{{aligned}}"
        labels = self.hypertarget_to(node, anchor=True) if node["ids"] else ""
        self.body.append(f"\\bookequation{{{node.get('number') or ''}}}{{{labels}}}{{{formula}}}\n")
        raise nodes.SkipNode

    def depart_reference(self, node: nodes.Element) -> None:
        """Paper cannot be clicked, so a link that says only "2c" gives its section's page too."""
        super().depart_reference(node)
        page, _, place = node.get("refuri", "").removeprefix("%").partition("#")
        if "with-page" in node["classes"]:
            page, place = self.curfilestack[-1], node["refid"]
        elif not (place and _is_within(node, nodes.entry) and re.fullmatch(LABEL, node.astext())):
            return
        self.body.append(rf"\bookpage{{{self.idescape(f'{page}:{place}')}}}")

    def visit_table(self, node: nodes.Element) -> None:
        columns = "".join(tables.columns(node))
        is_long = tables.height(node) > TALLEST_UNBROKEN_TABLE and not _is_boxed(node)
        name = "xltabular" if is_long else "tabularx" if "Y" in columns else "tabular"
        width = "" if name == "tabular" else r"{\linewidth}"
        self.body.append(f"\n\\begin{{{'booklongtable' if is_long else 'booktable'}}}")
        self.body.append(f"\\begin{{{name}}}{width}{{@{{}}{columns}@{{}}}}\n\\toprule\n")
        head, *rows = node.findall(nodes.row)
        self._write_row(head, r"\bfseries ")
        self.body.append(r"\midrule\endhead\bottomrule\endfoot" if is_long else r"\midrule")
        for position, row in enumerate(rows):
            if position:  # space after the last row could start a page with the head alone
                self.body.append(r"\addlinespace[2.5pt]")
            self._write_row(row)
        self.body.append("" if is_long else r"\bottomrule")
        self.body.append(f"\\end{{{name}}}\\end{{{'booklongtable' if is_long else 'booktable'}}}\n")
        raise nodes.SkipNode

    def _write_row(self, row: nodes.row, style: str = "") -> None:
        for position, entry in enumerate(row.children):
            self.body.append((" & " if position else "\n") + r"\leavevmode " + style)
            for paragraph in entry.children:
                for child in paragraph.children:
                    child.walkabout(self)
        self.body.append(r" \tabularnewline" + "\n")

    def visit_raw(self, node: nodes.Element) -> None:
        """Without Sphinx's blank lines. The only HTML left is the scripts that the theme adds."""
        if node["format"] == "latex":
            self.body.append(node.astext())
        raise nodes.SkipNode

    def visit_index(self, node: nodes.Element) -> None:
        raise nodes.SkipNode  # there is no index, and an entry would let a page end on a heading

    def visit_container(self, node: nodes.Element) -> None:
        """Keep a short cell on one page with what it prints."""
        blocks = list(node.findall(nodes.literal_block)) if "cell" in node["classes"] else []
        lines = sum(each.astext().count("\n") + 2 for each in blocks)
        if 0 < lines <= TALLEST_UNBROKEN_CELL:
            self.body.append(f"\n\\bookkeep{{{lines}}}")
        super().visit_container(node)

    def visit_Text(self, node: nodes.Text) -> None:
        text = self.encode(node.astext())
        if not _is_within(node, nodes.literal):
            text = NAMED_NUMBER.sub(r"\1~", text)
            text = re.sub("[α-ω]", r"\\ensuremath{\g<0>}", text)  # as in the formulas
        self.body.append(re.sub(r"[²³¹]|[^\0-ſα-ω]", _rare_character, text))


def _rare_character(match: re.Match[str]) -> str:
    """No one text font has them all."""
    plain = unicodedata.normalize("NFKC", match[0])
    form = unicodedata.decomposition(match[0]).partition(" ")[0]
    if form in ("<super>", "<sub>"):
        return rf"\text{form.strip('<>')}script{{{plain}}}"
    return rf"\bookglyph{{{match[0]}}}"


def _is_within(node: nodes.Node, kind: type[nodes.Element]) -> bool:
    return any(traverse_parent(node, kind))


def _is_boxed(node: nodes.Element) -> bool:
    return any(BOXES & {*parent["classes"]} for parent in traverse_parent(node))
