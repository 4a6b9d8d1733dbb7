"""The equations x = b + P x and x = b + x P on some of a chain's states, with x zero elsewhere."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, bicgstab, splu

from .. import checks
from ..running import progress
from .anderson import Anderson
from .chains import Chain
from .preconditioners import Paths, Steps

ROUNDING = np.finfo(float).eps
#: Gauss-Seidel seldom converges if it has not after this many rounds.
MAX_ROUNDS = 60
#: Sparse LU preconditions slow chains up to this size. Likely paths pay above the second size, if
#: the chain is slow or takes them with this chance on average.
_MAX_FACTORED, _MIN_FOLLOWED, _MOSTLY = 2**13, 2**10, 0.35


class System:
    """Products and approximate solutions. ``left`` asks for the second equation."""

    def __init__(self, chain: Chain, inside: np.ndarray, discount: float = 1.0) -> None:
        checks.require_memory(140 * len(inside), "an iterative solve on this chain")
        self.chain, self.inside, self.outside = chain, inside, np.flatnonzero(~inside)
        self.discount = discount
        #: Set once the chain has proved hard, so that a costlier preconditioner pays.
        self.slow = False

    def product(self, vector: np.ndarray, left: bool = False) -> np.ndarray:
        """The product with I - P."""
        result = self.chain.advance(vector) if left else self.chain.expect(vector)
        if self.discount < 1:
            result *= self.discount
        np.subtract(vector, result, out=result)
        result[self.outside] = 0
        return result

    def precondition(self, vector: np.ndarray, left: bool = False) -> np.ndarray:
        """Roughly undo :meth:`product`."""
        if self.slow and len(vector) <= _MAX_FACTORED:
            return self._quiet_factors.solve(vector, "T" if left else "N")
        if len(vector) > _MIN_FOLLOWED and (self.slow or self._mostly_likely):
            return self._paths.solve(vector, left)
        return vector

    def bicgstab(self, b: np.ndarray, left: bool, **options: Any) -> tuple[np.ndarray, int]:
        """SciPy's solution and its flag of failure. It takes a tiny b for a breakdown."""
        system, helper = (_operator(f, len(b), left) for f in (self.product, self.precondition))
        with np.errstate(all="ignore"):
            return bicgstab(system, b, M=helper, **options)

    def rough_solution(self, b: np.ndarray, rtol: float, left: bool = False) -> np.ndarray:
        """An x whose residual is smaller than b, or else zeros."""
        size = np.abs(b).max() or 1.0
        x = size * self.bicgstab(b / size, left, rtol=rtol, maxiter=200)[0]
        with np.errstate(all="ignore"):
            improves = np.linalg.norm(b - self.product(x, left)) < np.linalg.norm(b)
        return x if improves else np.zeros(len(b))

    @cached_property
    def _likely_steps(self) -> Steps:
        return self.chain.likely_steps()

    @cached_property
    def _mostly_likely(self) -> bool:
        return bool(self._likely_steps.chances.mean() > _MOSTLY)

    @cached_property
    def _paths(self) -> Paths:
        targets, chances = self._likely_steps
        kept = self.discount * chances
        if len(self.outside):
            kept *= self.inside & self.inside[targets]
        return Paths(Steps(targets, kept))

    @cached_property
    def _quiet_factors(self) -> SuperLU:
        n, steps = len(self.inside), self.chain.quiet_steps().tocoo()
        keep = self.inside[steps.row] & self.inside[steps.col]
        likely = sparse.csc_array((steps.data[keep], (steps.row[keep], steps.col[keep])), (n, n))
        return splu(sparse.eye_array(n, format="csc") * (1 + 1e-14) - likely)


def gauss_seidel(
    chain: Chain,
    inside: np.ndarray,
    b: np.ndarray | float,
    x: np.ndarray,
    left: bool,
    excess: Callable[[np.ndarray, np.ndarray], float],
) -> tuple[np.ndarray, float]:
    """Sweep until ``excess(x, residual)`` is at most 1, and return the best x and its excess.

    That is infinite if the chain offers no sweeps, or if memory is too short for them.
    """
    best, least = x, np.inf
    if not (sweeps := chain.gauss_seidel(inside, left)):
        return best, least
    with (
        suppress(checks.TooLargeError),
        np.errstate(all="ignore"),
        progress("sweeps", len(x)) as tick,
    ):
        system, anderson = System(chain, inside), Anderson(len(x))
        for _ in range(MAX_ROUNDS):
            residual = b - system.product(x, left)
            if 0 <= (own := excess(x, residual)) < least:
                best, least = x, own
            if least <= 1:
                break
            x = anderson.next(x, sweeps(residual))
            tick()
    return best, least


def _operator(product: Callable[..., np.ndarray], size: int, left: bool) -> LinearOperator:
    """An operator without the checks of each call, which cost more than a small product."""
    own = partial(product, left=left)
    operator = LinearOperator((size, size), own, dtype=float)
    operator.matvec = own
    return operator
