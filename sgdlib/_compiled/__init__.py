"""The recursion (1.1) for the built-in problems, in Numba. It stands in for `numpy_backend`.

A block of steps is cut into tasks, one range of chains each, which threads share. A task takes a
group of chains at a time through the block, drawing their noise in chunks. Each chain owns a
random stream and does the same arithmetic wherever it runs, so none of this shows in a result.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support.validate import Array, read_only
from ..linear_model import LinearModel
from ..problems import GaussianLeastSquares, LeastSquares, Logistic
from ..sampling import PLAIN, Options, cumulative
from .machine import inner, kernel
from .random import Gaussian, Order, Rows, Streams, draw_normals, draw_rows, observe
from .slopes import address
from .steps import Table, step_across, step_along, step_in_batches

BuiltIn = LeastSquares | Logistic | LinearModel | GaussianLeastSquares

# Work is counted in rough nanoseconds.
_BLOCK_WORK = 10**8  # between two looks at Ctrl-C, overflow and the progress bar
_TASK_WORK = 2 * 10**6  # less does not pay for handing it to a thread

_GROUP = 64  # the most chains that advance together
_FEW_COORDINATES = 15  # up to here, `step_across` is the faster layout


@dataclass
class Source:
    """What a run's next draws depend on."""

    streams: Streams
    order: Order
    done: int = 0  # the draws that each chain has made

    def copy(self) -> "Source":
        order = (*self.order[:3], self.order[3].copy())
        return replace(self, streams=self.streams.copy(), order=order)


def seed_streams(
    problem: BuiltIn, options: Options, rng: np.random.Generator, n_chains: int
) -> Source:
    """256 random bits for each chain, the first chains' not depending on how many follow."""
    streams = rng.integers(2**64, size=(n_chains, 4), dtype=np.uint64)
    n_rows, pass_length, sums = len(_table(problem)[1]), 0, np.empty((0, 0))
    if options.order == "shuffle":
        pass_length = options.pass_length(n_rows)
    elif options.order == "markov":
        sums = cumulative(options.sampling)
    memory = np.arange(n_rows if pass_length else min(len(sums), 1), dtype=np.uint32)
    return Source(streams, (n_rows, pass_length, sums, np.tile(memory, (n_chains, 1))))


def block_length(problem: BuiltIn, options: Options, theta: Array) -> int:
    """How many steps to take between two looks at overflow and at the progress bar."""
    levels, n_chains, dim = theta.shape
    steps = _BLOCK_WORK // _step_work(problem, options, levels)
    # However many chains there are, a group should stay long enough to repay fetching its state.
    shortest = min(32, 1 + steps // _group_size(options, levels, dim))
    return min(max(steps // n_chains, shortest), 2**17)


def advance(
    problem: BuiltIn,
    options: Options,
    step_sizes: Array,
    factors: Array,
    theta: Array,
    velocity: Array,
    total: Array,
    source: Source,
    record_after: NDArray[np.int64],
    iterates: Array,
    totals: Array,
) -> None:
    """As `numpy_backend.advance`. The arrays that it writes to must be C-contiguous."""
    levels, n_chains, dim = theta.shape
    chain_work = len(factors) * _step_work(problem, options, levels)
    group = _group_size(options, levels, dim)
    worthwhile = min(n_chains, 1 + chain_work * n_chains // _TASK_WORK)
    n_threads = min(numba.config.NUMBA_NUM_THREADS, worthwhile)  # type: ignore[attr-defined]
    # A task is a whole number of groups, unless that would leave a thread idle.
    size = min(group * (1 + _TASK_WORK // (group * chain_work)), -(-n_chains // n_threads))
    table, gaussian, steps = _table(problem), _gaussian(problem), np.array(step_sizes)

    def task(begin: int) -> None:
        _advance_chains(
            begin, min(begin + size, n_chains), group, table, gaussian, steps, factors,
            options.batch_size, options.momentum, theta, velocity, total,
            source.streams, source.order, source.done, record_after, iterates, totals,
        )  # fmt: skip

    # The threads end with the call, which makes fork safe. Ctrl-C cancels the tasks not yet begun.
    with ThreadPoolExecutor(n_threads) as pool:
        list((pool.map if n_threads > 1 else map)(task, range(0, n_chains, size)))
    source.done += len(factors) * options.batch_size


def sweep(
    problem: LeastSquares | Logistic,
    step_sizes: Array,  # (levels,)
    rows: NDArray[np.integer],  # (steps,): the rows of the table to visit, in order
    theta: Array,  # (levels, d), updated in place
    total: Array,  # likewise; each new iterate is added to it
) -> None:
    """Take one chain through the given rows instead of random ones."""
    if not theta.shape == total.shape == (len(step_sizes), problem.dim):
        raise ValueError("theta and total must have one row of length d for each step size")
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(problem.y):
        raise ValueError(f"rows must lie between 0 and {len(problem.y) - 1}")
    table, state = _table(problem), np.array([theta, total], float, order="C")[:, :, None]
    block = block_length(problem, PLAIN, state[0])
    for k in range(0, len(rows), block):
        visited = rows[k : k + block].astype(np.uint32).reshape(-1, 1)
        _sweep(table, visited, np.array(step_sizes, float), np.ones(len(visited)), *state)
    theta[:], total[:] = state[:, :, 0]


def _table(problem: BuiltIn) -> Table:
    """The problem's rows. Gaussian data is least squares on a table with no rows yet."""
    d = problem.dim
    if isinstance(problem, GaussianLeastSquares):
        return _fixed(0, (0, d)), _fixed(0, 0), _fixed(0, d), (False, 0)
    n = len(problem.y)
    loss = (
        isinstance(problem, Logistic),
        address(problem) if isinstance(problem, LinearModel) else 0,
    )
    if n >= 2**32:
        raise ValueError("backend 'numba' takes fewer than 2³² rows; use 'numpy'")
    return _fixed(problem.X, (n, d)), _fixed(problem.y, n), _fixed(problem.l2, d), loss


def _gaussian(problem: BuiltIn) -> Gaussian:
    """The law of a fresh observation, or an empty one of the same types."""
    if not isinstance(problem, GaussianLeastSquares):
        return _fixed(0, (0, 0)), np.empty(0, np.intp), _fixed(0, 0), 0.0
    d = problem.dim
    cholesky, minimizer = _fixed(problem._cholesky, (d, d)), _fixed(problem.minimizer, d)
    return cholesky, (cholesky != 0).argmax(axis=1), minimizer, float(problem.noise_std)


def _fixed(values: ArrayLike, shape: int | tuple[int, int]) -> Array:
    """Always the same type to Numba, so that one compiled kernel serves every problem."""
    return read_only(np.ascontiguousarray(np.broadcast_to(values, shape), float))


def _group_size(options: Options, levels: int, dim: int) -> int:
    """Enough chains to fill the vector loops, and few enough to stay in the processor's cache."""
    group = _GROUP if dim <= _FEW_COORDINATES else min(16, 1024 // (levels * dim))
    return max(1, min(group, 2**20 // options.batch_size))  # Ctrl-C waits for one group's step


def _step_work(problem: BuiltIn, options: Options, levels: int) -> int:
    work = levels * (4 + problem.dim // 2)
    if isinstance(problem, GaussianLeastSquares):  # d normals, then the Cholesky factor's band
        band = np.arange(problem.dim) - _gaussian(problem)[1]
        work += 4 * problem.dim + int(band.sum()) // 4
    return work * options.batch_size


@inner
def _copy(group: Array, whole: Array, first: int, across: bool, outwards: bool) -> None:
    """Between a group's own state and its chains, from `first` on, in a (levels, chains, d)."""
    for level in range(len(whole)):
        for j in range(whole.shape[2]):
            for c in range(group.shape[2 if across else 1]):
                here = (level, j, c) if across else (level, c, j)
                if outwards:
                    whole[level, np.uint64(first + c), j] = group[here]
                else:
                    group[here] = whole[level, np.uint64(first + c), j]


@kernel
def _advance_chains(
    begin: int, end: int, group: int, table: Table, gaussian: Gaussian, step_sizes: Array,
    factors: Array, batch_size: int, momentum: float, theta: Array, velocity: Array, total: Array,
    streams: Streams, order: Order, done: int,
    record_after: NDArray[np.int64], iterates: Array, totals: Array,
) -> None:  # fmt: skip
    """One task: take the chains from `begin` to `end` through the block."""
    levels, _, dim = theta.shape
    fresh = len(table[1]) == 0  # Gaussian data: a new table (X, y) for each chunk of draws
    n_draws = max(_GROUP, 2048 // (dim + 1)) if fresh else 2048  # in one chunk of one group
    n_fresh = n_draws if fresh else 0
    # The 8 spare columns keep the rows of `normals` from competing for the same lines of cache.
    normals, X, y = np.empty((dim + 1, n_fresh + 8)), np.empty((n_fresh, dim)), np.empty(n_fresh)
    plain, shares = batch_size == 1 and momentum == 0, np.full(n_draws, 1 / batch_size)

    for first in range(begin, end, group):
        width = min(group, end - first)
        across = dim <= _FEW_COORDINATES and width >= 8
        shape = (levels, dim, width) if across else (levels, width, dim)
        own_theta, own_total = np.empty(shape), np.empty(shape)
        own_streams, scratch = streams[first : first + width], np.empty((dim + 6, width))
        _copy(own_theta, theta, first, across, False)
        _copy(own_total, total, first, across, False)
        chunk = n_draws // width
        rows = np.empty((chunk, width), np.uint32)
        own_velocity = np.zeros(shape)
        _copy(own_velocity, velocity, first, across, False)
        for k in range(chunk if fresh else 0):  # a fresh table is read in order
            for c in range(width):
                rows[k, c] = k * width + c
        slot = 0
        for start in range(0, len(factors) * batch_size, chunk):
            stop = min(start + chunk, len(factors) * batch_size)
            if fresh:
                draw_normals(own_streams, stop - start, normals)
                observe(gaussian, (stop - start) * width, normals, X, y)
                data = X, y, table[2], table[3]
            else:
                draw_rows(own_streams, order, first, done + start, rows[: stop - start])
                data = table
            k = start
            while k < stop:  # run to the end of the chunk, pausing at each step to be recorded
                due = slot < len(record_after) and (record_after[slot] + 1) * batch_size <= stop
                pause = (record_after[slot] + 1) * batch_size if due else stop
                ahead, scales = rows[k - start : stop - start], factors[k:pause]
                if not plain:
                    step_in_batches(
                        data, ahead, k, pause, step_sizes, factors, batch_size, shares, momentum,
                        own_theta, own_velocity, own_total, scratch, across,
                    )  # fmt: skip
                elif across:
                    step_across(
                        data, ahead, step_sizes, scales, own_theta, own_total, scratch, plain
                    )
                else:
                    step_along(
                        data, ahead, step_sizes, scales, own_theta, own_total, scratch, plain
                    )
                if due:
                    _copy(own_theta, iterates[slot], first, across, True)
                    _copy(own_total, totals[slot], first, across, True)
                    slot += 1
                k = pause
        _copy(own_theta, theta, first, across, True)
        _copy(own_velocity, velocity, first, across, True)
        _copy(own_total, total, first, across, True)


@kernel
def _sweep(
    table: Table, rows: Rows, step_sizes: Array, factors: Array, theta: Array, total: Array
) -> None:
    step_along(table, rows, step_sizes, factors, theta, total, np.empty((2, 1)), np.bool_(True))
