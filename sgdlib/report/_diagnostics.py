"""The numbers behind each section of the report. The templates put them into words."""

from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy.special import chdtrc

from . import _figures as figures
from ._columns import Column
from ._model import Model

Findings = dict[str, Any]
_REMOTE = 0.25  # the leverage of each of four rows that share a coefficient


def summary(model: Model) -> Findings:
    spreads = [1.0 if source.labels else source.values.std() for source in model.design.sources]
    effects = model.ends * np.array([np.nan, *spreads])[:, None]  # the intercept is not plotted
    is_plotted = np.isfinite(effects[:, 0])
    reach = float(f"{np.abs(effects[is_plotted]).max(initial=0) * 1.05:.2g}") or 1.0
    is_clear = is_plotted & (effects[:, 0] * effects[:, 1] > 0)
    clearest = (np.abs(model.estimates / model.errors) * is_clear).argmax()
    return {
        "plots": [figures.interval(low, high, reach) for low, high in effects],
        "reach": reach,
        "n_clear": is_clear.sum(),
        "clearest": clearest,
        "odds": np.exp(model.estimates[clearest].clip(-20, 20)),
    }


def influence(model: Model) -> Findings:
    """Leave out each row: exactly for plain least squares, and else by one step of Newton's."""
    problem, n = model.result.problem, len(model.y)
    # Near its minimiser each loss is weighted least squares, with the penalty as further rows.
    curvature = model.fitted * (1 - model.fitted) if model.is_logistic else np.ones(n)
    rows = np.vstack([problem.X * np.sqrt(curvature)[:, None], np.diag(np.sqrt(n * problem.l2))])
    local = sm.OLS(np.zeros(len(rows)), rows, hasconst=False).fit()
    leverage = local.get_influence().hat_matrix_diag[:n]
    room = np.where(leverage < 1 - 1e-11, 1 - leverage, np.inf)  # none: the row decides alone
    changes = problem.X @ (local.normalized_cov_params @ model.result.basis.T)
    changes *= (-model.residuals / room)[:, None]
    shifts = np.abs(changes / model.errors)[:, 1:]
    moves = shifts.max(axis=1)
    top = np.argsort(-moves, kind="stable")[:5]
    # Two wild rows hide each other from a test that leaves out one. Their distance still shows,
    # in the rescaled problem, where the Hessian at zero is the identity.
    distance = np.einsum("ij,ij->i", problem.X, problem.X) / n / (4 if model.is_logistic else 1)
    is_remote = distance > max(_REMOTE, min(5 * distance.mean(), 0.99))
    is_news = is_remote.sum() > (is_remote & (moves > 1))[top[0]]
    terms = 1 + shifts[top].argmax(axis=1)
    return {
        "top": list(zip(top, terms, model.exact[terms] + changes[top, terms], moves[top])),
        "strong": model.design.lines[moves > 1].tolist(),
        "remote": model.design.lines[is_remote & is_news].tolist(),
        "picture": figures.sway(model.design.lines, moves),
    }


def overlap(model: Model) -> Findings:
    design = model.design
    correlation = np.atleast_2d(np.corrcoef(design.X, rowvar=False))
    inverse = np.linalg.inv(correlation + 1e-14 * np.eye(len(correlation)))
    owners = np.array([source.name for source in design.sources])
    # Fox and Monette's generalised factor, since one column's categories always overlap.
    inflation = {}
    for column in design.columns:
        own = np.ix_(owners == column.name, owners == column.name)
        logs = np.linalg.slogdet(correlation[own])[1] + np.linalg.slogdet(inverse[own])[1]
        inflation[column.name] = float(np.exp(logs / len(own[0])))
    worst = max(inflation, key=inflation.__getitem__)
    # A row of the inverse is the regression of that column on the others.
    weights = np.abs(inverse[owners == worst]).max(axis=0) * (owners != worst)
    effects = design.X.std().to_numpy() * np.abs(model.exact[1:])
    return {
        "inflation": inflation,
        "worst": worst,
        "partners": [*dict.fromkeys(owners[weights > weights.max() / 3])],
        "separating": [column.name for column in design.columns if _separates(column, model)],
        "certain": np.mean(np.abs(model.residuals) < 1e-3),
        "strongest": [*dict.fromkeys(owners[effects > effects.max() / 2])],
    }


def _separates(column: Column, model: Model) -> bool:
    if not model.is_logistic:
        return False
    first, second = column.values[model.y == 1], column.values[model.y == 0]
    if column.labels:  # some category has only one label
        return np.setxor1d(first, second).size > 0
    return bool(first.min() >= second.max() or second.min() >= first.max())


def predictions(model: Model) -> Findings:
    """Compare the mean target with the mean prediction, in up to ten groups of rows."""
    y, fitted = model.y, model.fitted
    # Equal predictions stay together, or a file sorted by its target would look like a misfit.
    edges = np.quantile(fitted, np.linspace(0, 1, np.clip(len(y) // 10, 1, 10) + 1)[1:-1])
    _, group = np.unique(np.searchsorted(edges + 1e-9 * fitted.std(), fitted), return_inverse=True)
    squares = fitted * (1 - fitted) if model.is_logistic else model.residuals**2
    sizes = np.bincount(group)
    predicted, observed = (np.bincount(group, each) / sizes for each in (fitted, y))
    errors = np.sqrt(np.bincount(group, squares)) / sizes
    misses = np.abs(observed - predicted) / np.where(errors > 0, errors, np.inf)
    return {
        "accuracy": np.mean((fitted > 0.5) == y),
        "n_groups": len(sizes),
        "p_value": chdtrc(len(sizes), misses @ misses),
        "worst": (predicted[misses.argmax()], observed[misses.argmax()]),
        "picture": figures.predictions(model, predicted, observed, errors),
    }


def assumptions(model: Model) -> Findings:
    steps, products = np.diff(model.y), model.residuals[1:] * model.residuals[:-1]
    return {
        "is_sorted": (steps >= 0).all() or (steps <= 0).all(),
        "correlation": 0 if model.is_perfect else sm.tsa.acf(model.residuals, nlags=1)[1],
        "is_significant": products.sum() > 3 * np.linalg.norm(products),
        "counters": [c.name for c in model.design.columns if (np.diff(c.values) == 1).all()],
    }


def convergence(model: Model) -> Findings:
    miss = np.abs((model.result.params - model.exact) / model.errors).max()
    return {"miss": miss, "picture": figures.rounds(model) if model.result.rounds[1:] else None}
