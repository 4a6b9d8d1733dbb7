"""Solve (I - L) x = b quickly, where L holds only the likely steps of a chain.

With rare noise a chain spends nearly all its steps following those. Solving for them exactly
leaves an iterative method with just the chain as seen at its rare steps, which mixes much faster.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..running import kernel


class Steps(NamedTuple):
    """One step from each state: x moves to ``targets[x]`` with at least ``chances[x]``."""

    targets: np.ndarray
    chances: np.ndarray


def likely_steps(matrix: sparse.csr_array) -> Steps:
    """The entries above one half, of which a row has at most one."""
    likely = np.flatnonzero(matrix.data > 0.5)
    rows = np.searchsorted(matrix.indptr, likely, side="right") - 1
    targets, chances = np.zeros(matrix.shape[0], np.uint32), np.zeros(matrix.shape[0])
    targets[rows], chances[rows] = matrix.indices[likely], matrix.data[likely]
    return Steps(targets, chances)


class Paths:
    """I - L for one step a state, whose graph is trees that feed cycles. A solve is one pass."""

    def __init__(self, steps: Steps) -> None:
        order, cycles = _trees_then_cycles(steps.targets)
        # A cycle that is never left would make the system singular.
        self.parts = (steps.targets, np.minimum(steps.chances, 1 - 1e-14), order, cycles)

    def solve(self, b: np.ndarray, left: bool) -> np.ndarray:
        return (_carry_forward if left else _sum_backward)(*self.parts, b.copy())


@kernel()
def _trees_then_cycles(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states, each before its target until the cycles, and the bounds of each cycle."""
    n = len(targets)
    entering, order, placed = np.zeros(n, np.int32), np.empty(n + 1, np.uint32), 0
    for x in range(n):
        entering[targets[x]] += 1
    for x in range(n):
        order[placed] = x
        placed += entering[x] == 0
    done = 0
    while done < placed:
        y = targets[order[done]]
        entering[y] -= 1
        order[placed] = y
        placed += entering[y] == 0
        done += 1
    cycles, n_cycles = np.empty(n - placed + 1, np.uint32), 0
    cycles[0] = placed
    for x in range(n):
        if entering[x]:
            while entering[x]:
                order[placed], entering[x], x = x, 0, targets[x]
                placed += 1
            n_cycles += 1
            cycles[n_cycles] = placed
    return order, cycles[: n_cycles + 1]


@kernel(error_model="numpy")
def _sum_backward(
    targets: np.ndarray, chances: np.ndarray, order: np.ndarray, cycles: np.ndarray, v: np.ndarray
) -> np.ndarray:
    """Turn b into the v with ``v[x] = b[x] + chances[x] v[targets[x]]``."""
    for c in range(len(cycles) - 1):
        lap, returns = 0.0, 1.0  # the sum over one lap, and the chance of completing it
        for i in range(cycles[c], cycles[c + 1]):
            lap += returns * v[order[i]]
            returns *= chances[order[i]]
        v[order[cycles[c]]] = lap / (1 - returns)
        for i in range(cycles[c + 1] - 1, cycles[c], -1):
            v[order[i]] += chances[order[i]] * v[targets[order[i]]]
    for i in range(cycles[0] - 1, -1, -1):
        v[order[i]] += chances[order[i]] * v[targets[order[i]]]
    return v


@kernel(error_model="numpy")
def _carry_forward(
    targets: np.ndarray, chances: np.ndarray, order: np.ndarray, cycles: np.ndarray, v: np.ndarray
) -> np.ndarray:
    """Turn b into the v that is b plus all that the steps bring in from v."""
    for i in range(cycles[0]):
        v[targets[order[i]]] += chances[order[i]] * v[order[i]]
    for c in range(len(cycles) - 1):
        carried, returns = 0.0, 1.0
        for i in range(cycles[c], cycles[c + 1]):
            carried = chances[order[i]] * (carried + v[order[i]])
            returns *= chances[order[i]]
        carried /= 1 - returns
        for i in range(cycles[c], cycles[c + 1]):
            v[order[i]] += carried
            carried = chances[order[i]] * v[order[i]]
    return v
