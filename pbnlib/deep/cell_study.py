"""Score learned and hand-made predictions of a cell's path, on embryos that they have not seen."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from gymnasium.wrappers import TransformReward

from ..cells.atlas import Atlas, Embryo, build_atlas
from ..checks import InputError, Seed, count
from ..running import progress_bar
from .agent import Agent
from .cell_environment import (
    COLLISION,
    DIRECTIONS,
    PUBLISHED_RULES,
    TICKS_PER_FRAME,
    CellMovementEnv,
    at_ticks,
)
from .dqn import train_dqn
from .settings import Settings

#: The agents that the study compares, by the rules that reward them.
AGENTS = {
    "DQN, no destination rule": ("collision", "boundary"),
    "DQN, published rules": PUBLISHED_RULES,
    "DQN, path rule": ("collision", "boundary", "path"),
}
#: Chosen on embryos drawn from the atlas. The discount is the published 0.95 over five ticks.
SETTINGS = Settings(steps=30_000, discount=0.77, epsilon_end=0.1)
#: Rewards are multiplied by this in training, to keep action values near the network's scale.
REWARD_SCALE = 0.05
#: A cell has arrived when it is this many micrometres from its recorded last position.
ARRIVAL = 1.0


def train_cell(
    atlas: Atlas,
    rules: Collection[str] = PUBLISHED_RULES,
    *,
    aim_at_target: bool = False,
    settings: Settings = SETTINGS,
    rng: Seed = None,
) -> Agent:
    """Train a DQN, rewarded as in `CellMovementEnv`, on a fresh draw from the atlas each episode.

    With ``aim_at_target``, destinations are estimated by `Atlas.aim_at_target`. The agent's
    history and action values are in rewards times ``REWARD_SCALE``.
    """

    def draw(rng: np.random.Generator) -> Embryo:
        return atlas.aim_at_target(atlas.draw(rng)) if aim_at_target else atlas.draw(rng)

    env: Any = TransformReward(CellMovementEnv(draw, rules), lambda r: REWARD_SCALE * float(r))
    return train_dqn(env, settings, rng=rng, progress=False)


def follow(embryo: Embryo, policy: Callable[[np.ndarray], int]) -> np.ndarray:
    """The path (ticks, 2) under a function from observation to action, despite any collision."""
    env = CellMovementEnv(embryo, rules=())
    observation, _ = env.reset()
    path = [env.position]
    for _ in range(env.n_ticks):
        observation, *_ = env.step(policy(observation))
        path.append(env.position)
    return np.array(path)


def baseline_paths(atlas: Atlas, embryo: Embryo, rng: Seed = None) -> dict[str, np.ndarray]:
    """Predictions that need no training: an array (ticks, 2) for each method.

    ``standing still``, ``random walk`` and ``mean path`` (the atlas's, moved to this start) are
    told only the start. Three more are told the destination too: ``straight`` heads there at full
    speed, ``paced line`` arrives on the last tick, and ``pinned mean path`` is bent to end there.
    """
    start = embryo.positions[0, 0, :2]
    mean = start + at_ticks(atlas.mean[:, 0, :2] - atlas.mean[0, 0, :2])
    progress = np.linspace(0, 1, len(mean))[:, None]
    return {
        "standing still": np.tile(start, (len(mean), 1)),
        "random walk": _random_walk(embryo, np.random.default_rng(rng)),
        "straight": follow(embryo, lambda seen: int(np.argmax(DIRECTIONS @ seen[1:3]))),
        "paced line": start + progress * (embryo.destination - start),
        "mean path": mean,
        "pinned mean path": mean + progress * (embryo.destination - mean[-1]),
    }


def score_path(embryo: Embryo, path: np.ndarray) -> dict[str, Any]:
    """Compare a path (ticks, 2) with the one that the embryo's cell took.

    Returns
    -------
    dict
        ``error``: the mean distance in µm between the two at equal ticks, after the start.
        ``arrival``: the frame at which it first comes within 1 µm of the recorded end, or NaN.
        ``collisions``: the ticks at which the collision rule charges anything.
        ``fatal``: whether the collision rule would have ended the episode.
        ``remaining``: its distance from the recorded end at each frame.
    """
    env = CellMovementEnv(embryo)
    env.reset()
    if np.shape(path) != env.recorded_path.shape or not np.isfinite(path).all():
        raise InputError(f"a path must be finite, with shape {env.recorded_path.shape}")
    remaining = np.linalg.norm(path - env.recorded_path[-1], axis=1)
    arrived = np.flatnonzero(remaining <= ARRIVAL)
    nearest = np.array([env.separations(t, path[t]).min() for t in range(1, len(path))])
    return {
        "error": float(np.linalg.norm(path - env.recorded_path, axis=1)[1:].mean()),
        "arrival": arrived[0] / TICKS_PER_FRAME if len(arrived) else np.nan,
        "collisions": int((nearest < COLLISION[1]).sum()),
        "fatal": bool((nearest < COLLISION[0]).any()),
        "remaining": remaining[::TICKS_PER_FRAME],
    }


def compare(
    atlas: Atlas,
    embryos: Mapping[Any, Embryo],
    agents: Mapping[str, Sequence[Agent]],
    n_walks: int = 20,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Score the recorded path, the baselines and each method's agents on each named embryo.

    Returns a row for each ``embryo``, ``method`` and ``run``, with the columns of `score_path`.
    A run is one of a method's agents, or one of ``n_walks`` random walks.
    """
    rng = np.random.default_rng(rng)
    rows = []
    for name, embryo in embryos.items():
        paths = {"observed": [at_ticks(embryo.positions[:, 0, :2])]}
        paths |= {method: [path] for method, path in baseline_paths(atlas, embryo).items()}
        paths["random walk"] = [_random_walk(embryo, rng) for _ in range(n_walks)]
        paths |= {method: [follow(embryo, a.act) for a in runs] for method, runs in agents.items()}
        rows += [
            {"embryo": name, "method": method, "run": run, **score_path(embryo, path)}
            for method, runs in paths.items()
            for run, path in enumerate(runs)
        ]
    return pd.DataFrame(rows)


def _random_walk(embryo: Embryo, rng: np.random.Generator) -> np.ndarray:
    return follow(embryo, lambda _: int(rng.integers(len(DIRECTIONS))))


def approach(scores: pd.DataFrame) -> pd.DataFrame:
    """From `compare`: the ``mean`` and ``std`` over embryos of the distance still to go.

    Each embryo counts once, with its runs averaged. There is a row for each method and frame.
    """
    index = pd.MultiIndex.from_frame(scores[["method", "embryo"]])
    curves = pd.DataFrame(scores["remaining"].tolist(), index).rename_axis(columns="frame")
    by_embryo = curves.groupby(["method", "embryo"], sort=False).mean().stack()
    return by_embryo.groupby(["method", "frame"], sort=False).agg(["mean", "std"]).reset_index()


def study(
    atlas: Atlas, embryos: Mapping[Any, Embryo], n_seeds: int = 3, settings: Settings = SETTINGS
) -> pd.DataFrame:
    """Train each of ``AGENTS`` ``n_seeds`` times on the atlas, and `compare` them on the embryos.

    The column ``destination`` says what the methods were told: the cell's ``"observed"`` last
    position, or an ``"estimated"`` one from the target cell. Scores always use the observed one.
    """
    seeds, tables = range(count(n_seeds, "n_seeds", 1)), []
    for destination, aim in (("observed", False), ("estimated", True)):
        told = {name: atlas.aim_at_target(e) if aim else e for name, e in embryos.items()}
        agents = {
            method: [
                train_cell(atlas, rules, aim_at_target=aim, settings=settings, rng=seed)
                for seed in seeds
            ]
            for method, rules in AGENTS.items()
        }
        tables.append(compare(atlas, told, agents).assign(destination=destination))
    return pd.concat(tables, ignore_index=True)


def leave_one_out(
    embryos: Mapping[str, pd.DataFrame],
    n_seeds: int = 3,
    settings: Settings = SETTINGS,
    **atlas_options: Any,
) -> pd.DataFrame:
    """Run `study` on each real embryo, with an atlas built from the others alone.

    The embryos and options are those of `pbnlib.cells.atlas.build_atlas`. Each agent is trained
    ``n_seeds`` times, and there is a row for each embryo, method, run and kind of destination.

    Examples
    --------
    >>> from pbnlib.deep.cell_study import leave_one_out
    >>> from pbnlib.cells.embryos import read_nuclei
    >>> scores = leave_one_out({k: read_nuclei(f"{k}.zip") for k in "abc"})  # doctest: +SKIP
    """
    if len(embryos) < 2:
        raise InputError(f"leaving one out needs at least two embryos, not {len(embryos)}")
    tables = []
    with progress_bar("leaving one out", len(embryos), "embryos") as advance:
        for name in embryos:
            atlas = build_atlas({k: v for k, v in embryos.items() if k != name}, **atlas_options)
            tables.append(study(atlas, {name: atlas.place(embryos[name])}, n_seeds, settings))
            advance()
    return pd.concat(tables, ignore_index=True)
