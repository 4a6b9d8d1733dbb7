"""A Markov chain as a linear operator: all that the solvers may ask of it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from .. import checks
from ..running import in_parallel, kernel
from . import graphs
from .preconditioners import Steps, likely_steps


class Chain(LinearOperator):
    """Transition probabilities P known through their products, ``P @ v`` and ``mu @ P``."""

    #: The moves that one product makes in turn, which tells how costly it is.
    n_moves = 1
    #: Whether noise leads everywhere within closed classes, so that no policy changes them.
    mixes = False
    #: The chain that this one is built on, if any. Where that mixes, they share their classes.
    base: "Chain"

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__(np.float64, shape)

    def expect(self, values: np.ndarray) -> np.ndarray:
        """``P @ values``: the expected value after one step from each state, as a new array."""
        raise NotImplementedError

    def advance(self, mass: np.ndarray) -> np.ndarray:
        """``mass @ P``: a distribution one step later, as a new array."""
        raise NotImplementedError

    def quiet_steps(self) -> sparse.csr_array:
        """A sparse part of P that holds its likely steps; it preconditions small, slow chains."""
        raise NotImplementedError

    def likely_steps(self) -> Steps:
        """One likely step from each state; these precondition large chains."""
        return likely_steps(self.quiet_steps())

    def gauss_seidel(self, inside: np.ndarray, left: bool) -> Callable[..., np.ndarray] | None:
        """A rough inverse of I - P on the states ``inside``, if the moves lend themselves to it."""
        return None

    def routes(self) -> sparse.csr_array:
        """A sparse graph in which one state reaches another just when it does in the chain.

        Rows and columns past the shape of P are waypoints.
        """
        return self.quiet_steps()

    def closed_classes(self) -> np.ndarray:
        """For each state the number of its closed class, or -1 if the chain leaves it for good."""
        if self.mixes:
            return np.resize(self.base.closed_classes(), self.shape[1])
        return graphs.closed_classes(self.routes(), self.shape[1])

    def without_rare_steps(self) -> "Chain | None":
        """The chain whose closed classes are this one's traps, if it is known to have any."""
        return None

    def lost(self, target: np.ndarray) -> np.ndarray:
        """The states from which the target may never be reached."""
        if self.mixes:
            classes = self.closed_classes()
            return (np.bincount(classes, target) == 0)[classes]
        graph = self.routes()
        return graphs.reaching(graph, ~graphs.reaching(graph, target, target), target)

    def part(self, start: np.ndarray | None) -> "Part | None":
        """A simpler chain on states that are never left, if one is known.

        It holds the states where ``start`` is not zero, or else all that can occur. No
        treatment leaves it either.
        """
        return None

    def dense(self) -> np.ndarray:
        """P as an array."""
        advice = "Use the operator itself, whose products need no matrix."
        checks.require_memory(8 * self.shape[0] * self.shape[1], "a dense matrix", advice)
        matrix = np.empty(self.shape)
        for state in range(self.shape[1]):
            matrix[:, state] = self.column(state)
        return matrix

    def column(self, state: int) -> np.ndarray:
        """The probability of moving to this state from each; an impossible move is exactly 0."""
        return self.expect(np.eye(1, self.shape[1], state)[0])

    def _matvec(self, vector: np.ndarray) -> np.ndarray:
        return self.expect(np.ascontiguousarray(vector, float).ravel())

    def _rmatvec(self, vector: np.ndarray) -> np.ndarray:
        return self.advance(np.ascontiguousarray(vector, float).ravel())


class Part(NamedTuple):
    """Some states of a chain, as a chain of their own.

    State i of ``chain`` is ``states[i]`` of the whole. A state that cannot occur stands for the
    one that has the ``fixed`` bits of its number put right.
    """

    chain: Chain
    states: np.ndarray
    n_whole: int
    fixed: int

    def positions(self) -> np.ndarray:
        """Where each state of the whole lies in the part, or else the state that it stands for."""
        positions = np.zeros(self.n_whole, np.uint32)
        positions[self.states] = np.arange(len(self.states), dtype=np.uint32)
        for bit in (1 << i for i in range(self.fixed.bit_length()) if (self.fixed >> i) & 1):
            pairs, right = positions.reshape(-1, 2, bit), int(self.states[0] & bit > 0)
            pairs[:, 1 - right] = pairs[:, right]
        return positions

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """Rows of the whole as rows of the part, for a chain with one or more rows a state."""
        block, state = np.divmod(rows, np.uint32(self.n_whole))
        return block * np.uint32(len(self.states)) + self.positions().take(state)

    def whole(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        """The part's values in their places among all states."""
        result = np.full(self.n_whole, elsewhere, values.dtype)
        result[self.states] = values
        return result


class MatrixChain(Chain):
    """A chain whose matrix is stored."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__(matrix.shape)
        self.matrix, self.transposed = matrix, matrix.T

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.matrix @ values

    def advance(self, mass: np.ndarray) -> np.ndarray:
        return self.transposed @ mass

    def quiet_steps(self) -> sparse.csr_array:
        return self.matrix


class ControlledChain(Chain):
    """A chain under a policy, which sends each state to rows of another chain."""

    def __init__(self, base: Chain, rows: np.ndarray, shares: np.ndarray | None = None) -> None:
        """State x uses row ``rows[x]``, or row ``rows[x, i]`` with chance ``shares[x, i]``."""
        super().__init__((len(rows), base.shape[1]))
        self.base, self.rows, self.shares = base, np.ascontiguousarray(rows, np.uint32), shares
        self.n_moves, self.mixes = base.n_moves, base.mixes

    @cached_property
    def choice(self) -> sparse.csr_array:
        """The chance that each state uses each row."""
        rows = self.rows
        weights = np.ones(rows.size) if self.shares is None else self.shares.ravel()
        index = np.int32 if rows.size < 2**31 else np.int64
        starts = np.arange(0, rows.size + 1, rows.size // len(rows), dtype=index)
        parts = (weights, rows.ravel().astype(index), starts)
        return sparse.csr_array(parts, shape=(len(rows), self.base.shape[0]))

    def expect(self, values: np.ndarray) -> np.ndarray:
        expected = self.base.expect(values)
        return take(expected, self.rows) if self.shares is None else self.choice @ expected

    def advance(self, mass: np.ndarray) -> np.ndarray:
        if self.shares is None:
            return self.base.advance(add_at(np.zeros(self.base.shape[0]), self.rows, mass))
        return self.base.advance(mass @ self.choice)

    def quiet_steps(self) -> sparse.csr_array:
        return self.choice @ self.base.quiet_steps()

    def likely_steps(self) -> Steps:
        targets, chances = self.base.likely_steps()
        if self.shares is None:
            return Steps(targets.take(self.rows), take(chances, self.rows))
        rows, shares = likely_steps(self.choice)
        return Steps(targets.take(rows), shares * chances.take(rows))

    def routes(self) -> sparse.csr_array:
        graph, n_rows = self.base.routes(), self.base.shape[0]
        return sparse.vstack([self.choice @ graph[:n_rows], graph[n_rows:]], format="csr")

    def without_rare_steps(self) -> Chain | None:
        quiet = self.base.without_rare_steps()
        return quiet and ControlledChain(quiet, self.rows, self.shares)

    def part(self, start: np.ndarray | None) -> Part | None:
        part = self.base.part(start)
        if part is None:
            return None
        own = part.rows(self.rows[part.states])
        shares = None if self.shares is None else self.shares[part.states]
        return part._replace(chain=ControlledChain(part.chain, own, shares))


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``values[rows]``. NumPy would first copy the indices, which takes longer than the work."""
    out = np.empty(len(rows))
    in_parallel(_take, len(rows), len(rows), values, rows, out)
    return out


@kernel()
def _take(values: np.ndarray, rows: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    own, target = rows[start:stop], out[start:stop]
    for i in range(len(own)):
        target[i] = values[own[i]]


@kernel()
def add_at(out: np.ndarray, rows: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Add each ``mass[x]`` to ``out[rows[x]]``, and return ``out``."""
    for x in range(len(rows)):
        out[rows[x]] += mass[x]
    return out
