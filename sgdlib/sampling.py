"""The options of a run, and the noise that each step sees. A table's noise is the row drawn."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._support.facts import DRAWS
from ._support.validate import Array, count, finite_array, read_only
from .problems import Problem, _Table


@dataclass(frozen=True, eq=False)
class Options:
    """How a chain is run. :meth:`checked` builds one from a reader's arguments."""

    batch_size: int = 1
    momentum: float = 0.0
    sampling: Any = "iid"  # "iid", "shuffle", or a transition matrix between the rows

    @property
    def order(self) -> str:
        """One of "iid", "shuffle" and "markov"."""
        return self.sampling if isinstance(self.sampling, str) else "markov"

    def pass_length(self, n_rows: int) -> int:
        """The draws in one shuffled pass, which skips the rows that do not fill a batch."""
        return n_rows - n_rows % self.batch_size

    @classmethod
    def checked(
        cls, problem: Problem, batch_size: Any = 1, momentum: Any = 0.0, sampling: Any = "iid"
    ) -> "Options":
        """The options, provided that they make sense for this problem."""
        batch_size = count("batch_size", batch_size, least=1)
        momentum = float(finite_array("momentum", momentum, ndim=0))
        if not 0 <= momentum < 1:
            raise ValueError(f"momentum must be at least 0 and below 1, not {momentum:g}")
        named = isinstance(sampling, str)
        if sampling is None or (np.isscalar(sampling) and sampling not in ("iid", "shuffle")):
            raise ValueError(
                f"sampling must be 'iid', 'shuffle' or a transition matrix, not {sampling!r}"
            )
        if named and sampling == "iid":
            return cls(batch_size, momentum)
        if not isinstance(problem, _Table) or any(map(problem._overrides, DRAWS)):
            raise ValueError(
                "sampling other than 'iid' orders the rows of a table, so it needs a LeastSquares, "
                "Logistic or LinearModel that does not draw its own noise"
            )
        n_rows = len(problem.y)
        if named and batch_size > n_rows:
            raise ValueError(f"batch_size = {batch_size} is more than the {n_rows} rows to shuffle")
        if not named and batch_size > 1:
            raise ValueError("a transition matrix gives one row a step, so batch_size must be 1")
        return cls(batch_size, momentum, sampling if named else _transitions(sampling, n_rows))


PLAIN = Options()  # one independent draw a step, and no momentum


def _transitions(sampling: Any, n_rows: int) -> Array:
    """A matrix whose chain visits every row equally often, so that θ* stays where it is."""
    from scipy.sparse.csgraph import connected_components

    matrix = finite_array("sampling", sampling)
    if matrix.shape != (n_rows, n_rows):
        raise ValueError(f"sampling must have shape {n_rows, n_rows}, but has shape {matrix.shape}")
    if matrix.min() < 0:
        raise ValueError(f"sampling must hold probabilities, but holds {matrix.min():g}")
    for line, sums in ("row", matrix.sum(axis=1)), ("column", matrix.sum(axis=0)):
        if abs(sums[worst := abs(sums - 1).argmax()] - 1) > 1e-9:
            raise ValueError(
                "sampling must be doubly stochastic, so that every row of the table is drawn "
                f"equally often, but its {line} {worst} sums to {sums[worst]:.12g}"
            )
    n_classes, labels = connected_components(matrix > 0, connection="strong")
    if n_classes > 1:
        raise ValueError(
            f"sampling is reducible: rows 0 and {(labels != labels[0]).argmax()} of the table "
            "never lead to each other, so a chain would see only some of the rows"
        )
    return read_only(matrix)


class Shuffled:
    """Each chain passes through its own permutation, and draws another when no batch is left."""

    def __init__(self, n_rows: int, options: Options, n_chains: int) -> None:
        self.rows = np.tile(np.arange(n_rows, dtype=np.uint32), (n_chains, 1))
        self.pass_length, self.position = options.pass_length(n_rows), 0

    def next_rows(self, rng: np.random.Generator) -> NDArray[np.integer]:
        if self.position == 0:
            rng.permuted(self.rows, axis=1, out=self.rows)
        rows = self.rows[:, self.position].astype(int)
        self.position = (self.position + 1) % self.pass_length
        return rows


def cumulative(matrix: Array) -> Array:
    """Running totals along each row, scaled so that rounding cannot leave the last short of 1."""
    totals = matrix.cumsum(axis=1)
    return totals / totals[:, -1:]


class MarkovRows:
    """Each chain moves from row a to row b with probability T[a, b], from a uniform start."""

    def __init__(self, matrix: Array, rng: np.random.Generator, n_chains: int) -> None:
        # The row before the first. It is uniform, and T keeps it so.
        self.rows = rng.integers(len(matrix), size=n_chains)
        self.cumulative = cumulative(matrix)

    def next_rows(self, rng: np.random.Generator) -> NDArray[np.integer]:
        uniform = rng.random((len(self.rows), 1))
        self.rows = (self.cumulative[self.rows] <= uniform).sum(axis=1)
        return self.rows


class Sampler:
    """All the randomness of one run: its own generator, and what the noise remembers."""

    def __init__(
        self, problem: Any, options: Options, rng: np.random.Generator, n_chains: int
    ) -> None:
        # A generator of its own, so that continuing the run never touches the caller's.
        self.rng = np.random.default_rng(rng.integers(2**63, size=4))
        self.batch_size, self.ordered = options.batch_size, options.order != "iid"
        if options.order == "shuffle":
            self.state: Any = Shuffled(len(problem.y), options, n_chains)
        elif options.order == "markov":
            self.state = MarkovRows(options.sampling, self.rng, n_chains)
        else:
            self.state = problem.start_noise(self.rng, n_chains)

    def batch(self, problem: Problem) -> list[Any]:
        """The draws of the next step. Each holds the noise of every chain."""
        if self.batch_size == 1:
            return [self._draw(problem)]
        # Copied, because a problem may write each draw over the last.
        return [copy.deepcopy(self._draw(problem)) for _ in range(self.batch_size)]

    def _draw(self, problem: Problem) -> Any:
        if self.ordered:
            return self.state.next_rows(self.rng)
        drawn = problem.next_noise(self.rng, self.state)
        if not (isinstance(drawn, tuple) and len(drawn) == 2):
            raise ValueError("problem.next_noise must return the pair (noise, state)")
        noise, self.state = drawn
        return noise

    def copy(self) -> "Sampler":
        """A sampler that will draw what this one would, and leaves it as it is."""
        try:
            return copy.deepcopy(self)
        except TypeError as error:
            raise ValueError(
                f"the state of the noise cannot be copied ({error}); "
                "keep it in numbers and arrays, such as a position in place of an iterator"
            ) from None


def has_memory(problem: Problem) -> bool:
    """Whether the problem has a ``next_noise`` of its own, so that its draws may be dependent."""
    return getattr(problem.next_noise, "__func__", None) is not Problem.next_noise
