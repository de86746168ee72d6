import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from bs4 import BeautifulSoup

from sgdlib import plots
from sgdlib._labels import labelled
from sgdlib.checks import estimate


@pytest.mark.parametrize("draw", [plots.predicted, plots.exact, plots.simulated])
def test_short_style_names_override_the_defaults(draw):
    fig, ax = plots.figure()
    y = estimate([[0, 1], [2, 3]]) if draw is plots.simulated else [0, 1]
    draw(ax, [0, 1], y, c="red", lw=5, ls=":", ms=9)
    line = ax.lines[0]
    plt.close(fig)
    style = line.get_color(), line.get_linewidth(), line.get_linestyle(), line.get_markersize()
    assert style == ("red", 5, ":", 9)


def test_nothing_is_cut_off_at_the_edge(monkeypatch):
    shown = {}
    monkeypatch.setattr(plots, "display", lambda bundle, raw: shown.update(bundle))
    fig, ax = plots.figure()
    ax.text(0.5, 1.1, "above the canvas", transform=fig.transFigure)
    fig.set_layout_engine("none")
    plots.show(fig, "A caption.", alt="Axes, with words far above them.")
    image = plt.imread(BytesIO(b64decode(shown["image/png"])))
    assert (image[[0, -1]] == 1).all() and (image[:, [0, -1]] == 1).all()
    assert len(image) > 190 * fig.get_figheight()


def test_a_caption_needs_no_typesetter_and_its_text_stays_text(monkeypatch):
    shown = {}
    monkeypatch.setattr(plots, "display", lambda bundle, raw: shown.update(bundle))
    plots.show(plots.figure()[0], r"<b>If</b> $\gamma_1 < 2$ and $\text{<i>so}$.", alt="Axes.")
    caption = BeautifulSoup(shown["text/html"], "html.parser").figcaption
    assert caption.get_text().startswith("<b>If</b> γ1<2 and ")
    assert caption.math.msub and not caption.find(["b", "i"])
    with pytest.raises(ValueError, match=r"\$x\^\$, which is not valid TeX"):
        plots.show(plots.figure()[0], "$x^$", alt="Axes.")


def test_a_legend_under_the_figure_has_each_label_once():
    fig, (first, second) = plots.figure(2)
    for ax in (first, second):
        plots.exact(ax, [0, 1], [0, 1])
    plots.predicted(second, [0, 1], [1, 0])
    plots.legend(fig)
    plots.legend(first)
    fig.draw_without_rendering()
    plt.close(fig)
    labels = [[text.get_text() for text in legend.get_texts()] for legend in fig.legends]
    assert labels == [["exact", "predicted"], ["exact"]]
    assert fig.legends[0].get_window_extent().y1 < first.bbox.y0


def test_labels_lie_beside_their_own_curves_and_leave_the_figure_as_it_was():
    fig, ax = plots.figure()
    for height, colour in enumerate(plots.shades(3)):
        ax.plot([0, 1], [height, height], color=colour, label=str(height))
    legend = ax.legend()
    with labelled(fig):
        assert not legend.get_visible() and len(ax.texts) == 3
        for label in ax.texts:
            box = label.get_window_extent().transformed(ax.transData.inverted())
            height = int(label.get_text())
            assert min(abs(box.intervaly - height)) < 0.15
            assert not (box.containsy(height) and box.x0 < 1 and box.x1 > 0)
    plt.close(fig)
    assert legend.get_visible() and not ax.texts


@pytest.mark.parametrize("obstacle", ["no room", "a twin", "a neighbour", "a band", "a title"])
def test_the_legend_stays_unless_every_label_is_clear(obstacle):
    fig, ax = plots.figure()
    plots.predicted(ax, [0, 1], [1, 1])
    plots.exact(ax, [0, 1], [0, 0])
    if obstacle == "no room":
        ax.plot(np.linspace(0, 1, 400), np.resize([-0.3, 0.3], 400))
    elif obstacle == "a twin":
        plots.exact(ax, [0, 1], [0, 0], "its twin", ls=":")
    elif obstacle == "a neighbour":
        ax.plot([0, 1], [0, 0], color=plots.SECOND, label="of another colour")
    elif obstacle == "a band":
        ax.axhspan(0.4, 0.6, label="a band")
    legend = ax.legend(title="Curves" if obstacle == "a title" else None)
    with labelled(fig):
        assert legend.get_visible() and not ax.texts
    plt.close(fig)


def test_log_steps_round_and_do_not_repeat():
    assert plots.log_steps(1, 1e6, 7).tolist() == [10**power for power in range(7)]
    assert plots.log_steps(1, 4, 50).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("checks", "IPython", "book"),
        ("plots", "matplotlib", "book"),
        ("sliders", "matplotlib", "book"),
        ("report", "matplotlib", "report"),
    ],
)
def test_a_missing_extra_is_named(module, package, extra):
    code = f"import sys; sys.modules[{package!r}] = None; import sgdlib.{module}"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    advice = f'sgdlib.{module} needs {package}: in a clone, run pip install ".[{extra}]"'
    assert errors.splitlines()[-1] == f"ModuleNotFoundError: {advice}"
