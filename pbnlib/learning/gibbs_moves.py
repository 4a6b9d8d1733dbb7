"""The two compiled moves of the sampler in ``rule_sampling``. Genes count from the lowest bit."""

import math
from typing import NamedTuple

import numpy as np

from ..running import kernel

#: Stands in place of the context of a step that has none yet.
UNDEALT = -1
#: A row's *vote* is the times that its gene came on, less the times that it went off. No vote
#: says more than this one.
SURE = 40
#: Up to this many true states are redrawn together. One alone is pinned by its neighbours.
BLOCK = 5


class Rules(NamedTuple):
    """What the steps say about k contexts. Truth tables are summed out, and only counts remain.

    In context c, gene g reads the bits ``inputs[c, g]``. After states like x it was off, and on,
    ``counts[c, g, x & inputs[c, g]]`` times. The context has ``sizes[c]`` steps, and in
    ``sizes[k]`` more the noise acted instead.
    """

    inputs: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray


@kernel(error_model="numpy")
def draw_path(
    rows: np.ndarray,
    readings: np.ndarray,
    path: np.ndarray,
    columns: np.ndarray,
    twins: np.ndarray,
    contexts: np.ndarray,
    rules: Rules,
    softness: float,
    chances: np.ndarray,
    instead: np.ndarray,
    misreading: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Redraw the true states and the contexts, block by block, and score the readings.

    Each is proposed from the state before and the reading. Metropolis' rule accepts a block by how
    well it foretold its readings and the next state. Vote v gives 1 with ``chances[g, SURE + v]``.
    """
    inputs, counts, sizes = rules
    k, n = inputs.shape
    odds, flips, exact = np.zeros(k + 1), np.zeros(n), np.zeros(n)
    proposed, calm = path.copy(), np.prod(1 - instead)

    def chance_on(c: int, g: int, x: int) -> float:
        if c == UNDEALT:
            return 0.5
        if c == k:
            return 1 - instead[g] if x >> g & 1 else instead[g]
        off, on = counts[c, g, x & inputs[c, g], 0], counts[c, g, x & inputs[c, g], 1]
        if softness:
            return (on + softness) / (off + on + 2 * softness)
        return chances[g, SURE + min(max(on - off, -SURE), SURE)]

    def likelihood(x: int, y: int, wrong: np.ndarray) -> float:
        """The chance of reading y after x. Each context's part of it goes into ``odds``."""
        n_ruled = sizes.sum() - sizes[k]
        for c in range(k + 1):
            part = 1.0 if c == k else calm * (sizes[c] + 1 / k) / (n_ruled + 1)
            for g in range(n):
                on = wrong[g] + (1 - 2 * wrong[g]) * chance_on(c, g, x)
                part *= on if y >> g & 1 else 1 - on
            odds[c] = part
        unmarked = calm  # in which case the noise does not act
        for g in range(n):
            unmarked *= wrong[g] if (x ^ y) >> g & 1 else 1 - wrong[g]
        odds[k] = max(odds[k] - unmarked, 0.0) if calm < 1 and (wrong[0] or x != y) else 0.0
        return odds.sum()

    def origin(t: int) -> int:
        return twins[columns[t], path[t]]

    def propose(c: int, x: int, reading: int) -> int:
        """A state that may follow x in context c, given its reading."""
        y, unchanged = x, 1.0
        for g in range(n):
            prior, if_on = chance_on(c, g, x), abs((reading >> g & 1) - misreading[g])
            on = prior * if_on / (prior * if_on + (1 - prior) * (1 - if_on))
            flips[g] = 1 - on if x >> g & 1 else on
            unchanged *= 1 - flips[g]
        for g in range(n):
            among = 1 - unchanged if c == k and y == x else 1.0  # noise that acts flips something
            y ^= (rng.random() * among < flips[g]) << g
            unchanged /= 1 - flips[g]
        return y

    def count(t: int, change: int) -> None:
        c = contexts[t]
        if c != UNDEALT:
            sizes[c] += change
        if UNDEALT < c < k:
            x = origin(t)
            for g in range(n):
                counts[c, g, x & inputs[c, g], path[t + 1] >> g & 1] += change

    score, n_steps, first = 0.0, 0, rows[0]
    while first <= rows[-1]:
        stop = min(first + 1 + int(rng.random() * BLOCK), rows[-1] + 1)
        steps, ratio = range(max(first - 1, 0), stop), 1.0
        for t in steps:
            count(t, -1)  # a block is no evidence about itself
        for t in range(first, stop):
            x, c = 0, UNDEALT
            if t > 0 and columns[t - 1] >= 0:
                x = twins[columns[t - 1], proposed[t - 1]]
                new = old = likelihood(x, readings[t], misreading)
                c = contexts[t - 1] = _pick(odds, rng.random())
                if x != origin(t - 1):
                    old = likelihood(origin(t - 1), readings[t], misreading)
                ratio, score, n_steps = ratio * new / old, score + math.log(old), n_steps + 1
            proposed[t] = propose(c, x, readings[t])
        last = stop - 1
        if columns[last] >= 0 and proposed[last] != path[last]:
            ratio *= likelihood(twins[columns[last], proposed[last]], path[stop], exact)
            ratio /= likelihood(origin(last), path[stop], exact)
        accepted = rng.random() < ratio
        for t in range(first, stop):
            path[t] = proposed[t] = proposed[t] if accepted else path[t]
        for t in steps:
            if columns[t] >= 0 and (t == last or not accepted):
                likelihood(origin(t), path[t + 1], exact)
                contexts[t] = _pick(odds, rng.random())
            count(t, 1)
        first = stop
    return score / max(n_steps, 1)


@kernel()
def draw_inputs(
    steps: np.ndarray,
    repeats: np.ndarray,
    rules: Rules,
    log_prior: np.ndarray,
    evidence: tuple[np.ndarray, np.ndarray, np.ndarray],
    strength: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Redraw each rule's inputs, recount its table, and return each bit's expected slips.

    ``steps`` are sorted, and hold the bits of a context, a state and its successor. A move drops
    one input or none, and then adds one or none, by the evidence for each choice.
    """
    k, n = rules.inputs.shape
    each, both, vote = evidence
    scores, n_slips = np.empty(n + 1), np.zeros(n)
    ends = np.searchsorted(steps, np.arange(k + 1) << 2 * n)
    for c, g in np.ndindex(k, n):
        own, times = steps[ends[c] : ends[c + 1]], repeats[ends[c] : ends[c + 1]]
        x, y = own >> n & (1 << n) - 1, own >> g & 1
        table, mask = rules.counts[c, g], rules.inputs[c, g]
        for state in x:
            table[state & mask, 0] = table[state & mask, 1] = 0
        for _ in range(4):
            choices = [bit for bit in range(n + 1) if bit == n or mask >> bit & 1]  # n is none
            dropped = choices[int(rng.random() * len(choices))]
            kept, n_kept = mask & ~(1 << dropped), len(choices) - 1 - (dropped < n)
            for added in range(n + 1):
                size, mask = n_kept + (added < n), kept | 1 << added
                if kept >> added & 1 or size >= len(log_prior):
                    scores[added] = -np.inf
                    continue
                score = log_prior[size] - math.log(size + 1)  # the chance of having dropped this
                for i in range(len(x)):
                    table[x[i] & mask, y[i]] += times[i]
                for state in x:
                    off, on = table[state & mask, 0], table[state & mask, 1]
                    score += each[off] + each[on] + both[off + on] + vote[g, abs(on - off)]
                    table[state & mask, 0] = table[state & mask, 1] = 0  # so a row counts once
                scores[added] = score
            mask = (kept | 1 << _pick(np.exp(scores - scores.max()), rng.random())) & ~(1 << n)
        rules.inputs[c, g] = mask
        for i in range(len(x)):
            table[x[i] & mask, y[i]] += times[i]
        for i in range(len(x)):
            lead = table[x[i] & mask, y[i]] - table[x[i] & mask, 1 - y[i]]
            n_slips[g] += times[i] / (1 + math.exp(min(strength[g] * lead, 50)))
    return n_slips


@kernel()
def _pick(odds: np.ndarray, uniform: float) -> int:
    """An index, with probability proportional to its odds."""
    left = uniform * odds.sum()
    for i in range(len(odds)):
        left -= odds[i]
        if left < 0:
            return i
    return int(odds.argmax())
