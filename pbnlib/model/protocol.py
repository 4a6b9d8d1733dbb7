"""A policy as a real laboratory would carry it out: seldom, late, and from faulty readings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..checks import InputError
from .network import PBN
from .policies import AnyPolicy, Policy, Timing, require_policy
from .rules import Rule
from .states import held_states

if TYPE_CHECKING:
    import pandas as pd

MAX_PENDING = 1_000  # readings whose actions have yet to take effect


class Protocol(AnyPolicy):
    """Follow a policy with an interval between readings, a delay, misread genes and an end.

    A setting that is left out is the policy's own, which ordinarily is a reading at every step
    with no delay, no error and no end. ``act`` and ``table`` give the action for a reading.

    Parameters
    ----------
    interval
        The genes are read at steps 0, ``interval``, 2 ``interval`` and so on.
    delay
        An action takes effect this many steps after its reading, and holds until the next one
        does. Forcing acts, and is charged, in each of those steps, and a flip only in the first.
    misreading
        The probability that a gene's reading is wrong, independently of all others.
    duration
        Nothing is treated from this step on.

    Examples
    --------
    >>> rule = pbn.rule_policy(pbn.Task("C", "B", mode="off"), "B")
    >>> pbn.Protocol(rule, interval=3, delay=1)
    Protocol(force off B when B; read every 3 steps, acting 1 step later)
    """

    def __init__(
        self,
        policy: AnyPolicy,
        interval: int | None = None,
        delay: int | None = None,
        misreading: float | None = None,
        duration: int | None = None,
    ) -> None:
        require_policy(policy)
        given: Any = zip((interval, delay, misreading, duration), policy.timing, strict=True)
        self.timing = checked_timing(*(own if new is None else new for new, own in given))
        self.interval, self.delay, self.misreading, self.duration = self.timing
        self.policy: AnyPolicy = policy.policy if isinstance(policy, Protocol) else policy
        self.genes, self.control, self.mode = policy.genes, policy.control, policy.mode
        self._decides = inner = self.policy
        if self.misreading and isinstance(inner, Policy) and inner.fixed:
            # A reading may give a fixed gene the wrong value, for which a table lists no action.
            held = held_states(inner.genes, inner.fixed, len(inner.actions))
            self._decides = inner._rearranged(lambda column: column[held])

    def at(self, step: int) -> AnyPolicy:
        now = self.policy.at(step)
        return self if now is self.policy else Protocol(now, *self.timing)

    def table(self, genes: Sequence[str] | None = None) -> Policy:
        return self._decides.table(genes)

    def to_frame(self) -> pd.DataFrame:
        return self.policy.to_frame()

    def as_rules(self, genes: Sequence[str]) -> tuple[Rule, ...] | None:
        return self._decides.as_rules(genes)

    def lookup(self, net: PBN) -> Policy | None:
        return self._decides.lookup(net)

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        return self._decides._act(genes, states, contexts, rng)

    def _decisions(self) -> str:
        return self.policy._decisions()


def checked_timing(interval: int, delay: int, misreading: float, duration: int | None) -> Timing:
    """A protocol's settings, after checking them."""
    interval, delay = checks.count(interval, "interval", 1), checks.count(delay, "delay")
    if delay > MAX_PENDING * interval:
        raise InputError(f"delay can be at most {MAX_PENDING:,} intervals, got {delay:,} steps")
    duration = None if duration is None else checks.count(duration, "duration")
    return Timing(interval, delay, checks.number(misreading, "misreading", 1), duration)
