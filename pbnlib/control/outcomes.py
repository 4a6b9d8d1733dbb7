"""What is asked about a policy, what the two scorers answer, and the scores that users see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import checks
from ..checks import InputError
from ..display import Numbers
from ..model.logic import named_conditions, parse_condition
from ..model.network import PBN
from ..model.policies import AnyPolicy, require_policy
from ..model.problem import require_problem, require_treatable
from ..model.rules import Rule
from ..model.starts import Start
from ..model.task import Task
from .intervals import Evidence, ratio_interval


@dataclass(frozen=True, repr=False)
class Score(Numbers):
    """How a policy does in the long run, or at a horizon.

    Attributes
    ----------
    undesirable_mass
        The probability of the undesirable states, seen before treatment.
    shift
        The paper's ΔP: the share of ``untreated_mass`` that the policy removes. It is NaN when
        there is none to remove, as far as the solver can tell.
    treatment_rate
        The share of steps in which any gene is treated.
    untreated_mass
        The undesirable mass without control.
    """

    undesirable_mass: float
    shift: float
    treatment_rate: float
    untreated_mass: float


@dataclass(frozen=True, repr=False)
class SimulatedScore(Score):
    """A :class:`Score` estimated by simulation, with 95% intervals.

    Attributes
    ----------
    low, high
        The interval of ``undesirable_mass``.
    shift_low, shift_high
        The interval of ``shift``.
    r_hat
        The largest split R-hat, over every gene and the undesirable set. It falls to 1 as the
        chains come to agree, and is NaN where it was not computed.
    """

    low: float
    high: float
    shift_low: float
    shift_high: float
    r_hat: float = np.nan

    @property
    def mass_interval(self) -> tuple[float, float]:
        """``low`` and ``high``."""
        return self.low, self.high

    @property
    def shift_interval(self) -> tuple[float, float]:
        """``shift_low`` and ``shift_high``."""
        return self.shift_low, self.shift_high


@dataclass(frozen=True)
class Question:
    """How often some conditions hold: in the long run, at a horizon, or in discounted time."""

    net: PBN
    conditions: Sequence[Rule]
    start: Start = None
    horizon: int | None = None
    discount: float | None = None
    task: Task | None = None  # says what a policy may do; without one, it may do anything

    def __post_init__(self) -> None:
        if self.horizon is not None:
            vars(self)["horizon"] = checks.count(self.horizon, "horizon")

    @classmethod
    def of(cls, net: PBN, task: Task | str, start: Start, horizon: int | None) -> Question:
        """The question about a task's undesirable states, or about a bare condition."""
        checks.instance(net, PBN, "the network")
        if isinstance(task, str):
            return cls(net, [*named_conditions(task, net.genes).values()], start, horizon)
        require_problem(net, task)
        return cls(net, [parse_condition(task.undesirable, net.genes)], start, horizon, task=task)

    def require_fit(self, policy: AnyPolicy) -> None:
        """Refuse a policy about which this cannot be asked."""
        require_policy(policy)
        require_treatable(self.net, policy.control)
        if self.horizon is None and policy.timing.duration is None and policy.at(0) is not policy:
            raise InputError("a schedule changes with time, so it has no long run; give a horizon")
        if self.task:
            self.task.require_same_treatment(policy.control, policy.mode, "the policy")


class Outcome(NamedTuple):
    """How a policy did. Each array has a column for each independent sample, or one exact one."""

    masses: np.ndarray  # a row a condition
    rates: np.ndarray  # the share of steps with any treatment, and then with each control gene's
    evidence: Evidence | None = None  # what simulated samples are worth
    error: float = 0.0  # a bound on that of an exact mass
    r_hat: float = np.nan
    trouble: str = ""  # why it cannot be trusted

    @staticmethod
    def mean_of(outcomes: Sequence[Outcome]) -> Outcome:
        """The mean over some networks, which is only as sure as the least sure of them."""
        simulated = [one.evidence for one in outcomes if one.evidence]
        m = min((one.masses.shape[1] for one in outcomes if one.evidence), default=1)

        def mean(arrays: list[np.ndarray]) -> np.ndarray:
            return sum(array[:, :m] for array in arrays) / len(arrays)  # type: ignore[return-value]

        return Outcome(
            mean([one.masses for one in outcomes]),
            mean([one.rates for one in outcomes]),
            min(simulated, key=lambda e: (e.one_fate, e.n_steps / max(e.slowest, 1)), default=None),
            max(one.error for one in outcomes),
            float(np.fmax.reduce([one.r_hat for one in outcomes])),
            max(one.trouble for one in outcomes),
        )

    def interval(self, shares: np.ndarray) -> tuple[float, float, float]:
        """The mean of a share over the samples, and its 95% interval."""
        if self.trouble:
            return np.nan, np.nan, np.nan
        mean = float(shares.mean())
        return self.evidence.interval(shares) if self.evidence else (mean, mean, mean)

    def against(self, untreated: Outcome) -> Score:
        """The first condition's score."""
        (mass, low, high), whole = self.interval(self.masses[0]), untreated.whole()
        ratio, least, most = ratio_interval((mass, low, high), whole)
        untreated_mass = untreated.interval(untreated.masses[0])[0]
        score = (mass, 1 - ratio, self.interval(self.rates[0])[0], untreated_mass)
        if self.evidence is None:
            return Score(*score)
        if self is untreated:
            least = most = ratio
        return SimulatedScore(*score, low, high, 1 - most, 1 - least, self.r_hat)

    def whole(self) -> tuple[float, float, float]:
        """The first mass and its interval as the base of a shift: NaN if there is none to shift."""
        found = self.interval(self.masses[0])
        return found if found[0] > 10 * self.error else (np.nan, np.nan, np.nan)
