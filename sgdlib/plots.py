"""The look that every figure of the book shares. Importing this module applies it.

A colour means the same thing everywhere. The palette is Okabe and Ito's, which stays distinct
for colour-blind readers, and each of the three ways to a result has its own line style too. The
colours are ``PREDICTED``, ``EXACT``, ``SIMULATED``, ``EXTRAPOLATED``, ``RIVAL``, ``SECOND`` and
``MUTED``.

The functions that draw take Matplotlib axes ``ax``, coordinates ``x`` and ``y``, and a ``label``
for the legend, or ``None``. Any other keyword, in ``style``, goes to Matplotlib.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._extras import needs_extra

with needs_extra("book", __name__):
    import matplotlib.pyplot as plt
    from IPython.display import display
    from latex2mathml.converter import convert
    from matplotlib.axes import Axes
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    from ._labels import labelled
    from .checks import Estimate

__all__ = [
    "exact",
    "figure",
    "legend",
    "log_steps",
    "optimum",
    "predicted",
    "shades",
    "show",
    "simulated",
]

PREDICTED = "#D55E00"  # what a theorem says
EXACT = "#222222"  # computed without sampling
SIMULATED = "#0072B2"  # constant-step SGD, as run
EXTRAPOLATED = "#009E73"
RIVAL = "#CC79A7"  # a competing method, or a claim that fails
SECOND = "#E69F00"  # a second chain, term or competitor
MUTED = "#8A8F98"  # θ*, level sets, guides
THETA_STAR = r"$\theta^*$"

# For each CSS media query, a function that lays a figure out again: see show.
layouts: dict[str, Callable[[Figure], None]] = {}

plt.rcParams.update(
    {
        "axes.edgecolor": "#666666",
        "axes.formatter.use_mathtext": True,  # ×10⁻⁵ rather than 1e-5
        "axes.prop_cycle": plt.cycler(color=[SIMULATED, SECOND, RIVAL, MUTED]),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 12,
        "figure.constrained_layout.use": True,
        # Both faces come with Matplotlib. The formulas' is TeX's, as in the text.
        "font.family": ["STIXGeneral", "DejaVu Sans"],
        "font.size": 11.5,
        "legend.fontsize": 11,
        "legend.frameon": False,
        "lines.linewidth": 1.6,
        "mathtext.fontset": "cm",
        "xtick.labelsize": 10.5,
        "ytick.labelsize": 10.5,
    }
)


def figure(
    columns: int = 1, rows: int = 1, height: float = 3.4, **options: Any
) -> tuple[Figure, Any]:
    """``plt.subplots`` at the width of the page. ``height`` is that of one row, in inches.

    There are ``columns`` by ``rows`` panels, and ``options`` go to ``plt.subplots``.
    """
    return plt.subplots(rows, columns, figsize=(7.4, height * rows), **options)


def predicted(
    ax: Axes, x: ArrayLike, y: ArrayLike, label: str | None = "predicted", **style: Any
) -> None:
    """What a theorem says: a dashed vermilion line."""
    ax.plot(x, y, label=label, **_styled(style, color=PREDICTED, linestyle="--", zorder=3))


def exact(ax: Axes, x: ArrayLike, y: ArrayLike, label: str | None = "exact", **style: Any) -> None:
    """A computation without sampling: a solid black line."""
    ax.plot(x, y, label=label, **_styled(style, color=EXACT, linewidth=1.3))


def simulated(
    ax: Axes, x: ArrayLike, y: Estimate, label: str | None = "simulated", **style: Any
) -> None:
    """A simulation: blue dots, with bars of two standard errors."""
    style = _styled(style, color=SIMULATED, fmt="o", markersize=4, elinewidth=1, zorder=4)
    ax.errorbar(x, y.value, 2 * y.se, label=label, **style)


def optimum(ax: Axes, theta_star: ArrayLike, label: str | None = THETA_STAR) -> None:
    """Mark the minimiser: a star in the plane, a dotted vertical line in one dimension.

    ``theta_star`` has one or two coordinates. The default label is θ*, set as mathematics.
    """
    where = np.ravel(theta_star)
    if len(where) == 1:
        ax.axvline(where[0], color=EXACT, linestyle=":", linewidth=1.2, label=label)
    else:
        ax.plot(*where, "*", color="white", mec=EXACT, markersize=12, zorder=6, label=label)


def shades(n: int) -> list[Any]:
    """Blues for ``n`` ordered values, such as step sizes, from light to dark."""
    return list(plt.colormaps["Blues"](np.linspace(0.45, 1, n)))


def log_steps(first: float, last: float, n: int) -> NDArray[np.int64]:
    """Whole numbers from ``first`` to ``last``, evenly spaced on a logarithmic axis.

    The shape is ``(n,)``, or shorter if some round to the same number.

    >>> from sgdlib import plots
    >>> plots.log_steps(1, 1e3, 7).tolist()
    [1, 3, 10, 32, 100, 316, 1000]
    """
    return np.unique(np.geomspace(first, last, n).round().astype(np.int64))


def legend(source: Figure | Axes, ncols: int = 3, **style: Any) -> None:
    """Put one legend under the whole figure, in ``ncols`` columns, with each label once.

    ``source`` is the figure, for the labels of all its panels, or one panel, for its own alone.

    >>> from sgdlib import plots
    >>> fig, axes = plots.figure(2)
    >>> for ax in axes:
    ...     plots.exact(ax, [0, 1], [0, 1])
    >>> plots.legend(fig)
    >>> [text.get_text() for text in fig.legends[0].get_texts()]
    ['exact']
    """
    keys: dict[str, Any] = {}
    for ax in source.axes if isinstance(source, Figure) else [source]:
        handles, labels = ax.get_legend_handles_labels()
        keys.update(zip(labels, handles))
    source.figure.legend(keys.values(), keys, loc="outside lower center", ncols=ncols, **style)


def show(fig: Figure, caption: str, alt: str) -> None:
    """Display and close the figure ``fig``, alike in the book and in JupyterLab.

    ``caption`` says what to see and may hold ``$mathematics$``. ``alt`` describes the picture.
    A legend gives way to labels beside its curves if all of them fit, unless it has a title.

    The dictionary ``plots.layouts``, empty at first, maps a CSS media query to a function that
    rearranges a figure. Each entry adds a picture, for the screens that match its query.

    >>> from sgdlib import plots
    >>> fig, ax = plots.figure()
    >>> plots.exact(ax, [0, 1], [0, 1])
    >>> plots.show(fig, "The line $y = x$.", alt="A rising straight line.")
    A figure, which only a notebook can show: A rising straight line.
    """
    data = _png(fig)
    image = f'<img src="data:image/png;base64,{data}" alt="{escape(alt)}" style="width:100%">'
    sources = ""
    for media, rearrange in layouts.items():
        rearrange(fig)
        sources += f'<source media="{media}" srcset="data:image/png;base64,{_png(fig)}">'
    plt.close(fig)
    body = f"<picture>{sources}{image}</picture>" if sources else image
    _display_figure(body, caption, alt, {"image/png": data})


def _png(fig: Figure) -> str:
    png = BytesIO()
    # The layout can push the titles of equal-aspect axes off the canvas, so crop to the ink.
    with labelled(fig):
        fig.savefig(
            png, format="png", dpi=190, facecolor="white", bbox_inches="tight", pad_inches=0.08
        )
    return b64encode(png.getvalue()).decode()


def _styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    return defaults | normalize_kwargs(style, Line2D)  # so that lw overrides linewidth


class _Formats(dict[str, str]):
    """A figure in each of its formats. Outside a notebook, IPython would print them all."""

    def __repr__(self) -> str:
        return f"A figure, which only a notebook can show: {self['text/plain']}"


def _as_mathml(tex: str) -> str:
    """Colab typesets no TeX in an HTML output, but every browser shows MathML."""
    try:  # the converter would pass a tag inside \text through as it is
        mathml = convert(tex.replace("<", r"\lt ").replace(">", r"\gt "))
    except Exception as error:  # its errors share no class, and have no message
        raise ValueError(f"the caption holds ${tex}$, which is not valid TeX") from error
    return f'<span class="math" data-tex="{escape(tex)}">{mathml}</span>'


def _display_figure(body: str, caption: str, alt: str, fallback: dict[str, str]) -> None:
    parts = re.split(r"\$(.+?)\$", caption, flags=re.DOTALL)  # every second one is a formula
    text = "".join(_as_mathml(part) if i % 2 else escape(part) for i, part in enumerate(parts))
    html = (
        '<figure class="sgd-figure" style="margin:0.5em 0;max-width:760px">'
        f"{body}<figcaption>{text}</figcaption></figure>"
    )
    display(_Formats({"text/html": html, "text/plain": alt, **fallback}), raw=True)
