"""DQN as a learner from recorded trajectories, to stand beside those that keep a table."""

from dataclasses import replace
from typing import Self

import gymnasium as gym
import numpy as np

from .. import checks
from ..checks import InputError
from ..model.logic import holds
from ..model.neural_policy import NeuralPolicy, signs
from ..model.task import Task
from ..model.trajectories import Trajectories
from .agent import Agent
from .environments import greedy_policy
from .replay import Transitions
from .settings import Settings

DEFAULTS = Settings(batch_size=128, updates_per_round=100, target_every=50, learning_rate=3e-3)


class DQNLearner:
    """Fit a Q-network to treated trajectories, which serve as a fixed replay buffer.

    Costs are centred and scaled first. No episode ends, so that leaves the best policy unchanged.

    Parameters
    ----------
    updates
        The number of gradient steps, rounded up to whole rounds. By default a tenth of the
        transitions, from 300 to 10,000: more than that fits the noise of a small data set.
    settings
        The network, the optimiser and the updates; those about exploring play no part, and the
        discount is the task's.
    rng
        Seeds the weights and the batches.

    Attributes
    ----------
    agent
        The trained network.

    Examples
    --------
    >>> from pbnlib.deep import DQNLearner
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.1)
    >>> task = pbn.Task("A", control="B")
    >>> data = pbn.simulate(net, 2_000, policy=pbn.random_policy(task), rng=0)
    >>> DQNLearner(task, updates=500).fit(data).policy.table().actions
    array([0, 1, 0, 1], dtype=int32)
    """

    needs_treatment = True

    def __init__(
        self,
        task: Task,
        updates: int | None = None,
        settings: Settings | None = None,
        rng: checks.Seed = 0,
    ) -> None:
        checks.instance(task, Task, "a learner's task")
        self.task, self.rng = task, rng
        self.updates = None if updates is None else checks.count(updates, "updates", 1)
        self.settings = settings or DEFAULTS
        self.agent: Agent
        self.genes: tuple[str, ...] = ()
        self._update = ""
        self._batches: list[tuple[np.ndarray, ...]] = []

    def __repr__(self) -> str:
        given = f"updates={self.updates}, settings={self.settings}, rng={self.rng!r}"
        return f"DQNLearner({self.task!r}, {given})"

    def fit(self, data: Trajectories) -> Self:
        """Learn afresh from time courses under the task's treatment, best given at random."""
        self.genes, self._batches = (), []
        return self.partial_fit(data)

    def partial_fit(self, data: Trajectories) -> Self:
        """Add the data to the replay buffer, and train a new network on all of it."""
        task, rng = self.task, np.random.default_rng(self.rng)
        settings = replace(self.settings, discount=task.discount)
        if not isinstance(data, Trajectories) or not data.control or not data.n_steps:
            raise InputError("DQN needs treated data: simulate with policy=random_policy(task)")
        task.require_same_treatment(data.control, data.mode, "the data")
        checks.require_memory(16 * data.states.size, "these transitions", "Use fewer.")
        if self.genes and data.update != self._update:
            raise InputError(f"these data are {data.update}, but the earlier were {self._update}")
        data = data.reordered(self.genes or data.genes)
        spaces = gym.spaces.MultiBinary(len(data.genes)), gym.spaces.Discrete(len(task.actions))
        agent = Agent(*spaces, settings, rng)

        x, origins = signs(data.states), data.origins
        columns = task.columns(data.actions, "the data")
        undesirable = holds(task.undesirable, data.genes, data.states)[origins + 1]
        costs = task.state_cost * undesirable + task.action_costs[columns]
        self._batches.append((x[origins], columns, costs, x[origins + 1]))
        before, columns, costs, after = map(np.concatenate, zip(*self._batches, strict=True))
        rewards = ((costs.mean() - costs) / (costs.std() or 1)).astype(np.float32)
        memory = Transitions(before, columns, rewards, after, np.zeros(len(costs), bool))

        updates = self.updates or min(max(len(costs) // 10, 300), 10_000)
        rounds = -(-updates // settings.updates_per_round)
        shape = settings.updates_per_round, settings.batch_size
        for done in range(rounds):
            agent.update(memory.sample(len(costs), shape, rng), done / rounds)
        self.agent, self.genes, self._update = agent, data.genes, data.update
        return self

    @property
    def policy(self) -> NeuralPolicy:
        """The greedy policy. Its ``table()`` writes it out, for a small network."""
        if not self.genes:
            raise InputError("this learner has seen no data; call fit first")
        return greedy_policy(self.agent, self.task, self.genes, {})
