"""Rank genes, and sets of genes, by how well they can steer a network: exactly or by simulation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..checks import InputError
from ..model.logic import named_conditions
from ..model.network import PBN
from ..model.policies import AnyPolicy, Timing
from ..model.problem import Networks, named_networks, require_treatable
from ..model.protocol import Protocol
from ..model.starts import Start
from ..model.stated_policies import rule_policy
from ..model.task import Task
from ..running import parallel_map, progress_bar
from .estimation import Sampling, estimate
from .outcomes import Outcome, Question
from .planning import optimal_policy
from .ranking_table import ranking_table
from .scoring import solve

MAX_CHOICES = 200_000

Method = Callable[[PBN, Task], AnyPolicy]
Phenotypes = str | Task | Sequence[str] | Mapping[str, str]
_BATCH = 16  # simulations between two chances to stop on Ctrl-C


def rank_controls(
    net: Networks,
    task: Phenotypes | None = None,
    candidates: str | Sequence[str] | None = None,
    sizes: int | Sequence[int] = (1,),
    method: Method = optimal_policy,
    *,
    modes: str | Sequence[str] | None = None,
    when: str | None = None,
    start: Start = None,
    horizon: int | None = None,
    untreated: bool = False,
    rng: checks.Seed = None,
    **settings: Any,
) -> pd.DataFrame:
    """Find a policy for each choice of control genes, score it exactly, and list the best first.

    Among ties, smaller sets come first and then the order of ``candidates``. For a network too
    large to solve, :func:`estimate_ranking` takes and returns the same things.

    Parameters
    ----------
    net
        The network; or a list of them, such as several that fit the same data. Each then gets its
        own policies, and the intervals run over the networks.
    task
        The rule that holds in the undesirable states; or a :class:`Task`, whose control genes are
        replaced by each choice in turn; or a dict of named rules, of which the first is ranked.
    candidates
        The genes to choose from; by default all that are neither fixed nor read by those rules.
    sizes
        How many genes to control together: ``(1, 2)`` ranks single genes and pairs.
    method
        A function from a network and a task to a policy, such as :func:`mfpt_policy`.
    modes
        The ways to treat each gene, as in :class:`Task`; by default the task's own. With several,
        a pair is also tried with one gene treated in each way.
    when
        A rule that says when to treat, in place of ``method``; ``"1"`` is always.
    horizon
        Score the mass after this many steps, and not in the long run.
    untreated
        Add a row for no control, with the mode ``"none"``.
    rng
        A seed for :func:`estimate_ranking`. An exact score has no use for it.
    **settings
        Those of :class:`Task`, such as ``mode="off"`` or ``control_cost=1``; those of
        :class:`Protocol`, such as ``duration=10`` to treat and then release; and those of
        :func:`estimate_mass`, such as ``n_cells``, which only a simulation uses.

    Returns
    -------
    DataFrame
        Indexed by rank from 1. ``control`` is a tuple of genes, ready for a :class:`Task`, and
        ``gene`` the same as text. ``mode``, ``undesirable_mass``, its interval ``low`` to
        ``high``, ``shift`` and ``treatment_rate`` follow. ``mixed`` is always true here. Each
        named rule adds its mass, ``name``, with ``name_low`` and ``name_high``.
        Over several networks the masses are means, and an interval spans the middle 95% of the
        networks, or all of up to 40. So do ``shift_low`` to ``shift_high`` and ``best_rank`` to
        ``worst_rank``. ``share_first`` is the share in which the treatment helps and none more.

    Examples
    --------
    >>> pbn.rank_controls(pbn.three_gene_pbn(), "A", candidates=["B", "C"]).control.tolist()
    [('B',), ('C',)]
    """
    screen = _Screen(net, task, candidates, sizes, modes, settings)
    plan = screen.planner(None if method is optimal_policy else method, when, optimal_policy)
    questions, outcomes = screen.questions(start, horizon), []
    with progress_bar("ranking", len(questions), "choices") as advance:
        for question in questions:
            outcomes.append(solve(question, plan(question)))
            advance()
    return screen.table(outcomes, untreated)


def estimate_ranking(
    net: Networks,
    task: Phenotypes | None = None,
    candidates: str | Sequence[str] | None = None,
    modes: str | Sequence[str] | None = None,
    when: str | None = None,
    *,
    sizes: int | Sequence[int] = (1,),
    method: Method | None = None,
    start: Start = None,
    horizon: int | None = None,
    untreated: bool = True,
    rng: checks.Seed = None,
    **settings: Any,
) -> pd.DataFrame:
    """Treat each choice of genes in turn, simulate, and list the best first.

    It takes the same arguments by name, and returns the same table, as :func:`rank_controls`. By
    default it scores constant treatment, since the best policy of a large network is not known.
    Neighbours whose intervals overlap may be in either order. A row whose chains have not mixed has
    ``mixed`` false, and comes last with no estimates. If the untreated chains have not mixed, there
    are no shifts. If no row has mixed, it raises :class:`NotConvergedError`.

    Parameters
    ----------
    candidates, sizes, horizon, untreated, **settings
        As there.
    modes
        By default ``"off"`` and ``"on"``, unless a task or ``mode`` gives one.
    when, method
        When to treat: a rule, or a function that makes the policy. By default always.

    Examples
    --------
    >>> pbn.estimate_ranking(pbn.three_gene_pbn(), "A", "B", rng=0)["mode"].tolist()
    ['off', 'none', 'on']
    """
    if modes is None and "mode" not in settings and not isinstance(task, Task):
        modes = ("off", "on")
    screen = _Screen(net, task, candidates, sizes, modes, settings)
    plan = screen.planner(method, when, lambda _, task: rule_policy(task, "1"))
    questions = screen.questions(start, horizon)
    seeds = np.random.default_rng(rng).integers(2**63, size=len(questions))

    def simulate(i: int) -> Outcome:
        return estimate(questions[i], screen.sampling, seeds[i], plan(questions[i]))

    outcomes = [simulate(0)]  # alone, so that a mistake is refused before any thread starts
    with progress_bar("screening", len(questions) - 1, "choices") as advance:
        while batch := range(len(outcomes), len(questions))[:_BATCH]:
            outcomes += parallel_map(simulate, batch)
            advance(len(batch))
    if all(outcome.trouble for outcome in outcomes):
        raise checks.NotConvergedError(outcomes[0].trouble)
    return screen.table(outcomes, untreated)


class _Screen:
    """The arguments that the rankers share, as networks and a task for each choice."""

    def __init__(
        self, net: Networks, task: Any, candidates: Any, sizes: Any, modes: Any, settings: Any
    ) -> None:
        self.nets, self.several = list(named_networks(net).values()), not isinstance(net, PBN)
        own = {name: settings.pop(name) for name in Sampling.NAMES if name in settings}
        self.sampling = Sampling.named(**own)
        self.timing = {name: settings.pop(name) for name in Timing._fields if name in settings}
        if task is None and (task := settings.pop("undesirable", None)) is None:
            raise InputError("ranking needs a task, or the rule that holds in undesirable states")
        given = task.undesirable if isinstance(task, Task) else task
        self.named = named_conditions(given, self.nets[0].genes)
        self.listed = not isinstance(given, str)
        if candidates is None:  # forcing a readout would change the measurement, and not the cell
            readouts = {gene for rule in self.named.values() for gene in rule.inputs}
            shared = set.intersection(*(set(one.candidates()) for one in self.nets)) - readouts
            candidates = [gene for gene in self.nets[0].genes if gene in shared]
        if np.ndim(settings.get("control_cost", getattr(task, "control_cost", 0))):
            raise InputError("ranking needs one control_cost for all genes")
        usual = settings.pop("mode", tuple(dict.fromkeys(getattr(task, "modes", ["flip"]))))
        modes = checks.gene_names(usual if modes is None else modes, "modes")
        genes = self.nets[0].candidates(candidates)
        for one in self.nets:
            require_treatable(one, genes)
        choices = _choices(genes, sizes, modes)
        if not isinstance(task, Task):
            task = Task(next(iter(self.named.values())), genes[0])
        self.tasks = [task.replace(control=own, mode=ways, **settings) for own, ways in choices]

    def questions(self, start: Start, horizon: int | None) -> list[Question]:
        """Network by network, one for no treatment and then one for each choice."""
        rules, pairs = list(self.named.values()), product(self.nets, [None, *self.tasks])
        return [Question(net, rules, start, horizon, task=task) for net, task in pairs]

    def planner(self, method: Method | None, when: str | None, usual: Method) -> Callable:
        """What makes each question's policy: the rule, the method, or else the usual method."""
        if method and when is not None:
            raise InputError("give a method or a rule for when to treat, not both")

        def plan(question: Question) -> AnyPolicy | None:
            if (task := question.task) is None:
                return None
            policy = rule_policy(task, when) if when else (method or usual)(question.net, task)
            return Protocol(policy, **self.timing) if self.timing else policy

        return plan

    def table(self, outcomes: list[Outcome], untreated: bool) -> pd.DataFrame:
        names = list(self.named) if self.listed else []
        n = 1 + len(self.tasks)
        by_network = [outcomes[first : first + n] for first in range(0, len(outcomes), n)]
        return ranking_table(self.tasks, by_network, names, untreated, self.several)


def _choices(genes: Sequence[str], sizes: Any, modes: Sequence[str]) -> list[tuple]:
    """Each set of control genes, with each way of treating them."""
    wanted = sorted({checks.count(size, "each size", 1) for size in np.ravel(sizes).tolist()})
    if not wanted or wanted[-1] > len(genes):
        raise InputError(f"sizes must lie between 1 and the {len(genes)} candidates, got {sizes}")
    n_choices = sum(comb(len(genes), size) * len(modes) ** size for size in wanted)
    if not modes:
        raise InputError("modes needs at least one way to treat a gene")
    if n_choices > MAX_CHOICES:
        raise InputError(f"{n_choices:,} treatments are over the limit of {MAX_CHOICES:,}")
    return [
        (control, ways)
        for size in wanted
        for control in combinations(genes, size)
        for ways in product(modes, repeat=size)
    ]
