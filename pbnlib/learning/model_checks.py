"""Hold the drawn networks against the data (Chapter 11)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from ..dynamics.rule_map import successors
from ..dynamics.simulation import simulate
from ..model.logic import holds
from ..model.network import PBN
from ..model.policies import AnyPolicy
from ..model.states import state_bits, state_index
from ..model.trajectories import Trajectories
from .rule_sampling import Draws, Record

#: The predictive check reads this many of the latest steps, and a trial this many of its first.
CHECKED_STEPS, TRIAL_STEPS = 30_000, 2_000
#: A successor or a context is *rare* below this probability.
RARE = 0.04
#: A long record exposes any small flaw, so these shares of possible repeats, and of jumps, pass.
HARMLESS = np.array([0.01, 0.1])
N_REPLAYS = 20


def misfits(record: Record, draws: Draws, rng: np.random.Generator) -> bool:
    """The predictive check: whether the record has too many repeats, jumps or lasting flips.

    A replay takes each step again from its true state, by a drawn network, and reads the result.
    It leaves out the rare contexts, since those can imitate any jump.
    """
    net, path = draws.networks[-1], draws.path
    rows, x, _ = (part[-CHECKED_STEPS:] for part in path.steps())
    before = np.where(path.columns[rows - 1] >= 0, path.states[rows - 1], -1)
    weights = np.array(net.weights)
    common = weights >= RARE
    shares = tuple(weights[common] / weights[common].sum())
    net = replace(net, contexts=tuple(compress(net.contexts, common)), weights=shares)
    starts = np.tile(state_bits(x, net.n_genes), (N_REPLAYS, 1))
    ends = simulate(net, 1, rng=rng, start=starts, n_trajectories=len(starts)).states[1::2]
    wrong = state_bits(path.states ^ record.states, net.n_genes).mean(axis=0)
    read = state_index(ends ^ (rng.random(ends.shape) < wrong))
    real, out_of = _repeats_and_jumps(before, x, record.states[rows + 1])
    replays = [_repeats_and_jumps(before, x, y)[0] for y in np.split(read, N_REPLAYS)]
    by_chance = np.mean(replays, axis=0) + 3 * np.sqrt(np.var(replays, axis=0) + 1)
    return bool((real > by_chance + HARMLESS * out_of).any()) or _noise_piles_up(draws.networks, x)


def _noise_piles_up(networks: Sequence[PBN], x: np.ndarray) -> bool:
    """Whether the noisy genes are just those whose flips last, as they are if steps are skipped."""
    net, rates = networks[-1], np.array([each.perturbations for each in networks])
    free, table = rates.all(axis=0), successors(net)
    bits = (1 << np.arange(net.n_genes)[::-1])[free]
    lasting = [net.weights @ ((table[:, x] ^ table[:, x ^ bit]) & bit > 0).mean(1) for bit in bits]
    if len(bits) < 3 or np.ptp(lasting) < 0.5:
        return False
    (slope, _), errors = np.polyfit(lasting, rates.mean(axis=0)[free], 1, cov=True)
    return bool(slope > stdtrit(len(bits) - 2, 0.999) * errors[0, 0] ** 0.5)


def _repeats_and_jumps(before: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Two counts in the steps from x to y, and below them what ``HARMLESS`` is a share of.

    A step *repeats* if it does what was done last time after the same two states. We count the
    repeats beyond those of a shuffled record, which come from contexts that persist. A *jump* is a
    rare step that no single flip explains, as when noise has had unseen steps in which to spread.
    """
    x, y = x.astype(np.int64), y.astype(np.int64)
    _, pair, counts = np.unique(x << 32 | y, return_inverse=True, return_counts=True)
    alike, visits = counts[pair], np.bincount(x)[x]

    order = np.lexsort((before, x))
    again = (np.diff(x[order]) == 0) & (np.diff(before[order]) == 0)
    now, last_time = order[1:][again], order[:-1][again]
    repeats = (y[now] == y[last_time]) - (alike[now] - 1) / (visits[now] - 1)

    order = np.lexsort((-alike, x))
    usual = y[order[np.searchsorted(x[order], x)]]
    rare = alike < RARE * visits
    far = (np.bitwise_count(y ^ x) > 1) & (np.bitwise_count(y ^ usual) > 1)
    jumps = np.sqrt(alike[rare & far]).sum()  # chance seldom makes the same jump again
    return np.array([[repeats.sum(), jumps], [len(now), jumps]])


def worst_trial(
    trial: Trajectories,
    networks: Sequence[PBN],
    plan: AnyPolicy,
    undesirable: str,
    rng: np.random.Generator,
) -> float:
    """The share of undesirable readings that only 1 in 100 replays of this trial exceeds."""
    lengths, shares = np.diff(trial.bounds) - 1, []
    starts = np.tile(trial.states[trial.bounds[:-1]], (10, 1))
    observed = np.arange(lengths.max()) < lengths[:, None]
    for net in networks:
        replay = simulate(net, lengths.max(), plan, rng, start=starts, n_trajectories=len(starts))
        states = replay.states[replay.origins + 1]
        readings = states ^ (rng.random(states.shape) < plan.timing.misreading)
        bad = holds(undesirable, net.genes, readings).reshape(10, *observed.shape)
        shares.append(bad[:, observed].mean(axis=1))
    return float(np.quantile(shares, 0.99))
