r"""Confidence intervals from a single run, in memory that does not grow with it.

They measure **Monte Carlo error**: how far the running mean is from where an endless run would
end. On a table that is not the sampling error of its rows. And the endless run ends at the
stationary mean, which misses :math:`\theta^*` by :math:`O(\gamma)` unless the loss is quadratic
and its rows are drawn independently; ``extrapolate=True`` with two step sizes leaves
:math:`O(\gamma^2)`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from ._blocks import MOST_BLOCKS, Blocks, Record, kept_sizes
from ._validate import Array, count, finite_array, fraction, require_memory, warn
from .chain import Run, Schedule, simulate
from .extrapolation import richardson
from .problems import Problem
from .regression import is_built_in

__all__ = ["MonteCarloInterval", "Track", "Tracker", "critical_value", "track"]


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarloInterval:
    """One interval for each run and coordinate, for Monte Carlo error and not sampling error.

    Each array has shape ``np.shape(step_size) + (n_chains, d)``, or ``(n_chains, d)`` if
    extrapolated, or that of an iterate from a :class:`Tracker`. The level holds for each
    coordinate alone.

    It reaches ``half_width`` to either side of ``centre``, which may be ``extrapolated``.
    """

    centre: Array
    """The running mean, or its extrapolation."""
    half_width: Array
    """The distance from the centre to either end."""
    extrapolated: bool = False
    """If not, the interval is for the chain's stationary mean, which need not be the minimiser."""

    @property
    def low(self) -> Array:
        """The lower end."""
        return self.centre - self.half_width

    @property
    def high(self) -> Array:
        """The upper end."""
        return self.centre + self.half_width

    def covers(self, value: ArrayLike) -> NDArray[np.bool_]:
        """Whether each interval contains ``value``, which is broadcast against it."""
        return np.abs(self.centre - finite_array("value", value)) <= self.half_width

    def __repr__(self) -> str:
        target = "extrapolated to γ = 0" if self.extrapolated else "not the minimiser"
        return f"Interval for the stationary mean, {target}:\n{self.centre} ± {self.half_width}"


def _batch_means(blocks: Blocks, level: float, n_batches: int) -> Array:
    if not 2 <= (m := count("n_batches", n_batches)) <= 32:  # a batch should hold several blocks
        raise ValueError(f"n_batches must be from 2 to 32, not {m}")
    student = scipy.special.stdtrit(m - 1, (1 + fraction("level", level, zero=False)) / 2)
    blocks.judge(n_batches=m)
    ends = np.arange(1, m + 1) * len(blocks.sizes) // m - 1
    lengths = np.diff(blocks.sizes[ends], prepend=0)
    sums = np.diff(blocks.bridge[ends], axis=0, prepend=0)
    variance = np.tensordot(1 / lengths, sums**2, axes=1) / (m - 1)
    return student * np.sqrt(variance / blocks.n)


def _random_scaling(blocks: Blocks, level: float) -> Array:
    multiplier = critical_value(level)
    blocks.judge(n_batches=2)
    weights = np.gradient(np.append(0, blocks.sizes))[1:]  # the trapezium rule
    return multiplier * np.sqrt(np.tensordot(weights, blocks.bridge**2, axes=1) / blocks.n**3)


@dataclass(frozen=True, eq=False)
class Track:
    r"""What :func:`track` returns: a run, and its running mean at no more than 256 times.

    Both intervals warn if the run is too short, which means under about 160 relaxation times
    :math:`\tau \approx 1/(\gamma\lambda_{\min})`. They judge that from the correlation between
    successive stretches of the run, along each coordinate and principal axis (its median, over
    several runs). They also warn if there is a direction in which the run has not moved at all,
    unless the problem is a built-in one whose gradient shows that it never will. Silence is
    evidence, not proof, and says nothing of the bias.

    In both, ``level`` is the confidence level, and ``extrapolate`` combines the step sizes first.
    """

    run: Run  # made by resume(0), which drops the recorded arrays
    """The run itself, with its ``last`` and ``mean``."""
    _record: Record = field(repr=False)

    def resume(self, n_steps: int) -> "Track":
        """Take ``n_steps`` more, exactly as one longer run would have."""
        n = self._record.n + count("n_steps", n_steps)
        run = self.run.resume(n_steps, record=self.run._driver.burn_in + self._record.due(n) - 1)
        return Track(run.resume(0), self._record.extended(n, np.moveaxis(run.means, -3, 0)))

    def batch_means(
        self, level: float = 0.95, *, extrapolate: bool = False, n_batches: int = 20
    ) -> MonteCarloInterval:
        r"""Student's interval over :math:`m` consecutive batches, for Monte Carlo error.

        .. math:: \bar\theta \pm t_{m-1}\sqrt{\hat\sigma^2/n}, \qquad
                  \hat\sigma^2 = \frac1{m-1}\sum_j n_j\,(b_j - \bar\theta)^2

        Batch :math:`j` has mean :math:`b_j` and length :math:`n_j \approx n/m`. ``n_batches`` is
        :math:`m`, from 2 to 32. ``extrapolate`` combines the step sizes by
        :func:`~sgdlib.richardson` first.
        """
        blocks = self._blocks(extrapolate)
        half_width = _batch_means(blocks, level, n_batches)
        return MonteCarloInterval(blocks.centre, half_width, extrapolate)

    def random_scaling(
        self, level: float = 0.95, *, extrapolate: bool = False
    ) -> MonteCarloInterval:
        r"""The interval of Lee, Liao, Seo and Shin (2022), for Monte Carlo error.

        .. math:: \bar\theta \pm c\sqrt{\hat V/n}, \qquad
                  \hat V = \frac1{n^2}\sum_{s=1}^n s^2\,(a_s - \bar\theta)^2

        Here :math:`a_s` is the mean of the first :math:`s` iterates and :math:`c` is
        :func:`critical_value`. Beyond 256 iterates the sum is taken by the trapezium rule over
        the kept means, which moves the width by a fraction of one per cent.
        """
        blocks = self._blocks(extrapolate)
        return MonteCarloInterval(blocks.centre, _random_scaling(blocks, level), extrapolate)

    def _blocks(self, extrapolate: bool) -> Blocks:
        settings: Any = self.run._driver
        steps, means = settings.step_sizes, np.array(self._record.means)
        if extrapolate and (steps.ndim != 1 or steps.size < 2):
            raise ValueError("extrapolate needs a list of step sizes, such as step_size=[γ, 2γ]")
        if settings.options.order == "shuffle":
            warn(
                "an interval misleads under sampling='shuffle': it may be several times too wide, "
                "and yet miss the minimiser, as shuffling biases even least squares; "
                "use sampling='iid' for an interval that keeps its level"
            )
        means = richardson(steps, means.swapaxes(0, 1)) if extrapolate else means
        if not is_built_in(problem := settings.problem):
            return Blocks(self._record.n, means)
        return Blocks(self._record.n, means, lambda theta: steps.max() * problem.gradient(theta))


def _from_tensors(value: Any) -> Any:
    """A tensor as an array, and several as one vector. Anything else is left for NumPy to read."""
    if hasattr(value, "detach"):
        return value.detach().cpu().double().numpy()
    parts = list(value) if isinstance(value, Iterator) else value
    if isinstance(parts, list | tuple) and parts and all(hasattr(part, "detach") for part in parts):
        return np.concatenate([_from_tensors(part).ravel() for part in parts])
    return parts


class Tracker:
    """Intervals for iterates that come from anywhere, such as your own training loop.

    It keeps 256 iterates' worth of numbers at most, however long the run. The intervals and their
    warnings are those of :class:`Track`, and have the shape of one iterate. They are for the point
    at which an endless run's mean would end, so the iterates must settle about one point, as a
    neural network's weights need not. A chain that has stopped moving is refused. The tracker
    cannot tell whether your loop shuffles its rows: see :func:`track` for what that does.

    :param burn_in: How many iterates to discard before averaging begins. By default each interval
        chooses that for itself, up to half of the run, by the MSER rule: discard as many as make
        the standard error of the rest least.

    >>> import numpy as np
    >>> import sgdlib as sgd
    >>> tracker, theta = sgd.intervals.Tracker(), np.full(2, 100.0)
    >>> for target in np.random.default_rng(0).normal([1, 5], size=(10_000, 2)):
    ...     theta -= 0.2 * (theta - target)
    ...     tracker.update(theta)
    >>> interval = tracker.batch_means()
    >>> interval.centre.round(1), interval.half_width.round(2)
    (array([1., 5.]), array([0.02, 0.02]))
    """

    def __init__(self, burn_in: int | None = None) -> None:
        self._chooses_burn_in = burn_in is None
        self._to_discard = 0 if burn_in is None else count("burn_in", burn_in)
        self._total: Any = None
        self._record = Record()

    def update(self, theta: ArrayLike) -> None:
        """Copy in ``theta``, one iterate of any shape. A number counts as shape ``(1,)``.

        It may be a PyTorch tensor, or several, such as ``model.parameters()``, which are joined
        into one vector. The first iterate fixes the shape. One that is refused leaves the tracker
        as it was.
        """
        self.extend(finite_array("theta", _from_tensors(theta))[None])

    def extend(self, thetas: ArrayLike) -> None:
        """Copy in the next several iterates, ``thetas``, with time along the first axis."""
        each = [*map(_from_tensors, thetas)] if isinstance(thetas, list | tuple) else thetas
        many = finite_array("thetas", _from_tensors(each))
        many = many.reshape(-1, 1) if many.ndim < 2 else many
        if self._total is None:
            require_memory(5 * MOST_BLOCKS * many[0].size, "tracking this iterate", "track a part")
            self._total = np.zeros_like(many[0])
        if many.shape[1:] != self._total.shape:
            raise ValueError(
                f"an iterate has shape {many.shape[1:]}, but the first had {self._total.shape}; "
                "update takes one iterate, and extend takes several"
            )
        averaged = many[self._to_discard :]
        self._to_discard -= len(many) - len(averaged)
        if len(averaged):
            averaged[0] += self._total
            totals, n = averaged.cumsum(axis=0), self._record.n + len(averaged)
            means = [totals[size - self._record.n - 1] / size for size in self._record.due(n)]
            self._total, self._record = totals[-1].copy(), self._record.extended(n, means)

    def batch_means(self, level: float = 0.95, *, n_batches: int = 20) -> MonteCarloInterval:
        """The interval of :meth:`Track.batch_means`.

        ``level`` is the confidence level, and ``n_batches`` is from 2 to 32.
        """
        return self._interval(_batch_means, level, n_batches)

    def random_scaling(self, level: float = 0.95) -> MonteCarloInterval:
        """The interval of :meth:`Track.random_scaling` at this ``level``."""
        return self._interval(_random_scaling, level)

    def _interval(self, half_width: Any, *arguments: Any) -> MonteCarloInterval:
        if not (n := self._record.n):
            raise ValueError("the tracker has no iterates after burn_in")
        means = np.reshape(self._record.means, (-1, 1, self._total.size))  # as one run of a Track
        blocks = Blocks(n, means)
        if blocks.stopped().all():
            raise ValueError(
                "the chain has stopped: the last tenth of its iterates are all equal, so it has no "
                "stationary distribution to average over; track it only while it moves"
            )
        if self._chooses_burn_in:
            blocks.discard_start()
        parts = blocks.centre, half_width(blocks, *arguments)
        return MonteCarloInterval(*(part.reshape(self._total.shape) for part in parts))


def track(
    problem: Problem,
    step_size: ArrayLike,
    n_steps: int,
    *,
    n_chains: int = 1,
    theta0: ArrayLike | None = None,
    burn_in: int = 0,
    seed: Any = None,
    schedule: Schedule | None = None,
    batch_size: int = 1,
    momentum: float = 0.0,
    sampling: Literal["iid", "shuffle"] | ArrayLike = "iid",
) -> Track:
    r"""Run :func:`~sgdlib.simulate`, and keep what the intervals need.

    ``problem``, ``step_size``, ``n_steps``, ``n_chains``, ``theta0``, ``burn_in``, ``seed``,
    ``batch_size`` and ``momentum`` mean what they do there.

    A ``schedule`` that decays as :math:`k^{-\alpha}`, with :math:`1/2 < \alpha < 1`,
    aims the intervals at :math:`\theta^*` itself. At :math:`\alpha = 1` the chain forgets too
    slowly for either interval. The book proves coverage only without a schedule or momentum.

    With ``sampling="shuffle"`` the intervals warn. The noise of each pass nearly cancels, so they
    are too wide until the run is very long, and by then the bias is likely to exceed them.

    >>> import sgdlib as sgd
    >>> problem = sgd.Logistic([[1], [1], [3]], [1, 0, 1], l2=0.1)
    >>> runs = sgd.intervals.track(problem, [0.1, 0.2], 20_000, n_chains=5, seed=0)
    >>> runs.batch_means().low.shape, runs.random_scaling(0.9, extrapolate=True).low.shape
    ((2, 5, 1), (5, 1))
    >>> interval = runs.resume(80_000).batch_means(extrapolate=True)
    >>> bool((interval.half_width < 0.01).all())
    True
    """
    burn_in = count("burn_in", burn_in)
    n = max(count("n_steps", n_steps) - burn_in + 1, 0)
    run = simulate(
        problem, step_size, n_steps, n_chains=n_chains, theta0=theta0, burn_in=burn_in, seed=seed,
        record=burn_in + kept_sizes(n) - 1, schedule=schedule, batch_size=batch_size,
        momentum=momentum, sampling=sampling,
    )  # fmt: skip
    return Track(run.resume(0), Record().extended(n, np.moveaxis(run.means, -3, 0)))


def critical_value(level: float = 0.95) -> float:
    r"""The multiplier :math:`c` of random scaling at the confidence ``level``, which solves

    .. math:: \frac2\pi\int_0^{\pi/2}\sqrt{\frac{s}{\sinh s}}\,\mathrm d\varphi
              = 1 - \mathtt{level}, \qquad s = \frac{c}{\sin\varphi}.

    >>> import sgdlib as sgd
    >>> round(sgd.intervals.critical_value(0.95), 3)
    6.747
    """
    return _critical_value(1 - fraction("level", level, zero=False))


@lru_cache
def _critical_value(miss: float) -> float:
    # With 1/sin φ = cosh u the integrand stays smooth however small c is.
    def integrand(u: float, c: float) -> float:
        s = c * np.cosh(u)
        return np.exp(-s / 2) * np.sqrt(-2 * s / np.expm1(-2 * s)) / np.cosh(u)

    def excess(c: float) -> float:
        area, _ = scipy.integrate.quad(integrand, 0, 50, args=(c,), epsabs=0, limit=200)
        return 2 / np.pi * area - miss

    return float(scipy.optimize.brentq(excess, 1e-300, 200))
