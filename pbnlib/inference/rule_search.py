"""Search for rules that rest on observed profiles, and that make those profiles likely.

The search scores tens of thousands of networks that differ in one rule, so it holds them as plain
arrays and has its own rough solver, which starts from the last network's answer. In context ``c``,
gene ``g`` reads ``inputs[c, g]`` and has the truth table ``tables[c, g]``, and state ``x`` leads to
``nexts[x, c]``. Contexts weigh the same, q is 1, and noise acts instead of the rules.
"""

from typing import NamedTuple

import numpy as np

from ..running import kernel, progress_bar

#: In log-likelihood a sample.
_HOT, _COLD = 0.016, 0.0005
_N_STAGES = 100
_MAX_SWEEPS = 300
MAX_TRIES = 5_000


class Demands(NamedTuple):
    """What every context must satisfy: it settles soon, and only on observed profiles."""

    frequencies: np.ndarray  # of each state among the samples
    shared: np.ndarray  # the states that must be fixed points
    max_fixed_points: int
    max_transient: int


@kernel()
def draw_context(
    input_sets: np.ndarray, usable: np.ndarray, demands: Demands, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The inputs, tables and nexts of a random context that meets the demands, if one turns up.

    ``usable[g]`` marks the input sets on which the shared states do not disagree about gene ``g``.
    """
    n_genes, n_inputs = len(usable), input_sets.shape[1]
    options = [np.flatnonzero(own) for own in usable]
    inputs, nexts = np.empty((n_genes, n_inputs), np.int64), np.zeros(1 << n_genes, np.int64)
    for _ in range(MAX_TRIES):
        for g, own in enumerate(options):
            inputs[g] = input_sets[own[generator.integers(0, len(own))]]
        tables = generator.integers(0, 2, (n_genes, 1 << n_inputs))
        for g in range(n_genes):
            for i, row in enumerate(_rows(demands.shared, n_genes, inputs[g])):
                tables[g, row] = (demands.shared[i] >> (n_genes - 1 - g)) & 1
            _set_rule(nexts, n_genes, g, inputs[g], tables[g])
        if _allowed(nexts, demands):
            return inputs, tables, nexts
    return None


def anneal(
    inputs: np.ndarray,
    tables: np.ndarray,
    nexts: np.ndarray,
    demands: Demands,
    perturbation: float,
    n_moves: int,
    generator: np.random.Generator,
) -> None:
    """Raise the likelihood by simulated annealing, changing the three arrays in place."""
    mass = np.full(len(nexts), 1 / len(nexts))
    stages = np.array_split(range(n_moves), _N_STAGES)
    with progress_bar("annealing", n_moves, unit="moves") as advance:
        for temperature, moves in zip(np.geomspace(_HOT, _COLD, _N_STAGES), stages, strict=True):
            network = (inputs, tables, nexts, mass)
            _metropolis(*network, demands, perturbation, temperature, len(moves), generator)
            advance(len(moves))


@kernel()
def _metropolis(
    inputs: np.ndarray,
    tables: np.ndarray,
    nexts: np.ndarray,
    mass: np.ndarray,
    demands: Demands,
    p: float,
    temperature: float,
    n_moves: int,
    generator: np.random.Generator,
) -> None:
    """Change one rule at a time; keep a change that loses d with probability exp(-d / T)."""
    n_contexts, n_genes = inputs.shape[:2]
    seen = np.flatnonzero(demands.frequencies)
    shares = demands.frequencies[seen]
    settle(nexts, p, mass, 1e-3)
    score = _log_likelihood(mass[seen], shares)
    for _ in range(n_moves):
        c, g = divmod(generator.integers(0, n_contexts * n_genes), n_genes)
        read, table = _propose(inputs, tables, c, g, seen, shares, generator)
        proposed = nexts[:, c].copy()
        _set_rule(proposed, n_genes, g, read, table)
        if not _allowed(proposed, demands):
            continue
        needed = score + temperature * np.log(1 - generator.random())
        before = nexts[:, c].copy()
        trial = mass.copy()
        nexts[:, c] = proposed
        # Most changes are plainly bad, and a rough answer is enough to show it.
        settle(nexts, p, trial, 3e-2)
        if _log_likelihood(trial[seen], shares) > needed - 0.003:
            settle(nexts, p, trial, 1e-3)
        new_score = _log_likelihood(trial[seen], shares)
        if new_score > needed:
            inputs[c, g], tables[c, g], mass[:], score = read, table, trial, new_score
        else:
            nexts[:, c] = before


@kernel()
def _log_likelihood(probabilities: np.ndarray, shares: np.ndarray) -> float:
    return (shares * np.log(np.maximum(probabilities, 1e-300))).sum()


@kernel()
def _propose(
    inputs: np.ndarray,
    tables: np.ndarray,
    c: int,
    g: int,
    seen: np.ndarray,
    shares: np.ndarray,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """New inputs and a new table for gene ``g`` in context ``c``."""
    n_contexts, n_genes, n_inputs = inputs.shape
    kind, n_rows = generator.random(), 1 << n_inputs
    if kind < 0.4:  # reverse one entry
        table = tables[c, g].copy()
        table[generator.integers(0, n_rows)] ^= 1
        return inputs[c, g].copy(), table
    if kind < 0.55:  # borrow another context's rule
        other = generator.integers(0, n_contexts)
        return inputs[other, g].copy(), tables[other, g].copy()
    # Rewire, and draw each entry as the gene's value in the samples that select its row.
    read = np.sort(np.argsort(generator.random(n_genes - 1))[:n_inputs])
    read += read >= g
    on, total = np.full(n_rows, 0.0015), np.full(n_rows, 0.003)  # even odds for an empty row
    for i, row in enumerate(_rows(seen, n_genes, read)):
        on[row] += shares[i] * ((seen[i] >> (n_genes - 1 - g)) & 1)
        total[row] += shares[i]
    return read, (generator.random(n_rows) < on / total).astype(np.int64)


@kernel()
def _allowed(nexts: np.ndarray, demands: Demands) -> bool:
    """Whether one context meets the demands."""
    if (nexts[demands.shared] != demands.shared).any():
        return False
    n_fixed = 0
    for start in range(len(nexts)):
        x, steps = start, 0
        while nexts[x] != x and steps < demands.max_transient:
            x, steps = nexts[x], steps + 1
        if nexts[x] != x or demands.frequencies[x] == 0:
            return False
        n_fixed += steps == 0
    return n_fixed <= demands.max_fixed_points


@kernel()
def _set_rule(nexts: np.ndarray, n_genes: int, g: int, read: np.ndarray, table: np.ndarray) -> None:
    place, rows = n_genes - 1 - g, _rows(np.arange(len(nexts)), n_genes, read)
    for x in range(len(nexts)):
        others = nexts[x] & ~(1 << place)
        nexts[x] = others | (table[rows[x]] << place)


@kernel()
def _rows(states: np.ndarray, n_genes: int, read: np.ndarray) -> np.ndarray:
    """The row of a truth table that each state selects."""
    rows = np.zeros_like(states)
    for gene in read:
        place = n_genes - 1 - gene
        for i in range(len(states)):
            rows[i] = 2 * rows[i] + ((states[i] >> place) & 1)
    return rows


@kernel()
def settle(nexts: np.ndarray, p: float, mass: np.ndarray, tolerance: float) -> None:
    """Move ``mass`` towards the steady state in place, by Gauss-Seidel sweeps.

    They stop when one moves less than ``tolerance`` times the mass that noise moves in a step.
    """
    n_states, n_contexts = nexts.shape
    quiet, n_genes = 1.0, 0  # the probability that no gene is marked
    while (1 << n_genes) < n_states:
        quiet, n_genes = quiet * (1 - p), n_genes + 1
    weight = quiet / n_contexts
    by_rules, leaving = np.zeros(n_states), np.ones(n_states)
    for x in range(n_states):
        for y in nexts[x]:
            by_rules[y] += weight * mass[x]
            leaving[x] -= weight * (y == x)
    for _ in range(_MAX_SWEEPS):
        shaken, moved = _shaken(mass, n_genes, p), 0.0
        for x in range(n_states):
            by_noise = shaken[x] - quiet * mass[x]
            change = (by_rules[x] + by_noise - mass[x]) / max(leaving[x], 1e-15)
            mass[x] += change
            moved += abs(change)
            for c in range(n_contexts):
                by_rules[nexts[x, c]] += weight * change
        total = mass.sum()
        mass /= total
        by_rules /= total
        if moved < tolerance * (1 - quiet):
            break


@kernel()
def _shaken(mass: np.ndarray, n_genes: int, p: float) -> np.ndarray:
    """The distribution after each gene has flipped with probability ``p``."""
    old, new, half = mass.copy(), np.empty_like(mass), len(mass) // 2
    for _ in range(n_genes):  # flip the last gene and move it to the front
        for x in range(half):
            off, on = old[2 * x], old[2 * x + 1]
            new[x], new[half + x] = off + p * (on - off), on + p * (off - on)
        old, new = new, old
    return old
