"""Learn the rules from few transitions (Chapter 10), and treat only when sure (Chapter 11)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import checks
from ..checks import InputError
from ..control.planning import control_problem
from ..control.scoring import controlled_steady_state
from ..display import Numbers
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
#: Below this undesirable mass a cell has much to lose. Its plan then keeps to twins with so many
#: visits, unless going further saves this share of the state cost.
HEALTHY, FAMILIAR, WORTHWHILE = 0.15, 3, 0.02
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
    """Draw networks that fit the data, plan on some, and treat if it pays in the others.

    Treating a state is taken to be the same as watching its twin, so untreated data suffice. The
    drawn networks have up to 16 contexts and 8 inputs a rule, and each gene has its own noise and
    wrong readings. The plan is optimal for the mean of 13 of them, but does not lead a healthy cell
    into unfamiliar states for a small gain. It is kept if it lowers the long-run cost in 19 others,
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
        The estimated probability of a wrong reading, as a mean over the genes.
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
    >>> round(shift, 2), round(learner.forecast.shift, 2)
    (0.65, 0.7)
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
        draws = draw_networks(self._record, genes, rng)
        self.misreading, self.accuracy = draws.misreading, float(np.exp(draws.score))
        # A plan looks too good in the networks that it was made for, so others make the forecast.
        planning, self.networks = draws.networks[:-N_FORECASTS], draws.networks[-N_FORECASTS:]
        if not draws.varied[checks.positions(self.task.control, genes)].all():
            self.doubts += (NEVER_VARIED,)
        if misfits(self._record, draws, rng):
            self.doubts += (MISFIT,)

        visits = np.bincount(draws.path.steps()[1], minlength=len(self.q))
        plan, self.uses_rules = self._best_plan(planning, visits), bool(self.rules)
        self.waits = self.cautious and bool(self.doubts)
        if self.waits or not plan.any():
            return

        # Each copy's tables are freed with it.
        tried = [self._try_out(net.replace(), visits, 0 * plan, plan) for net in self.networks]
        (before, after), costs = np.transpose(tried)
        self._untreated, savings = before.mean(), costs[0] - costs[1]
        shifts = (before - after) / np.maximum(before, 1e-9) * (np.nan if self.doubts else 1)
        if np.minimum(savings, LOSS_WEIGHT * savings).mean() <= MARGIN * costs[0].mean():
            self.doubts += (UNSURE,)
        self.waits = self.cautious and bool(self.doubts)
        if not self.waits:
            self._chosen, self.shifts = plan, shifts

    def _best_plan(self, networks: Sequence[PBN], visits: np.ndarray) -> np.ndarray:
        mean = _mean_network(networks)
        problem = control_problem(mean, self.task) if self.rules else self._counted_problem()
        best = value_iteration(problem)
        self.q = problem.q_factors(best.values)
        if np.average(self.undesirable, weights=visits) >= HEALTHY:
            return best.actions
        # The draws can agree about an unfamiliar twin and be wrong. Without effect it never wins.
        rows = np.where(visits[self.twin_states] >= FAMILIAR, problem.rows, problem.rows[0])
        modest = value_iteration(replace(problem, rows=rows)).actions
        _, costs = self._try_out(mean, visits, modest, best.actions).T
        return best.actions if costs[0] - costs[1] > WORTHWHILE * self.task.state_cost else modest

    def _try_out(self, net: PBN, visits: np.ndarray, *plans: np.ndarray) -> np.ndarray:
        """A row for each plan, with its undesirable mass and its cost per step in the long run."""
        task, found = self.task, []
        for plan in plans:
            policy = Policy(task.actions[plan], net.genes, task.control, task.mode)
            shares = controlled_steady_state(net, task, policy, visits / visits.sum())
            mass = shares @ self.undesirable
            found.append((mass, task.state_cost * mass + shares @ task.action_costs[plan]))
        return np.array(found)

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
