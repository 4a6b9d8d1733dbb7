"""Two accelerations of value iteration, which change where the next sweep starts.

Where a sweep is costly, the first ones are extrapolated. Where sweeps gain little, it jumps to the
values of the best policy so far. The error bound comes from the next sweep, so it always holds.
"""

from contextlib import suppress

import numpy as np

from ..checks import TooLargeError
from .anderson import Anderson
from .process import MDP, choose
from .systems import System

#: Extrapolation pays where a product makes this many moves. It may stall, so it has a last sweep.
COSTLY, LAST_EXTRAPOLATED = 4, 64
#: The first sweep after which a jump is considered, and the sweeps until the next is.
FIRST_SWEEP, INTERVAL = 16, 8
MAX_JUMPS = 50
#: A jump takes as long as this many sweeps, and Python's overhead adds more in a small problem:
#: a sweep's overhead equals the work on some thousands of states, and a jump's on far more.
JUMP_SWEEPS, SWEEP_OVERHEAD, JUMP_OVERHEAD = 80, 4_000, 2_000_000
#: A jump shrinks its residual at least this much, and at most to this share of the error allowed.
LOOSEST, TIGHTEST = 0.01, 0.03


class Shortcuts:
    """The accelerations of one run, whose error may be ``tolerance * largest``."""

    def __init__(self, mdp: MDP, tolerance: float, largest: float) -> None:
        self.mdp, self.largest, self.goal = mdp, largest, tolerance * largest
        self.sweeps_per_jump = JUMP_SWEEPS + JUMP_OVERHEAD / (mdp.n_states + SWEEP_OVERHEAD)
        self.jumps_left, self.halfway_error = MAX_JUMPS, np.inf
        self.anderson, self.before = None, np.zeros(mdp.n_states)
        if mdp.chain.n_moves >= COSTLY:
            with suppress(TooLargeError):  # sweeps need less memory
                self.anderson = Anderson(mdp.n_states)

    def ahead(self, sweep: int, values: np.ndarray, error: float) -> np.ndarray:
        """Where to go on from, after a sweep that gave these values."""
        if self.anderson and sweep <= LAST_EXTRAPOLATED:
            self.before = self.anderson.next(self.before, _centred(values - self.before))
            self.before.clip(-2 * self.largest, 2 * self.largest, out=self.before)
            return self.before.copy()
        self.anderson = None
        if self._jump_pays(sweep, error):
            self.jumps_left -= 1
            with suppress(TooLargeError):
                return self._jump(values, error)
        return values

    def _jump_pays(self, sweep: int, error: float) -> bool:
        """Whether sweeps, at their present rate, would need longer to finish than a jump takes."""
        if sweep % INTERVAL == INTERVAL // 2:
            self.halfway_error = error
        if sweep % INTERVAL or sweep < FIRST_SWEEP or not self.jumps_left:
            return False
        rate = min(error / self.halfway_error, 1) ** (2 / INTERVAL)
        return error * rate**self.sweeps_per_jump > self.goal

    def _jump(self, values: np.ndarray, error: float) -> np.ndarray:
        """A rough round of policy iteration."""
        mdp = self.mdp
        actions, swept = choose(mdp.q_factors(values), mdp.preference, 0.0)
        system = System(mdp.under(actions), np.ones(len(values), bool), mdp.discount)
        # Far from the optimum the policy will change again, so a loose solve is enough.
        rtol = np.clip(error / self.largest, TIGHTEST * self.goal / error, LOOSEST)
        return values + system.rough_solution(_centred(swept - values), rtol)


def _centred(change: np.ndarray) -> np.ndarray:
    """The bounds deal with what all states have in common."""
    return change - change.mean()
