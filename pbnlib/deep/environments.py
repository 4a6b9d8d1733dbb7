"""The maze and the control of a gene network, as Gymnasium environments.

As in Gymnasium, ``reset`` returns the first observation and a dict of information, and ``step``
takes an action's number and returns the observation, the reward, terminated, truncated and a dict.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from .. import checks
from ..checks import InputError
from ..dynamics.population import Population
from ..maze import Maze
from ..model.logic import holds, parse_condition
from ..model.network import PBN
from ..model.neural_policy import NeuralPolicy, signs
from ..model.problem import require_problem
from ..model.starts import Start, draw_cells
from ..model.task import Task
from .agent import Agent

FRAME_SIZE, FRAMES = 84, 4


def action_number(action: Any, n_actions: int) -> int:
    """One of an environment's actions as a plain number, after checking it."""
    if np.ndim(action) or action not in range(n_actions):
        raise InputError(f"an action is one number from 0 to {n_actions - 1}, got {action!r:.60}")
    return int(action)


class _TimeLimitedEnv(gym.Env):
    """Counts steps, and truncates an episode after ``max_steps`` of them."""

    def __init__(self, max_steps: int) -> None:
        self.max_steps = checks.count(max_steps, "max_steps", 1)
        self._steps: int | None = None

    def _begin(self, seed: int | None) -> None:
        super().reset(seed=seed)
        self._steps = 0

    def _out_of_time(self) -> bool:
        if self._steps is None:
            raise gym.error.ResetNeeded("Call reset before step.")
        self._steps += 1
        return self._steps >= self.max_steps


class MazeEnv(_TimeLimitedEnv):
    """A :class:`~pbnlib.Maze` whose observation is the number of the mouse's cell.

    Parameters
    ----------
    maze
        By default ``Maze()``.
    random_start
        Start each episode in a uniformly drawn cell without food, not at the maze's start.
    max_steps
        Episodes are truncated after this many steps.

    Examples
    --------
    >>> from pbnlib.deep import MazeEnv
    >>> env = MazeEnv(pbn.Maze("MC"))
    >>> env.reset(seed=0), env.step(1)
    ((0, {}), (1, 1.0, True, False, {}))
    """

    def __init__(
        self, maze: Maze | None = None, *, random_start: bool = False, max_steps: int = 50
    ) -> None:
        super().__init__(max_steps)
        self.maze = maze or Maze()
        self._starts = np.flatnonzero(~self.maze.terminal) if random_start else [self.maze.start]
        self.observation_space: gym.Space = gym.spaces.Discrete(self.maze.n_states)
        self.action_space = gym.spaces.Discrete(len(self.maze.actions))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Begin an episode; ``options={"state": x}`` begins it in state x."""
        self._begin(seed)
        self.state = int((options or {}).get("state", self.np_random.choice(self._starts)))
        if not 0 <= self.state < self.maze.n_states:
            raise InputError(f"the maze has no state {self.state}")
        return self.state, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        """Move the mouse."""
        truncated = self._out_of_time()
        action = action_number(action, len(self.maze.actions))
        self.state, reward, terminated = self.maze.step(self.state, action, self.np_random)
        return self.state, reward, terminated, truncated, {}


class PixelMazeEnv(MazeEnv):
    """The maze seen from above: the last four grey frames of 84 by 84 pixels, newest last.

    The parameters are those of :class:`MazeEnv`. An episode begins with four equal frames.

    Examples
    --------
    >>> from pbnlib.deep import PixelMazeEnv
    >>> PixelMazeEnv().reset(seed=0)[0].shape
    (84, 84, 4)
    """

    def __init__(
        self, maze: Maze | None = None, *, random_start: bool = False, max_steps: int = 50
    ) -> None:
        super().__init__(maze, random_start=random_start, max_steps=max_steps)
        if max(self.maze.walls.shape) > FRAME_SIZE:
            raise InputError(f"a frame has room for at most {FRAME_SIZE} rows and columns")
        self.observation_space = gym.spaces.Box(0, 255, (FRAME_SIZE, FRAME_SIZE, FRAMES), np.uint8)
        self._background = np.full(self.maze.walls.shape, 40, np.uint8)
        brightness = np.where(self.maze.terminal, 80 + 80 * self.maze.food, 0)
        self._background[~self.maze.walls] = brightness
        self._rows, self._columns = (
            np.arange(FRAME_SIZE) * side // FRAME_SIZE for side in self.maze.walls.shape
        )

    def _frame(self) -> np.ndarray:
        grey = self._background.copy()
        grey[self.maze.cells[self.state]] = 255
        return grey[self._rows][:, self._columns]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Begin an episode; ``options={"state": x}`` begins it in state x."""
        super().reset(seed=seed, options=options)
        self._frames = [self._frame()] * FRAMES
        return np.stack(self._frames, axis=2), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        """Move the mouse, and add a frame."""
        _, reward, terminated, truncated, info = super().step(action)
        self._frames = [*self._frames[1:], self._frame()]
        return np.stack(self._frames, axis=2), reward, terminated, truncated, info


class PBNControlEnv(_TimeLimitedEnv):
    """Treat a gene network of any size, step by step.

    The observation is the gene values; the context stays hidden. Action i is ``task.actions[i]``,
    and the reward is minus the task's cost. An episode is truncated, and never terminates.
    Pass ``task.discount`` on to :class:`Settings`.

    Parameters
    ----------
    start
        As in :func:`~pbnlib.simulate`, and drawn anew for each episode; by default uniform.
    max_steps
        Episodes are truncated after this many steps.

    Examples
    --------
    >>> from pbnlib.deep import PBNControlEnv
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"})
    >>> env = PBNControlEnv(net, pbn.Task("A", control="B"), start={"B": 0})
    >>> _ = env.reset(seed=0)
    >>> env.step(1)
    (array([1, 1], dtype=int8), -5.001, False, False, {'undesirable': True})
    """

    def __init__(self, net: PBN, task: Task, *, start: Start = None, max_steps: int = 100) -> None:
        require_problem(net, task)
        super().__init__(max_steps)
        self.net, self.task, self.start = net, task, start
        self.observation_space = gym.spaces.MultiBinary(net.n_genes)
        self.action_space = gym.spaces.Discrete(len(task.actions))
        inputs = parse_condition(task.undesirable, net.genes).inputs
        self._watched = np.array(checks.positions(inputs, net.genes), int)
        self._verdicts: dict[bytes, bool] = {}
        self._draw_starts()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Begin an episode; ``options={"state": x}`` begins it from x, given like ``start``."""
        self._begin(seed)
        if seed is not None or not self._starts:
            self._draw_starts()
        genes, context = self._starts.pop()
        if "state" in (options := options or {}):
            (genes,), (context,) = draw_cells(self.net, options["state"], 1, self.np_random)
        self._cell = Population(self.net, genes[None], context[None], self.np_random)
        return genes.astype(np.int8), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        """Treat, and let the network take one step."""
        action = action_number(action, len(self.task.actions))
        truncated = self._out_of_time()
        self._cell.step(self.task, self.task.actions[action, None])
        (genes,) = self._cell.states
        # Evaluating the condition is slow beside the step, and few of its cases ever occur.
        if (case := genes[self._watched].tobytes()) not in self._verdicts:
            self._verdicts[case] = bool(holds(self.task.undesirable, self.net.genes, genes))
        undesirable = self._verdicts[case]
        cost = self.task.state_cost * undesirable + self.task.action_costs[action]
        return genes.astype(np.int8), -float(cost), False, truncated, {"undesirable": undesirable}

    def policy(self, agent: Agent) -> NeuralPolicy:
        """The greedy policy of an agent trained here, to simulate, evaluate or save.

        It reads the genes that are not fixed, by name.
        """
        return greedy_policy(agent, self.task, self.net.genes, self.net.fixed_values)

    def _draw_starts(self) -> None:
        """Reading ``start`` takes longer than a short episode, so draw for many at once."""
        cells = draw_cells(self.net, self.start, 256, self.np_random)
        starts = list(zip(*cells, strict=True))
        self._starts = [starts[i] for i in self.np_random.permutation(len(starts))]


def greedy_policy(
    agent: Agent, task: Task, genes: Sequence[str], fixed: Mapping[str, int]
) -> NeuralPolicy:
    """The policy of an agent that observes these genes. The fixed ones become part of a bias."""
    checks.instance(agent, Agent, "the agent")
    if (agent.network.input_shape, agent.network.n_actions) != ((len(genes),), len(task.actions)):
        raise InputError(f"{agent} does not fit {len(genes)} genes and {len(task.actions)} actions")
    weights, biases = map(list, zip(*agent.weights, strict=True))
    free = [gene for gene in genes if gene not in fixed]
    biases[0] = biases[0] + signs(list(fixed.values())) @ weights[0][checks.positions(fixed, genes)]
    weights[0] = weights[0][checks.positions(free, genes)]
    return NeuralPolicy(weights, biases, free, task.actions, task.control, task.mode)
