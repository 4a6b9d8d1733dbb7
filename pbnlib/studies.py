"""Compare learners with the optimum over networks, seeds and amounts of data."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.special import stdtrit

from . import checks
from .checks import InputError
from .control.planning import optimal_policy
from .control.scoring import evaluate
from .dynamics.simulation import simulate
from .learning.learner import Learner
from .model.network import PBN
from .model.policies import AnyPolicy, random_policy
from .model.starts import Start
from .model.task import Task
from .model.trajectories import Trajectories
from .running import progress_bar

_SEEDS_A_JOB = 10
_NO_GAIN = 1e-8  # a shift that the solvers cannot tell from 0


def compare_learners(
    networks: PBN | Iterable[PBN] | Mapping[Any, PBN],
    task: Task,
    learners: Mapping[str, Learner | Callable[[Task], Learner] | AnyPolicy | None],
    durations: Sequence[int],
    n_seeds: int = 1,
    rng: checks.Seed = 0,
    n_jobs: int | None = None,
    start: Start = None,
) -> pd.DataFrame:
    """Score every learner exactly after each duration, on every network and data seed.

    For each network and seed there is one untreated time course and one treated at random. Each
    learner is fitted afresh to the first steps of the one that it needs, so comparisons are paired.
    The table does not depend on the number of workers. A learner that cannot serve the task, such
    as one that only watches when the control gene is an input, raises its own error.

    Parameters
    ----------
    networks
        One network, several, or a dict that names them.
    learners
        Names and learners: anything with ``fit``, ``policy`` and ``needs_treatment``, or a class or
        function that makes one from the task. A policy, or None for no control, is a baseline:
        it learns nothing, and has the same score in all rows of a network.
    durations
        The amounts of data, in steps.
    n_seeds
        The pairs of time courses for each network.
    n_jobs
        As in joblib: -1 uses all cores. ``joblib.parallel_config`` selects a cluster.
    start
        Where the time courses begin, and as in :func:`evaluate`.

    Returns
    -------
    DataFrame
        A row for each ``network``, ``seed``, ``learner`` and ``steps``, with the ``gap`` (the
        ``optimal_shift`` less the learner's ``shift``), ``undesirable_mass``, ``untreated_mass``,
        ``treatment_rate``, and whether it is a ``baseline``. ``gap_share`` is the gap over the
        optimal shift: 0 for the optimum, 1 for no control, and NaN where control gains nothing.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "B"}, perturbation=0.1)
    >>> learners = {"MFPT": pbn.MFPTLearner, "Q-learning": pbn.QLearner, "no control": None}
    >>> table = pbn.compare_learners(net, pbn.Task("A", control="B"), learners, [10_000])
    >>> table[["learner", "steps", "gap_share"]]
          learner  steps  gap_share
    0        MFPT  10000        0.0
    1  Q-learning  10000        0.0
    2  no control  10000        1.0
    """
    if not isinstance(networks, Mapping):
        networks = dict(enumerate([networks] if isinstance(networks, PBN) else networks))
    if not all(isinstance(net, PBN) for net in networks.values()):
        raise InputError("each network must be a PBN; read_network makes one from a file")
    if not isinstance(durations, Iterable):
        raise InputError(f"durations must be a list of numbers of steps, got {durations!r}")
    steps = sorted({checks.count(duration, "each duration", 1) for duration in durations})
    seeds = range(checks.count(n_seeds, "n_seeds", 1))
    if not (networks and steps and isinstance(learners, Mapping) and learners):
        raise InputError("a study needs a network, a duration and a dict from names to learners")
    entropy = int(np.random.default_rng(rng).integers(2**63))
    trials = joblib.delayed(partial(_trials, task, learners, steps, start))
    jobs = [
        trials(name, net, seeds[i : i + _SEEDS_A_JOB], (entropy, position))
        for position, (name, net) in enumerate(networks.items())
        for i in seeds[::_SEEDS_A_JOB]
    ]
    # The multiprocessing backend hands over its results only when all are ready.
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    rows = []
    with progress_bar("study", len(jobs), unit="jobs") as advance:
        for result in joblib.Parallel(n_jobs, return_as="generator" if streams else "list")(jobs):
            rows += result
            advance()
    table = pd.DataFrame(rows)
    gain = table["optimal_shift"]
    return table.assign(gap_share=table["gap"] / gain.where(gain > _NO_GAIN))


def mean_interval(table: pd.DataFrame, by: str | Sequence[str], value: str = "gap") -> pd.DataFrame:
    """The mean of a column in each group, with Student's 95% interval. NaN is left out.

    The rows of a group must be independent, so average over the seeds of each network first when
    there are several of both. The result has a row a group: its ``mean``, the interval's ``low``
    and ``high``, and its size ``n``.

    Parameters
    ----------
    table
        A row an observation, as from :func:`compare_learners`.
    by, value
        The columns that define the groups, and the column to average.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"learner": ["MFPT"] * 3, "gap": [0.1, 0.2, 0.3]})
    >>> pbn.mean_interval(table, "learner").round(3)
             mean    low   high  n
    learner
    MFPT      0.2 -0.048  0.448  3
    """
    groups = table.groupby(by if isinstance(by, str) else list(by), sort=False)[value]
    mean, n = groups.mean(), groups.count()
    half = groups.sem() * stdtrit(n - 1, 0.975)
    return pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half, "n": n})


def _trials(
    task: Task,
    learners: Mapping[str, Any],
    durations: list[int],
    start: Start,
    name: Any,
    net: PBN,
    seeds: range,
    entropy: tuple[int, int],
) -> list[dict[str, Any]]:
    net = net.replace()  # the copy's tables are freed with it, however many networks there are
    best = evaluate(net, task, optimal_policy(net, task), start)
    baselines = {
        label: evaluate(net, task, given, start)
        for label, given in learners.items()
        if given is None or isinstance(given, AnyPolicy)
    }

    @lru_cache(2)
    def course(seed: int, treated: bool) -> Trajectories:
        policy = random_policy(task) if treated else None
        return simulate(net, durations[-1], policy, (*entropy, seed, treated), start=start)

    rows = []
    for seed, label, steps in product(seeds, learners, durations):
        if (score := baselines.get(label)) is None:
            learner = _fresh(label, learners[label], task)
            learner.fit(course(seed, bool(learner.needs_treatment)).head(steps))
            score = evaluate(net, task, learner.policy, start)
        trial = {"network": name, "seed": seed, "learner": label, "steps": steps}
        gap = {"gap": best.shift - score.shift, "optimal_shift": best.shift}
        rows.append(trial | gap | vars(score) | {"baseline": label in baselines})
    return rows


def _fresh(label: str, given: Any, task: Task) -> Learner:
    makes_one = isinstance(given, type) or (callable(given) and not hasattr(given, "fit"))
    learner = given(task) if makes_one else copy.deepcopy(given)
    if not (hasattr(learner, "fit") and hasattr(learner, "needs_treatment")):
        raise InputError(
            f"learner {label!r} needs fit, policy, and needs_treatment (True or False)"
        )
    if getattr(learner, "task", task).undesirable != task.undesirable:
        raise InputError(f"learner {label!r} was made for another undesirable set than the task's")
    return learner
