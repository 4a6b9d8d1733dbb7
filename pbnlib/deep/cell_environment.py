"""A cell that moves among its neighbours, after Wang et al. (2018)."""

import math
from collections.abc import Callable, Collection
from typing import Any

import gymnasium as gym
import numpy as np

from ..cells.atlas import Embryo, load_atlas
from ..checks import InputError
from .environments import action_number

TICKS_PER_FRAME = 2
#: Micrometres a tick: the published two pixels a frame.
SPEED = 0.25
#: Micrometres within which a goal pays: the published 20 pixels.
REACH = 5.0
#: Centre distance over summed radii at which a collision is fatal, and at which it is free.
COLLISION = (0.4, 0.7)
#: The same two limits for the distance to the eggshell over the radius.
BOUNDARY = (0.5, 0.8)
PUBLISHED_RULES = ("collision", "boundary", "destination")

#: Row u is the unit vector of action u, at 45u degrees from the x axis.
DIRECTIONS = np.column_stack([f(np.arange(8) * np.pi / 4) for f in (np.cos, np.sin)])
_CIRCLE = np.exp(2j * np.pi * np.arange(360) / 360)


def at_ticks(frames: np.ndarray) -> np.ndarray:
    """Interpolate an array whose first axis is frames to one whose first axis is ticks."""
    ticks = np.repeat(frames, TICKS_PER_FRAME, axis=0)
    n_ticks = len(ticks) - TICKS_PER_FRAME + 1
    return np.mean([ticks[lag : lag + n_ticks] for lag in range(TICKS_PER_FRAME)], axis=0)


class CellMovementEnv(gym.Env):
    """Steer one cell in the plane while its neighbours replay their tracks.

    An action moves the cell 0.25 µm in one of 8 directions; its depth follows the data. An
    episode lasts 44 ticks. The clock is observed, so the last tick terminates it.

    The 13 observations are the clock, from -1 to 1, and six vectors in the plane: to the
    destination, from the start, the neighbours' drift so far, their drift still to come, their
    push, and the position in the egg. The cell's own recorded path is never observed.

    Parameters
    ----------
    embryo
        An embryo, or a function from a random generator to a new one for each episode. By
        default, draws from the book's atlas.
    rules
        The rewards to add up at each tick:

        - ``"collision"``: for each neighbour, 0 when the centres are 0.7 of the summed radii
          apart, falling to -1 at 0.4. Any closer ends the episode with -10.
        - ``"boundary"``: the same for the distance to the eggshell, from 0.8 to 0.5 radii.
        - ``"destination"``: 20 at the destination, falling to 0 at 5 µm from it.
        - ``"path"``: the same about the cell's recorded position at this tick. This rule is
          ours; the other three are the published model.

    Examples
    --------
    >>> from pbnlib.deep.cell_environment import CellMovementEnv
    >>> env = CellMovementEnv()
    >>> observation, _ = env.reset(seed=0)
    >>> start = env.position
    >>> _ = env.step(4)
    >>> (env.position - start).round(2) + 0
    array([-0.25,  0.  ])
    """

    def __init__(
        self,
        embryo: Embryo | Callable[[np.random.Generator], Embryo] | None = None,
        rules: Collection[str] = PUBLISHED_RULES,
    ) -> None:
        known = (*PUBLISHED_RULES, "path")
        if not set(rules) <= set(known):
            raise InputError(f"rules must be a collection from {known}, not {rules!r}")
        self.rules = frozenset(rules)
        self._source = load_atlas().draw if embryo is None else embryo
        self.action_space = gym.spaces.Discrete(len(DIRECTIONS))
        self.observation_space = gym.spaces.Box(-20, 20, (13,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Put the cell at its recorded start, in a new embryo if they are drawn."""
        super().reset(seed=seed)
        self.embryo = self._source(self.np_random) if callable(self._source) else self._source
        tracks = at_ticks(self.embryo.positions)
        self.recorded_path = tracks[:, 0, :2]
        self.tick, self.n_ticks = 0, len(tracks) - 1
        self.position = self.recorded_path[0]

        self._neighbours = tracks[:, 1:, :2]
        self._depth_squared = (tracks[:, 1:, 2] - tracks[:, :1, 2]) ** 2
        length, width, _ = self.embryo.shell
        self._outline = length * _CIRCLE.real + 1j * width * _CIRCLE.imag
        weights = np.exp(-(self.separations(0, self.position) ** 2))
        self._drift = weights @ (self._neighbours - self._neighbours[0]) / weights.sum()
        return self._observe(self.separations(0, self.position)), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Move one tick. ``info["fatal"]`` says whether a rule ended the episode."""
        action = action_number(action, len(DIRECTIONS))
        if self.tick == self.n_ticks:
            raise InputError("the episode is over; call reset")
        self.tick += 1
        self.position = self.position + SPEED * DIRECTIONS[action]
        separations = self.separations(self.tick, self.position)

        reward, fatal = 0.0, False
        if "collision" in self.rules:
            reward += np.interp(separations, COLLISION, (-1, 0)).sum()
            fatal |= bool(separations.min() < COLLISION[0])
        if "boundary" in self.rules:
            clearance = self.clearance(self.position)
            reward += np.interp(clearance, BOUNDARY, (-1, 0))
            fatal |= clearance < BOUNDARY[0]
        if "destination" in self.rules:
            reward += self._pay(self.embryo.destination)
        if "path" in self.rules:
            reward += self._pay(self.recorded_path[self.tick])
        over = fatal or self.tick == self.n_ticks
        reward = -10.0 if fatal else float(reward)
        return self._observe(separations), reward, over, False, {"fatal": fatal}

    def separations(self, tick: int, position: np.ndarray) -> np.ndarray:
        """Distances from this position (µm) to each neighbour, over their summed radii."""
        in_plane = ((self._neighbours[tick] - position) ** 2).sum(axis=1)
        return np.sqrt(in_plane + self._depth_squared[tick]) / self.embryo.contact

    def clearance(self, position: np.ndarray) -> float:
        """Distance from this position (µm) to the eggshell, in cell radii; negative outside."""
        distance = np.abs(self._outline - complex(*position)).min() / self.embryo.radii[0]
        return float(distance if math.hypot(*position / self.embryo.shell[:2]) < 1 else -distance)

    def _pay(self, goal: np.ndarray) -> float:
        return 20 * max(0.0, 1 - math.dist(goal, self.position) / REACH)

    def _observe(self, separations: np.ndarray) -> np.ndarray:
        overlaps = np.maximum(1 - separations, 0)
        vectors = (
            self.embryo.destination - self.position,
            self.position - self.recorded_path[0],
            self._drift[self.tick],
            self._drift[-1] - self._drift[self.tick],
            overlaps @ (self.position - self._neighbours[self.tick]),
            self.position / 10,
        )
        # Halving micrometres keeps the inputs near 1, where a network learns fastest.
        clock = 2 * self.tick / self.n_ticks - 1
        observation = np.concatenate([[2 * clock], *vectors], dtype=np.float32) / 2
        return observation.clip(-20, 20)
