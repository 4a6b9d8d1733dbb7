"""Policies that aim at the steady state itself, with no discount and no price on treatment."""

from typing import NamedTuple

import numpy as np

from .. import checks
from ..checks import InputError
from ..dynamics.long_run import chain_mask
from ..model.network import PBN
from ..model.policies import Policy, network_policy
from ..model.problem import require_problem, require_room
from ..model.starts import require_set_inputs, start_mass
from ..model.task import Task
from ..solvers import markov
from ..solvers.average_cost import gains, gains_among_traps
from ..solvers.chains import Chain, ControlledChain
from ..solvers.linear import WORST_ERROR
from ..solvers.mdp import choose
from .planning import control_problem

#: Long-run costs closer than this count as equal, so that rounding does not decide a tie.
TIE = 1e-9
_MAX_ROUNDS, _ENOUGH = 200, WORST_ERROR / 4
_TOO_SLOW = "the chain mixes too slowly. Raise the perturbation or switching probability."


def least_mass_policy(net: PBN, task: Task, max_rate: float | None = None) -> Policy:
    """The policy of least undesirable mass: the ceiling on the shift ΔP.

    The task's costs and discount play no part. When contexts persist (q < 1) the policy sees the
    context. It is found by policy iteration for the average cost, with no matrix. Its mass is
    proved to be within about 1e-6 of the least, and is usually within 1e-9.

    Parameters
    ----------
    max_rate
        The largest share of steps in which any gene may be treated. Where this cap binds, the
        optimum draws lots in a few states, as the policy's ``probabilities`` show.

    Raises
    ------
    ValueError
        If it meets a policy with several steady states, as it can without perturbation.
    NotConvergedError
        If the chain mixes too slowly for that proof.

    Examples
    --------
    >>> net, task = pbn.three_gene_pbn(), pbn.Task("A", control="C")
    >>> rationed = pbn.least_mass_policy(net, task, max_rate=0.02)
    >>> round(pbn.evaluate(net, task, rationed).treatment_rate, 6)
    0.02
    """
    cap = 1.0 if max_rate is None else checks.probabilities(max_rate, "max_rate").item()
    problem = _Problem(net, task)
    never = np.zeros(len(problem.states), np.int32)
    if cap == 0:
        return problem.policy(never)
    over = problem.solve(0.0, never)
    if over.rate <= cap:
        return problem.policy(over.columns)
    # Least mass against rate is a convex polygon. Pricing treatment at the slope between two
    # corners either finds a corner below their chord, or proves that the chord is an edge.
    under = problem.outcome(never)
    for _ in range(_MAX_ROUNDS):
        price = max(0.0, (under.mass - over.mass) / (over.rate - under.rate))
        found = problem.solve(price, over.columns)
        if found.mass + price * found.rate >= over.mass + price * over.rate - TIE:
            return problem.blend(under, over, cap)
        under, over = (found, over) if found.rate <= cap else (under, found)
    raise checks.NotConvergedError(f"no price of treatment met the cap in {_MAX_ROUNDS} rounds")


def greedy_policy(net: PBN, task: Task) -> Policy:
    """Treat each state in which treatment, given there alone, would lower the undesirable mass.

    This follows the idea of the steady-state-distribution policy of Qian, Ivanov, Ghaffari and
    Dougherty (2009). It equals one round of policy iteration from no control, so it never does
    harm. Among several helpful treatments it takes the one whose twin has the fewest undesirable
    steps ahead. When contexts persist it sees the context. It raises as :func:`least_mass_policy`
    does.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.01)
    >>> pbn.greedy_policy(net, pbn.Task("A", control="B")).actions
    array([0, 1, 0, 1], dtype=int32)
    """
    problem = _Problem(net, task)
    q, margin = problem.look_ahead(np.zeros(len(problem.states), np.int32), price=0.0)
    return problem.policy(choose(q, task.preference, margin)[0])


class _Outcome(NamedTuple):
    columns: np.ndarray  # each state's position in task.actions
    shares: np.ndarray
    mass: float
    rate: float


class _Problem:
    """Minimise the undesirable mass plus a price times the treatment rate."""

    def __init__(self, net: PBN, task: Task) -> None:
        require_problem(net, task)
        require_room(net, task, net.n_layers * (200 + 44 * len(task.actions)))
        self.net, self.task, self.mdp = net, task, control_problem(net, task)
        self.bad, self.places = chain_mask(net, task.undesirable), np.arange(net.n_states)
        if part := self.mdp.chain.part(start_mass(net, None) if net.initial else None):
            # The policy need not read the inputs to which the network gives a value.
            varying = int(np.bitwise_or.reduce(part.states ^ part.states[0]))
            part = part._replace(fixed=(2**net.n_genes - 1) & ~varying)
            self.mdp, self.places = self.mdp._on(part), part.positions()
            self.bad = self.bad[part.states]
        self.states, self.deep = np.arange(self.mdp.n_states), False
        self.latest: _Outcome | None = None

    def policy(self, columns: np.ndarray) -> Policy:
        return network_policy(self.net, self.task, self.task.actions[columns[self.places]])

    def outcome(self, columns: np.ndarray) -> _Outcome:
        if self.latest is None or not np.array_equal(columns, self.latest.columns):
            shares = self.steady_state(self.mdp.under(columns))
            self.latest = _Outcome(columns, shares, shares @ self.bad, shares @ (columns > 0))
        return self.latest

    def look_ahead(
        self, columns: np.ndarray, price: float
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """A policy's Q-factors less its relative values, and their error.

        The policy's average cost lies among its own entries, and no policy's is below the least
        entry of all, however inexact the relative values are.
        """
        prices = price * (self.task.actions > 0)
        costs, found = self.bad + prices[columns], None
        if self.deep:
            self.require_one_steady_state(self.mdp.under(columns))
            found = gains_among_traps(self.mdp, columns, costs)
        found = found or gains(self.mdp, columns, costs, self.outcome(columns).shares)
        q = found.change + prices + self.bad[:, None]
        residual = np.ptp(q[self.states, columns]) + found.rounding
        if not (self.deep or residual <= _ENOUGH / 10):
            self.deep = True
            return self.look_ahead(columns, price)
        if not residual <= _ENOUGH:
            raise checks.NotConvergedError(
                f"the relative values have a residual of {residual:.1g}: {_TOO_SLOW}"
            )
        return q, TIE + 2 * residual * found.reach + found.doubt

    def solve(self, price: float, columns: np.ndarray) -> _Outcome:
        tried: set[tuple[int, bool]] = set()
        for _ in range(_MAX_ROUNDS):
            q, margin = self.look_ahead(columns, price)
            enough = np.minimum(margin, _ENOUGH)
            best, least = choose(q, self.task.preference, enough)
            worse = q[self.states, columns] > least + 2 * enough
            if not worse.any():
                # Drop treatments that may be ties, unless the steady state shows that they help.
                outcome = self.outcome(columns)
                other = self.outcome(choose(q, self.task.preference, margin)[0])
                loss = other.mass - outcome.mass + price * (other.rate - outcome.rate)
                return other if loss <= TIE else outcome
            columns = np.where(worse, best, columns)
            if (key := (hash(columns.tobytes()), self.deep)) in tried:  # rounding led in a circle
                if self.deep:
                    break
                self.deep = True
            tried.add(key)
        raise checks.NotConvergedError(f"policy iteration did not settle: {_TOO_SLOW}")

    def blend(self, under: _Outcome, over: _Outcome, rate: float) -> Policy:
        """The lottery whose steady state mixes those of two policies so as to treat at ``rate``."""
        weight = (rate - under.rate) / (over.rate - under.rate)
        total = weight * over.shares + (1 - weight) * under.shares
        chance = np.divide(weight * over.shares, total, out=np.zeros(len(total)), where=total > 0)
        chance[under.columns == over.columns] = 0
        table = np.zeros(self.mdp.rows.T.shape)
        table[self.states, over.columns] = chance
        table[self.states, under.columns] = 1 - chance
        shares = self.steady_state(ControlledChain(self.mdp.chain, self.mdp.rows.T, table))
        if np.abs(shares - total).sum() > WORST_ERROR:
            raise checks.NotConvergedError(
                "the lottery that meets the cap is too sensitive to rounding. "
                "Raise the perturbation or switching probability."
            )
        return network_policy(self.net, self.task, table[self.places])

    def steady_state(self, chain: Chain) -> np.ndarray:
        self.require_one_steady_state(chain)
        return markov.long_run(chain, None)[0]

    def require_one_steady_state(self, chain: Chain) -> None:
        if chain.closed_classes().max() == 0:
            return
        require_set_inputs(self.net, takes_start=False)
        raise InputError(
            "this network has several steady states, untreated or under some policy, so its "
            "undesirable mass depends on where it begins: add perturbation (and switching, if "
            "there are contexts), or use optimal_policy"
        )
