r"""Formulas, with no sampling, so that their agreement with a simulation means something.

Throughout, :math:`\delta = \theta - \theta^*`, :math:`H = f''(\theta^*)` and
:math:`C = \operatorname{Cov}\varepsilon(\theta^*)`. For least squares, :math:`\Sigma = H`,
:math:`M(W) = \mathbb E[xx^\top W xx^\top]` and :math:`T(W) = \Sigma W + W\Sigma - \gamma M(W)`;
with a penalty :math:`\lambda`, :math:`xx^\top + \operatorname{diag}\lambda`
replaces :math:`xx^\top`.

``problem``, ``step_size`` :math:`\gamma` (here one number), the start ``theta0`` (one point),
``batch_size`` :math:`B`, ``momentum`` :math:`\beta` and ``sampling`` are as in ``simulate``. With
:math:`\varepsilon_j` and :math:`H_j` the gradient and Hessian that step :math:`j` samples at
:math:`\theta^*`, they enter through the long-run covariance of the noise, and through how well past
noise foretells the coming curvature:

.. math:: C_\infty = \sum_{j=-\infty}^\infty \mathbb E\,\varepsilon_0\varepsilon_j^\top, \qquad
          K = \sum_{j \ge 1} \frac{1 - \beta^j}{1 - \beta}\, \mathbb E (H_j - H)\varepsilon_0.

Independent rows have :math:`C_\infty = C/B` and :math:`K = 0`. The expansions are for
:math:`\gamma \to 0` with the options fixed, and average over all the steps of a pass or a period.

The formulas refuse a problem that defines ``next_noise``. They take dimensions up to 5,000, and
hold a few d × d matrices and copies of the table at a time.

Columns may be in any units. The relative rounding error of an answer is estimated as
:math:`2 \cdot 10^{-16}` times the condition number of :math:`H` scaled to a unit diagonal, and it
grows near the stability limit and with the memory of the momentum or of the rows. Where it would
pass :math:`10^{-4}`, the answer is refused.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _validate as check
from ._noisy_quadratic import excess_loss
from ._operators import Eigenbasis, Operators
from ._validate import EPSILON, Array, Counts, point, positive_number, require_accuracy
from .problems import Problem, require_own
from .regression import is_built_in
from .sampling import Options, checked_options

__all__ = [
    "asymptotic_covariance",
    "average_expansion",
    "average_moments",
    "bias_coefficient",
    "contraction_bound",
    "covariance_coefficient",
    "excess_loss",
    "stability_limit",
    "stationary_covariance",
]


def contraction_bound(problem: Problem, step_size: float) -> float:
    r"""The factor :math:`\rho = 1 - 2\mu\gamma(1 - \gamma L/2)` of (2.3).

    It needs :math:`\mu > 0` and :math:`\gamma < 2/L`.

    >>> import sgdlib as sgd
    >>> round(sgd.theory.contraction_bound(sgd.Logistic([[1], [1], [3]], [1, 0, 1], 0.1), 0.4), 4)
    0.9576
    """
    require_own(problem, "strong_convexity", "cocoercivity")
    gamma = positive_number("step_size", step_size)
    mu, L = problem.strong_convexity, problem.cocoercivity
    if not 0 < mu < np.inf or not np.isfinite(L):
        raise ValueError(f"problem must have μ > 0 and a finite L, but μ = {mu:g} and L = {L:g}")
    if gamma * L >= 2:
        raise ValueError(f"step_size {gamma:g} must be below 2/L = {2 / L:.6g}")
    return 1 - 2 * mu * gamma * (1 - gamma * L / 2)


def covariance_coefficient(
    problem: Problem, *, batch_size: int = 1, momentum: float = 0.0, sampling: ArrayLike = "iid"
) -> Array:
    r"""The (d, d) matrix :math:`P` with :math:`HP + PH = C_\infty/(1 - \beta)`.

    The stationary second moment of :math:`\delta` is :math:`\gamma P + O(\gamma^2)`, as in (2.8),
    for SGD with this ``batch_size``, ``momentum`` and ``sampling``.

    >>> import sgdlib as sgd
    >>> three_points = sgd.Logistic([[1], [1], [3]], [1, 0, 1], 0.1)
    >>> sgd.theory.covariance_coefficient(three_points).round(4)
    array([[0.1918]])
    >>> sgd.theory.covariance_coefficient(three_points, batch_size=4, momentum=0.5).round(4)
    array([[0.0959]])
    """
    H, options = Eigenbasis(problem), checked_options(problem, batch_size, momentum, sampling)
    return _solve_for_P(H, _noise(H, options)[0], options)


def _solve_for_P(H: Eigenbasis, long_run: Array, options: Options) -> Array:
    return H.covariance(long_run / H.sums) / (1 - options.momentum)


def bias_coefficient(
    problem: Problem, *, batch_size: int = 1, momentum: float = 0.0, sampling: ArrayLike = "iid"
) -> Array:
    r"""The (d,) vector :math:`d = H^{-1}(K - \tfrac12 f'''(\theta^*)[P])`.

    The stationary mean is :math:`\theta^* + \gamma d + O(\gamma^2)`, as in (2.19), for SGD with
    this ``batch_size``, ``momentum`` and ``sampling``.

    >>> import sgdlib as sgd
    >>> three_points = sgd.Logistic([[1], [1], [3]], [1, 0, 1], 0.1)
    >>> sgd.theory.bias_coefficient(three_points).round(4)
    array([0.1275])
    >>> sgd.theory.bias_coefficient(three_points, sampling="shuffle").round(4)
    array([0.0953])
    """
    H, options = Eigenbasis(problem), checked_options(problem, batch_size, momentum, sampling)
    require_own(problem, "third_derivative")
    long_run, K = _noise(H, options)
    skew = problem.third_derivative(_solve_for_P(H, long_run, options))
    skew = point("problem.third_derivative", skew, problem.dim)
    return H.basis @ ((K - skew @ H.basis / 2) / H.eigenvalues) + 0.0  # the sum turns −0 into 0


def asymptotic_covariance(
    problem: Problem, *, batch_size: int = 1, momentum: float = 0.0, sampling: ArrayLike = "iid"
) -> Array:
    r""":math:`H^{-1}C_\infty H^{-1}`, (d, d): the limit of :math:`k\,\mathrm{Cov}\,\bar\theta_k`.

    At a constant step it holds up to :math:`O(\gamma)`. As :math:`k` counts batches, it falls with
    ``batch_size``. It depends on ``sampling``, and not on ``momentum``.

    >>> import sgdlib as sgd
    >>> sgd.theory.asymptotic_covariance(sgd.Logistic([[1], [1], [3]], [1, 0, 1], 0.1)).round(4)
    array([[0.6012]])
    """
    H = Eigenbasis(problem)
    long_run, _ = _noise(H, checked_options(problem, batch_size, momentum, sampling))
    return H.covariance(long_run / H.products)


def _noise(H: Eigenbasis, options: Options) -> tuple[Array, Array]:
    """C∞ and K in the eigenbasis.

    Row b of ``past`` is Σⱼ wⱼ E[ε₋ⱼ | this step draws row b], with wⱼ = (1 − βʲ)/(1 − β).
    So K is the mean over the rows of their Hessians times ``past``.
    """
    problem: Any = H.problem
    if options.order == "iid":
        return H.C / options.batch_size, np.zeros(problem.dim)
    if not is_built_in(problem):
        raise ValueError("sampling other than 'iid' needs the Hessians of a built-in table's rows")
    long_run, past = (_shuffled if options.order == "shuffle" else _markov)(H.noise, options)
    # The penalty is the same in every row's Hessian and `past` has mean zero, so it drops out.
    X, curvature = problem.X @ H.basis, problem._curvature(problem.X @ problem.minimizer)
    return long_run, (curvature * (X * past).sum(axis=1)) @ X / len(X)


def _shuffled(G: Array, options: Options) -> tuple[Array, Array]:
    """The gradients G sum to zero, so given row b, another of its pass has mean −g_b/(n − 1)."""
    n_batches, skipped = divmod(len(G), options.batch_size)
    lags, others = np.arange(1, n_batches), max(len(G) - 1, 1)
    weights, same_pass = np.cumsum(options.momentum ** (lags - 1)), 1 - lags / n_batches
    long_run = G.T @ G / len(G) * skipped / (options.batch_size * others)
    return long_run, -G / others * (weights @ same_pass)


def _markov(G: Array, options: Options) -> tuple[Array, Array]:
    """Sums over lags are geometric series in Q = T − 11'/n. Their closed forms serve cycles too."""
    T, n = options.transitions, len(G)
    Q, identity = T - 1 / n, np.eye(n)
    defect = max(abs(T.sum(axis=axis) - 1).max() for axis in (0, 1))  # it counts as rounding
    magnification = np.linalg.cond(identity - Q, 1) * (1 + defect / EPSILON)
    require_accuracy(magnification, "sampling is nearly reducible: it seldom leaves some rows")
    all_lags = np.linalg.inv(identity - Q)
    future = all_lags @ G  # row a is the expected sum of all gradients, from row a onwards
    long_run = future.T @ (identity - T.T @ T) @ future / n  # the variance that one move adds to it
    return long_run, np.linalg.solve(identity - options.momentum * Q.T, all_lags.T @ (Q.T @ G))


def stability_limit(problem: Problem, *, batch_size: int = 1, momentum: float = 0.0) -> float:
    r"""Least squares: the step at which :math:`T` stops being positive definite.

    The stationary variance is finite below it and blows up at it. Rows are independent, and
    :func:`stationary_covariance` gives :math:`T` for any ``batch_size`` and ``momentum``.

    >>> import numpy as np, sgdlib as sgd
    >>> problem = sgd.GaussianLeastSquares(np.eye(10), np.ones(10), 1)
    >>> round(sgd.theory.stability_limit(problem), 4)
    0.1667
    >>> round(sgd.theory.stability_limit(problem, batch_size=11, momentum=0.5), 4)
    0.75
    """
    return Operators(problem, batch_size, momentum).stability_limit


def stationary_covariance(
    problem: Problem, step_size: float, *, batch_size: int = 1, momentum: float = 0.0
) -> Array:
    r"""Least squares: the (d, d) covariance :math:`V = \gamma T^{-1}(C/B)` of (2.7), exactly.

    Rows are independent. With ``batch_size`` :math:`B`, ``momentum`` :math:`\beta` and
    :math:`[\Sigma, W] = \Sigma W - W\Sigma`,

    .. math:: T(W) = (1 - \beta)(\Sigma W + W\Sigma) - \gamma \Bigl(
              \frac{M(W) - \Sigma W\Sigma}{B} + \frac{1 - \beta}{1 + \beta} \Sigma W\Sigma
              - \frac{\beta}{1 - \beta^2} [\Sigma, [\Sigma, W]] \Bigr).

    >>> import sgdlib as sgd
    >>> sgd.theory.stationary_covariance(sgd.GaussianLeastSquares([[1]], [0], 1), 0.5).round(4)
    array([[1.]])
    """
    gamma, maps = positive_number("step_size", step_size), Operators(problem, batch_size, momentum)
    return maps.covariance(_stationary(maps, gamma))


def _stationary(maps: Operators, gamma: float) -> Array:
    """V in the eigenbasis. Near the limit it magnifies errors by one over the margin."""
    margin = 1 - gamma / maps.stability_limit
    if margin <= 1e-10:
        raise ValueError(
            f"step_size {gamma:g} must be below the stability limit {maps.stability_limit:.6g}, "
            "where the stationary variance becomes infinite"
        )
    require_accuracy(maps.condition / margin, "step_size is too close to the stability limit")
    return gamma * maps.solve_T(maps.C / maps.batch_size, gamma)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The (d, d) matrices of (2.12): noise, start, and the stationary correction."""

    U: Array
    Q: Array
    S: Array


def average_expansion(problem: Problem, step_size: float, theta0: ArrayLike) -> Expansion:
    r"""Least squares: ``.U``, ``.Q`` and ``.S`` of (2.12), each (d, d).

    With :math:`n = k + 1`, the second moment of :math:`\bar\theta_k - \theta^*` is
    :math:`U/n + (Q + S)/(n\gamma)^2` plus a geometrically small remainder, where

    .. math:: U &= \Omega(V/\gamma), \qquad \Omega(W) = \Sigma^{-1}W + W\Sigma^{-1} - \gamma W, \\
              Q &= \Omega(T^{-1}[\delta_0\delta_0^\top - V + \gamma N(\Sigma^{-1}\delta_0)]), \\
              S &= -(\Sigma^{-2}JV + VJ\Sigma^{-2}), \qquad J = I - \gamma\Sigma,

    and :math:`N(u) = \mathbb E[(x^\top u)(x\xi^\top + \xi x^\top)]` with
    :math:`\xi = \varepsilon(\theta^*)`.

    >>> import sgdlib as sgd
    >>> sgd.theory.average_expansion(sgd.GaussianLeastSquares([[1]], [0], 1), 0.5, [2]).U.round(4)
    array([[3.]])
    """
    gamma, maps = positive_number("step_size", step_size), Operators(problem)
    delta0 = (point("theta0", theta0, problem.dim) - problem.minimizer) @ maps.basis
    V, inverse = _stationary(maps, gamma), np.diag(1 / maps.eigenvalues)

    def omega(W: Array) -> Array:
        return inverse @ W + W @ inverse - gamma * W

    excess = np.outer(delta0, delta0) - V + gamma * maps.N(inverse @ delta0)
    half = inverse @ inverse @ (V - gamma * maps.sigma @ V)
    U, Q, S = omega(V / gamma), omega(maps.solve_T(excess, gamma)), -(half + half.T)
    return Expansion(*map(maps.from_basis, (U, Q, S)))


@dataclass(frozen=True, eq=False)
class Moments:
    """The first two moments of the running mean's error."""

    mean: Array
    second_moment: Array


def average_moments(problem: Problem, step_size: float, theta0: ArrayLike, k: ArrayLike) -> Moments:
    r"""Least squares: ``.mean`` and ``.second_moment`` of :math:`\bar\theta_k - \theta^*`, exactly.

    They follow from :math:`\mathbb E[\delta_l \mid \delta_j] = J^{l-j}\delta_j` and

    .. math:: V_{j+1} = V_j - \gamma T(V_j) + \gamma^2 C + \gamma^2 N(J^j\delta_0),
              \qquad V_j = \mathbb E\,\delta_j\delta_j^\top.

    ``k`` is a count or an array of them; the shapes are ``np.shape(k) + (d,)`` and
    ``np.shape(k) + (d, d)``. The cost is :math:`d^6 \log k`, so :math:`d` is limited to 40.
    Rounding errors add up over the steps that the chain remembers, so ``k`` is refused beyond
    :math:`4 \cdot 10^{11}` unless it forgets sooner.

    >>> import sgdlib as sgd
    >>> moments = sgd.theory.average_moments(sgd.GaussianLeastSquares([[1]], [0], 1), 0.5, [2], 1)
    >>> moments.mean, moments.second_moment
    (array([1.5]), array([[2.8125]]))
    """
    gamma, maps = positive_number("step_size", step_size), Operators(problem)
    d, n = problem.dim, check.counts("k", k).ravel() + 1
    if d > 40:
        raise ValueError(f"problem has dimension {d:,}; the limit here is 40. Use simulate")
    check.require_memory(2 * len(n) * (d + 1) ** 3, f"{len(n):,} values of k", "ask for fewer")
    margin = max(abs(1 - gamma / maps.stability_limit), 1 / n.max())
    remembered = min(n.max(), 1 / (gamma * maps.eigenvalues.min() * margin))
    require_accuracy(remembered + maps.condition / margin, "they add up over k steps; lower k")

    delta0 = (point("theta0", theta0, d) - problem.minimizer) @ maps.basis
    G, start = _moment_step(maps, gamma), np.r_[1, delta0, np.outer(delta0, delta0).ravel()]
    # One rate for each eigenvalue of J. The extra rate 0 gives the plain sum over j.
    rates, pieces = np.append(1 - gamma * maps.eigenvalues, 0), np.split(n, range(200, len(n), 200))
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.concatenate([_discounted_sums(G, start, rates, some) for some in pieces])
    if not np.isfinite(sums).all():
        raise ValueError(f"the moments overflow: the stability limit is {maps.stability_limit:.6g}")
    mean = sums[:, d, 1 : 1 + d] @ maps.basis.T / n[:, None]
    V_sums = sums[..., 1 + d :].reshape(-1, d + 1, d, d)
    ordered_pairs = np.einsum("kppc->kpc", V_sums[:, :d])  # row p decays at rate p
    second = maps.covariance(ordered_pairs + ordered_pairs.mT - V_sums[:, d])
    second /= n[:, None, None] ** 2.0
    return Moments(mean.reshape(*np.shape(k), d), second.reshape(*np.shape(k), d, d))


def _moment_step(maps: Operators, gamma: float) -> Array:
    """The matrix G that advances z = (1, E δ, E δδ') by one step."""
    d = len(maps.sigma)
    G = np.eye(1 + d + d * d)
    mean, second = slice(1, 1 + d), slice(1 + d, None)
    G[mean, mean] -= gamma * maps.sigma
    G[second, 0] = gamma**2 * maps.C.ravel()
    G[second, mean] = gamma**2 * np.column_stack([maps.N(u).ravel() for u in np.eye(d)])
    units = np.eye(d * d).reshape(-1, d, d)
    G[second, second] -= gamma * np.column_stack([maps.T(W, gamma).ravel() for W in units])
    return G


def _discounted_sums(G: Array, z0: Array, rates: Array, lengths: Counts) -> Array:
    """Σ b^(l − j) G^j z0 over j ≤ l < n, for each length n and rate b, by repeated doubling.

    The closed form (2.12) would cancel catastrophically while nγλ is small. Here a stretch of n
    steps is summarised by (bⁿ, b + ... + bⁿ, the terms with l = n − 1, all terms).
    """

    def join(first: list[Array], G_first: Array, then: list[Array]) -> list[Array]:
        return [
            first[0] * then[0],
            first[1] + first[0] * then[1],
            first[2] * then[0] + then[2] @ G_first.T,
            first[3] + first[2] * then[1] + then[3] @ G_first.T,
        ]

    b, z = rates[:, None], np.tile(z0, (len(rates), 1))
    stretch = [b, b, z, z]
    result = [np.repeat([part], len(lengths), axis=0) for part in (b**0, 0 * b, 0 * z, 0 * z)]
    for bit in range(int(lengths.max()).bit_length()):
        if bit:
            stretch, G = join(stretch, G, stretch), G @ G
        takes = (lengths >> bit) % 2 == 1
        for part, joined in zip(result, join(stretch, G, [part[takes] for part in result])):
            part[takes] = joined
    return result[3]
