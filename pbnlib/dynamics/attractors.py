"""Where the rules alone lead: the attractors of a Boolean network, and their basins."""

from dataclasses import dataclass

import numpy as np

from .. import checks
from ..checks import InputError
from ..display import plural
from ..model.network import PBN
from ..model.states import possible_states, state_labels
from ..running import kernel
from ..solvers.graphs import SEVERAL, closed_classes_of_flips, spread_back
from .rule_map import Space, is_deterministic, rule_map, successors

_UNSEEN, _BUSY = -1, -2
_PAST_THE_LIMIT = (
    "fixed_points works at any size. For cycles, net.reduced(gene) may be small enough, or see "
    "'Attractors of large networks' on the page 'Rules and files'."
)


@dataclass(frozen=True, repr=False, slots=True)
class Attractor:
    """States that the rules never leave, and among which they keep moving.

    Attributes
    ----------
    states
        A cycle from its lowest number on; under asynchronous update, a set in increasing order.
    basin_size
        How many states lead to it and to no other.
    genes
        What the states' bits refer to.
    is_cycle
        Whether the states follow each other in that order.
    """

    states: tuple[int, ...]
    basin_size: int
    genes: tuple[str, ...]
    is_cycle: bool = True

    def __repr__(self) -> str:
        labels = state_labels(self.states[:16], len(self.genes)) + ["..."] * (len(self.states) > 16)
        if self.is_cycle:
            return f"Attractor({' -> '.join(labels)}, basin {self.basin_size})"
        size = plural(len(self.states), "state")
        return f"Attractor({size} {{{', '.join(labels)}}}, basin {self.basin_size})"


def attractors(net: PBN) -> list[Attractor]:
    """The attractors of a Boolean network under its update scheme. Perturbation is ignored.

    They come in the order of their lowest states. Each gene must have one rule, so for one context
    of a PBN pass ``net.context(c)``.

    Examples
    --------
    >>> switch = pbn.PBN.from_rules({"A": "B", "B": "A"})
    >>> pbn.attractors(switch)
    [Attractor(00, basin 1), Attractor(01 -> 10, basin 2), Attractor(11, basin 1)]
    >>> pbn.attractors(switch.replace(update="asynchronous"))
    [Attractor(00, basin 1), Attractor(11, basin 1)]
    """
    _, members, bounds, sizes = _search(net)
    checks.require_memory(200 * len(sizes) + 40 * len(members), f"{len(sizes):,} attractors")
    states, ends, in_step = members.tolist(), bounds.tolist(), net.update == "synchronous"
    found = []
    for i in np.argsort(members[bounds[:-1]]):
        own = tuple(states[ends[i] : ends[i + 1]])
        found.append(Attractor(own, int(sizes[i]), net.genes, in_step or len(own) == 1))
    return found


def basins(net: PBN) -> np.ndarray:
    """Which attractor each state leads to.

    It is a position in the list of attractors, or -1 for a state that a fixed gene rules out, and
    for one whose fate is left to chance; :func:`steady_state` gives the odds.

    Examples
    --------
    >>> pbn.basins(pbn.PBN.from_rules({"A": "A", "B": "A"}))
    array([0, 0, 1, 1])
    """
    labels, members, bounds, _ = _search(net)
    return np.append(np.argsort(np.argsort(members[bounds[:-1]])), -1)[labels]


def _search(net: PBN) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each state's basin; the attractors' states end to end, their bounds, and basins' sizes."""
    checks.instance(net, PBN, "the network")
    if net.n_contexts > 1 or not is_deterministic(net):
        raise InputError(
            "attractors belong to a Boolean network, with one context and one rule a gene; "
            "use net.context(c) for one context, or steady_state for the whole PBN"
        )
    if net.n_genes > checks.MAX_TABLE_GENES:
        raise checks.TooLargeError(
            f"a search for attractors visits every state, so it stops at {checks.MAX_TABLE_GENES} "
            f"genes, and this network has {net.n_genes:,}. {_PAST_THE_LIMIT}"
        )
    checks.require_memory(40 << net.n_genes, "a search for attractors", _PAST_THE_LIMIT)
    size = 2**net.n_genes
    possible = possible_states(net.genes, net.fixed_values, size) if net.fixed else None
    if net.update == "synchronous":
        return _follow(successors(net)[0], possible)
    flips = rule_map(net, Space(net.genes)).flips()
    classes = closed_classes_of_flips(flips)
    members = np.flatnonzero(classes >= 0)
    members = members[np.argsort(classes[members], kind="stable")]
    bounds = np.append(0, np.bincount(classes[members]).cumsum())
    labels = spread_back(flips, classes)
    labels[(labels == SEVERAL) if possible is None else (labels == SEVERAL) | ~possible] = -1
    return labels, members, bounds, np.bincount(labels + 1)[1:]


@kernel()
def _follow(
    nexts: np.ndarray, possible: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Walk on from each state until the path meets itself or an earlier one."""
    labels = np.full(len(nexts), _UNSEEN, np.int32)
    cycles, bounds = np.empty(len(nexts), np.uint32), np.empty(len(nexts) + 1, np.int64)
    sizes, found = np.empty(len(nexts), np.int64), 0  # few of these pages are ever touched
    bounds[0] = 0
    for origin in range(len(nexts)):
        if possible is not None and not possible[origin]:
            continue
        x = origin
        while labels[x] == _UNSEEN:
            labels[x], x = _BUSY, nexts[x]
        label = labels[x]
        if label == _BUSY:
            lowest, y, length = x, nexts[x], 1
            while y != x:
                lowest, y, length = min(lowest, y), nexts[y], length + 1
            label, found = found, found + 1
            bounds[found], sizes[label] = bounds[label] + length, 0
            for i in range(bounds[label], bounds[found]):
                cycles[i], lowest = lowest, nexts[lowest]
        x = origin
        while labels[x] == _BUSY:
            labels[x], x = label, nexts[x]
            sizes[label] += 1
    return labels, cycles[: bounds[found]], bounds[: found + 1], sizes[:found]
