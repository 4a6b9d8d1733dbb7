"""A finite Markov decision process, whose costs are to be minimised, and its solution."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from .chains import Chain, ControlledChain, Part, take
from .given import as_process


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A Markov decision process, from :meth:`from_arrays` or :func:`control_problem`.

    Action u in state x moves by row ``rows[u, x]`` of ``chain``, so that one product serves all
    actions. It costs ``costs[u, x]`` (one column if the state does not matter) plus
    ``arrival_costs[y]`` of the next state. Ties go to the action that is first in ``preference``.

    Examples
    --------
    >>> stay, swap = np.eye(2), np.eye(2)[::-1]
    >>> mdp = pbn.MDP.from_arrays([stay, swap], costs=[[0, 1], [2, 3]], discount=0.5)
    >>> mdp.q_factors([0, 3])
    array([[0. , 2.5],
           [3.5, 3. ]])
    """

    chain: Chain
    rows: np.ndarray
    costs: np.ndarray
    arrival_costs: np.ndarray
    discount: float
    preference: np.ndarray

    @classmethod
    def from_arrays(cls, transitions: Any, costs: Any, discount: float) -> MDP:
        """Build a process from its probabilities and costs.

        Parameters
        ----------
        transitions
            ``transitions[u, x, y]``, or a list with a matrix for each action. Sparse matrices
            stay sparse.
        costs
            ``costs[x, u]``, or ``costs[x, u, y]`` if the next state matters. An infinite cost
            forbids the action, whose probabilities may then be all zero.
        discount
            From 0 to 1. With 1, an infinite horizon needs a goal: see :func:`value_iteration`.

        Examples
        --------
        >>> from scipy import sparse
        >>> stay, move_on = sparse.eye_array(1000), sparse.eye_array(1000).tocsr()[np.r_[1:1000, 0]]
        >>> pbn.MDP.from_arrays([stay, move_on], costs=np.ones((1000, 2)), discount=0.9)
        MDP(1,000 states, 2 actions, discount 0.9)
        """
        chain, expected = as_process(transitions, costs)
        n_actions, n = expected.shape
        rows = np.arange(n_actions * n, dtype=np.uint32).reshape(n_actions, n)
        discount = checks.number(discount, "discount", 1)
        return cls(chain, rows, expected, np.zeros(n), discount, np.arange(n_actions))

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return self.rows.shape[0]

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.rows.shape[1]

    def q_factors(self, values: ArrayLike) -> np.ndarray:
        """``Q[x, u]``: the expected cost of one step plus the discounted values after it."""
        expected = self.chain.expect(self.arrival_costs + self.discount * np.asarray(values, float))
        q = take(expected, self.rows.ravel()).reshape(self.rows.shape)
        return np.add(q, self.costs, out=q).T

    def under(self, actions: ArrayLike) -> Chain:
        """The Markov chain that results from an action for each state."""
        return ControlledChain(self.chain, self._only(actions).rows[0])

    def _on(self, part: Part) -> MDP:
        """The process on a part of its chain, which no action may leave."""
        states = part.states
        return dataclasses.replace(
            self,
            chain=part.chain,
            rows=part.rows(self.rows.take(states, axis=1)),
            costs=self.costs.take(states, axis=1) if self.costs.shape[1] > 1 else self.costs,
            arrival_costs=self.arrival_costs[states],
        )

    def _only(self, actions: ArrayLike) -> MDP:
        """The process in which each state has just the given action."""
        chosen = checks.whole_numbers(actions, self.n_actions, "actions")
        if chosen.shape != (self.n_states,):
            raise InputError(f"a policy needs {self.n_states} actions, got shape {chosen.shape}")
        rows, costs = (np.take_along_axis(a, chosen[None], 0) for a in (self.rows, self.costs))
        if np.isinf(costs).any():
            x = np.isinf(costs).argmax()
            raise InputError(f"action {chosen[x]} is forbidden in state {x}: its cost is infinite")
        return dataclasses.replace(self, rows=rows, costs=costs, preference=np.arange(1))

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions} actions"
        return f"MDP({sizes}, discount {self.discount:g})"


class Solution(NamedTuple):
    """Optimal actions and values. No value is further than ``error`` from the truth.

    ``actions`` are column numbers of :meth:`MDP.q_factors`, unlike ``Policy.actions``, whose bits
    say which genes are treated. In a :func:`control_problem`, column i is ``task.actions[i]``.
    """

    actions: np.ndarray
    values: np.ndarray
    error: float
    iterations: int


def choose(
    q: np.ndarray, preference: np.ndarray, margin: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the most preferred column within ``margin`` of the least, and that least."""
    least = reduce(np.minimum, q.T[1:], q[:, 0].copy())
    chosen = np.full(len(q), preference[-1], np.int32)
    for u in preference[-2::-1].tolist():
        chosen = np.where(q[:, u] <= least + margin, u, chosen)
    return chosen, least
