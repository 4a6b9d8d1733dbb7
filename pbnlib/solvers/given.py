"""A chain or a process from what a user gives: arrays, sparse matrices or an operator."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from .. import checks
from ..checks import InputError
from .chains import Chain, MatrixChain
from .graphs import one_each
from .preconditioners import Steps

_ENTRY = "each transition probability"


def as_chain(transitions: Any, square: bool = True) -> Chain:
    """A chain from an array, a sparse matrix or an operator, after checking its rows."""
    if isinstance(transitions, Chain):
        return transitions
    if not (isinstance(transitions, LinearOperator) or sparse.issparse(transitions)):
        transitions = checks.numbers(transitions, "the transition matrix")
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or (square and shape[0] != shape[1]):
        raise InputError(f"a transition matrix must be square, got shape {shape}")
    if isinstance(transitions, LinearOperator):
        return _OperatorChain(transitions)
    matrix = sparse.csr_array(transitions, dtype=float)
    matrix.data = checks.probabilities(matrix.data, _ENTRY)
    totals = _near_one(matrix.sum(axis=1))
    return MatrixChain(sparse.csr_array(sparse.diags_array(1 / totals) @ matrix))


def as_process(transitions: Any, costs: Any) -> tuple[Chain, np.ndarray]:
    """A chain with a block of rows for each action, and the expected ``costs[u, x]``."""
    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        matrices = [sparse.csr_array(matrix) for matrix in transitions]
        if len(shapes := {matrix.shape for matrix in matrices}) > 1:
            raise InputError(f"each action's matrix needs the same shape, got {sorted(shapes)}")
        shape, moves = (len(matrices), *matrices[0].shape), sparse.vstack(matrices)
    else:
        given = sparse.issparse(transitions)
        moves = transitions if given else checks.numbers(transitions, "transitions")
        shape = moves.shape
    if len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
        raise InputError(f"transitions needs shape (actions, states, states), got {shape}")
    n_actions, n = shape[:2]
    g = checks.numbers(costs.toarray() if sparse.issparse(costs) else costs, "costs")
    if g.shape not in ((n, n_actions), (n, n_actions, n)):
        raise InputError(f"costs needs shape {n, n_actions} or {n, n_actions, n}, got {g.shape}")
    if not (g > -np.inf).all():
        raise InputError("costs must be finite, or plus infinity for a forbidden action")
    moves = sparse.csr_array(moves.reshape(n_actions * n, n))
    by_row = g.swapaxes(0, 1).reshape(n_actions * n, -1)
    blank = np.isinf(by_row).all(axis=1) & (moves.sum(axis=1) == 0)
    chain = as_chain(moves + one_each(np.where(blank, 0, -1), n), square=False)
    expected = (chain.quiet_steps() * by_row).sum(axis=1) if g.ndim == 3 else by_row.copy()
    expected = expected.reshape(n_actions, n)
    if (stuck := np.isinf(expected).all(axis=0)).any():
        raise InputError(f"every action is forbidden in state {stuck.argmax()}; it needs one")
    return chain, expected


def _near_one(totals: np.ndarray) -> np.ndarray:
    if not abs(totals[row := np.abs(totals - 1).argmax()] - 1) <= 1e-6:
        raise InputError(f"row {row} of the transition matrix must sum to 1, got {totals[row]:.8g}")
    return totals


class _OperatorChain(Chain):
    """A chain known only through products, by which even its graph is searched."""

    def __init__(self, operator: LinearOperator) -> None:
        super().__init__(operator.shape)
        n = operator.shape[0]
        self.operator, self.totals = operator, _near_one(np.array(operator.matvec(np.ones(n))))
        for state in range(0, n, 1 + n // 16):  # to check every entry would take n products
            checks.probabilities(self.column(state), _ENTRY)

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.operator.matvec(values) / self.totals

    def advance(self, mass: np.ndarray) -> np.ndarray:
        try:
            return np.array(self.operator.rmatvec(mass / self.totals), float)
        except NotImplementedError:
            return mass @ self._matrix

    def quiet_steps(self) -> sparse.csr_array:
        return self._entries_above(0.01)

    def likely_steps(self) -> Steps:
        return Steps(np.zeros(self.shape[0], np.uint32), np.zeros(self.shape[0]))

    def closed_classes(self) -> np.ndarray:
        classes, open_ = np.full(self.shape[0], -1, np.int32), np.ones(self.shape[0], bool)
        latest = 0
        while open_.any():
            here = np.arange(len(open_)) == latest
            ahead = _spread(self.advance, here, open_)
            behind = _spread(self.expect, here, open_) > 0
            beyond = np.where(behind, 0, ahead)
            if beyond.any():  # there is no way back from those, so try the furthest
                latest = int(beyond.argmax())
            else:
                classes[ahead > 0] = classes.max() + 1
                open_ &= ~behind
                latest = int(open_.argmax())
        return classes

    def lost(self, target: np.ndarray) -> np.ndarray:
        return _spread(self.expect, _spread(self.expect, target, ~target) == 0, ~target) > 0

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return self._entries_above(0.0)

    def _entries_above(self, least: float) -> sparse.csr_array:
        rows, entries, ends = [], [], [0]
        for state in range(self.shape[1]):
            column = self.column(state)
            rows.append(np.flatnonzero(column > least))
            entries.append(column[rows[-1]])
            ends.append(ends[-1] + len(rows[-1]))
            advice = "Give the operator an rmatvec, so that no matrix is needed."
            checks.require_memory(32 * ends[-1], "this operator's entries", advice)
        parts = (np.concatenate(entries), np.concatenate(rows), ends)
        return sparse.csc_array(parts, shape=self.shape).tocsr()


def _spread(
    step: Callable[[np.ndarray], np.ndarray], seeds: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """The round in which repeated steps from the seeds first touch each state, or 0 for never."""
    rounds, newest, number = seeds.astype(np.int32), seeds, 1
    while newest.any():
        newest, number = (step(newest.astype(float)) > 0) & allowed & (rounds == 0), number + 1
        rounds[newest] = number
    return rounds
