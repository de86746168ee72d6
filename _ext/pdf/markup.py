"""Read the book's HTML (figures, reports, anchors) into nodes that LaTeX can print.

Sphinx would drop it all in silence. Here, an element with no printed form is a warning.
"""

import hashlib
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

from bs4 import BeautifulSoup, Comment, Tag
from docutils import nodes
from docutils.utils.smartquotes import educateQuotes
from PIL import Image
from sphinx.util import logging

logger = logging.getLogger(__name__)

Nodes = list[nodes.Node]
INLINE = {
    "b": nodes.strong,
    "strong": nodes.strong,
    "i": nodes.emphasis,
    "em": nodes.emphasis,
    "code": nodes.literal,
}
SCREEN_ONLY = "style, iframe.sgd-sliders, picture > source, .sgd-still strong"
# The HTML's class or tag, and the block of sgdbook.sty that stands for it.
BLOCKS = {
    "sgd-report": "report",
    "sgd-verdict": "statement",
    "sgd-caution": "aside",
    "sgd-key": "caption",
    "sgd-check": "caption",
    "figcaption": "caption",
}
SHARES = {"sgd-beside": 0.5, "sgd-still": 0.9}  # of the line, for a picture in such a parent
STILL = "A still: this figure moves in the HTML edition. Settings shown – "
PLAYGROUND = " The picture above is a still. The chapters refer to its presets, which are these."
PLAYGROUND_STILL = Path(__file__).parents[2] / "chapters/playground.png"


def block(kind: str, *children: nodes.Node) -> nodes.container:
    """Sphinx sets this in the environment ``sphinxclass<kind>``, which sgdbook.sty defines."""
    return nodes.container("", *children, classes=[kind])


def latex(code: str) -> nodes.raw:
    return nodes.raw("", code, format="latex")


class HtmlReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # for the pictures
        self.location: nodes.Node | None = None

    def read(self, raw: nodes.raw) -> Nodes:
        self.location = raw
        soup = BeautifulSoup(raw.astext(), "html.parser")
        for element in soup.select(SCREEN_ONLY):
            element.extract()
        return self.children(soup)

    def children(self, parent: Tag) -> Nodes:
        found: Nodes = []
        for child in parent.children:
            if isinstance(child, Tag):
                found += self._element(child)
            elif not isinstance(child, Comment):
                found.append(nodes.Text(child if parent.name == "code" else educateQuotes(child)))
        return found

    def _element(self, tag: Tag) -> Nodes:
        names = [tag.name, *tag.get_attribute_list("class")]
        content = self._content(tag, names)
        kinds = [BLOCKS[name] for name in names if name in BLOCKS]
        return [block(kinds[0], *content)] if kinds else content

    def _content(self, tag: Tag, names: list[str]) -> Nodes:
        match tag.name:
            case "figure" if tag.get("id") == "sgd-playground":
                still = self._print(PLAYGROUND_STILL.read_bytes())
                return [block("figure", still), _playground(tag)]
            case "figure":
                return [block("figure", *self.children(tag))]
            case "img":
                return [self._picture(tag)]
            case "table":
                return [self._table(tag)]
            case "span" if "math" in names:
                return [nodes.math("", tag.get_text()[2:-2])]
            case "span" if tag.has_attr("id"):
                return [
                    nodes.target(ids=[tag["id"]]),
                    latex(r"\ignorespaces "),
                    *self.children(tag),
                ]
            case "p" if tag.find_parent(class_="sgd-still"):
                return [block("still", nodes.paragraph("", STILL, *self.children(tag)))]
            case "p" | "figcaption":
                return [nodes.paragraph("", "", *self.children(tag))]
            case "ul":
                items = (nodes.list_item("", *self.children(li)) for li in tag.select("li"))
                return [nodes.bullet_list("", *items)]
            case "div" if "sgd-axis" in names:
                left, middle, right = (span.get_text() for span in tag.select("span"))
                return [latex(rf"\bookaxis{{{left}}}{{{middle}}}{{{right}}}")]
            case "div" if tag.find_parent("td") and tag.find_previous_sibling("div"):
                return [nodes.Text(", "), *self.children(tag)]
            case "div" | "span" | "picture":
                return self.children(tag)
            case name if name in INLINE:
                return [INLINE[name]("", "", *self.children(tag))]
        logger.warning(f"<{tag.name}> has no printed form", location=self.location)
        return []

    def _picture(self, image: Tag) -> nodes.Node:
        form, _, encoded = str(image["src"]).partition(";base64,")
        data = b64decode(encoded)
        if form == "data:image/svg+xml" and image.find_parent(class_="plot"):
            return _interval(data)
        if form != "data:image/png":
            logger.warning(f"{form} has no printed form", location=self.location)
            return nodes.Text("")
        share = next((SHARES[name] for name in SHARES if image.find_parent(class_=name)), 1)
        return self._print(data, share)

    def _print(self, png: bytes, share: float = 1) -> nodes.raw:
        path = self.folder / f"figure-{hashlib.sha256(png).hexdigest()[:16]}.png"
        if not path.exists():
            picture = Image.open(BytesIO(png)).convert("RGB")  # TeX is slow with transparency
            # A still's few colours leave its white slightly grey, which a printer would stipple.
            picture.point(lambda level: 255 if level > 252 else level).save(path)
        return latex(rf"\bookpicture{{{share}}}{{{path.name}}}")

    def _table(self, table: Tag) -> nodes.table:
        def entry(cell: Tag) -> nodes.entry:
            side = "left" if "words" in cell.get_attribute_list("class") else "right"
            text = nodes.paragraph("", "", *self.children(cell))
            return nodes.entry("", text, classes=[f"text-{side}"])

        def rows(part: str) -> list[nodes.row]:
            lines = table.select(f"{part} tr")
            return [nodes.row("", *map(entry, line.select("th, td"))) for line in lines]

        head, body = nodes.thead("", *rows("thead")), nodes.tbody("", *rows("tbody"))
        return nodes.table("", nodes.tgroup("", head, body))


def _interval(svg: bytes) -> nodes.raw:
    """One row of the report's plot of coefficients."""
    _zero, bar, dot = ElementTree.fromstring(svg)
    low, high = (float(bar.attrib[end].rstrip("%")) / 100 for end in ("x1", "x2"))
    style = "doubtful" if dot.attrib["fill"] == "white" else "clear"
    return latex(rf"\bookinterval{{{style}}}{{{low:.4f}}}{{{high:.4f}}}")


def _playground(figure: Tag) -> nodes.Node:
    """A pointer to the live page, with the presets that the chapters link to."""
    lead = nodes.strong("", "The playground is live in the HTML edition.")
    box = block("aside", nodes.paragraph("", "", lead, nodes.Text(PLAYGROUND)))
    for preset in figure.select(".presets a"):
        name = nodes.emphasis("", f"{preset.get_text()}.")
        point = nodes.Text(f" {preset['data-point']}")
        box += nodes.paragraph("", "", nodes.target(ids=[preset["id"]]), name, point)
    return box
