"""Solves in which nothing cancels, for chains with traps that they very seldom leave.

If a trap is left once in 10^12 steps, the chance of staying keeps only four digits of that. So
these methods work with the chances of leaving, and only add, multiply and divide them.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lu_solve

from .. import checks
from ..running import kernel
from .chains import Chain
from .graphs import first_of_each
from .systems import ROUNDING, System

#: The most traps that are told apart, and the most numbers that are stored for them.
MAX_TRAPS, MAX_STORED = 1024, 2**27


class Factors:
    """The LU factors of I - P, by the method of Grassmann, Taksar and Heyman.

    They are made from the chances of the moves between states, and of an exit from each.
    """

    def __init__(self, moves: np.ndarray, exits: np.ndarray) -> None:
        self.matrix, exits = -moves, -exits
        for pivot in range(len(exits)):
            _eliminate(self.matrix, exits, pivot)

    def solve(self, b: np.ndarray, left: bool = False) -> np.ndarray:
        """The x with ``x = b + P x``, or ``x = b + x P`` if ``left``."""
        return lu_solve((self.matrix, np.arange(len(b))), b, int(left), check_finite=False)


class Traps:
    """A chain watched only when it is at a home, which is one state of each trap, or outside.

    From anywhere else it soon reaches one of those, so that part is easy to solve for, with every
    entry right to its last digits. What remains is small enough for :class:`Factors`.
    """

    def __init__(self, chain: Chain, inside: np.ndarray, homes: np.ndarray) -> None:
        checks.require_memory(8 * len(homes) * len(inside), f"a solve among {len(homes)} traps")
        self.chain, self.inside, self.homes = chain, inside, homes
        between = inside.copy()
        between[homes] = False
        self.between = System(chain, between)
        self.between.slow = True
        #: For each home, and from each state, the chance that it is the next to be reached.
        self.next_home = np.empty((len(homes), len(inside)))
        for row, home in zip(self.next_home, homes.tolist(), strict=True):
            row[:] = self.until_home(chain.column(home))

    @classmethod
    def of(cls, chain: Chain, inside: np.ndarray) -> "Traps | None":
        """The traps inside, if the chain knows of any and they are not too many."""
        if not (quiet := chain.without_rare_steps()):
            return None
        try:
            homes = first_of_each(quiet.closed_classes(), np.arange(len(inside)))
        except checks.TooLargeError:
            return None
        homes = homes[inside[homes]]
        fits = 0 < len(homes) <= min(MAX_TRAPS, MAX_STORED // len(inside))
        return cls(chain, inside, homes) if fits else None

    def until_home(self, costs: np.ndarray) -> np.ndarray:
        """The expected sum of costs >= 0 from each state, until a step leads home or outside."""
        totals = self._solve_between(costs, False)
        totals[self.homes] = (costs + self.chain.expect(totals))[self.homes]
        return totals

    def solve(self, b: np.ndarray, left: bool) -> tuple[np.ndarray, float]:
        """The solution on all the states inside for b >= 0, and each entry's relative error."""
        factors, error = self._factors
        at_homes = np.zeros(len(b))
        if left:
            arrivals = self.next_home @ (b * self.between.inside)
            at_homes[self.homes] = factors.solve(b[self.homes] + arrivals, left)
            b = b + self.chain.advance(at_homes)
        else:
            first = self.until_home(b)
            error += self._error(first, b, left)
            at_homes[self.homes] = factors.solve(first[self.homes])
            b = b + self.chain.expect(at_homes)
        x = self._solve_between(b, left)
        return x + at_homes, error + self._error(x, b, left)

    @cached_property
    def _factors(self) -> tuple[Factors, float]:
        """The factors of the watched chain, and the relative error of a solve with them."""
        leaving = self.chain.expect(1.0 - self.inside)
        exits = self.until_home(leaving)
        errors = [self._error(exits, leaving, False)]
        for row, home in zip(self.next_home, self.homes.tolist(), strict=True):
            errors.append(self._error(row, self.chain.column(home), False))
        # An entry of the inverse is a ratio of sums of products of up to m of these chances.
        error = (2 * len(self.homes) + 1) * (np.max(errors) + 4 * ROUNDING)
        return Factors(self.next_home[:, self.homes].T.copy(), exits[self.homes]), float(error)

    def _solve_between(
        self, b: np.ndarray, left: bool, scale: np.ndarray | None = None
    ) -> np.ndarray:
        """Refine until each residual is tiny beside its own entry, or under half of ``scale``."""
        system, b = self.between, b * self.between.inside
        x, residual, size = np.zeros(len(b)), b, np.inf
        for attempt in range(100):
            before, size = size, np.abs(residual).max()
            if attempt == 2 and size > 0.01 * before:  # the preconditioner is not enough
                x += system.rough_solution(residual, 1e-14, left)
            else:
                x += system.precondition(residual, left)
            residual = b - system.product(np.maximum(x, 0, out=x), left)
            if (np.abs(residual) <= (1e-14 * x if scale is None else scale / 2)).all():
                break
        return x

    def _error(self, x: np.ndarray, b: np.ndarray, left: bool) -> float:
        """The largest relative error of a solution x between the homes.

        With N the inverse of I - P, a residual within e x leaves an error within e N x.
        """
        system = self.between
        x, b = x * system.inside, b * system.inside
        doubled = 2 * self._solve_between(x, left, scale=x)
        if not (system.product(doubled, left) >= x).all():
            return np.inf
        floor = np.maximum(x, 1e-300)
        relative = (np.abs(b - system.product(x, left)) / floor).max() + 2 * ROUNDING
        return float(relative * (doubled / floor).max())


@kernel(error_model="numpy")
def _eliminate(matrix: np.ndarray, exits: np.ndarray, k: int) -> None:
    """One step of LU in which nothing cancels: the pivot is summed from what leaves the state."""
    row = matrix[k, k + 1 :]
    matrix[k, k] = -(exits[k] + row.sum())
    for i in range(k + 1, len(matrix)):
        factor = matrix[i, k] = matrix[i, k] / matrix[k, k]
        exits[i] -= factor * exits[k]
        other = matrix[i, k + 1 :]
        for j in range(len(row)):
            other[j] -= factor * row[j]
