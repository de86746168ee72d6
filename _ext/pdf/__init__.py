"""Write the book as LaTeX, from the same pages as the HTML. See docs/publishing.md."""

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.texescape import escape

from .pages import ArrangeForPaper
from .translator import BookTranslator

STYLE = Path(__file__).with_name("sgdbook.sty")


def configure(app: Sphinx, config: Config) -> None:
    config.latex_additional_files = [str(STYLE)]
    config.latex_docclass = {"manual": "book"}
    config.latex_domain_indices = False
    config.latex_toplevel_sectioning = "chapter"
    config.latex_elements = {
        "papersize": "a4paper",
        "pointsize": "11pt",
        "extraclassoptions": "openany",
        "babel": r"\usepackage{babel}",
        "amsmath": r"\usepackage{amsmath}",
        "geometry": r"\usepackage[hmargin=27mm,top=28mm,bottom=26mm]{geometry}",
        "preamble": r"\usepackage{sgdbook}",
        "maketitle": rf"\booktitlepage{{{escape(config.copyright)}}}",
        "tableofcontents": r"\bookcontents",
        **dict.fromkeys(["fncychap", "fontpkg", "fvset", "makeindex", "printindex"], ""),
    }
    # Figures, checks and reports are whole only as HTML.
    config.nb_mime_priority_overrides = [("latex", "text/html", 0)]


def choose_translator(app: Sphinx) -> None:
    """Only for LaTeX: if it finds any translator registered, the HTML theme leaves out its own."""
    if app.builder.format == "latex":
        app.set_translator("latex", BookTranslator)


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure, priority=400)
    app.connect("builder-inited", choose_translator)
    app.add_post_transform(ArrangeForPaper)
