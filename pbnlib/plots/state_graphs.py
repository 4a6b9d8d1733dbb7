"""Diagrams with a disc for each state and an arrow for each move."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt
from textwrap import fill
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.optimize import quadratic_assignment

from .. import checks
from ..checks import InputError
from ..display import plural
from ..dynamics.rule_map import Space, rule_map
from ..model.network import PBN
from ..model.rules import quote
from ..model.states import state_labels
from . import diagram
from .style import INK, LABEL_SIZE, OTHER_COLORS, axes

MAX_GENES = 12
MAX_LABELLED_STATES = 32
_BELOW: dict[str, Any] = {"ha": "center", "va": "top", "parse_math": False}


class _Basin(NamedTuple):
    """A cycle's trees: each state's column (0 to ``width``) and its steps from the cycle."""

    states: np.ndarray
    columns: np.ndarray
    depths: np.ndarray
    width: int


def chain_graph(
    transitions: ArrayLike, labels: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a Markov chain of up to 32 states, with an arrow for each possible move.

    An arrow's thickness shows its probability, which is also written on it if there is room.

    Parameters
    ----------
    transitions
        The transition matrix.
    labels
        A name for each state.

    Examples
    --------
    >>> ax = pbn.plots.chain_graph([[0.9, 0.1], [0.5, 0.5]], labels=["dry", "wet"])
    """
    matrix = checks.distribution(transitions, "the probabilities in each row")
    n = len(matrix)
    if matrix.shape != (n, n) or n > MAX_LABELLED_STATES:
        raise InputError(
            f"transitions must be square, with at most {MAX_LABELLED_STATES} states, "
            f"got shape {matrix.shape}"
        )
    names = [str(label) for label in (range(n) if labels is None else labels)]
    if len(names) != n:
        raise InputError(f"labels needs a name for each of {n} states, got {len(names)}")
    ax = axes(ax, (4, 3.6) if n <= 4 else (5, 5) if n <= 8 else (7.5, 7.5))
    places = diagram.ring(n)[_seats(matrix > 0)]
    radius = diagram.radius_for(names, 12, 22 if n <= 8 else 20 if n <= 16 else 15)
    diagram.discs(ax, places, radius, np.zeros(n, bool), names)
    for x, y in np.argwhere(matrix):
        label = f"{matrix[x, y]:.3g}" if np.count_nonzero(matrix) <= 20 else ""
        width = 0.4 + 1.6 * matrix[x, y]
        if x == y:
            diagram.loop(ax, places[x], places[x], radius, label, linewidth=width)
        else:
            bend = diagram.ring_bend(places[x], places[y], n, matrix[y, x] > 0)
            diagram.arrow(ax, places[x], places[y], radius, bend, label, linewidth=width)
    diagram.frame(ax, places, 0.7 if n <= 4 else 0.4 if n <= 16 else 0.2)
    return ax


def state_graph(net: PBN, ax: Axes | None = None) -> Axes:
    """Draw where the rules send each state, for up to 12 genes. Perturbation is left out.

    Fixed genes are left out too. Up to five genes, states are labelled. A Boolean network's flow
    into its attractors, which are coloured; a PBN is drawn by :func:`chain_graph`, its contexts
    mixed by their weights. With more genes, each basin is a tree that grows outwards from its
    attractor. A PBN then shows only each state's likeliest move, the fainter the less likely.

    Examples
    --------
    >>> ax = pbn.plots.state_graph(pbn.three_gene_pbn().context(0))
    """
    checks.instance(net, PBN, "the network")
    if net.fixed and net.candidates():
        net = net.reduced(" | ".join(map(quote, net.candidates())))
    n = net.n_genes
    if n > MAX_GENES:
        raise InputError(f"a state graph shows at most {MAX_GENES} genes, got {n}")
    moves = rule_map(net.collapsed(), Space(net.genes)).matrix()
    if net.updates_per_step > 1 and 2**n > MAX_LABELLED_STATES:
        raise InputError(f"an asynchronous state graph shows at most 5 genes, got {n}")
    nexts, chances = np.ravel(moves.argmax(axis=1)), moves.max(axis=1).toarray().ravel()
    certain, labels = np.allclose(chances, 1), state_labels(np.arange(2**n), n)
    if 2**n > MAX_LABELLED_STATES:
        return _draw_round(axes(ax, (7, 5.5)), nexts, chances, certain)
    ax = _draw_upright(ax, nexts, labels) if certain else chain_graph(moves.toarray(), labels, ax)
    key = fill(f"digits: {', '.join(net.genes)}", 45)
    ax.text(0.5, 0, key, transform=ax.transAxes, size=LABEL_SIZE, **_BELOW)
    return ax


def _seats(linked: np.ndarray) -> np.ndarray:
    """A seat on the ring for each state: swap pairs for as long as that shortens the arrows."""
    seats = np.arange(n := len(linked))
    apart = np.subtract.outer(seats, seats) % n
    start = {"partial_guess": np.c_[seats, seats], "rng": np.random.default_rng(0)}
    return quadratic_assignment(linked.astype(int), apart * (n - apart), "2opt", start).col_ind


def _basins(nexts: np.ndarray) -> list[_Basin]:
    """Give each leaf a column, and centre every other state on the leaves that lead to it."""
    graph = nx.DiGraph(enumerate(nexts.tolist()))
    basins = []
    for cycle in sorted(nx.attracting_components(graph), key=min):
        roots = [x for x, _ in nx.find_cycle(graph, min(cycle))]
        waiting, order = [(root, 0) for root in reversed(roots)], []
        while waiting:
            x, depth = waiting.pop()
            order.append((x, depth))
            waiting += [(y, depth + 1) for y in graph.pred[x] if y not in cycle]
        states, depths = np.array(order).T
        is_leaf = np.append(depths[1:] <= depths[:-1], True)
        leaves = dict(zip(states, is_leaf.astype(int), strict=True))
        for x in states[depths > 0][::-1]:
            leaves[nexts[x]] += leaves[x]
        columns = is_leaf.cumsum() - is_leaf + np.array([leaves[x] for x in states]) / 2
        basins.append(_Basin(states, columns, depths, int(is_leaf.sum())))
    return basins


def _draw_upright(ax: Axes | None, nexts: np.ndarray, labels: list[str]) -> Axes:
    """Trees that stand on their attractors; or lie on their side, if they would be too wide."""
    places, left, n = np.zeros(len(nexts), complex), 0.0, len(labels[0])
    for basin in _basins(nexts):
        places[basin.states] = left + basin.columns + 1j * basin.depths
        left += basin.width
    height = max(places.imag.max(), 1)
    if n <= 4:
        ax, turn, radius = axes(ax, (max(4, 1.75 * n), 3.2)), 1 + 0j, 14
        ax.set(xlim=(0, left), ylim=(-0.3 * height, 1.12 * height))
    else:
        ax, turn, radius = axes(ax, (max(4, 0.8 * height + 1.5), 0.56 * left + 0.5)), 1j, 15
        ax.set(xlim=(-height - 0.5, 0.3 + 0.15 * height), ylim=(0, left))
    drawn = places * turn
    diagram.discs(ax, drawn, radius, places.imag == 0, labels)
    for x, y in enumerate(nexts):
        span, back = abs(places[y] - places[x]), places[y].real < places[x].real
        if x == y:
            diagram.loop(ax, drawn[x], -1j * turn, radius)
        else:
            bend = 0 if places[x].imag else -0.3 if back else -0.15 / span
            diagram.arrow(ax, drawn[x], drawn[y], radius, bend)
    return ax


def _draw_round(ax: Axes, nexts: np.ndarray, chances: np.ndarray, certain: bool) -> Axes:
    basins = _basins(nexts)
    across = len(basins) if len(basins) <= 3 else ceil(sqrt(len(basins)))
    places, colors = np.zeros(len(nexts), complex), np.empty(len(nexts), "U7")
    on_cycle = np.zeros(len(nexts), bool)
    for i, (states, columns, depths, width) in enumerate(basins):
        tree = np.cumsum(depths == 0) - 1
        length = tree[-1] + 1
        edges = np.append(np.minimum.reduceat(columns, np.flatnonzero(depths == 0)) - 0.5, width)
        # Half of the circle is shared equally between the trees, so that the cycle stays open.
        turns = (columns / width + np.interp(columns, edges, np.linspace(0, 1, length + 1))) / 2
        radii = depths + (length > 1) * max(1, depths.max() / 2)
        centre = 2.3 * (i % across) - 2.5j * (i // across)
        places[states] = centre + radii / max(radii.max(), 1) * np.exp(2j * np.pi * turns)
        colors[states], on_cycle[states] = OTHER_COLORS[i % len(OTHER_COLORS)], depths == 0
        if len(basins) <= 12:
            kind = "fixed point" if length == 1 else f"cycle of {length}"
            caption = f"{kind}, {plural(len(states), 'state')}"
            size = LABEL_SIZE if across <= 2 else 9 - across // 2
            ax.text(centre.real, centre.imag - 1.08, caption, size=size, **_BELOW)
    points = np.c_[places.real, places.imag]
    lines = list(np.stack([points, points[nexts]], axis=1))
    inks, widths = np.where(on_cycle, INK, colors), np.where(on_cycle, 1.5, 0.5)
    ax.add_collection(
        LineCollection(lines, colors=inks, linewidths=widths, alpha=0.2 + 0.6 * chances)
    )
    x, y = points[~on_cycle].T
    ax.scatter(x, y, s=min(12, 3000 / len(nexts)), c=colors[~on_cycle], linewidths=0)
    diagram.discs(ax, places[on_cycle], 3, np.ones(on_cycle.sum(), bool))
    if not certain:
        ax.set_title("Each state's likeliest move")
    ax.set(aspect="equal", xlim=(-1.1, 2.3 * across - 1.2), ylim=(centre.imag - 1.3, 1.1))
    return ax
