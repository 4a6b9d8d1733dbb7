"""A short rule over a few genes, for a network of any size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd

from .. import checks
from ..checks import InputError
from ..display import html_table, plural
from ..model import starts
from ..model.network import PBN
from ..model.policies import IDEAL, AnyPolicy, Policy, Timing, require_policy
from ..model.problem import Networks, named_networks, require_problem
from ..model.protocol import checked_timing
from ..model.stated_policies import RulePolicy
from ..model.task import Task
from ..running import progress_bar
from .marker_search import NEVER, ROUNDS, Search
from .outcomes import Outcome, Score
from .pricing import OUT_OF_REACH, Pricing

MAX_MARKERS = 6
_CONSTANTS = 4  # that are scored afresh, since a search's short runs may have misjudged them
_TIE = 1e-10  # of the largest possible cost
_WORTHWHILE = 0.01  # more markers must save this share of the gain, or of the cost that is left


@dataclass(frozen=True, repr=False)
class MarkerPolicy(RulePolicy):
    """A rule from :func:`marker_policy`, with what it costs.

    It follows the protocol that it was found for. A saved file keeps the rule and that protocol.

    Attributes
    ----------
    markers
        The genes that it reads.
    cost, cost_interval
        The cost that was minimised, and its 95% interval, which is a point where the cost is exact.
    score
        Its :class:`Score`. With a start, these are shares of discounted time.
    costs
        A row for no treatment, for the best rule found with at most 0, 1, 2, ... markers, and for
        the guide if there was one: the ``rule``, its ``cost``, and its ``gain`` over no treatment
        with that gain's interval from ``low`` to ``high``. With several networks these are means,
        and each network's own cost follows in a column.
    rules
        Those rules as policies, by the number of markers allowed.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> rule = pbn.marker_policy(net, pbn.Task("A", "B", control_cost=1, mode="off"), 1)
    >>> rule.costs[["rule", "cost"]].round(2)
                               rule  cost
    no treatment  never force off B  2.50
    0 markers    force off B always  1.05
    1 marker     force off B when B  0.06
    """

    cost: float = field(compare=False)
    cost_interval: tuple[float, float] = field(compare=False)
    score: Score = field(compare=False)
    costs: pd.DataFrame = field(compare=False)
    rules: tuple[AnyPolicy, ...] = field(compare=False)
    timing: Timing = IDEAL

    def _summary(self) -> str:
        searched = len(self.rules) > 1 and not self.markers
        return super()._summary() + "; no marker was found to beat this constant choice" * searched

    def _repr_html_(self) -> str:
        return html_table(self._summary(), self.costs.reset_index(names="").to_dict("list"))


def marker_policy(
    net: Networks,
    task: Task,
    max_markers: int = 3,
    start: starts.Start = None,
    rng: checks.Seed = 0,
    *,
    interval: int = 1,
    delay: int = 0,
    misreading: float = 0.0,
    candidates: Sequence[str] | None = None,
    guide: AnyPolicy | None = None,
    effort: float = 1.0,
) -> MarkerPolicy:
    """Choose a few genes to measure, and a rule over them for each control gene.

    It minimises the long-run cost per step, or with ``start`` the discounted cost from there. The
    search is local, so a better rule may exist. The rules that it finds are scored afresh: exactly
    if the reduced network is small, and otherwise on cells that the search never saw. More markers
    are then taken only if they clearly save at least 1% of the gain, or of the cost that is left.
    So the answer may be a constant treatment, or none, and it then says so. If simulated cells do
    not reach the long run, it raises :class:`NotConvergedError`.

    Parameters
    ----------
    net
        The network; or a list or dict of networks, for the one rule of least mean cost.
    max_markers
        The most genes to read, up to 6. With 0 the result is the best constant treatment.
    start
        This changes the aim, from the long-run cost to the discounted cost from here. It is
        given as in :func:`steady_state`.
    interval, delay, misreading
        The laboratory's limits, as in :class:`Protocol`. The rule is the best found under them.
    candidates
        The genes that can be measured; by default all that can affect the task.
    guide
        A policy to condense, such as an optimum or a DQN. The rules that imitate it best join the
        search, and its own cost is listed beside theirs.
    effort
        Scales the numbers of rules tried and of cells simulated.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> rule = pbn.marker_policy(net, pbn.Task("A", "B", control_cost=1, mode="off"))
    >>> rule, rule.markers, round(rule.score.shift, 2)
    (MarkerPolicy(force off B when B), ('B',), 0.98)
    """
    nets, timing = named_networks(net), checked_timing(interval, delay, misreading, None)
    for one in nets.values():
        require_problem(one, task)
    max_markers = checks.count(max_markers, "max_markers", most=MAX_MARKERS)
    if not checks.number(effort, "effort", 1000):
        raise InputError("effort must be above 0")
    if guide is not None:
        require_policy(guide)
        task.require_same_treatment(guide.control, guide.mode, "the guide")
        if guide.at(0) is not guide:
            raise InputError("a schedule changes with time; condense one step's .at(t)")
        if guide.timing.duration is not None:
            raise InputError("a guide with a duration changes with time; condense its .policy")
    genes, smaller = _reduced(list(nets.values()), task, candidates, guide)
    most, generator = min(max_markers, len(genes)), np.random.default_rng(rng)
    n_options = len(task.actions) if guide else min(len(task.actions), 2**most + 1)
    pricings = []
    for one, small in zip(nets.values(), smaller, strict=True):
        if start is None:
            starts.require_set_inputs(small)
        first = starts.reduced_start(start, one, small)
        pricings.append(Pricing(small, task, first, timing, n_options))

    with progress_bar("marker search", ROUNDS * most + 1, "rounds") as advance:
        search = Search(pricings, genes, effort, generator)
        constants = search.constants()
        tables = [NEVER, *constants[:_CONSTANTS], *search.run(constants, most, guide, advance)]
        never, *found = (_in_words(search.policy(table)) for table in tables)
        distinct = list(dict.fromkeys([never, *found, guide or never]))
        reports = [pricing.report(distinct, 4 * search.n_blocks, generator) for pricing in pricings]
    costs = _Costs(pricings[0], dict(zip(distinct, zip(*reports, strict=True), strict=True)))
    rules = costs.best_by_size(never, found[: len(found) - most], found[len(found) - most :])
    best = costs.simplest_that_will_do(never, rules)
    policies: dict[str, AnyPolicy] = {"no treatment": never}
    policies |= {plural(k, "marker"): rule for k, rule in enumerate(rules)}
    policies |= {} if guide is None else {"guide": guide}
    (cost, low, high), table = costs.cost(best), costs.table(policies, list(nets))
    score = costs.pooled[best].against(costs.pooled[never])
    report = (cost, (low, high), score, table, tuple(map(pricings[0].followed, rules)), timing)
    return MarkerPolicy(best.conditions, task.control, task.mode, *report)


def _reduced(
    nets: list[PBN], task: Task, candidates: Sequence[str] | None, guide: AnyPolicy | None
) -> tuple[list[str], list[PBN]]:
    """The genes that can be measured, and the networks reduced to what they and the task need."""
    smaller = [net.reduced(task) for net in nets]
    if candidates is None:
        relevant = {gene for small in smaller for gene in small.genes}
        shared = relevant.intersection(*(net.genes for net in nets))
        candidates = [gene for gene in nets[0].genes if gene in shared]
    named = checks.gene_names(candidates, "candidates")
    for i, net in enumerate(nets):
        read = () if guide is None else net.genes if guide.genes is None else guide.genes
        if more := [gene for gene in (*named, *read) if gene not in smaller[i].genes]:
            smaller[i] = net._keeping([*smaller[i].genes, *more])
    return [gene for gene in named if not all(gene in net.fixed for net in nets)], smaller


def _in_words(table: Policy) -> RulePolicy:
    """A rule for each control gene, with the markers in the order that makes it shortest."""
    orders = [table.reordered(genes).as_rules(genes) or () for genes in permutations(table.genes)]
    conditions = [min(map(str, ways), key=len) for ways in zip(*orders, strict=True)]
    return RulePolicy(tuple(conditions), table.control, table.mode)


class _Costs:
    """The costs of some policies, from their outcomes on each network."""

    def __init__(self, pricing: Pricing, outcomes: dict[AnyPolicy, tuple[Outcome, ...]]) -> None:
        self.pricing, self.outcomes, self.most = pricing, outcomes, pricing.prices.sum() or 1
        self.pooled = {policy: Outcome.mean_of(own) for policy, own in outcomes.items()}

    def cost(self, policy: AnyPolicy) -> tuple[float, ...]:
        """The mean cost, and its interval."""
        shares = self.pricing.cost(self.pooled[policy]) / self.most
        return tuple(float(self.most * end) for end in self.pooled[policy].interval(shares))

    def saving(self, policy: AnyPolicy, other: AnyPolicy) -> tuple[float, ...]:
        """How much less the policy costs than another on the same cells, and its interval."""
        own, rival = self.pooled[policy], self.pooled[other]
        if policy == other and not own.trouble:
            return 0.0, 0.0, 0.0
        shares = (1 + (self.pricing.cost(rival) - self.pricing.cost(own)) / self.most) / 2
        ends = (rival if rival.trouble else own).interval(shares)
        return tuple(float(self.most * (2 * end - 1)) for end in ends)

    def best_by_size(
        self, never: RulePolicy, constants: list[RulePolicy], larger: list[RulePolicy]
    ) -> list[RulePolicy]:
        """The best rule with at most 0, 1, 2, ... markers."""
        if self.pooled[never].trouble or self.pooled[constants[0]].trouble:
            raise checks.NotConvergedError(OUT_OF_REACH)
        rules = [constants[0]]
        for constant in constants[1:]:
            rules[0] = constant if self.beats(constant, rules[0]) else rules[0]
        for rule in larger:
            rules.append(rules[-1] if self.beats(rules[-1], rule) else rule)
        return rules

    def beats(self, policy: AnyPolicy, other: AnyPolicy) -> bool:
        """Whether the policy clearly costs less."""
        return self.saving(policy, other)[1] > _TIE * self.most

    def simplest_that_will_do(self, never: RulePolicy, rules: list[RulePolicy]) -> RulePolicy:
        """Of no treatment, a constant and ever larger rules, the last to beat all before it."""
        best = never
        for size, rule in enumerate(rules):
            clearly = all(self.beats(rule, other) for other in [never, *rules[:size]])
            worthwhile = _WORTHWHILE * min(self.cost(rule)[0], self.saving(rule, never)[0])
            if clearly and self.saving(rule, best)[0] > worthwhile:
                best = rule
        return best

    def table(self, policies: dict[str, AnyPolicy], networks: list[str]) -> pd.DataFrame:
        """A row for each policy."""
        rows = []
        for policy in policies.values():
            gain, low, high = self.saving(policy, policies["no treatment"])
            row = {"rule": policy._decisions(), "cost": self.cost(policy)[0]}
            rows.append(row | {"gain": gain, "low": low, "high": high})
            for name, own in zip(networks, self.outcomes[policy], strict=True):
                if len(networks) > 1:
                    cost = np.nan if own.trouble else self.pricing.cost(own).mean()
                    rows[-1][f"cost in {name}"] = cost
        return pd.DataFrame(rows, list(policies))
