"""Learn the rules from few transitions (Chapter 10), and treat only when sure (Chapter 11)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import checks
from ..checks import InputError
from ..control.planning import control_problem
from ..control.scoring import controlled_steady_state
from ..display import Numbers
from ..dynamics.long_run import steady_state
from ..model.network import PBN
from ..model.policies import Policy
from ..model.protocol import Protocol
from ..model.task import Task
from ..model.trajectories import Trajectories
from ..solvers.mdp import value_iteration
from .counting import CountingLearner
from .model_checks import TRIAL_STEPS, misfits, worst_trial
from .rule_sampling import Record, draw_networks

#: The truth lies within the range of 19 fair draws in 18 cases of 20.
N_FORECASTS = 19
#: A plan must save this share of the cost on average, when a loss counts this many times.
MARGIN, LOSS_WEIGHT = 0.01, 20
#: A trial may fall this much shift short of the forecast, beyond what chance explains.
SHORTFALL = 0.1

TOO_FEW = "there are too few transitions to tell the genes' effects apart"
NEVER_VARIED = "a control gene hardly changed in the data, so what it does is unknown"
MISFIT = (
    "the record is unlike its replays in the networks that were found, as when contexts persist "
    "or are rare, samples skip steps, or genes take turns; try QLearner on data treated at random"
)
REFUTED = "a trial refuted the forecast, so watching does not tell what treating does here"
UNSURE = "among the networks that fit the data, the best plan gains too little or risks too much"


@dataclass(frozen=True, repr=False)
class Forecast(Numbers):
    """The ``shift`` that a learner expects of its policy, and a 90% interval.

    Attributes
    ----------
    shift
        The median over networks that fit the data.
    low, high
        Their 5th and 95th percentiles.
    """

    shift: float
    low: float
    high: float


class SmoothedLearner(CountingLearner):
    """Draw networks that fit the data, plan on some, and treat only if the others agree.

    Treating a state is taken to be the same as watching its twin, so untreated data suffice. The
    drawn networks have up to 16 contexts and 8 inputs a rule, and readings may be wrong. The plan
    is optimal for the mean of 13 of them. It is kept if it lowers the long-run cost in 19 others,
    where a loss counts 20 times. Otherwise the learner waits: its policy treats nowhere. It also
    waits if a control gene never changed, or if the networks fail a predictive check. They usually
    do when samples skip steps, or contexts act that each take under 4% of the steps.

    Watching cannot always reveal a hidden context that persists, and the forecast may then be
    wrong however long the record. So try the plan. Given a time course treated by its own
    ``policy``, ``partial_fit`` holds the first 2,000 steps against the forecast, and withdraws a
    plan that they refute until the next ``fit``. With ``forgetting`` it drops the oldest steps.

    The data must be synchronous. The policy and the forecast are for one decision per sample, from
    a correct reading. The same data always give the same policy.

    Parameters
    ----------
    rules
        Whether to plan on the drawn rules, or else on the counts as :class:`CountingLearner` does.
        That needs far more data, but becomes exact, whereas the draws of a small network with
        several contexts may stay approximate. The draws make the forecast either way.
    cautious
        Whether to hold back. If not, the policy is the best guess, whatever the doubts.

    Attributes
    ----------
    forecast
        The median ``shift`` of the policy, with a 90% interval from ``low`` to ``high``. All are 0
        if it treats nowhere, and NaN if it treats though a check speaks against the networks.
    networks, shifts
        The 19 drawn networks behind the forecast, and the policy's shift in each.
    waits, doubts
        Whether it holds back all treatment, and in sentences what speaks against its best guess.
    misreading
        The estimated probability that a gene's reading is wrong.
    counts
        The transitions seen, a row for each treated twin, as a sparse array.
    accuracy, uses_rules
        The geometric mean of the probability that the draws give to a left-out step, and whether
        the plan uses them.
    q
        The best guess at the Q-factors: a row a state, a column for each of ``task.actions``.

    References
    ----------
    Chapter 10 builds this learner by hand, and Chapter 11 its forecast and its checks.

    Examples
    --------
    >>> net, task = pbn.wnt5a_network(), pbn.Task("WNT5A", control="pirin")
    >>> data = pbn.simulate(net, 3_000, rng=0)
    >>> pbn.SmoothedLearner(task).fit(data.head(30)).waits
    True
    >>> learner = pbn.SmoothedLearner(task).fit(data)
    >>> shift = pbn.evaluate(net, task, learner.policy).shift
    >>> round(shift, 2), abs(learner.forecast.shift - shift) < 0.05
    (0.65, True)
    >>> trial = pbn.simulate(net, 200, learner.policy, rng=1)
    >>> learner.partial_fit(trial).waits
    False
    """

    def __init__(self, task: Task, rules: bool = True, cautious: bool = True) -> None:
        super().__init__(task)
        self.rules, self.cautious = rules, cautious

    @property
    def forecast(self) -> Forecast:
        """The shift that the policy is expected to bring, with a 90% interval."""
        self._require_data()
        return Forecast(*np.quantile(self.shifts, [0.5, 0.05, 0.95], method="weibull").tolist())

    def _begin(self) -> None:
        super()._begin()
        self._record = Record(np.empty(0, np.int64), np.empty(0, np.int64), self.twin_states)
        self.doubts: tuple[str, ...] = ()

    def _learn(self, data: Trajectories, keep: float) -> None:
        if data.update != "synchronous":
            raise InputError(
                "SmoothedLearner looks for rules that update all genes at once, but these data "
                "are asynchronous; use QLearner on treated data, or CountingLearner for flips"
            )
        checks.require_table(len(data.genes), 6000, "a smoothed learner")
        rng = np.random.default_rng(0)
        refuted = bool(self.genes and keep) and (REFUTED in self.doubts or self._refutes(data, rng))
        self._remember(data, keep)

        self.q, self.shifts = np.zeros(self.twin_states.T.shape), np.zeros(N_FORECASTS)
        self._chosen = np.zeros(len(self.q), int)
        self.networks: list[PBN] = []
        self.accuracy, self.misreading, self.uses_rules, self.waits = 0.0, 0.0, False, True
        self.doubts = (REFUTED,) * refuted
        if len(self._record.steps()[0]) > len(data.genes):
            self._plan(data.genes, rng)
        else:
            self.doubts += (TOO_FEW,)

    def _decide(self) -> tuple[np.ndarray, np.ndarray]:
        return self.task.actions[self._chosen], np.full(len(self._chosen), not self.waits)

    def _remember(self, data: Trajectories, keep: float) -> None:
        super()._learn(data, keep)
        columns = np.full(data.bounds[-1], -1)
        columns[data.origins] = self.task.columns(data.actions, "the data")
        old = self._record
        first = round((1 - keep) * len(old.states))
        states = np.append(old.states[first:], data.indices.astype(np.int64))
        self._record = Record(states, np.append(old.columns[first:], columns), old.twins)

    def _plan(self, genes: Sequence[str], rng: np.random.Generator) -> None:
        task, draws = self.task, draw_networks(self._record, genes, rng)
        self.misreading, self.accuracy = draws.misreading, float(np.exp(draws.score))
        # A plan looks too good in the networks that it was made for, so others make the forecast.
        planning, self.networks = draws.networks[:-N_FORECASTS], draws.networks[-N_FORECASTS:]
        if not draws.varied[checks.positions(task.control, genes)].all():
            self.doubts += (NEVER_VARIED,)
        if misfits(self._record, draws, rng):
            self.doubts += (MISFIT,)

        mean, self.uses_rules = _mean_network(planning), bool(self.rules)
        problem = control_problem(mean, task) if self.rules else self._counted_problem()
        best = value_iteration(problem)
        self.q = problem.q_factors(best.values)
        self.waits = self.cautious and bool(self.doubts)
        if self.waits or not best.actions.any():
            return

        start = np.bincount(draws.path.states, minlength=len(self.q)) / len(self._record.states)
        before, after, prices = self._try_out(best.actions, genes, start)
        self._untreated, shifts = before.mean(), (before - after) / np.maximum(before, 1e-9)
        savings = task.state_cost * (before - after) - prices
        weighted = np.where(savings < 0, LOSS_WEIGHT * savings, savings).mean()
        self.shifts = shifts * np.nan if self.doubts else shifts
        if weighted <= MARGIN * task.state_cost * self._untreated:
            self.doubts += (UNSURE,)
        self.waits = self.cautious and bool(self.doubts)
        if self.waits:
            self.shifts = np.zeros(N_FORECASTS)
        else:
            self._chosen = best.actions

    def _try_out(self, plan: np.ndarray, genes: Sequence[str], start: np.ndarray) -> np.ndarray:
        """Each network's undesirable mass without and with the plan, and its price per step."""
        task, found = self.task, []
        policy = Policy(task.actions[plan], genes, task.control, task.mode)
        for drawn in self.networks:
            net = drawn.replace()  # the copy's tables are freed with it
            before = steady_state(net, start)
            after = controlled_steady_state(net, task, policy, start)
            bad = self.undesirable
            found.append((before @ bad, after @ bad, after @ task.action_costs[plan]))
        return np.transpose(found)

    def _refutes(self, data: Trajectories, rng: np.random.Generator) -> bool:
        """Whether the data are a trial of the present plan that went worse than forecast."""
        planned = self.task.actions[self._chosen[data.indices[data.origins]]]
        if not (data.treated and np.array_equal(data.actions, planned)):
            return False
        trial = data.head(min(data.n_steps, TRIAL_STEPS))
        plan = Protocol(self.policy, misreading=self.misreading)
        limit = worst_trial(trial, self.networks, plan, self.task.undesirable, rng)
        observed = self.undesirable[trial.indices[trial.origins + 1]].mean()
        return bool(observed > limit + SHORTFALL * self._untreated)


def _mean_network(networks: Sequence[PBN]) -> PBN:
    """The network that draws one of these for each step: all their contexts in one."""
    first = networks[0]
    contexts = tuple(context for net in networks for context in net.contexts)
    weights = tuple(weight / len(networks) for net in networks for weight in net.weights)
    p = tuple(np.mean([net.perturbations for net in networks], axis=0))
    return PBN(first.genes, contexts, weights, 1.0, p, first.noise, noise_stated=True)
