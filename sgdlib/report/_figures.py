"""The report's pictures, as data URLs. They hold none of the table's words, and fit a phone."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._validate import Array
from ..plots import EXACT, MUTED, PREDICTED, SIMULATED
from ._model import Model

_MOST_DOTS = 3000


def interval(low: float, high: float, reach: float) -> str:
    """One row of the coefficients' plot, on an axis from −reach to reach. It fills any width."""
    if not np.isfinite(low):
        return ""
    start, middle, end = (f"{50 + 47 * x / reach:.2f}%" for x in (low, (low + high) / 2, high))
    colour, fill = ("#1f87c4", "#1f87c4") if low * high > 0 else (MUTED, "white")
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" stroke="{colour}">'
        f'<line x1="50%" x2="50%" y2="100%" stroke="{MUTED}"/>'
        f'<line x1="{start}" x2="{end}" y1="50%" y2="50%" stroke-width="2"/>'
        f'<circle cx="{middle}" cy="50%" r="3.5" stroke-width="1.5" fill="{fill}"/></svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def sway(lines: np.ndarray, moves: Array) -> str:
    ax = _axes("line of the file", "shift, in standard errors")
    order = np.argsort(-moves, kind="stable")
    shown = np.union1d(order[: _MOST_DOTS // 2], _some(len(moves)))
    ax.plot(lines[shown], moves[shown], ".", color=SIMULATED, ms=4, alpha=0.6)
    ax.plot(lines[order[:5]], moves[order[:5]], "o", color=PREDICTED, ms=5)
    ax.set_ylim(bottom=0)
    ax.locator_params("x", nbins=5, integer=True)
    return _png(ax)


def predictions(model: Model, predicted: Array, observed: Array, errors: Array) -> str:
    if model.is_logistic:
        ax = _axes("predicted probability", "observed share")
    else:
        ax, shown = _axes("predicted", "observed"), _some(len(model.y))
        ax.plot(model.fitted[shown], model.y[shown], ".", color=MUTED, ms=4, alpha=0.45)
        ax.locator_params(nbins=5)
    ends = [model.fitted.min(), model.fitted.max()]
    ax.plot(ends, ends, color=EXACT, lw=1)
    ax.errorbar(predicted, observed, 2 * errors, fmt="o", color=SIMULATED, ms=4, zorder=4)
    return _png(ax)


def rounds(model: Model) -> str:
    ax = _axes("passes through the rows", "distance, in standard errors")
    passes = [each.n_steps / len(model.y) for each in model.result.rounds]
    errors = np.clip([each.error for each in model.result.rounds], 1e-12, 1e12)
    ax.loglog(passes, errors, "o-", color=SIMULATED, ms=5)
    ax.axhline(0.1, color=MUTED, ls=":", label="close enough")
    ax.set(xlim=(passes[0] / 4, passes[-1] * 4), ylim=(min(*errors, 0.03) / 3, max(*errors, 1) * 2))
    ax.minorticks_off()
    ax.legend(loc="best")
    return _png(ax)


def _some(n: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n)[:_MOST_DOTS]


def _axes(xlabel: str, ylabel: str) -> Axes:
    figure = Figure(figsize=(3.9, 2.8), layout="constrained")
    return figure.add_subplot(xlabel=xlabel, ylabel=ylabel)


def _png(ax: Axes) -> str:
    png = BytesIO()
    ax.figure.savefig(png, format="png", dpi=200, facecolor="white")  # type: ignore[union-attr]
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
