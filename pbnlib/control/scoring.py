"""The exact scorer: follow the distribution of the states that a policy brings about."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, lgmres

from .. import checks
from ..dynamics.long_run import long_run, reachable, untreated_long_run
from ..dynamics.treatment import Moves, Readings
from ..model.logic import tabulate
from ..model.network import PBN
from ..model.policies import AnyPolicy
from ..model.problem import blocked_network, require_room
from ..model.starts import Mass, Start, is_stated, start_mass
from ..model.stated_policies import RulePolicy
from ..model.states import state_bits
from ..model.task import Task
from ..solvers.composed import InTurn
from .estimation import Sampling
from .outcomes import Outcome, Question, Score


def evaluate(
    net: PBN,
    task: Task | str,
    policy: AnyPolicy | None = None,
    start: Start = None,
    *,
    horizon: int | None = None,
    rng: checks.Seed = None,
    **sampling: Any,
) -> Score:
    """Solve for the :class:`Score` of a policy, or of no control.

    Parameters
    ----------
    task
        A :class:`Task`, or just the rule that holds in the undesirable states.
    policy
        Any policy, with its :class:`Protocol` if it has one, or ``None`` for no treatment.
    horizon
        Give the mass after this many steps, and not in the long run.
    rng, **sampling
        The other arguments of :func:`estimate_mass`, so that either can take the other's place.
        An exact score has no use for them.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> task = pbn.Task("A", control="B")
    >>> round(pbn.evaluate(net, task, pbn.optimal_policy(net, task)).shift, 2)
    0.98
    """
    question = Question.of(net, task, start, horizon)
    Sampling.named(**sampling)
    require_room(net, question.task, 120 * net.n_layers)
    untreated = solve(question)
    return (untreated if policy is None else solve(question, policy)).against(untreated)


def controlled_steady_state(
    net: PBN, task: Task, policy: AnyPolicy, start: Start = None
) -> np.ndarray:
    """The steady state of the 2^n gene states under a policy, seen before treatment.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> task = pbn.Task("A", control="B")
    >>> pbn.controlled_steady_state(net, task, pbn.rule_policy(task, "B")).round(2)
    array([0.98, 0.01, 0.01, 0.  ])
    """
    shares = _occupancy(Question.of(net, task, start, None), policy).mass
    return shares.reshape(net.n_layers, -1).sum(axis=0)


def solve(question: Question, policy: AnyPolicy | None = None) -> Outcome:
    """The exact outcome of a policy, or of no treatment."""
    net, found = question.net, _occupancy(question, policy)
    shares = found.mass.reshape(net.n_layers, -1).sum(axis=0)
    masses = [shares[tabulate([rule], net.genes) > 0].sum() for rule in question.conditions]
    masses, rates = (np.clip(own, 0, 1)[:, None] for own in (masses, found.rates))
    return Outcome(masses, rates, error=found.error)


class _Occupancy(NamedTuple):
    mass: np.ndarray  # of each state of the network's chain
    rates: np.ndarray  # as in Outcome
    error: float = 1e-14


def _occupancy(question: Question, policy: AnyPolicy | None) -> _Occupancy:
    """Where the cells spend their time, and how much of it under treatment."""
    net, start, horizon = question.net, question.start, question.horizon
    if policy is None and horizon is None and question.discount is None:
        mass, error = untreated_long_run(net, start)
        return _Occupancy(mass, np.zeros(1), error)
    if policy is None:
        policy, task = RulePolicy(("0",), net.genes[:1], "flip"), Task("0", net.genes[0])
    else:
        question.require_fit(policy)
        task = question.task or Task("0", policy.control, mode=policy.mode)
    require_room(net, task, 140 * net.n_layers)
    part, first = reachable(net, start)
    readings, duration = Readings(net, task, policy, part), policy.timing.duration
    if horizon is None and question.discount is None and duration is None:
        return _long_run(readings, first, start)
    if first is None:
        first = start_mass(net, start)[part.states]
    if question.discount is not None:
        return _discounted(readings, first, question.discount)
    if horizon is not None:
        return _at_horizon(readings, first, horizon)
    # A treatment that ends matters in the long run only through the state in which it ends.
    released = _at_horizon(readings, first, duration or 0)
    after = Mass(released.mass) if is_stated(net, start) else None
    mass, error = untreated_long_run(net, after)
    return _Occupancy(mass, 0 * released.rates, error)


def _long_run(readings: Readings, first: np.ndarray | None, start: Start) -> _Occupancy:
    net, chances = readings.net, readings.chances()
    if (chances[:, -1] == 1).all():  # a constant action may leave just another untreated network
        moves, action = Moves(readings.part.chain, readings.task), readings.options[-1]
        modes = moves.modes(action)
        if modes.keys() <= set(moves.blocked) and "flip" not in modes.values():
            mass, error = untreated_long_run(blocked_network(net, modes) if modes else net, start)
            return _Occupancy(mass, _rates(readings, np.array([action]), np.ones(1)), error)
    chain = readings.chain(chances)
    seen, error = long_run(net, chain, None if first is None else _with_memory(readings, first))
    weights = [1 / len(chain.links)] * len(chain.links)
    return _over_interval(readings, chain, chances, seen, weights)._replace(error=error)


def _discounted(readings: Readings, first: np.ndarray, discount: float) -> _Occupancy:
    chain = readings.chain(chances := readings.chances())
    interval = len(chain.links)
    system = LinearOperator(chain.shape, lambda x: x - discount**interval * chain.advance(x))
    seen, failed = lgmres(system, (1 - discount) * _with_memory(readings, first), rtol=1e-10)
    if failed:
        raise checks.NotConvergedError("the discounted cost did not converge")
    weights = [discount**step for step in range(interval)]
    return _over_interval(readings, chain, chances, seen, weights)._replace(error=1e-10)


def _over_interval(
    readings: Readings, chain: InTurn, chances: np.ndarray, seen: np.ndarray, weights: list[float]
) -> _Occupancy:
    """A weighted sum over the steps that follow a reading, given the mass ``seen`` at it."""
    histories, mass, rates = readings.histories(seen, chances), 0.0, 0.0
    for link, actions, weight in zip(chain.links, readings.actions, weights, strict=True):
        seen = link.advance(seen)
        mass = mass + weight * _without_memory(readings, seen)
        rates = rates + weight * _rates(readings, actions, histories)
    return _Occupancy(readings.part.whole(np.maximum(mass, 0), 0), np.asarray(rates))


def _at_horizon(readings: Readings, first: np.ndarray, horizon: int) -> _Occupancy:
    policy, mass = readings.policy, _with_memory(readings, first)
    interval, _, _, duration = policy.timing
    n_treated = horizon if duration is None else min(duration, horizon)
    rates = np.zeros(1 + len(policy.control))
    for step in range(n_treated):
        if step % interval == 0:
            if step == 0 or policy.at(step) is not policy:
                links = readings.chain(chances := readings.chances(step)).links
            histories = readings.histories(mass, chances)
        rates += _rates(readings, readings.actions[step % interval], histories) / horizon
        mass = links[step % interval].advance(mass)
    updates: Any = readings.part.chain
    mass, untreated = _without_memory(readings, mass), updates.step
    for _ in range(n_treated, horizon):
        mass = untreated.advance(mass)
    return _Occupancy(readings.part.whole(np.maximum(mass, 0), 0), rates)


def _rates(readings: Readings, actions: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return chances @ np.c_[actions > 0, state_bits(actions, len(readings.task.control))]


def _with_memory(readings: Readings, mass: np.ndarray) -> np.ndarray:
    """At first no action is pending."""
    return np.pad(mass, (0, (readings.n_memories - 1) * len(mass)))


def _without_memory(readings: Readings, mass: np.ndarray) -> np.ndarray:
    return mass.reshape(-1, len(readings.part.states)).sum(axis=0)
