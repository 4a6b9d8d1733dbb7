"""Draw the networks that could have produced some time courses, by Gibbs sampling (Chapter 10).

The model. The true states follow a PBN with either kind of noise, and with one context or up to
16, drawn afresh in each step. A rule reads up to 8 genes. Each gene has its own chances of being
perturbed and of being misread. Beforehand, few contexts and about three inputs are likeliest, the
entries of a truth table are coin tosses, and those chances are small and may well be alike.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, softmax

from ..model.network import PBN
from ..model.rules import Rule
from ..model.states import state_bits
from .gibbs_moves import SURE, UNDEALT, Rules, draw_inputs, draw_path

MAX_CONTEXTS, MAX_INPUTS = 16, 8
#: The mean of Poisson's prior on a rule's inputs, and the odds of a gene that nothing perturbs.
MEAN_INPUTS, HELD_ODDS = 3, 0.1
#: How often a rule may fail under ``noise="instead"``. At 0 a chain could not move.
SLIP = 3e-4
#: The softness of the tables in a chain's first sweeps, and how many follow before a draw. A soft
#: entry is a probability with a Beta(a, a) prior, so half of a rule already earns credit.
WARM_UP, N_SETTLING = np.geomspace(0.3, 0.02, 36), 24
#: A chain warms up on this many rows, and later moves this many in a sweep.
STRETCH = 3_000
N_CHAINS, DRAWS_PER_CHAIN = 8, 4
#: The shapes that the gamma prior on the genes' rates may have, from very uneven to all but equal.
SHAPES = 4.0 ** np.arange(7)


class Record(NamedTuple):
    """Time courses end to end. Row t is treated to ``twins[columns[t], states[t]]``.

    No step leaves the last row of a course, whose entry in ``columns`` is -1.
    """

    states: np.ndarray
    columns: np.ndarray
    twins: np.ndarray

    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each step's row, its state after treatment, and its next state."""
        rows = np.flatnonzero(self.columns >= 0)
        return rows, self.twins[self.columns[rows], self.states[rows]], self.states[rows + 1]

    def changes(self) -> np.ndarray:
        """The bits of the genes that are treated or change, in each step."""
        rows, x, y = self.steps()
        return self.states[rows] ^ x | x ^ y


class Draws(NamedTuple):
    """The networks, and the true states, misreading and ``score`` that go with the last of them.

    A gene has ``varied`` if there are steps in which every draw has it change, or be treated.
    """

    networks: list[PBN]
    path: Record
    misreading: float
    score: float
    varied: np.ndarray


def draw_networks(record: Record, genes: Sequence[str], rng: np.random.Generator) -> Draws:
    """Draw from several chains in turn, on the kind of network that best predicts unseen steps."""
    kinds = [(k, noise) for k in (1, MAX_CONTEXTS) for noise in ("instead", "after")]
    tried = (Sampler(record, genes, *kind, rng) for kind in kinds)
    # Scores are negative and noisy, so a mixture must win by 2% for each doubling of its contexts.
    scores = [s.score * 1.02 ** math.log2(len(s.used_contexts()) + (s.k > 1)) for s in tried]
    networks, sure = [], -1
    for _ in range(N_CHAINS):
        sampler = Sampler(record, genes, *kinds[np.argmax(scores)], rng)
        for net in sampler.draw():
            networks.append(net)
            sure &= sampler.path.changes()
    networks = [net for i in range(DRAWS_PER_CHAIN) for net in networks[i::DRAWS_PER_CHAIN]]
    # Nothing comes before a course's first reading, so an error there passes for a change.
    by_chance = sampler.misreading[::-1] * np.sum(record.columns < 0)
    varied = state_bits(sure, len(genes)).sum(axis=0) > by_chance + 3 * by_chance**0.5
    return Draws(networks, sampler.path, sampler.misreading.mean(), sampler.score, varied)


def draw_rates(
    events: np.ndarray, n_steps: int, shapes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw the genes' mean rate, with a Beta(1, 20) prior, then how alike they are, then each."""
    mean = rng.beta(events.sum() + 1, max(len(events) * n_steps - events.sum(), 0) + 20)
    a, due = shapes[:, None], mean * n_steps
    evidence = gammaln(a + events) - gammaln(a) + a * np.log(a) - (a + events) * np.log(a + due)
    shape = rng.choice(shapes, p=softmax(evidence.sum(axis=1)))
    return np.minimum(mean * rng.gamma(shape + events) / (shape + due), 0.4)


class Sampler:
    """A Markov chain over the explanations of a record, with up to k contexts. It starts warm.

    ``path`` holds the true states, ``contexts`` that of each step (k if noise acted instead), and
    ``score`` the mean log probability of a left-out step. Under ``noise="after"`` a perturbation
    is a ``slip`` of a rule. The rates are arrays, with the last gene first as in ``gibbs_moves``.
    """

    def __init__(
        self, record: Record, genes: Sequence[str], k: int, noise: str, rng: np.random.Generator
    ) -> None:
        self.genes, self.k, self.noise, self.rng, n = genes, k, noise, rng, len(genes)
        self.readings, self.path = record.states, record._replace(states=record.states.copy())
        self.instead, self.slip, self.misreading = np.outer([0.01, 0.1, 0.05], np.ones(n))
        rows, x, y = (part[:STRETCH] for part in record.steps())
        dealt = np.where(np.bitwise_count(x ^ y) == 1, k, rng.integers(k, size=len(x)))
        self.contexts = np.full(len(self.readings), UNDEALT)
        self.contexts[rows] = dealt
        tables = np.zeros((k, n), np.int64), np.zeros((k, n, 2**n, 2), np.int32)
        self.rules = Rules(*tables, sizes=np.bincount(dealt, minlength=k + 1))
        for _ in range(4):
            self._draw_inputs(WARM_UP[0])
        for softness in WARM_UP:
            self.sweep(0, STRETCH, softness)
        for _ in range(N_SETTLING):
            self.sweep(0, STRETCH)

    def draw(self) -> Iterator[PBN]:
        """Take in the rest of a long record, and then draw a network at every other sweep."""
        n_rows = len(self.readings)
        for doubling in range(1, math.ceil(math.log2(n_rows / STRETCH)) + 1):
            self.sweep(0, STRETCH << doubling, WARM_UP[-1])  # so that new states can change a rule
            # The more readings are wrong, the longer the new rows take to settle.
            for _ in range(1 + int(N_SETTLING * min(10 * self.misreading.mean(), 1))):
                self.sweep(0, STRETCH << doubling)
        for _ in range(DRAWS_PER_CHAIN):
            for first in self.rng.integers(max(n_rows - STRETCH, 0) + 1, size=2):
                self.sweep(first, first + STRETCH)
            yield self._network()

    def sweep(self, first: int, stop: int, softness: float = 0.0) -> None:
        """Redraw the true states and contexts in these rows, then all inputs, then the rates."""
        votes, slip = np.arange(-SURE, SURE + 1), self.slip[:, None]
        chances = slip + (1 - 2 * slip) * expit(np.outer(self._strength, votes))
        rows = np.arange(first, min(stop, len(self.readings)))
        model = (self.rules, softness, chances, self.instead, self.misreading)
        self.score = draw_path(rows, self.readings, *self.path, self.contexts, *model, self.rng)
        slips, n_steps = self._draw_inputs(softness), self.rules.sizes.sum()

        # While the rules are half wrong, a gene with a rate of its own would blame that instead.
        shapes, n = SHAPES[-1:] if softness else SHAPES, len(self.genes)
        misread = state_bits(self.path.states[rows] ^ self.readings[rows], n).sum(axis=0)[::-1]
        self.misreading = draw_rates(misread, len(rows), shapes, self.rng)
        if self.noise == "instead":
            rows, x, y = self.path.steps()
            flips = state_bits((x ^ y)[self.contexts[rows] == self.k], n).sum(axis=0)[::-1]
            self.instead, self.slip[:] = draw_rates(flips, n_steps, shapes, self.rng), SLIP
        else:
            self.instead[:], self.slip = 0.0, draw_rates(slips, n_steps, shapes, self.rng)

    def used_contexts(self) -> list[int]:
        """The contexts that have steps, or else the first."""
        return np.flatnonzero(self.rules.sizes[:-1]).tolist() or [0]

    @property
    def _strength(self) -> np.ndarray:
        """The log odds that one observation lends to an entry of a truth table."""
        return np.log(1 / self.slip - 1)

    def _draw_inputs(self, softness: float) -> np.ndarray:
        """Redraw every rule's inputs, and return the expected number of its slips."""
        n, (rows, x, y) = len(self.genes), self.path.steps()
        dealt = (self.contexts[rows] != UNDEALT) & (self.contexts[rows] < self.k)
        codes = (self.contexts[rows] << n | x) << n | y
        steps, repeats = np.unique(codes[dealt], return_counts=True)
        prior = np.log([MEAN_INPUTS**d / math.perm(n, d) for d in range(min(n, MAX_INPUTS) + 1)])
        # The log evidence of a row is each[off] + each[on] + both[off + on] + vote[g, |on - off|].
        m, strength = np.arange(self.rules.sizes.max() + 1), self._strength
        each, both, vote = np.zeros(len(m)), np.zeros(len(m)), np.zeros((n, len(m)))
        if softness:
            each = gammaln(m + softness) - gammaln(softness)
            both = gammaln(2 * softness) - gammaln(m + 2 * softness)
        else:
            vote = np.outer(strength / 2, m) - math.log(2)
            vote[:, :SURE] += np.logaddexp(0, -np.outer(strength, m[:SURE]))
        return draw_inputs(
            steps, repeats, self.rules, prior, (each, both, vote), strength, self.rng
        )

    def _network(self) -> PBN:
        """Draw what the chain sums over: the tables' entries, the weights, and which are inputs."""
        p, sizes = self.instead if self.noise == "instead" else self.slip, self.rules.sizes
        # A gene that never changed is an input, or has been spared so far.
        chance = HELD_ODDS / (HELD_ODDS + (1 - p.mean()) ** sizes.sum())
        changed = state_bits(np.bitwise_or.reduce(self.path.changes()), len(self.genes))
        held = (changed.ravel() == 0) & (self.rng.random(len(self.genes)) < chance)
        used = self.used_contexts()
        contexts = [
            {gene: None if held[g] else self._rule(c, g) for g, gene in enumerate(self.genes)}
            for c in used
        ]
        weights, p = self.rng.dirichlet(sizes[used] + 1 / self.k), np.where(held, 0, p[::-1])
        return PBN.from_rules(contexts, weights.tolist(), 1.0, p.tolist(), self.noise)

    def _rule(self, c: int, g: int) -> Rule:
        n = len(self.genes)
        mask, counts = self.rules.inputs[c, n - 1 - g], self.rules.counts[c, n - 1 - g]
        inputs, rows = [i for i in range(n) if mask >> (n - 1 - i) & 1], [0]
        for i in reversed(inputs):
            rows += [row | 1 << (n - 1 - i) for row in rows]
        chances = expit(self._strength[n - 1 - g] * (counts[rows, 1] - counts[rows, 0]))
        table = self.rng.random(len(rows)) < chances
        return Rule.from_table([self.genes[i] for i in inputs], table)
