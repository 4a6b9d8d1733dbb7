"""Solve (I - P) x = b on the states that a chain eventually leaves, with a bound on the error.

Chapter 1 does it in one line, ``np.linalg.solve(np.eye(len(P)) - P, b)``. Here P is known only by
its products, so that line becomes ``bicgstab(I - P, b)`` (van der Vorst, 1992; Chapter 15). Two
stages stand behind it for chains that mix too slowly: see :meth:`Transient._solve`.

A small residual proves little when a chain mixes slowly. But the inverse of I - P has no negative
entries and its rows sum to the times t until exit, so a residual r moves ``x = b + P x`` by at
most ``max|r| t``, and ``x = b + x P`` by at most ``|r| . t`` in all. Both bounds are enforced.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..checks import NotConvergedError
from ..running import progress
from .elimination import Factors, Traps
from .systems import ROUNDING, System

#: The relative error that solves aim for, one that needs no further stage, and the worst returned.
GOAL, GOOD, WORST_ERROR = 1e-11, 1e-8, 1e-6
#: Chains up to this size can be eliminated whole. That errs by this, and a rounding per state.
MAX_ELIMINATED, ELIMINATION_ERROR = 4096, 1e-13
#: The times until exit only weigh the residual of the visits, so this relative error will do.
ROUGH = 0.2
#: No iteration gets much nearer than this many times the error that rounding alone causes.
NEAR_ROUNDING = 20
#: The restarts of BiCGStab: before a chain may count as hard, in a small chain, and in a large one.
EASY_ROUNDS, SMALL_ROUNDS, LARGE_ROUNDS = 2, 6, 16
#: The iterations in a round, and in a round once the chain has proved slow.
ITERATIONS, SLOW_ITERATIONS = 100, 400
#: A round aims at this share of the goal, but shrinks the residual by a factor within these limits.
AIM, TIGHTEST, LOOSEST = 0.02, 1e-13, 1e-2
#: A round that multiplies the residual by this has broken down, and is thrown away.
DIVERGED = 1e3
#: The size of a restart's random start, which avoids breakdown where the chain is deterministic.
NUDGE = 1e-3


class _Equations(NamedTuple):
    """``x = b + P x``, or ``x = b + x P`` if ``left``, to an error ``bound(x, |residual|)``."""

    b: np.ndarray
    left: bool
    bound: Callable[[np.ndarray, np.ndarray], float]
    goal: float


class Transient(System):
    """A chain watched until it leaves the states marked ``inside``, which it surely does."""

    #: The latest solution, whether or not it was accepted, and the bound on its error.
    estimate: np.ndarray
    error: float

    def totals(self, costs: np.ndarray, goal: float = GOAL) -> tuple[np.ndarray, float]:
        """The expected sum of positive costs until exit from each state, and its relative error."""
        costs = np.where(self.inside, costs, 0.0)
        least = costs.min(where=self.inside, initial=np.inf)
        return self._solve(_Equations(costs, False, lambda _, r: r.max() / least, goal), costs)

    def signed_totals(self, costs: np.ndarray) -> np.ndarray:
        """The same for costs of either sign, with no bound."""
        if not (shift := 2 * np.abs(costs * self.inside).max()):
            return np.zeros(len(costs))
        return self.totals(costs + shift)[0] - shift * self.totals(np.ones(len(costs)))[0]

    def visits(
        self, start: np.ndarray, guess: np.ndarray, scale: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, float]:
        """The expected visits to each state before exit, and their total error over ``scale``."""
        times, error = self.totals(np.ones(len(start)), ROUGH)
        times /= 1 - error

        def bound(visits: np.ndarray, residual: np.ndarray) -> float:
            return float((residual * times / scale(np.abs(visits))).sum())

        equations = _Equations(start * self.inside, True, bound, GOAL)
        visits, error = self._solve(equations, guess * self.inside)
        return np.maximum(visits, 0), error

    def _solve(self, equations: _Equations, guess: np.ndarray) -> tuple[np.ndarray, float]:
        """Try the stages in turn, until one proves a good solution."""
        small, good = self.inside.sum() <= MAX_ELIMINATED, max(equations.goal, GOOD)
        rounds = iter(range(SMALL_ROUNDS if small else LARGE_ROUNDS))
        with progress("linear solve", len(guess)) as tick, np.errstate(all="ignore"):
            self.estimate = guess
            self._iterate(equations, rounds, tick, patient=False)
            if not self.error <= good and self._traps:
                solution, error = self._traps.solve(equations.b, equations.left)
                if not error <= good:
                    self._iterate(equations, rounds, tick, patient=True)
                if error < self.error or np.isnan(self.error):
                    self.estimate, self.error = solution, error
        if not self.error <= good and small:
            self._eliminate(equations)
        if self.error <= max(good, WORST_ERROR):
            return self.estimate, self.error
        raise NotConvergedError(
            f"the solver could not bring its error bound ({self.error:.1g}) below {WORST_ERROR:g}: "
            "the chain mixes too slowly, or reaches the target too rarely, for its size. Raise the "
            "perturbation or switching probability."
        )

    def _iterate(
        self, equations: _Equations, rounds: Iterator[int], tick: Callable[..., None], patient: bool
    ) -> None:
        """Solve for the residual and add the result, for as long as that may help."""
        for done in chain(rounds, [None]):
            residual = equations.b - self.product(self.estimate, equations.left)
            rounding = ROUNDING * np.abs(self.estimate)
            self.error = equations.bound(self.estimate, np.abs(residual) + rounding)
            floor = equations.bound(self.estimate, rounding)
            enough = max(equations.goal, NEAR_ROUNDING * floor if done else 0)
            if done is None or self.error <= enough:
                return
            hard = not self.error <= GOOD and (self.slow or floor > max(equations.goal, GOOD))
            if hard and done >= EASY_ROUNDS and not patient and self._traps:
                return
            size = np.abs(residual).max() or 1.0
            residual /= size
            change, failed = self.bicgstab(
                residual,
                equations.left,
                x0=self._nudge(done) if done else None,
                rtol=np.clip(AIM * equations.goal / self.error, TIGHTEST, LOOSEST),
                maxiter=SLOW_ITERATIONS if self.slow else ITERATIONS,
                callback=tick,
            )
            self.slow |= failed > 0 or (failed < 0 and done > 0)
            if np.abs(self.product(change, equations.left) - residual).max() < DIVERGED:
                self.estimate = self.estimate + size * change

    def _eliminate(self, equations: _Equations) -> None:
        """Gaussian elimination on the whole matrix, in the form in which nothing cancels."""
        x = np.zeros(len(self.inside))
        x[self.inside] = self._factors.solve(equations.b[self.inside], equations.left)
        if np.isfinite(x).all():
            self.estimate, self.error = x, ELIMINATION_ERROR + len(x) * ROUNDING

    def _nudge(self, seed: int) -> np.ndarray:
        return NUDGE * np.random.default_rng(seed).random(len(self.inside)) * self.inside

    @cached_property
    def _traps(self) -> Traps | None:
        return Traps.of(self.chain, self.inside)

    @cached_property
    def _factors(self) -> Factors:
        states = np.flatnonzero(self.inside)
        moves = np.stack([self.chain.column(state)[states] for state in states.tolist()], axis=1)
        return Factors(moves, self.chain.expect(1.0 - self.inside)[states])
