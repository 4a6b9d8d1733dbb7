"""Infer networks from snapshots, by taking the observed profiles as fixed points."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..model.network import PBN
from ..model.rules import Rule
from ..model.states import gene_rows, state_bits, state_index
from .rule_search import MAX_TRIES, Demands, anneal, draw_context, settle

MAX_GENES = 16
_MAX_TRANSIENT = 16


def network_with_attractors(
    fixed_points: ArrayLike,
    genes: Sequence[str],
    n_inputs: int = 3,
    max_transient: int = 16,
    rng: checks.Seed = None,
) -> PBN:
    """Draw a Boolean network whose attractors are exactly the given rows of gene values.

    Each gene gets ``n_inputs`` other genes on which the ``fixed_points`` do not contradict each
    other. The table entries that they force are filled in, and the rest at random. The draw is
    repeated until every state reaches one of the fixed points within ``max_transient`` steps.

    Raises
    ------
    ValueError
        If no choice of inputs allows these fixed points.
    NotConvergedError
        If 5,000 draws all fail.

    Examples
    --------
    >>> net = pbn.network_with_attractors([[0, 0, 1], [1, 1, 0]], ["A", "B", "C"], 2, rng=0)
    >>> [attractor.states for attractor in pbn.attractors(net)]
    [(1,), (6,)]
    """
    genes = checks.gene_names(genes)
    points = gene_rows(fixed_points, genes)
    if not len(points):
        raise InputError("fixed_points needs at least one row")
    _require_size(len(genes), n_inputs)
    inputs, tables, _ = _draw(points, genes, n_inputs, max_transient, np.random.default_rng(rng))
    return PBN.from_rules(_rules(genes, inputs, tables))


def infer_from_attractors(
    profiles: pd.DataFrame,
    n_contexts: int = 10,
    n_inputs: int = 3,
    perturbation: float = 0.01,
    n_candidates: int = 200,
    max_fixed_points: int = 5,
    rng: checks.Seed = None,
    *,
    n_moves: int = 30_000,
    shared: ArrayLike | None = None,
) -> PBN:
    """Infer a PBN whose steady state resembles binary snapshots.

    Every attractor of every context is a fixed point and an observed profile. The search starts
    from ``n_candidates`` such contexts drawn at random, and greedily picks those that bring the
    steady state closest to the profiles' frequencies, in total variation. It then changes one rule
    at a time, by simulated annealing, to make the profiles likely under the steady state.

    A close fit does not identify the network: other seeds fit as well with other wiring. The
    network's contexts weigh the same, q is 1, and noise acts instead of the rules.

    Parameters
    ----------
    profiles
        A row a sample and a column a gene, as from :func:`binarize`. The limit is 16 genes, and
        each gene doubles the time.
    n_inputs
        The most genes that a rule reads. No gene reads itself.
    perturbation
        The chance that noise flips a gene in a step.
    max_fixed_points
        The most that a context has.
    n_moves
        The changes of a rule to try. With 0 the greedy choice is returned.
    shared
        Rows of gene values: observed profiles that every context must have as fixed points.

    Examples
    --------
    >>> profiles = pbn.melanoma_profiles()
    >>> pbn.infer_from_attractors(profiles, n_contexts=2, n_candidates=4, n_moves=100, rng=0)
    PBN(10 genes, 2 contexts, q = 1, p = 0.01, noise 'instead')
    """
    if not isinstance(profiles, pd.DataFrame):
        raise InputError("profiles needs the genes' names: pass pd.DataFrame(rows, columns=genes)")
    if not 1 <= n_contexts <= n_candidates or max_fixed_points < 1 or profiles.empty:
        raise InputError("this needs a profile, a fixed point, and a candidate for each context")
    if not (p := checks.number(perturbation, "perturbation", 1)) > 0:
        raise InputError("this needs a perturbation above 0")
    genes, n_moves = checks.gene_names(profiles.columns), checks.count(n_moves, "n_moves")
    _require_size(len(genes), n_inputs)
    observed = np.bincount(state_index(profiles), minlength=2 ** len(genes)) / len(profiles)
    common = np.empty(0, np.int64)
    if shared is not None:
        common = np.unique(state_index(gene_rows(shared, genes)))
    if len(common) > max_fixed_points or not observed[common].all():
        raise InputError("shared needs observed profiles, and at most max_fixed_points of them")
    demands = Demands(observed, common, int(max_fixed_points), _MAX_TRANSIENT)
    generator = np.random.default_rng(rng)

    pool = _candidates(demands, genes, n_inputs, n_candidates, generator)
    inputs, tables, nexts = map(np.array, zip(*pool, strict=True))
    chosen = _greedy_choice(nexts, observed, p, n_contexts)
    inputs, tables = inputs[chosen], tables[chosen]
    if n_moves:
        anneal(inputs, tables, nexts[chosen].T.copy(), demands, p, n_moves, generator)
    contexts = [_rules(genes, *context) for context in zip(inputs, tables, strict=True)]
    return PBN.from_rules(contexts, None, 1.0, p, "instead")


def _require_size(n: int, n_inputs: int) -> None:
    if n > MAX_GENES or checks.count(n_inputs, "n_inputs", 1) >= n:
        raise InputError(f"this needs more genes than n_inputs and at most {MAX_GENES}, got {n}")


def _rules(genes: Sequence[str], inputs: np.ndarray, tables: np.ndarray) -> dict[str, Rule]:
    names = np.array(genes)[inputs].tolist()
    return dict(zip(genes, map(Rule.from_table, names, tables), strict=True))


def _draw(
    points: np.ndarray,
    genes: Sequence[str],
    n_inputs: int,
    max_transient: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """The inputs, tables and nexts of a network with just these attractors."""
    n = len(genes)
    input_sets = np.array(list(combinations(range(n), n_inputs)))
    rows = state_index(points[:, input_sets])  # the table row that each fixed point reads
    same_row = rows[:, None] == rows[None]
    usable = np.empty((n, len(input_sets)), bool)
    for g, gene in enumerate(genes):
        clash = same_row[points[:, None, g] != points[None, :, g]].any(axis=0)
        usable[g] = ~clash & (input_sets != g).all(axis=1)
        if not usable[g].any():
            raise InputError(f"no {n_inputs} other genes determine {gene!r} here")
    states = state_index(points)
    shares = np.bincount(states, minlength=2**n) / len(states)
    demands = Demands(shares, states, len(states), checks.count(max_transient, "max_transient"))
    if drawn := draw_context(input_sets, usable, demands, generator):
        return drawn
    raise checks.NotConvergedError(f"{MAX_TRIES:,} draws all had other cycles or long transients")


def _candidates(
    demands: Demands,
    genes: Sequence[str],
    n_inputs: int,
    n_candidates: int,
    generator: np.random.Generator,
) -> list[tuple[np.ndarray, ...]]:
    """Contexts that each fix the shared profiles and some others, drawn by their frequency."""
    shared, odds = demands.shared, demands.frequencies.copy()
    most = min(demands.max_fixed_points, int(np.count_nonzero(odds)))
    odds[shared] = 0
    pool: list[tuple[np.ndarray, ...]] = []
    failures = 0
    while len(pool) < n_candidates:
        states, size = shared, generator.integers(max(min(2, most), len(shared)), most + 1)
        if n_more := size - len(shared):
            more = generator.choice(len(odds), n_more, replace=False, p=odds / odds.sum())
            states = np.append(shared, more)
        try:
            points = state_bits(states, len(genes))
            pool.append(_draw(points, genes, n_inputs, demands.max_transient, generator))
        except (ValueError, checks.NotConvergedError):
            if (failures := failures + 1) > 20 * (1 + len(pool)):
                raise
    return pool


def _greedy_choice(nexts: np.ndarray, observed: np.ndarray, p: float, n_contexts: int) -> list[int]:
    """Add one candidate at a time: the one that brings the steady state closest to the data."""
    masses = np.full(nexts.shape, 1 / len(observed))  # each starts from its last round's answer
    chosen: list[int] = []
    for _ in range(n_contexts):
        others = [c for c in range(len(masses)) if c not in chosen]
        for c in others:
            settle(nexts[[*chosen, c]].T.copy(), p, masses[c], 1e-4)
        misfits = np.abs(masses[others] - observed).sum(axis=1)
        chosen.append(others[np.argmin(misfits.round(8))])
    return chosen
