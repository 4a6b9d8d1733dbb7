"""The wiring diagram: which gene acts on which, and in what direction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import checks
from ..checks import InputError
from ..model.logic import tabulate
from ..model.network import PBN
from ..model.rules import EXACTLY, GENE, NOT, Rule
from . import diagram
from .style import LABEL_SIZE, OTHER_COLORS, axes, legend

MAX_GENES = 500
_MAX_TABULATED_INPUTS = 20
_MAX_NAMES_INSIDE = 12
_KINDS = {(1,): "activates", (-1,): "inhibits", (-1, 1): "mixed"}
_STYLES: dict[str, dict[str, Any]] = {
    "activates": {"color": OTHER_COLORS[0]},
    "inhibits": {"color": OTHER_COLORS[4], "arrowstyle": "-[,widthB=0.4,lengthB=0"},
    "mixed": {"color": OTHER_COLORS[2], "arrowstyle": "->", "linestyle": (0, (3, 2))},
}


def wiring(net: PBN, highlight: str | Sequence[str] = (), ax: Axes | None = None) -> Axes:
    """Draw the genes clockwise from the top, with an arrow from each to those that it acts on.

    A gene activates its target (an arrowhead) if turning it on can only turn the target on,
    inhibits it (a bar) if that can only turn the target off, and is mixed (dashed) otherwise. A PBN
    shows the links of all its rules, each as thick as the chance that such a rule acts. In a rule
    of over 20 inputs the signs are read from where the negations stand. The genes in ``highlight``,
    such as the target and the control, are coloured.

    Examples
    --------
    >>> ax = pbn.plots.wiring(pbn.wnt5a_network(), highlight=["WNT5A", "pirin"])
    """
    checks.instance(net, PBN, "the network")
    n = net.n_genes
    if n > MAX_GENES:
        raise InputError(f"a wiring diagram shows at most {MAX_GENES} genes, got {n:,}")
    chosen = [highlight] if isinstance(highlight, str) else highlight
    marked = np.isin(np.arange(n), checks.positions(chosen, net.genes))
    roomy = n <= _MAX_NAMES_INSIDE
    ax = axes(ax, (4, 3.6) if n <= 5 else (5.5, 5.5) if roomy else (8, 8))
    places = diagram.ring(n)
    radius = diagram.radius_for(net.genes, 13, 29) if roomy else min(5, 250 / n)
    diagram.discs(ax, places, radius, marked, net.genes if roomy else ())
    if not roomy:
        _names_outside(ax, net.genes, places, marked)
    place, found = dict(zip(net.genes, places, strict=True)), links(net)
    for (source, target), (kind, weight) in found.items():
        style: dict[str, Any] = _STYLES[kind] | {"mutation_scale": 11 if roomy else 6}
        style["linewidth"] = (0.4 + 1.4 * weight) * (1 if roomy else 0.45)
        if source == target:
            diagram.loop(ax, place[source], place[source] * (1 if roomy else -1), radius, **style)
        else:
            bend = diagram.ring_bend(place[source], place[target], n, (target, source) in found)
            diagram.arrow(ax, place[source], place[target], radius, bend, **style)
    kinds = {kind for kind, _ in found.values()}
    keys = {
        kind: Line2D([], [], color=style["color"], linestyle=style.get("linestyle", "-"))
        for kind, style in _STYLES.items()
        if kind in kinds
    }
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0.02), "columnspacing": 1}
    legend(ax, keys, ncols=3, fontsize=LABEL_SIZE, handlelength=1.4, **below)
    diagram.frame(ax, places, 0.55 if n <= 5 else 0.35)
    return ax


def links(net: PBN) -> dict[tuple[str, str], tuple[str, float]]:
    """For each (source, target), the kind of link and the chance that a rule with it acts."""
    signs: dict[tuple[str, str], set[int]] = defaultdict(set)
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for share, context in zip(net.weights, net.contexts, strict=True):
        for target, choices in zip(net.genes, context, strict=True):
            for rule, chance in choices:
                if share * chance == 0 or target in net.inputs:
                    continue
                effects = _effects(rule)
                for source in rule.inputs:
                    if found := {sign for gene, sign in effects if gene == source}:
                        signs[source, target] |= found
                        weights[source, target] += share * chance
    return {link: (_KINDS[tuple(sorted(signs[link]))], weights[link]) for link in signs}


def _effects(rule: Rule) -> set[tuple[str, int]]:
    """The pairs (gene, +1 or -1) such that turning the gene on can raise or lower the output."""
    if not 0 < len(rule.inputs) <= _MAX_TABULATED_INPUTS:
        return rule.fold(_written_effects)
    cube = tabulate([rule], rule.inputs).astype(np.int8).reshape([2] * len(rule.inputs))
    changes = {gene: np.diff(cube, axis=axis) for axis, gene in enumerate(rule.inputs)}
    return {(gene, sign) for gene in changes for sign in (1, -1) if (changes[gene] == sign).any()}


def _written_effects(operation: int, detail: Any, operands: list[set]) -> set[tuple[str, int]]:
    if operation == GENE:
        return {(detail, 1)}
    factors = {NOT: (-1,), EXACTLY: (1, -1)}.get(operation, (1,))
    return {(gene, sign * f) for effects in operands for gene, sign in effects for f in factors}


def _names_outside(ax: Axes, genes: Sequence[str], places: np.ndarray, marked: np.ndarray) -> None:
    for gene, place, bold in zip(genes, 1.04 * places, marked, strict=True):
        left = place.real < 0
        ax.text(
            place.real,
            place.imag,
            gene,
            size=min(9, 900 / len(genes)),
            weight="bold" if bold else "normal",
            rotation=np.angle(place, deg=True) + 180 * left,
            rotation_mode="anchor",
            ha="right" if left else "left",
            va="center",
            parse_math=False,
        )
