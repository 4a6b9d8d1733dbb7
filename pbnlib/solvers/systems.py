"""The equations x = b + P x and x = b + x P on some of a chain's states, with x zero elsewhere."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, bicgstab, splu

from .. import checks
from .chains import Chain
from .preconditioners import Paths, Steps

ROUNDING = np.finfo(float).eps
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
        self._sweeps = cache(partial(chain.gauss_seidel, inside))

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
        if not self.slow and (sweeps := self._sweeps(left)):
            return sweeps(vector.copy())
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
        return Paths(Steps(targets, self.discount * chances * (self.inside & self.inside[targets])))

    @cached_property
    def _quiet_factors(self) -> SuperLU:
        n, steps = len(self.inside), self.chain.quiet_steps().tocoo()
        keep = self.inside[steps.row] & self.inside[steps.col]
        likely = sparse.csc_array((steps.data[keep], (steps.row[keep], steps.col[keep])), (n, n))
        return splu(sparse.eye_array(n, format="csc") * (1 + 1e-14) - likely)


def _operator(product: Callable[..., np.ndarray], size: int, left: bool) -> LinearOperator:
    """An operator without the checks of each call, which cost more than a small product."""
    own = partial(product, left=left)
    operator = LinearOperator((size, size), own, dtype=float)
    operator.matvec = own
    return operator
