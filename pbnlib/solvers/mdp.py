"""Dynamic programming for any finite Markov decision process: Chapters 2 and 5."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError, NotConvergedError
from ..running import in_parallel, kernel, progress
from . import undiscounted
from .process import MDP, Solution, choose
from .shortcuts import Shortcuts

__all__ = ["MDP", "Solution", "choose"]

#: What rounding may add to the error, as a share of the largest value.
_ROUNDING = 1e-14
_BLOCK = 256


def value_iteration(
    mdp: MDP, tolerance: float = 1e-10, max_iterations: int = 5_000_000
) -> Solution:
    """Apply Bellman's equation until the values are provably close to the optimum.

    A sweep replaces each state's value by its least Q-factor, as in Chapters 2 and 5. The smallest
    and largest change of a sweep bound the optimal values from both sides. Where those bounds
    narrow slowly, it starts the next sweep from a better guess.

    With a discount of 1, every state must be able to reach a goal, which is a place where the
    process can stay for ever at no cost. Sweeps then bound nothing, so :func:`policy_iteration`
    does the work. If policies that tie can put off the goal almost for ever, ``error`` is infinite.

    Parameters
    ----------
    tolerance
        The error allowed, as a share of the largest possible value.
    max_iterations
        If so many sweeps do not suffice, it raises :class:`NotConvergedError`.

    See Also
    --------
    policy_iteration, finite_horizon, optimal_policy

    References
    ----------
    Bellman (1957), *Dynamic Programming*; Puterman (1994), *Markov Decision Processes*.

    Examples
    --------
    >>> mdp = pbn.MDP.from_arrays([np.eye(2), np.eye(2)[::-1]], [[0, 1], [2, 3]], discount=0.5)
    >>> best = pbn.value_iteration(mdp)
    >>> best.actions, best.values.round(6)
    (array([0, 1], dtype=int32), array([0., 3.]))
    """
    if _is_undiscounted(mdp):
        return policy_iteration(mdp, max_iterations)
    max_iterations = checks.count(max_iterations, "max_iterations", 1)
    if part := mdp.chain.part(None):  # leave out the states that cannot occur
        best, places = value_iteration(mdp._on(part), tolerance, max_iterations), part.positions()
        return best._replace(actions=best.actions.take(places), values=best.values.take(places))

    step_cost = np.abs(mdp.arrival_costs).max() + np.abs(mdp.costs.min(axis=0)).max()
    largest = step_cost / (1 - mdp.discount)  # no optimal value is further from 0
    later = mdp.discount / (1 - mdp.discount)  # what a change adds up to in all later sweeps
    values, shortcuts = np.zeros(mdp.n_states), Shortcuts(mdp, tolerance, largest)
    arriving = mdp.chain.expect(mdp.arrival_costs)
    with progress("value iteration", mdp.n_states) as tick:
        for sweep in range(1, max_iterations + 1):
            low, high = _sweep(mdp, arriving, values)  # each value becomes its least Q-factor
            error = later * (high - low) / 2
            if error <= tolerance * largest:
                break
            values = shortcuts.ahead(sweep, values, error)  # only for speed
            tick()
        else:
            raise NotConvergedError(
                f"value iteration still had an error of {error:.2g} after {max_iterations:,} sweeps"
            )
        del arriving, shortcuts  # the Q-factors need the room
        values += later * (low + high) / 2  # the middle of the bounds
        q, error = mdp.q_factors(values), error + _ROUNDING * largest
    del values
    actions, values = choose(q, mdp.preference, 2 * error)
    return Solution(actions, values, float(error), sweep)


def _sweep(mdp: MDP, arriving: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """``values[:] = mdp.q_factors(values).min(axis=1)``, and the smallest and largest change."""
    n, terms = mdp.n_states, (mdp.costs, arriving, mdp.discount, mdp.chain.expect(values))
    lows, highs = zip(*in_parallel(_least, n, n, mdp.rows, terms, values), strict=True)
    return min(lows), max(highs)


@kernel(fastmath={"contract", "nnan", "nsz"})
def _least(rows: np.ndarray, terms: tuple, values: np.ndarray, start: int, stop: int) -> tuple:
    """The sweep for one core's share of the states, a block at a time so that it vectorises."""
    costs, arriving, discount, expected = terms
    lows, highs, best = np.full(_BLOCK, np.inf), np.full(_BLOCK, -np.inf), np.empty(_BLOCK)
    by_state = np.uint64(costs.shape[1] > 1)  # unsigned indices are looked up faster
    for first in range(start, stop, _BLOCK):
        old = values[first : min(first + _BLOCK, stop)]
        for u in range(len(rows)):
            row, cost = rows[u, first:], costs[u, np.uint64(first) * by_state :]
            for x in range(np.uint64(len(old))):
                q = cost[x * by_state] + arriving[row[x]] + discount * expected[row[x]]
                best[x] = q if u == 0 or q < best[x] else best[x]
        for x in range(len(old)):
            change, old[x] = best[x] - old[x], best[x]
            lows[x], highs[x] = min(lows[x], change), max(highs[x], change)
    return lows.min(), highs.max()


def policy_values(mdp: MDP, actions: ArrayLike) -> np.ndarray:
    """The expected discounted cost of following the given actions, from each state.

    Each state has one action. With a discount of 1 they must surely lead to a goal.

    Examples
    --------
    >>> mdp = pbn.MDP.from_arrays([np.eye(2), np.eye(2)[::-1]], [[0, 1], [2, 3]], discount=0.5)
    >>> pbn.policy_values(mdp, [0, 0]).round(6)
    array([0., 4.])
    """
    if _is_undiscounted(mdp):
        return undiscounted.total_costs(mdp._only(actions))[0]
    return value_iteration(mdp._only(actions)).values


def policy_iteration(mdp: MDP, max_iterations: int = 1_000) -> Solution:
    """Evaluate a policy, improve it wherever another action is surely better, and repeat.

    This is the method of Chapter 5. A discount of 1 needs a goal, as in :func:`value_iteration`.

    References
    ----------
    Bertsekas (2001), *Dynamic Programming and Optimal Control*.

    Examples
    --------
    >>> mdp = pbn.MDP.from_arrays([np.eye(2), np.eye(2)[::-1]], [[0, 1], [2, 3]], discount=0.5)
    >>> pbn.policy_iteration(mdp).actions
    array([0, 1], dtype=int32)
    """
    max_iterations = checks.count(max_iterations, "max_iterations", 1)
    if _is_undiscounted(mdp):
        return undiscounted.solve(mdp, max_iterations)
    allowed = choose(1.0 * np.isinf(mdp.costs.T), mdp.preference, 0.0)[0]
    actions = np.broadcast_to(allowed, mdp.n_states)
    for iteration in range(1, max_iterations + 1):
        current = value_iteration(mdp._only(actions))
        q, margin = mdp.q_factors(current.values), 2 * current.error
        greedy, values = choose(q, mdp.preference, margin)
        worse = q[np.arange(mdp.n_states), actions] > values + 2 * margin
        if not worse.any():
            return Solution(greedy, values, 3 * margin / (1 - mdp.discount), iteration)
        actions = np.where(worse, greedy, actions)
    raise NotConvergedError(f"policy iteration still improved after {max_iterations} rounds")


def finite_horizon(mdp: MDP, horizon: int, terminal_costs: ArrayLike = 0.0) -> Solution:
    """Solve a problem of ``horizon`` steps backwards from its end, as in Chapter 5.

    ``actions[t]`` and ``values[t]`` belong to time t; ``values[horizon]`` is the terminal cost. For
    a network, :meth:`Schedule.from_solution` makes the plan a policy that can be simulated.
    ``terminal_costs`` is the cost of ending in each state, or one number.

    References
    ----------
    Bellman (1957), *Dynamic Programming*; for gene networks, Datta et al. (2003).

    Examples
    --------
    >>> mdp = pbn.MDP.from_arrays([np.eye(2), np.eye(2)[::-1]], [[0, 1], [2, 3]], discount=1)
    >>> pbn.finite_horizon(mdp, 2).actions
    array([[0, 1],
           [0, 0]], dtype=int32)
    """
    _require_process(mdp)
    horizon = checks.count(horizon, "horizon")
    checks.require_memory(12 * horizon * mdp.n_states, f"a plan of {horizon:,} steps")
    actions = np.empty((horizon, mdp.n_states), np.int32)
    values, error = np.empty((horizon + 1, mdp.n_states)), 0.0
    values[-1] = terminal_costs
    if not np.isfinite(values[-1]).all():
        raise InputError("terminal_costs must be finite")
    for t in reversed(range(horizon)):
        q = mdp.q_factors(values[t + 1])
        error += _ROUNDING * np.abs(q.min(axis=1)).max()
        actions[t], values[t] = choose(q, mdp.preference, 2 * error)
    return Solution(actions, values, float(error), horizon)


def _require_process(mdp: MDP) -> None:
    if not isinstance(mdp, MDP):
        raise InputError(
            f"this needs an MDP, got a {type(mdp).__name__}. Make one with control_problem(net, "
            "task), maze.mdp(discount) or MDP.from_arrays(transitions, costs, discount)."
        )


def _is_undiscounted(mdp: MDP) -> bool:
    """Whether it runs to a goal; any other infinite horizon needs a discount short of 1."""
    _require_process(mdp)
    if mdp.discount == 1 and undiscounted.suits(mdp):
        return True
    checks.number(mdp.discount, "the discount of an infinite horizon", checks.MAX_DISCOUNT)
    return False
