"""Policies computed from a known network: the optimum, and first-passage control."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..dynamics.long_run import chain_mask, untreated_long_run
from ..dynamics.transitions import transition_operator
from ..dynamics.treatment import treated_steps
from ..model.network import PBN
from ..model.policies import Policy, network_policy
from ..model.problem import require_problem, require_room
from ..model.starts import Start
from ..model.task import Task, blocked_genes, require_twins
from ..solvers import markov
from ..solvers.chains import Chain
from ..solvers.mdp import MDP, choose, value_iteration

#: The paper's g(i, u, j), called once with arrays of states, actions and next states.
GeneralCost = Callable[[np.ndarray, np.ndarray, np.ndarray], ArrayLike]


def control_problem(net: PBN, task: Task, cost: GeneralCost | ArrayLike | None = None) -> MDP:
    """The task on this network as an :class:`MDP`, whose action i is ``task.actions[i]``.

    ``cost`` replaces the task's costs with the paper's general g(i, u, j): a function of arrays of
    state numbers, actions and next state numbers, or an array with those three axes. An infinite
    cost forbids any action that may incur it. It needs the dense matrix, and so a small network.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> pbn.control_problem(net, pbn.Task("A", control="B"))
    MDP(4 states, 2 actions, discount 0.95)
    """
    _require_room(net, task)
    chain, rows = treated_steps(net, task)
    arrival = task.state_cost * chain_mask(net, task.undesirable)
    costs = task.action_costs[:, None].copy()
    mdp = MDP(chain, rows, costs, arrival, task.discount, task.preference)
    if cost is None:
        return mdp
    size, n_actions = net.n_states, len(task.actions)
    checks.require_memory(
        8 * (3 + 2 * n_actions) * size**2, "a general cost", "Use the task's costs."
    )
    states = np.arange(size)
    given = cost(*np.ix_(states, task.actions, states)) if callable(cost) else cost
    if np.ndim(given) not in (0, 3) or not np.greater(given, -np.inf).all():
        raise InputError(
            "cost must be finite or plus infinity, with axes for the state, action and next state"
        )
    g, matrix = np.broadcast_to(given, (size, n_actions, size)), chain.dense()
    expected = np.empty((n_actions, size))
    for u, moves in enumerate(matrix[own] for own in rows):
        expected[u] = np.einsum("xy,xy->x", moves, np.where(moves > 0, g[:, u], 0))
    if (stuck := np.isinf(expected).all(axis=0)).any():
        raise InputError(f"every action is forbidden in state {stuck.argmax()}; it needs one")
    return dataclasses.replace(mdp, costs=expected, arrival_costs=np.zeros(size))


def optimal_policy(net: PBN, task: Task, cost: GeneralCost | ArrayLike | None = None) -> Policy:
    """The policy of least expected discounted cost from every state, with those ``values``.

    It treats only where that is better by more than the solver's error. When contexts persist
    (q < 1) it sees the context. ``cost`` is as in :func:`control_problem`.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> pbn.optimal_policy(net, pbn.Task("A", control="B")).actions
    array([0, 1, 0, 1], dtype=int32)
    """
    best = value_iteration(control_problem(net, task, cost))
    actions = task.actions.astype(np.int32).take(best.actions)
    return network_policy(net, task, actions, values=best.values)


def mfpt_policy(net: PBN, task: Task, threshold: float = 0.0, start: Start = None) -> Policy:
    """Mean first-passage time control, the paper's Algorithm 2, from exact passage times.

    From an undesirable state it picks the treatment with the shortest time to the desirable set,
    and from a desirable one that with the longest time to the undesirable set. Times count from
    the next step. When contexts persist they are averaged over the steady state's contexts.

    Parameters
    ----------
    threshold
        Treat only where that gains more than this many steps.
    start
        As in :func:`steady_state`; it matters only for that average.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> pbn.mfpt_policy(net, pbn.Task("A", control="B"))
    Policy(flip B in 2 of 4 states)
    """
    _require_room(net, task)
    require_twins(task, net.update, (), "MFPT control")
    (chain, rows), bad = treated_steps(net, task), chain_mask(net, task.undesirable)
    size, ahead, error = 2**net.n_genes, [], 1e-12
    for target in (~bad, bad):
        times, bound = markov.passage(transition_operator(net), target)
        steps = _from_next_step(chain, rows, times)
        ahead.append(steps.reshape(-1, net.n_layers, size).swapaxes(0, 1))
        error = max(error, bound)
    times = np.where(bad[:size], ahead[0], ahead[1])
    if net.n_layers > 1:
        # Treatment leaves the context alone, so every twin gets the contexts of the state itself.
        joint = untreated_long_run(net, start)[0].reshape(net.n_layers, 1, size)
        shares = np.where(joint.sum(0) > 0, joint, np.array(net.weights)[:, None, None])
        times = np.where(shares > 0, times, 0) * (shares / shares.sum(0))
    actions = compare_passage_times(task, times.sum(0).T, bad[:size], threshold, error)
    return network_policy(net, task, actions)


def compare_passage_times(
    task: Task, times: np.ndarray, undesirable: np.ndarray, threshold: float, error: float
) -> np.ndarray:
    """Algorithm 2's choice, from each state's time to the other set under each action.

    NaN stands for no estimate, and ``error`` is relative.
    """
    if not threshold >= 0:
        raise InputError(f"threshold must be at least 0, got {threshold}")
    capped = np.minimum(times, 1e300)  # so that two infinite times tie
    loss = np.where(undesirable[:, None], capped, -capped)
    loss[:, 0] -= min(threshold, 1e301)
    loss[np.isnan(loss)] = np.inf
    chosen, _ = choose(loss, task.preference, 4 * error * np.abs(loss.min(axis=1)))
    return np.where(np.isnan(times[:, 0]), 0, task.actions[chosen])


def _from_next_step(chain: Chain, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The passage times when at least one step is taken, by each of these rows."""
    if part := chain.part(None):
        own = _from_next_step(part.chain, part.rows(rows[:, part.states]), times[part.states])
        return own[:, part.positions()]
    never = np.isinf(times)
    steps = 1 + chain.expect(np.where(never, 0, times))
    if never.any():
        # Where this vector is zero nothing cancels, and its size keeps rare steps from vanishing.
        steps[chain.expect(1e300 * never) > 0] = np.inf
        steps[: len(never)][never] = np.inf
    return steps[rows]


def _require_room(net: PBN, task: Task) -> None:
    require_problem(net, task)
    blocked = blocked_genes(task.control, task.mode, net.update, net.inputs)
    n_chains = min(len(task.actions), 2 ** len(blocked))  # each has its own table of the rules
    bytes_a_state = net.n_layers * (48 + 20 * len(task.actions) + 16 * n_chains)
    bytes_a_state += 4 * net.n_contexts * n_chains
    require_room(net, task, bytes_a_state)
