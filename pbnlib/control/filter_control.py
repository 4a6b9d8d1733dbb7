"""Act on a belief about the hidden context."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..dynamics.simulation import Simulator
from ..model.network import PBN
from ..model.policies import AnyPolicy
from ..model.states import gene_rows, state_index
from ..model.task import Task
from ..solvers.mdp import choose, value_iteration
from .context_filter import ContextFilter
from .estimation import Sampling, estimate
from .outcomes import Question, SimulatedScore
from .planning import control_problem
from .scoring import solve

_MOST_STEPS = 200_000


class FilterController:
    """Average the Q-factors of the optimum that sees the context over the filter's belief.

    This rule, known as QMDP, plans as if the context will be revealed after one step. It never
    treats in order to find out, so it is not the best possible use of the belief.

    Examples
    --------
    >>> net, task = pbn.three_gene_pbn(switching=0.01), pbn.Task("A", control="C")
    >>> score = pbn.FilterController(net, task).score(n_steps=200, rng=0)
    >>> score.shift_interval[0] > 0
    True
    """

    def __init__(self, net: PBN, task: Task) -> None:
        mdp = control_problem(net, task)
        best = value_iteration(mdp)
        self.net, self.task, self._margin = net, task, 2 * best.error
        layers = mdp.q_factors(best.values).reshape(net.n_layers, -1, mdp.n_actions)
        self._q = np.broadcast_to(layers, (net.n_contexts, *layers.shape[1:]))

    def act(self, states: ArrayLike, beliefs: ArrayLike) -> np.ndarray:
        """The action for each row of gene values, given that row of a filter's beliefs."""
        shares = np.atleast_2d(checks.distribution(beliefs, "the beliefs"))
        if shares.shape[1:] != (self.net.n_contexts,):
            raise InputError(f"beliefs need a column for each of {self.net.n_contexts} contexts")
        x = state_index(gene_rows(states, self.net.genes, len(shares)))
        q = np.einsum("ic,ciu->iu", shares, self._q[:, x])
        return self.task.actions[choose(q, self.task.preference, self._margin)[0]]

    def steer(self, cells: Simulator, n_steps: int) -> Iterator[np.ndarray]:
        """Treat simulated cells step by step, yielding the actions just before each is taken."""
        if cells.net.genes != self.net.genes:
            raise InputError("the cells need the controller's genes, in the same order")
        policy = _Filtering(self)
        for _ in range(checks.count(n_steps, "n_steps")):
            yield (actions := policy.act(self.net.genes, cells.states))
            cells.step(self.task, actions)

    def score(
        self,
        net: PBN | None = None,
        n_steps: int | None = None,
        n_trajectories: int = 200,
        burn_in: int | None = None,
        rng: checks.Seed = None,
        *,
        n_cells: int | None = None,
    ) -> SimulatedScore:
        """Estimate the long-run effect on ``net``, by default the controller's own network.

        It is scored as by :func:`estimate_mass`, except that runs are made longer until the cells
        have mixed, and that the untreated mass is exact.

        Parameters
        ----------
        n_steps
            The least number of steps that count; by default 4,000.
        n_trajectories, n_cells
            Two names for the number of cells.
        burn_in
            The steps before those.
        """
        question = Question.of(net or self.net, self.task, None, None)
        n_cells, generator = n_cells or n_trajectories, np.random.default_rng(rng)
        sampling = Sampling.named(n_steps=n_steps or 4_000, n_cells=n_cells, burn_in=burn_in)
        untreated = solve(question)
        while (found := estimate(question, sampling, generator, _Filtering(self))).trouble:
            sampling = replace(sampling, n_steps=2 * sampling.n_steps, burn_in=None)
            if sampling.n_steps > _MOST_STEPS:
                raise checks.NotConvergedError(found.trouble)
        return found.against(untreated)  # type: ignore[return-value]


class _Filtering(AnyPolicy):
    """The controller as a policy for one run, which remembers what it saw and did."""

    def __init__(self, controller: FilterController) -> None:
        self.controller, self.genes = controller, controller.net.genes
        self.control, self.mode = controller.task.control, controller.task.mode
        self.last: tuple[np.ndarray, np.ndarray] | None = None

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        now = states[:, checks.positions(self.controller.net.genes, genes)]
        if self.last is None:
            self.filter = ContextFilter(self.controller.net, len(now))
        else:
            self.filter.update(self.last[0], now, self.controller.task, self.last[1])
        self.last = now, self.controller.act(now, self.filter.beliefs)
        return self.last[1]
