"""Number the figures, keep their pictures in files, and suit them to the dark theme."""

import hashlib
import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from typing import Any

from docutils import nodes
from PIL import Image
from sphinx.application import Sphinx

FIGURE = '<figure class="sgd-figure"'
FORMULA = re.compile(r'<span class="math" data-tex="([^"]*)">.*?</math></span>', re.DOTALL)
PICTURE = re.compile(r'(?<=")data:image/png;base64,([^"]+)')
# White becomes the dark page and black becomes white, while each colour of sgdlib.plots keeps its
# hue: a least-squares fit. CSS's invert() and hue-rotate() would swap the two oranges.
DARK_FILTER = """<svg width="0" height="0" style="position:absolute" aria-hidden="true">
<filter id="on-dark" color-interpolation-filters="sRGB" x="0" y="0" width="1" height="1">
<feColorMatrix
  values=".5 -1 -.436 0 1.014  -.728 .349 -.539 0 1.012  -.464 -1.036 .61 0 1.008  0 0 0 1 0"/>
</filter></svg>"""
PROSE = re.compile(r"<(p|figcaption)>.*?</\1>", re.DOTALL)
ON_DARK = {"black": "white", "Black": "White", "darker": "brighter", "Darker": "Brighter"}
SHADE = re.compile(rf"\b({'|'.join(ON_DARK)})\b(?![ -]box|[^<]*(>|</span></code>))")


def number_figures(app: Sphinx, doctree: nodes.document) -> None:
    """Figure 2b.1 on a page whose title opens with "2b. ", and Figure 1 on one with no label."""
    figures = [raw for raw in doctree.findall(nodes.raw) if raw.astext().startswith(FIGURE)]
    for count, raw in enumerate(figures, 1):
        label = re.match(r"(\d+[a-z]?|[A-Z])\.(?= )", doctree.next_node(nodes.title).astext())
        name = f"Figure {label[0] if label else ''}{count}"
        html = raw.astext().replace(FIGURE, f'{FIGURE} id="{nodes.make_id(name)}"', 1)
        raw[0] = nodes.Text(html.replace("<figcaption>", f"<figcaption><b>{name}.</b> ", 1))


def restore_tex(app: Sphinx, doctree: nodes.document) -> None:
    """A caption's formulas are set by MathJax or by TeX, like those of the text around them."""
    for raw in doctree.findall(nodes.raw):
        raw[:] = [nodes.Text(FORMULA.sub(r'<span class="math">\\(\1\\)</span>', raw.astext()))]


def finish_page(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    def as_file(picture: re.Match[str]) -> str:
        name = f"_images/{hashlib.sha256(picture[1].encode()).hexdigest()[:16]}.webp"
        if not (path := Path(app.outdir, name)).exists():
            path.parent.mkdir(exist_ok=True)
            Image.open(BytesIO(b64decode(picture[1]))).save(path, lossless=True, method=1)
        return context["pathto"](name, resource=True)

    def either_shade(word: re.Match[str]) -> str:
        light = f'<span class="only-light">{word[0]}</span>'
        return f'{light}<span class="only-dark">{ON_DARK[word[0]]}</span>'

    if "<figure" in (body := context.get("body", "")):
        body = PROSE.sub(lambda prose: SHADE.sub(either_shade, prose[0]), body)
        context["body"] = PICTURE.sub(as_file, body) + DARK_FILTER


def drop_old_pictures(app: Sphinx) -> None:
    """Every page is written again, with the pictures that it now needs."""
    for path in Path(app.outdir, "_images").glob("*.webp"):
        path.unlink()


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", drop_old_pictures)
    app.connect("doctree-read", restore_tex)
    app.connect("doctree-read", number_figures)
    app.connect("html-page-context", finish_page)
