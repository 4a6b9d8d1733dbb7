"""What the rules do, apart from noise and switching: the matrix F of one step by the rules.

This is the only place where the exact methods tell one update scheme from another.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from .. import checks
from ..model.logic import tabulate
from ..model.network import PBN, Choices, once_a_network
from ..model.rules import Rule
from ..running import in_parallel, kernel
from ..solvers.chains import add_at, take
from ..solvers.flips import Flips
from ..solvers.graphs import one_each
from ..solvers.preconditioners import Steps
from .weighted_draws import TwoDraws


class Space(NamedTuple):
    """The states that a solver works on: all values of the ``free`` genes, case after case.

    A case is a number whose bits give values to the ``frozen`` genes, which no step changes.
    """

    free: tuple[str, ...]
    frozen: tuple[str, ...] = ()
    cases: tuple[int, ...] = (0,)

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.cases) << len(self.free)

    def outputs(self, rules: Sequence[Rule]) -> np.ndarray:
        """In each state, the values of one rule for each free gene, as a number."""
        table = tabulate(rules, self.frozen + self.free).reshape(2 ** len(self.frozen), -1)
        return (table if len(table) == len(self.cases) else table[list(self.cases)]).ravel()


class RuleMap(Protocol):
    """The matrix F. It has a block for each context that the chain remembers, and for each case."""

    def add_product(
        self, v: np.ndarray, out: np.ndarray, a: float, b: float, forward: bool
    ) -> None:
        """Add ``(a F - b I) v`` to ``out``, or ``v (a F - b I)`` if ``forward``."""

    def matrix(self) -> sparse.csr_array:
        """F itself."""

    def likely_steps(self) -> Steps:
        """One likely entry of each row."""

    def flips(self) -> np.ndarray | None:
        """F's graph as words of flips (see ``solvers.graphs``), if a step changes one gene."""
        return None


def rule_map(net: PBN, space: Space) -> RuleMap:
    """The network's F on the given states."""
    positions = checks.positions(space.free, net.genes)
    contexts = [tuple(context[g] for g in positions) for context in net.contexts]
    if net.n_layers > 1:
        layers = [[(context, 1.0)] for context in contexts]
    else:
        layers = [[pair for pair in zip(contexts, net.weights, strict=True) if pair[1] > 0]]
    if net.update == "asynchronous":
        return _one_gene_per_update(layers, space, net.updates_per_step)
    return (_Successors if is_deterministic(net) else _WeightedRules)(layers, space)


def is_deterministic(net: PBN) -> bool:
    """Whether every gene has just one rule in each context."""
    return all(len(choices) == 1 for context in net.contexts for choices in context)


@once_a_network
def successors(net: PBN) -> np.ndarray:
    """The rules' outputs under each context (rows) in each state, when genes have one rule each."""
    checks.require_table(net.n_genes, 4 * (net.n_contexts + 1), "a table of successors")
    table = np.empty((net.n_contexts, 2**net.n_genes), np.uint32)
    for row, context in zip(table, net.contexts, strict=True):
        row[:] = tabulate([choices[0][0] for choices in context], net.genes)
    return table


#: For each layer of the chain, the contexts that act in it, with their shares.
Layers = list[list[tuple[tuple[Choices, ...], float]]]


class _Successors(RuleMap):
    """Synchronous update with one rule a gene: each context sends a state to one other.

    Few states are anyone's successor. Each context's are listed in ``image``, and ``table[c, x]``
    is a place in that list, so that a product jumps about in a short vector, within the cache.
    """

    def __init__(self, layers: Layers, space: Space) -> None:
        self.shares = np.array([share for _, share in layers[0]])
        table = np.empty((len(self.shares), len(layers), space.size), np.uint32)
        images: list[np.ndarray] = []
        for layer, contexts in enumerate(layers):
            for c, (context, _) in enumerate(contexts):
                nexts = space.outputs([choices[0][0] for choices in context])
                cases = nexts.reshape(len(space.cases), -1)
                cases[1:] += np.arange(0, space.size, cases.shape[1], dtype=np.uint32)[1:, None]
                image = _number_image(nexts, sum(map(len, images)), table[c, layer])
                images.append(image + np.uint32(layer * space.size))
        self.table, self.image = table.reshape(len(table), -1), np.concatenate(images)

    def add_product(
        self, v: np.ndarray, out: np.ndarray, a: float, b: float, forward: bool
    ) -> None:
        n, weights = len(v), a * self.shares
        if forward:
            arrivals = np.zeros(len(self.image))
            in_parallel(_scatter, len(weights), n, self.table, weights, v, arrivals)
            in_parallel(_gather, n, n, self.table[:0], weights, b, v, v, out)  # out -= b * v
            add_at(out, self.image, arrivals)
        else:
            in_parallel(_gather, n, n, self.table, weights, b, v, take(v, self.image), out)

    def matrix(self) -> sparse.csr_array:
        pairs = zip(self.shares, self.table, strict=True)
        return sum(share * one_each(self.image[row], len(row)) for share, row in pairs)

    def likely_steps(self) -> Steps:
        nexts = self.image[self.table]
        targets = nexts[self.shares.argmax()].copy()
        return Steps(targets, np.einsum("c,cx->x", self.shares, nexts == targets))


def _number_image(states: np.ndarray, first: int, places: np.ndarray) -> np.ndarray:
    """The distinct states. ``places`` gets each state's place among them, plus ``first``."""
    reached, numbers = np.zeros(len(states), bool), np.empty(len(states), np.uint32)
    reached[states] = True
    image = np.flatnonzero(reached)
    numbers[image] = np.arange(first, first + len(image), dtype=np.uint32)
    numbers.take(states, out=places, mode="clip")  # the default mode would copy
    return image.astype(np.uint32)


class _WeightedRules(RuleMap):
    """Synchronous update with several rules a gene: d undecided genes give 2^d successors."""

    def __init__(self, layers: Layers, space: Space) -> None:
        self.layers = [
            [(TwoDraws(*_alternatives(context, space)), share) for context, share in layer]
            for layer in layers
        ]

    def add_product(
        self, v: np.ndarray, out: np.ndarray, a: float, b: float, forward: bool
    ) -> None:
        out -= b * v
        before, after = v.reshape(len(self.layers), -1), out.reshape(len(self.layers), -1)
        for layer, own, total in zip(self.layers, before, after, strict=True):
            for draws, share in layer:
                total += a * share * (draws.advance(own) if forward else draws.expect(own))

    def matrix(self) -> sparse.csr_array:
        sums = [sum(share * draws.matrix() for draws, share in layer) for layer in self.layers]
        return sparse.block_diag(sums, format="csr")

    def likely_steps(self) -> Steps:
        targets, chances = [], []
        for number, layer in enumerate(self.layers):
            draws, share = max(layer, key=lambda pair: pair[1])
            steps = draws.likely_steps()
            targets.append(steps.targets + number * len(steps.targets))
            chances.append(share * steps.chances)
        return Steps(np.concatenate(targets), np.concatenate(chances))


def _one_gene_per_update(layers: Layers, space: Space, updates_per_step: int) -> Flips:
    """Asynchronous update: each gene follows its rule with chance 1 / updates_per_step."""
    pooled, n = [_pooled(layer) for layer in layers], len(space.free)
    most = max(len(choices) for context in pooled for choices in context)
    checks.require_memory((8 * most + 32) * len(layers) * space.size, "a table of the rules")
    wants = np.zeros((most, len(layers), len(space.cases), 2**n), np.uint32)
    weights, now = np.zeros((len(layers), most, n)), np.arange(2**n, dtype=np.uint32)
    for layer, context in enumerate(pooled):
        outputs, own = _alternatives(context, space)
        wants[: len(outputs), layer] = outputs.reshape(len(outputs), -1, 2**n) ^ now
        weights[layer, : len(outputs)] = own[::-1].T  # bits count from the last gene
    return Flips(wants.reshape(most, -1), weights, updates_per_step)


def _pooled(contexts: list[tuple[tuple[Choices, ...], float]]) -> tuple[Choices, ...]:
    """Each gene's rules from all the contexts. When one gene acts, their pairing cannot matter."""
    pools: list[dict[Rule, float]] = [{} for _ in contexts[0][0]]
    for context, share in contexts:
        for pool, choices in zip(pools, context, strict=True):
            for rule, weight in choices:
                pool[rule] = pool.get(rule, 0.0) + share * weight
    return tuple(tuple(pool.items()) for pool in pools)


def _alternatives(context: tuple[Choices, ...], space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The outputs and weights of every gene's first rule, every gene's second, and so on."""
    possible = [[pair for pair in choices if pair[1] > 0] for choices in context]
    most = max(map(len, possible))
    checks.require_memory((8 * most + 8) * space.size, "a table of weighted rules")
    padded = [pairs + [(pairs[0][0], 0.0)] * (most - len(pairs)) for pairs in possible]
    outputs = [space.outputs([pairs[i][0] for pairs in padded]) for i in range(most)]
    return np.array(outputs), np.array([[weight for _, weight in pairs] for pairs in padded])


@kernel(fastmath={"contract"})
def _gather(
    table: np.ndarray,
    weights: np.ndarray,
    b: float,
    v: np.ndarray,
    ahead: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Take ``b v`` from ``out``, and add the values ``ahead`` at each state's successors."""
    for first in range(start, stop, 2048):
        target, own = out[first : min(first + 2048, stop)], v[first:]
        for i in range(len(target)):
            target[i] -= b * own[i]
        for c in range(0, len(table) - 3, 4):  # four contexts a pass, to save on stores
            w, x = table[c, first:], table[c + 1, first:]
            y, z = table[c + 2, first:], table[c + 3, first:]
            r0, r1, r2, r3 = weights[c], weights[c + 1], weights[c + 2], weights[c + 3]
            for i in range(len(target)):
                target[i] += (r0 * ahead[w[i]] + r1 * ahead[x[i]]) + (
                    r2 * ahead[y[i]] + r3 * ahead[z[i]]
                )
        for c in range(len(table) // 4 * 4, len(table)):
            r, x = weights[c], table[c, first:]
            for i in range(len(target)):
                target[i] += r * ahead[x[i]]


@kernel(fastmath={"contract"})
def _scatter(
    table: np.ndarray,
    weights: np.ndarray,
    v: np.ndarray,
    arrivals: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add each state's mass to the arrivals at its successors. No two contexts share a sum."""
    for first in range(0, len(v), 2048):
        own = v[first : first + 2048]
        for c in range(start, stop):
            r, x = weights[c], table[c, first:]
            for i in range(len(own)):
                arrivals[x[i]] += r * own[i]
