"""Fit a design, and round each coefficient to the digits that the fit has settled."""

import re
import warnings
from typing import Any

import numpy as np
from scipy.special import expit

from ..fitting import fit
from ._design import Design
from ._options import Options
from ._text import TableError, quoted

_SETTLED = 0.04  # standard errors: `fit` aims to stop within half of that


class Model:
    def __init__(self, design: Design, options: Options) -> None:
        self.design, self.y = design, design.target.values
        loss: Any = options.loss or ("logistic" if design.target.labels else "squared")
        X = design.X.rename(columns={"const": "const "})  # fit keeps that name for the intercept
        try:
            with warnings.catch_warnings(action="ignore"):  # the result holds them
                result = fit(
                    X, self.y, loss, l2=options.l2, seed=options.seed, max_steps=options.max_steps
                )
            theta = result.problem.minimizer
        except ValueError as error:
            # Say "the table" for X and the target's name for y, except within a quoted name.
            words = {"X": "the table", "y": quoted(design.target.name)}
            text = re.sub(r"""'.*?'|".*?"|\b[Xy]\b""", lambda m: words.get(m[0], m[0]), str(error))
            raise TableError(f"Cannot fit: {text}. {' '.join(design.notes)}") from None

        self.result, self.is_logistic = result, loss == "logistic"
        self.terms = ["intercept", *design.X.columns]
        self.exact = result.offset + result.basis @ theta  # by a direct solver
        score = result.problem.X @ theta
        self.fitted = expit(score) if self.is_logistic else score + result.offset[0]
        self.residuals = self.y - self.fitted
        self.is_perfect = bool(self.residuals.std() < 1e-8 * self.y.std())
        self.errors = np.where(result.bse > 0, result.bse, np.inf)  # zero is no yardstick

        # SGD and the solver agree to within half of the last place shown. Rounding the solver's
        # value then keeps the seed from tipping that digit.
        params = result.params.to_numpy()
        misses = np.abs(params - self.exact)
        scale = np.where(np.isinf(result.bse), np.abs(self.exact), result.bse)
        blur = np.max([_SETTLED * scale, 2 * misses, 1e-9 * np.abs(self.exact)], axis=0)
        self.places = np.ceil(np.log10(np.where(blur > 0, blur, 1))).astype(int).tolist()
        self.estimates = self.exact if result.converged else params
        self.ends = result.conf_int().to_numpy() + (self.estimates - params)[:, None]
