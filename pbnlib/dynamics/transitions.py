"""A network's Markov chain: its operator, the states that can occur, and its closed classes."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import checks
from ..model.network import PBN, once_a_network
from ..model.states import gene_bits
from ..solvers.chains import Chain, Part
from ..solvers.composed import InTurn
from ..solvers.graphs import closed_classes_of_flips
from .products import NetworkProducts
from .rule_map import Space


def transition_operator(net: PBN) -> Chain:
    """The transition matrix as a SciPy ``LinearOperator``, whose products cost n 2^n.

    ``P @ values`` looks one step ahead, and ``mass @ P`` moves a distribution on. Under
    asynchronous update a product is that of n updates.

    Examples
    --------
    >>> P = pbn.transition_operator(pbn.PBN.from_rules({"A": "!A"}))
    >>> P @ np.array([10.0, 20.0])
    array([20., 10.])
    """
    return updates_of(net).step


def transition_matrix(net: PBN) -> np.ndarray:
    """The dense matrix whose entry ``[x, y]`` is the probability of moving from x to y.

    When contexts persist (q < 1), the state in context c with genes x has number c 2^n + x.

    Examples
    --------
    >>> pbn.transition_matrix(pbn.PBN.from_rules({"A": "1"}, perturbation=0.1))
    array([[0. , 1. ],
           [0.1, 0.9]])
    """
    checks.instance(net, PBN, "the network")
    advice = "Use transition_operator, steady_state or optimal_policy, which need no matrix."
    checks.require_memory(8 * net.n_states**2, f"a dense matrix for {net.n_genes} genes", advice)
    return transition_operator(net).dense()


class Updates(NetworkProducts):
    """The chain of single updates: its parts, its closed classes and its traps."""

    _latest_part: Updates | None = None

    @property
    def step(self) -> Chain:
        """The chain of whole steps."""
        n = self.net.updates_per_step
        return self if n == 1 else Composite(self, lambda updates: [updates] * n)

    def without_rare_steps(self) -> Updates | None:
        """With no perturbation if that is rare, and no switching if that is rare too."""
        net = self.net
        if not self.noisy or self.calm**net.updates_per_step <= 0.99:
            return None
        still: Any = {"switching": 0, "update_switching": None} if net.switching <= 0.01 else {}
        dropped = tuple((gene, 0.0) for gene, _ in net.dropped)
        quiet = dataclasses.replace(net, perturbation=0, dropped=dropped, **still)
        return Updates(quiet, self.space)

    def part(self, start: np.ndarray | None) -> Part | None:
        """Leave out the fixed genes, and the values of inputs that the start does not have."""
        net, marked = self.net, dict(zip(self.space.free, self.p, strict=True))
        frozen = tuple(g for g in marked if g in net.fixed + net.inputs and not marked[g])
        free = tuple(gene for gene in marked if gene not in frozen)
        if not frozen or not free:
            return None
        fixed = int(gene_bits(net.fixed, net.genes).sum())
        on = gene_bits(net.fixed, net.genes) @ list(net.fixed_values.values())
        firsts = _all_sums(frozen, net.genes)  # the first state of each case
        wanted = (firsts & fixed) == on
        if start is not None:
            begun = np.zeros(2**net.n_genes, bool)
            begun[np.flatnonzero(start) & int(firsts[-1])] = True
            if (begun[firsts] & ~wanted).any():
                return None
            wanted = begun[firsts]
        space = Space(free, frozen, tuple(np.flatnonzero(wanted).tolist()))
        chain = self._latest_part
        if chain is None or chain.space != space:
            chain = self._latest_part = Updates(net, space)
        layers = np.arange(self.n_layers, dtype=np.uint32) << net.n_genes
        states = (layers[:, None] + firsts[wanted])[..., None] + _all_sums(free, net.genes)
        return Part(chain, states.ravel(), self.shape[0], fixed)

    def closed_classes(self) -> np.ndarray:
        if part := self.part(None):
            return part.whole(part.chain.closed_classes(), -1)
        if self.mixes:
            cases = np.arange(len(self.space.cases), dtype=np.int32)
            return np.tile(cases, self.n_layers).repeat(2 ** len(self.space.free))
        flips = self.flips()
        return super().closed_classes() if flips is None else closed_classes_of_flips(flips)


class Composite(InTurn):
    """A chain whose links are built from a network's updates, and which knows what they know."""

    def __init__(self, updates: Any, build: Callable, links: Sequence[Chain] = ()) -> None:
        super().__init__(links or build(updates))
        self.base, self.build, self.mixes = updates, build, updates.mixes

    def part(self, start: np.ndarray | None) -> Part | None:
        part = self.base.part(start)
        return part and part._replace(chain=Composite(part.chain, self.build))

    def without_rare_steps(self) -> Chain | None:
        quiet = self.base.without_rare_steps()
        return quiet and Composite(quiet, self.build)


@once_a_network
def updates_of(net: PBN) -> Updates:
    """The network's chain of updates, on all its states."""
    checks.require_table(net.n_genes, 64 * net.n_layers + 4 * net.n_contexts, "an exact solution")
    # With the network itself, a cycle of references would keep the tables after it is dropped.
    return Updates(copy.copy(net), Space(net.genes))


def _all_sums(names: Sequence[str], genes: Sequence[str]) -> np.ndarray:
    """In increasing order, the states in which only genes among these are on."""
    sums = np.zeros(1, np.uint32)
    for bit in gene_bits(names, genes)[::-1]:
        sums = np.concatenate([sums, sums + np.uint32(bit)])
    return sums
