"""A report on a regression in a table of your own, for a notebook or as one HTML page."""

# In the order of use: options; grid (with workbook), header, table, columns (with numbers), totals
# and design read the table; model fits it; diagnostics, figures and page present it.

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import PurePath
from typing import Any

from .._extras import needs_extra

with needs_extra("report", __name__):
    from statsmodels.datasets import anes96

    from . import _diagnostics
    from ._design import read
    from ._model import Model
    from ._options import DEFAULTS, checked_options, refuse_unknown
    from ._page import Section, render
    from ._text import TableError, counted, tidy

__all__ = ["Report", "TableError"]


class Report:
    """Read a table, run :func:`~sgdlib.fit` on it, and examine the result.

    ``data`` is the path of a CSV file or a workbook, or a pandas or polars frame. The other
    ``parameters`` are those of chapter 7, such as ``target`` and ``drop``. A notebook can show
    each section: ``summary``, ``influence``, ``overlap``, ``predictions``, ``assumptions``,
    ``convergence`` and ``contents``. ``verdict`` is one sentence, ``result`` is the
    :class:`~sgdlib.FitResult`, and ``exact`` holds a direct solver's coefficients.

    :raises TableError: If the table or a parameter is refused.

    >>> from sgdlib.report import Report
    >>> report = Report(target="vote", columns="PID,selfLR")  # no data: the example table
    >>> report.result.params.round(1).tolist()
    [-6.4, 1.1, 0.6]
    """

    def __init__(self, /, **parameters: Any) -> None:
        options, source = checked_options(parameters), "your table"
        if options.data is None:
            options = replace(options, data=anes96.load_pandas().data)
            source = "anes96, the example table from statsmodels"
        elif isinstance(options.data, str | PathLike):
            source = tidy(PurePath(options.data).name)
        model = Model(read(options), options)
        self.result, self.exact, self._target = model.result, model.exact, model.design.target.name

        def section(template: str, **findings: Any) -> Section:
            return Section(template, model=model, design=model.design, options=options, **findings)

        self.influence = section("influence", **_diagnostics.influence(model))
        self.overlap = section("overlap", **_diagnostics.overlap(model))
        self.predictions = section("predictions", **_diagnostics.predictions(model))
        self.assumptions = section("assumptions", **_diagnostics.assumptions(model))
        self.convergence = section("convergence", **_diagnostics.convergence(model))
        self.contents = section("contents", defaults=DEFAULTS, settings=vars(options))

        doubting = [self.influence, self.overlap, self.predictions, self.assumptions]
        cautions = [caution for each in [self.convergence, *doubting] for caution in each.cautions]
        if not model.result.converged:
            self.verdict = "The fit has NOT converged. Do not rely on these numbers."
        elif cautions:
            self.verdict = f"The fit converged, with {counted(len(cautions), 'caution')}."
        else:
            self.verdict = "The fit converged, and no diagnostic raises a doubt."
        opening = {"source": source, "verdict": self.verdict, "cautions": cautions}
        self.summary = section("summary", **opening, **_diagnostics.summary(model))

    @classmethod
    def from_notebook(cls, variables: Mapping[str, Any]) -> "Report":
        """The report for the parameters among ``variables``, a notebook's ``globals()``.

        papermill only warns of a misspelt parameter. So the latest cell to have run under its
        title, ``# Parameters``, is searched for one.
        """
        cells = [cell for cell in variables.get("In", []) if cell.startswith("# Parameters")]
        refuse_unknown(re.findall(r"^(\S+) = ", "".join(cells[-1:]), re.MULTILINE))
        return cls(**{name: variables[name] for name in DEFAULTS if name in variables})

    def html(self) -> str:
        """The whole report, as a page that needs no other file."""
        return str(render("page", report=self, target=self._target))
