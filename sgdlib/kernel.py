"""The Markov operator of a one-dimensional problem, without sampling.

R maps smooth functions to smooth functions even where π is a fractal. So this works with
functions, as Chebyshev series, and never with densities. R is then a matrix: evaluate the series
where one step sends each node, average over the noise, and interpolate the averages.
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy
from numpy.polynomial.chebyshev import chebpts1, chebval, chebvander
from numpy.typing import ArrayLike

from . import _validate as check
from ._validate import ACCURACY, EPSILON, Array, Counts, counts, finite_array, point
from .problems import Problem, checked_gradient, listed_noise

Function = Callable[[Array], ArrayLike]
Solution = Callable[[ArrayLike], Array]
Computation = Callable[[Array, Array], Array]  # from I − R and the series of g to the answer's


class Kernel:
    r"""The operator :math:`R_\gamma g(\theta) = \mathbb E\, g(\theta - \gamma\nabla f_1(\theta))`.

    ``problem`` must have ``dim == 1``, a smooth gradient, and noise without memory that takes at
    most 100,000 values, listed by ``noise_outcomes()``. Time grows in proportion to their number.
    ``interval`` is a pair that the chain cannot leave; by default one is grown around
    :math:`\theta^*`. Each ``g`` maps an array of points to an array of values and must be smooth
    on that interval. Each ``k`` is a count, or an array of them.

    The number of collocation points doubles, up to 1,024 (fewer beyond 4,000 outcomes), until two
    grids agree to 1e-10 of the largest value on the interval. Their difference must also be below
    1e-4 of the answer itself. An answer near zero is measured instead against the values within
    one standard deviation of the stationary mean. Otherwise a ``ValueError`` says so.

    ``step_size`` is :math:`\gamma`, and ``theta0`` is the point at which the chain starts.

    >>> import sgdlib as sgd
    >>> kernel = sgd.Kernel(sgd.Logistic([[1], [1], [3]], [1, 0, 1], l2=0.1), 0.1)
    >>> round(kernel.expectation(lambda t: t), 6), round(kernel.clt_variance(lambda t: t), 6)
    (0.588792, 0.60634)
    """

    interval: tuple[float, float]
    """Where the functions live. Points outside it are refused."""

    def __init__(
        self, problem: Problem, step_size: float, interval: ArrayLike | None = None
    ) -> None:
        self._outcomes, self._probabilities = listed_noise(problem)
        if problem.dim != 1 or len(self._outcomes) > 100_000:
            raise ValueError(
                "a Kernel needs dimension 1, and at most 100,000 outcomes of the noise"
            )
        self._problem = copy(problem)  # grids are built later, and must all describe one chain
        self._step_size = check.positive_number("step_size", step_size)
        self._changes: dict[int, Array] = {}
        low, high = self._grow_interval() if interval is None else point("interval", interval, 2)
        if not low < high:
            raise ValueError(f"interval must be (low, high), not ({low:g}, {high:g})")
        self.interval, reach = (float(low), float(high)), self._reach(low, high)
        if not self._holds(reach):
            raise ValueError(
                f"the chain can leave interval ({low:g}, {high:g}): one step from it reaches "
                f"({reach[0]:.6g}, {reach[1]:.6g}); take a smaller step_size, or another interval"
            )

    def expectation(self, g: Function) -> float:
        r""":math:`\pi_\gamma(g)`, the mean of ``g`` under the stationary distribution."""
        self._require_one_law()
        return float(self._solve(g, lambda change, g: _poisson(change, g)[:1])(self.interval[0]))

    def poisson(self, g: Function) -> Solution:
        r"""The function with :math:`\hat g - R\hat g = g - \pi(g)` and :math:`\pi(\hat g) = 0`."""

        def centred(change: Array, g: Array) -> Array:
            g_hat = np.append(0, _poisson(change, g)[1:])
            return np.append(-_poisson(change, g_hat)[0], g_hat[1:])

        self._require_one_law()
        return self._solve(g, centred)

    def clt_variance(self, g: Function) -> float:
        r""":math:`\pi(2u\hat g - u^2)` with :math:`u = g - \pi(g)`.

        It is the limit of :math:`n` times the variance of the mean of ``g`` over :math:`n` steps.
        """
        mean, g_hat = self.expectation(g), self.poisson(g)

        def integrand(points: Array) -> Array:
            u = _values(g, points) - mean
            return 2 * u * g_hat(points) - u**2

        return max(self.expectation(integrand), 0.0)

    def apply(self, g: Function, k: ArrayLike = 1) -> Solution:
        r"""The function :math:`R^k g(\theta) = \mathbb E[g(\theta_k) \mid \theta_0 = \theta]`.

        ``k`` is a count or an array of them; the values have shape
        ``np.shape(k) + np.shape(theta)``.
        """
        steps = counts("k", k)
        return self._solve(g, lambda change, g: _powers(np.eye(len(g)) - change, g, steps))

    def resolvent(self, g: Function, discount: float) -> Solution:
        r"""The function :math:`\sum_{k \ge 0} \beta^k R^k g`, with :math:`0 \le \beta < 1`.

        :math:`\beta` is ``discount``. The sum exists even for a chain with several
        stationary laws.

        >>> import sgdlib as sgd
        >>> coin = sgd.Kernel(sgd.LeastSquares([[1], [1]], [-1, 1]), 0.5)
        >>> print(coin.resolvent(lambda t: t, 0.8)(0.6).round(6))
        1.0
        """
        return self._solve(g, partial(_resolvent, discount=check.fraction("discount", discount)))

    def average_mean(self, g: Function, theta0: ArrayLike, k: ArrayLike) -> Array:
        r"""The mean of :math:`\bar g_k = (g(\theta_0) + \dots + g(\theta_k))/(k + 1)`.

        ``k`` is a count or an array of them, and the result has its shape.

        >>> import sgdlib as sgd
        >>> coin = sgd.Kernel(sgd.LeastSquares([[1], [1]], [-1, 1]), 0.5)
        >>> coin.average_mean(lambda t: t, 1, [0, 1, 3]).round(6)
        array([1.     , 0.75   , 0.46875])
        """
        start, n_terms = point("theta0", theta0, 1)[0], counts("k", k) + 1

        def average(change: Array, g: Array) -> Array:
            """One more term takes the pair (sum, 1) to (g + R sum, 1)."""
            last = np.eye(len(g) + 1)[-1]
            add_term = np.block([[np.eye(len(g)) - change, g[:, None]], [last]])
            return _powers(add_term, last, n_terms)[:-1] / n_terms

        return self._solve(g, average)(start)

    def average_covariance(
        self, g: Function, theta0: ArrayLike, k: ArrayLike, other: "Kernel | None" = None
    ) -> Array:
        r"""The variance of :math:`\bar g_k`, or its covariance with that of a coupled chain.

        ``other`` is a kernel of the same problem at another step size. Its chain starts at
        ``theta0`` too, and shares the noise. The result has the shape of ``k``.

        The chain is followed step by step until it forgets its start, so a large ``k`` costs no
        more than that. More than a million such steps are refused, and fewer for a pair of chains.

        >>> import sgdlib as sgd
        >>> problem = sgd.LeastSquares([[1], [1]], [-1, 1])
        >>> slow, fast = sgd.Kernel(problem, 0.2), sgd.Kernel(problem, 0.4)
        >>> slow.average_covariance(lambda t: t, 0, [1, 99], fast).round(6)
        array([0.02    , 0.009442])
        """
        start, steps = point("theta0", theta0, 1), counts("k", k)
        partner = self if other is None else other
        if not (isinstance(partner, Kernel) and partner._noise() == self._noise()):
            raise ValueError("other must be a Kernel of the same problem")

        def covariance(change: Array, _: Array) -> Array:
            """Times k + 1, which keeps it on the scale of g's squared deviation."""
            history = _covariances_of_sums([self, partner], g, start, len(change), steps.max())
            known = np.minimum(steps, len(history) - 1)  # after that, each step adds the same
            total = history[known] + (steps - known) * (history[-1] - history[-2])
            return (total / (steps + 1))[None]

        centre = _values(g, self._bulk).mean()
        scaled = self._solve(lambda theta: (_values(g, theta) - centre) ** 2, covariance)(start[0])
        return np.maximum(scaled, 0 if other is None else -np.inf) / (steps + 1)

    # The matrix, and the one test of convergence.

    def _change(self, size: int) -> Array:
        """I − R, on series of this size. For a small step it keeps more digits than R would."""
        if size not in self._changes:
            images, moved = self._to_unit(self._images(self._nodes(size))), 0.0
            for some in np.array_split(range(len(images)), 1 + len(images) * size**2 // 10**6):
                terms = chebvander(images[some], size - 1)
                moved += np.tensordot(self._probabilities[some], terms, axes=1)
            change = _series(chebvander(self._to_unit(self._nodes(size)), size - 1) - moved)
            change[:, 0] = 0  # exactly, lest Rᵏ1 drift from 1
            self._changes[size] = change
        return self._changes[size]

    def _solve(self, g: Function, compute: Computation) -> Solution:
        """The computed series as a function, which checks the error of each value that it gives."""
        g_in_bulk = abs(_values(g, self._bulk)).max()
        series, error = self._converged(g, compute, wanted=ACCURACY * g_in_bulk)
        in_bulk = abs(chebval(self._to_unit(self._bulk), series)).max(axis=-1)
        typical = np.maximum(in_bulk, g_in_bulk)[..., None]

        def solution(theta: ArrayLike) -> Array:
            points = finite_array("theta", theta)
            values = chebval(self._to_unit(points).ravel(), series)
            if (error[..., None] > ACCURACY * np.maximum(abs(values), typical)).any():
                raise ValueError(
                    f"rounding errors would swamp the answer: the interval {self.interval} is far "
                    "wider than the stationary law (a row near zero can stretch it); pass a "
                    "narrower one if the chain cannot leave it, or else use theory or simulate"
                )
            return values.reshape(error.shape + points.shape)[()]

        return solution

    def _converged(
        self, g: Function, compute: Computation, wanted: float = np.inf
    ) -> tuple[Array, Array]:
        """Double the grid until nothing changes. Return the series, and its error anywhere.

        That error is really the coarser grid's, so if it exceeds ``wanted``, double once more.
        """
        # On many nodes, as two coarse grids could both miss a spike in g.
        g_series, previous = _series(_values(g, self._nodes(4096))), np.full(1, np.nan)
        size_of_g, sizes = abs(g_series).sum(), 2 ** np.arange(5, 11)
        sizes = sizes[sizes**2 * len(self._outcomes) < 4.2e9]
        for size in sizes:
            with np.errstate(all="ignore"):  # too coarse a grid may blow up
                series = compute(self._change(int(size)), g_series[:size])
                gap = abs(series)
                gap[: len(previous)] = abs(series[: len(previous)] - previous)
            scale = np.maximum(abs(series).max(axis=0), size_of_g)
            if (gap <= 1e-10 * scale).all() and abs(g_series[size:]).max() <= 1e-10 * size_of_g:
                error = gap.sum(axis=0) + EPSILON * scale
                if (error <= wanted).all() or size == sizes[-1]:
                    return series, error
                wanted = np.inf
            previous = series
        raise ValueError(
            f"the answer does not settle as the grid on {self.interval} is refined. Either g or "
            "the gradient has a kink or a jump, or the chain has more than one stationary law, or "
            "it mixes too slowly; smooth them, narrow the interval, or take a larger step_size"
        )

    def _require_one_law(self) -> None:
        """Two laws would differ in mean, and then θ − π(θ) would have no Poisson solution."""
        self._converged(self._to_unit, _poisson)

    @cached_property
    def _bulk(self) -> Array:
        """Points within about a standard deviation of the stationary mean."""
        low, high = self.interval
        long_run = 1e-9 * _resolvent(self._change(64), np.eye(64)[:, 1:3], 1 - 1e-9)
        first, second = np.ravel(chebval(0, long_run))  # the means of x and 2x² − 1, on [−1, 1]
        mean = np.clip([(low + high + first * (high - low)) / 2], low, high)
        spread = (high - low) / 2 * np.sqrt(np.clip((second + 1) / 2 - first**2, 0, 1))
        move = np.ptp(self._images(mean)) / 2
        width = max(spread, move) if move > 1e-8 * (high - low) * self._step_size else high - low
        return np.clip(mean + width * np.linspace(-1, 1, 9), low, high)

    # One step, and the interval that it cannot leave.

    def _noise(self) -> list[Any]:
        return [np.ravel(self._outcomes).tolist(), self._probabilities.tolist()]

    def _images(self, points: Array) -> Array:
        """Where each outcome sends each point: shape (outcomes, points)."""
        theta = np.tile(points, len(self._outcomes))[:, None]
        noise = np.repeat(self._outcomes, len(points), axis=0)
        moved = theta - self._step_size * checked_gradient(self._problem, theta, noise)
        return moved.reshape(-1, len(points))

    def _reach(self, low: float, high: float, n_points: int = 257) -> Array:
        images = self._images(np.linspace(low, high, n_points))
        return np.array([images.min(), images.max()])

    @np.errstate(all="ignore")
    def _grow_interval(self) -> Array:
        centre = point("problem.minimizer", self._problem.minimizer, 1).item()
        low, high = self._reach(centre, centre, 1)
        if high - low <= 1e-12 * abs(centre):  # no noise at θ*
            low, high = centre - 1, centre + 1
        for _ in range(1000):
            lowest, highest = self._reach(low, high, 2)
            if low <= lowest and highest <= high:  # the ends stay inside: now try the rest
                lowest, highest = self._reach(low, high)
            if low <= lowest and highest <= high:
                return np.array([low, high])
            margin = (high - low) / 50
            low = lowest - margin if lowest < low else low
            high = highest + margin if highest > high else high
        raise ValueError("found no interval that the chain cannot leave; take a smaller step_size")

    def _holds(self, points: Array) -> bool:
        low, high = self.interval
        rounding = 1e-12 * (high - low) + 1e-15 * max(-low, high)
        return bool(low - rounding <= points.min() and points.max() <= high + rounding < np.inf)

    def _nodes(self, size: int) -> Array:
        low, high = self.interval
        return (low + high) / 2 + (high - low) / 2 * chebpts1(size)

    def _to_unit(self, theta: Array) -> Array:
        """From the interval to [−1, 1], where Chebyshev series live."""
        low, high = self.interval
        if not self._holds(theta):
            raise ValueError(
                f"a point lies outside the kernel's interval {self.interval}; widen it"
            )
        return (theta - (low + high) / 2) / ((high - low) / 2)


def _values(g: Function, points: Array) -> Array:
    values = finite_array("g(theta)", g(points.copy()))
    if values.shape not in {(), points.shape}:
        raise ValueError(f"g must return one value per point, not shape {values.shape}")
    return np.broadcast_to(values, points.shape)


def _series(values: Array) -> Array:
    """The Chebyshev series through these values at the nodes, along axis 0."""
    series = scipy.fft.dct(values[::-1], axis=0) / len(values)
    series[0] /= 2
    return series


def _poisson(change: Array, g: Array) -> Array:
    """π(g), and then ĝ from the first degree up. I − R has no use for its column of constants."""
    return np.linalg.solve(np.c_[np.eye(len(g), 1), change[:, 1:]], g)


def _resolvent(change: Array, g: Array, discount: float) -> Array:
    return np.linalg.solve((1 - discount) * np.eye(len(g)) + discount * change, g)


def _powers(matrix: Array, vector: Array, exponents: Counts) -> Array:
    """matrix^k @ vector by repeated squaring, with shape (len(vector), *exponents.shape)."""
    columns = np.tile(vector[:, None], exponents.size)
    for bit in range(int(exponents.max()).bit_length()):
        matrix = matrix @ matrix if bit else matrix
        due = (exponents.ravel() >> bit) % 2 == 1
        columns[:, due] = matrix @ columns[:, due]
    return columns.reshape(-1, *exponents.shape)


def _covariances_of_sums(pair: list[Kernel], g: Function, start: Array, size: int, k: int) -> Array:
    """Cov(S, S') after 0, 1, ... steps, where S and S' add up g along two chains on shared noise.

    With s and s' the means of the sums, conditioning on the first step gives

        cov ← R(cov + s s') − Rs Rs',    s ← g + Rs.

    Here functions are values at the nodes. For two kernels, cov is a function of two points.
    """

    def reading(kernel: Kernel, points: Array) -> Array:
        return chebvander(kernel._to_unit(points), size - 1) @ _series(np.eye(size))

    is_one, weights = pair[0] is pair[1], pair[0]._probabilities[:, None, None]
    moves = np.array([reading(each, each._images(each._nodes(size))) for each in pair])
    R, product = (weights * moves).sum(axis=1), np.multiply if is_one else np.multiply.outer
    # A finer grid also runs for longer, so that agreement tests this horizon too.
    slowest = np.sort(abs(np.linalg.eigvals(R)))[:, -2].max()
    n_steps = int(min(5 * np.log2(size) / max(abs(1 - slowest), EPSILON), k)) + 1
    if n_steps > (1e6 if is_one else 1e11 / len(weights) / size**3):
        raise ValueError(f"following {n_steps:,} steps is beyond the limit; lower k, or simulate")

    terms = np.array([_values(g, each._nodes(size)) for each in pair])
    starts = [reading(each, start)[0] for each in pair]
    at_start = starts[0] if is_one else product(*starts)
    sums, covariance, history = terms, np.zeros_like(at_start), np.zeros(n_steps + 1)
    for step in range(1, n_steps + 1):
        sums = sums - sums[:, [size // 2]]  # a constant changes nothing, but would cancel
        later, second = (R @ sums[..., None])[..., 0], covariance + product(*sums)
        moved = R[0] @ second if is_one else (weights * moves[0] @ second @ moves[1].mT).sum(axis=0)
        covariance, sums = moved - product(*later), terms + later
        history[step] = np.vdot(at_start, covariance)
    return history
