"""Anderson's acceleration of any iteration x -> x + change(x)."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.linalg.lapack import dgesv

from ..checks import TooLargeError, require_memory
from ..running import kernel, progress

#: The iterates that are mixed, and the rounds after which a solve seldom converges any more.
DEPTH, MAX_ROUNDS = 10, 60
#: A relative error at which rounding may stop all progress.
SETTLED = 100 * np.finfo(float).eps
#: This keeps the least squares solvable when two changes are parallel.
_RIDGE = 1e-6 * np.eye(DEPTH)


class Anderson:
    """Mix the latest iterates, with the weights under which their changes most nearly cancel.

    Only differences are kept, so single precision is enough, and it halves the time.
    """

    def __init__(self, size: int) -> None:
        require_memory(8 * (DEPTH + 10) * size, "an accelerated solve")
        #: Each round's change, and the stride from the result before, over the change's norm.
        self.changes, self.strides = np.empty((2, DEPTH, size), np.float32)
        self.norms, self.cosines = np.empty(DEPTH), np.empty((DEPTH, DEPTH))
        self.result, self.count = np.zeros(size), 0

    def next(self, x: np.ndarray, change: np.ndarray) -> np.ndarray:
        """What to try next, in place of ``x + change``."""
        row, self.count = self.count % DEPTH, self.count + 1
        n, norm = min(self.count, DEPTH), float(change @ change) ** 0.5 or 1.0
        _record(x, change, 1 / norm, self.result, self.changes[row], self.strides[row])
        self.norms[row] = norm
        self.cosines[row, :n] = self.cosines[:n, row] = self.changes[:n] @ self.changes[row]
        sizes = self.norms[:n] / norm
        weights = dgesv(self.cosines[:n, :n] + _RIDGE[:n, :n], 1 / sizes)[2] / sizes
        # To go back to an earlier result is to undo every stride since.
        ages = (row - np.arange(n)) % n
        undone = (ages > ages[:, None]) @ weights / weights.sum()
        back = (undone * sizes).astype(np.float32) @ self.strides[:n]
        return self.result - np.multiply(norm, back, dtype=float)


def refine(
    x: np.ndarray, residual_of: Callable, correction: Callable, error_of: Callable, goal: float
) -> tuple[np.ndarray, float]:
    """Add corrections until ``error_of(x, residual)`` meets the goal; the best x, and its error."""
    best, least = x, np.inf
    with suppress(TooLargeError), np.errstate(all="ignore"), progress("sweeps", len(x)) as tick:
        anderson = Anderson(len(x))
        for _ in range(MAX_ROUNDS):
            residual = residual_of(x)
            error = error_of(x, residual)
            stalled = 0.9 * least < error < SETTLED
            if 0 <= error < least:
                best, least = x, error
            if least <= goal or stalled:
                break
            x = anderson.next(x, correction(residual))
            tick()
    return best, least


@kernel()
def _record(
    x: np.ndarray,
    change: np.ndarray,
    scale: float,
    result: np.ndarray,
    scaled: np.ndarray,
    stride: np.ndarray,
) -> None:
    for i in range(len(x)):
        new = x[i] + change[i]
        scaled[i], stride[i], result[i] = scale * change[i], scale * (new - result[i]), new
