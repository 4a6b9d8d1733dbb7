"""A network's update with its noise: products with its matrix, and which entries are not zero.

With F the rule map, H the Kronecker product of the blocks [[1 - p, p], [p, 1 - p]] and c the
probability that no gene is marked, one context moves by ``c (F - I) + H`` when noise acts instead
of the rules and by ``F H`` when it acts after them.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from .. import checks
from ..model.network import PBN
from ..model.states import state_index
from ..solvers import graphs
from ..solvers.chains import Chain
from ..solvers.flips import MIN_SWEPT_BITS, Flips
from ..solvers.kronecker import mix
from ..solvers.preconditioners import Steps
from .rule_map import RuleMap, Space, rule_map


class NetworkProducts(Chain):
    """The states are ordered by context (if it is remembered), then by case, then by free genes."""

    def __init__(self, net: PBN, space: Space) -> None:
        super().__init__((net.n_layers * space.size,) * 2)
        self.net, self.space, self.n_layers = net, space, net.n_layers
        self.p = net.mark_probabilities[checks.positions(space.free, net.genes)]
        self.stay, self.instead = 1 - self.p, net.noise == "instead"
        # Multiplied in the transform's order, so that H - cI has a diagonal of exactly zero.
        self.calm = math.prod(self.stay[::-1].tolist()) * net.dropped_calm
        #: The chance of each layer after each.
        self.switch = np.ones((1, 1))
        if self.n_layers > 1:
            q = net.redraw_probability
            self.switch = (1 - q) * np.eye(self.n_layers) + q * np.array(net.weights)
        #: Whether an update can change nothing, because only a dropped gene was marked.
        self.stalls = self.instead and net.dropped_calm < 1
        #: The bits of the genes that are always marked, and of those that may be.
        self.sure = int(state_index(self.p == 1))
        self.noisy = int(state_index((self.p > 0) & (self.p < 1)))
        #: Whether one update can lead anywhere in a case, except perhaps to the same genes.
        self.mixes = bool(self.switch.all()) and 1 < self.noisy == 2 ** len(self.p) - 1

    @cached_property
    def rules(self) -> RuleMap:
        """F, whose tables are built at the first product."""
        return rule_map(self.net, self.space)

    def expect(self, values: np.ndarray) -> np.ndarray:
        out = mix(values, self.stay, self.p)
        if self.instead:
            self.rules.add_product(values, out, self.calm, self.calm, forward=False)
        else:
            noisy, out = out, np.zeros(len(out))
            self.rules.add_product(noisy, out, 1.0, 0.0, forward=False)
        return (self.switch @ out.reshape(self.n_layers, -1)).ravel() if self.n_layers > 1 else out

    def advance(self, mass: np.ndarray) -> np.ndarray:
        if self.n_layers > 1:
            mass = (self.switch.T @ mass.reshape(self.n_layers, -1)).ravel()
        if self.instead:
            out = mix(mass, self.stay, self.p)
            self.rules.add_product(mass, out, self.calm, self.calm, forward=True)
            return out
        out = np.zeros(len(mass))
        self.rules.add_product(mass, out, 1.0, 0.0, forward=True)
        return mix(out, self.stay, self.p)

    def quiet_steps(self) -> sparse.csr_array:
        return self._after_switch(self.calm * self.rules.matrix())

    def likely_steps(self) -> Steps:
        targets, chances = self.rules.likely_steps()
        unswitched = self.calm * self.switch.diagonal()[:, None]
        return Steps(targets, (unswitched * chances.reshape(self.n_layers, -1)).ravel())

    def gauss_seidel(self, inside: np.ndarray, left: bool) -> Callable[..., np.ndarray] | None:
        unmarked = self.stay.prod()  # unless it is likely, single flips are not most of the moves
        if not isinstance(self.rules, Flips) or len(self.p) < MIN_SWEPT_BITS or unmarked < 0.5:
            return None
        calm, kept = self.calm if self.instead else unmarked, self.switch.diagonal()
        stays = kept[:, None] * (calm * self.rules.idle + (unmarked - calm)).reshape(len(kept), -1)
        dwell = inside / np.maximum(1 - stays.ravel(), 1e-14)
        one_marked = (unmarked * self.p / self.stay)[::-1]
        return self.rules.gauss_seidel(kept * calm, one_marked / calm, dwell, left)

    def routes(self) -> sparse.csr_array:
        size, noisy = self.shape[0], self.noisy
        n_bytes = size * (300 + 40 * self.net.n_contexts)
        checks.require_memory(n_bytes, "a search for closed classes")
        if not (self.sure or noisy or self.stalls):
            return self._after_switch(self.rules.matrix())
        # Noise leads to any state that differs only in the noisy genes. Two ladders of waypoints,
        # one through the higher such states and one through the lower, give that in few edges.
        x = np.arange(size)
        own, rest = x & noisy, x & ~noisy
        higher = np.where(own == noisy, -1, size + (rest | ((own - noisy) & noisy)))
        lower = np.where(own == 0, -1, 2 * size + (rest | ((own - 1) & noisy)))
        here, up, down = (graphs.one_each(targets, 3 * size) for targets in (x, higher, lower))
        noise = (here + up + down)[x ^ self.sure]
        if not self.instead:
            first = self.rules.matrix() @ noise
        elif self.sure or self.calm == 0:
            first = noise
        else:
            first = self.rules.matrix() @ here + (noise if self.stalls else up + down)
        return sparse.vstack([self._after_switch(first), here + up, here + down], format="csr")

    def flips(self) -> np.ndarray | None:
        """The routes as words of flips, where the rules allow that."""
        if self.n_layers > 1 or self.sure or not self.calm:
            return None
        flips, by_noise = self.rules.flips(), self.noisy | (self.stalls * graphs.STAY)
        return None if flips is None else flips | np.uint32(by_noise)

    def _after_switch(self, steps: sparse.csr_array) -> sparse.csr_array:
        if self.n_layers > 1:
            same_genes = sparse.eye_array(self.space.size)
            steps = sparse.kron(self.switch, same_genes, format="csr") @ steps
        return sparse.csr_array(steps)
