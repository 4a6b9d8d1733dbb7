"""The book's drawings of ideas. Coordinates are in inches, on a sheet that a phone can show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Arc, Circle, Ellipse, FancyArrowPatch, FancyBboxPatch, Polygon

from .style import HIGHLIGHT, INK, OTHER_COLORS, PALE, axes

Point = tuple[float, float]
WIDTH = 6.0
BLUE, WINE = OTHER_COLORS[:2]
FAINT = "#BBBBBB"
_DROP = 0.9  # from one row of a backup diagram to the next


def gene_expression() -> Axes:
    """A gene makes a protein, which turns a second gene on and a third off."""
    ax = _sheet(3.3)
    along = np.linspace(0.1, 5.9, 500)
    for strand in (1, -1):
        ax.plot(along, 0.85 + strand * 0.09 * np.sin(13 * along), color="0.5", zorder=0)
    _text(ax, (0.3, 1.15), "DNA")
    for x, name, on in ((1.15, "A", True), (3.2, "B", True), (5.1, "C", False)):
        _box(ax, (x, 0.85), (1.0, 0.36), f"gene {name}", HIGHLIGHT if on else PALE)
        _text(ax, (x, 0.33), f"{'expressed' if on else 'silent'}\n{name} = {on:d}")

    _arrow(ax, (1.15, 1.1), (1.15, 2.45))
    _text(ax, (1.27, 1.75), "transcription", ha="left")
    along = np.linspace(0.6, 1.7, 100)
    ax.plot(along, 2.65 + 0.06 * np.sin(20 * along), color=BLUE, linewidth=2.5)
    _text(ax, (1.15, 3.05), "messenger RNA")
    _arrow(ax, (1.95, 2.65), (3.6, 2.65))
    _text(ax, (2.75, 2.45), "translation")
    for dx, dy in ((-0.16, 0), (0.16, 0.02), (0, 0.1), (-0.04, -0.12), (0.12, -0.11)):
        ax.add_patch(Circle((4.1 + dx, 2.62 + dy), 0.14, facecolor=BLUE, edgecolor="white"))
    _text(ax, (4.1, 3.05), "protein A")

    _arrow(ax, (3.95, 2.3), (3.2, 1.1))
    _text(ax, (3.5, 1.4), "activates", ha="left")
    _arrow(ax, (4.3, 2.3), (5.1, 1.16), arrowstyle="|-|,widthA=0,widthB=0.5", color=WINE)
    _text(ax, (4.85, 1.85), "inhibits", ha="left", color=WINE)
    return ax


def wnt5a_role() -> Axes:
    """Melanoma cells that stay together, and cells that WNT5A's signal sets moving."""
    ax = _sheet(3.3)
    for left, title, outcome in (
        (0.05, "WNT5A off: desirable", "cells tend to stay put"),
        (3.1, "WNT5A on: undesirable", "cells move and invade"),
    ):
        _box(ax, (left + 1.425, 1.85), (2.85, 2.1), "", "white", edgecolor=FAINT)
        ax.fill_between([left + 0.04, left + 2.81], 0.84, 1.65, color="#F3E1DA", linewidth=0)
        _text(ax, (left + 0.12, 1.0), "tissue", ha="left")
        _text(ax, (left + 1.425, 3.1), title, weight="bold")
        _text(ax, (left + 1.425, 0.6), outcome)
    tumour = [(-0.44, 1.86), (0, 1.86), (0.44, 1.86), (-0.22, 2.23), (0.22, 2.23), (0, 2.6)]
    for dx, y in tumour:
        _cell(ax, (1.475 + dx, y))
    for dx, y in tumour[:2] + tumour[3:4]:
        _cell(ax, (4.0 + dx, y))
    for centre, angle in (((4.6, 1.62), -50), ((5.15, 1.22), -20)):
        _cell(ax, centre, stretch=1.5, angle=angle)
    _arrow(ax, (5.5, 1.1), (5.85, 0.98))
    signal = [(4.12, 2.2), (4.3, 2.38), (4.36, 2.08), (4.08, 2.5), (4.55, 2.22), (4.68, 1.95)]
    ax.plot(*np.transpose(signal), "^", color=WINE, markersize=7)
    _text(ax, (5.22, 2.5), "WNT5A\nprotein", color=WINE)
    _arrow(ax, (4.5, 0.42), (1.5, 0.42), connectionstyle="arc3,rad=-0.2", color=BLUE)
    _text(ax, (3.0, 0.34), "therapy", color=BLUE)
    return ax


def agent_and_environment() -> Axes:
    """The loop of action, reward and next state."""
    ax = _sheet(2.9)
    for x, name, examples, knows, color in (
        (0.95, "Agent", "a mouse,\na doctor", r"policy $\mu$", HIGHLIGHT),
        (5.05, "Environment", "a maze,\na cell", "$P$ and $R$", PALE),
    ):
        _box(ax, (x, 1.45), (1.7, 1.4), examples, color)
        _text(ax, (x, 1.92), name, weight="bold")
        _text(ax, (x, 0.98), knows)
    bend = {"connectionstyle": "arc3,rad=-0.22"}
    _arrow(ax, (1.3, 2.22), (4.7, 2.22), color=BLUE, **bend)
    _text(ax, (3, 2.33), "action $u_t$", color=BLUE, size=13)
    _arrow(ax, (4.7, 0.68), (1.3, 0.68), color=WINE, **bend)
    _text(ax, (3, 0.75), "reward $R_t$\nnext state $x_{t+1}$", color=WINE, size=13)
    return ax


def treated_step(state: str, twin: str, successors: Mapping[str, str]) -> Axes:
    """One step of genes A, B and C, in bits, with a next state for each labelled outcome."""
    ax = _sheet(3.2)
    titles = ("see the\nstate $x$", "treat, to get\nthe twin $x^u$", "the network\nmoves to $y$")
    for x, title in zip((0.6, 2.55, 5.35), titles, strict=True):
        _text(ax, (x, 2.92), title, weight="bold")
    _genes(ax, (0.6, 1.4), state)
    _genes(ax, (2.55, 1.4), twin)
    _arrow(ax, (1.2, 1.4), (1.95, 1.4), color=BLUE)
    flipped = [gene for gene, old, new in zip("ABC", state, twin, strict=True) if old != new]
    _text(ax, (1.57, 1.75), f"flip {', '.join(flipped)}", color=BLUE)
    heights = np.linspace(2.2, 0.6, len(successors))
    for y, (label, successor) in zip(heights, successors.items(), strict=True):
        ax.plot([3.12, 3.35], [1.4, y], color=INK, linewidth=1.5)
        _arrow(ax, (3.35, y), (4.78, y))
        _text(ax, (4.03, y + 0.15), label, size=11)
        _genes(ax, (5.35, y), successor)
    _text(ax, (1.57, 0.45), "dark genes are on", size=11)
    return ax


def planning_backups() -> Axes:
    """Backup diagrams of the Bellman equations: for a policy, and for the optimum."""
    ax = _sheet(3.0)
    _row_names(ax, {2.3: "state", 1.4: "actions", 0.5: "next\nstates"})
    for x, title, best in ((2.2, r"$V_\mu$: average", False), (4.7, "$V^*$: take the best", True)):
        _text(ax, (x, 2.8), title, size=13)
        for action in _branch(ax, (x, 2.3), 0.6, "action", best=best):
            _branch(ax, action, 0.3, "state")
        _node(ax, (x, 2.3), "state")
        _text(ax, (x + 0.65, 1.95), "max" if best else r"$\mu(u|x)$", color=WINE if best else INK)
        _text(ax, (x, 0.15), "weights $P_{xy}(u)$")
    return ax


def learning_backups() -> Axes:
    """Backup diagrams of a Q-factor: over all next states, and over the one that was seen."""
    ax = _sheet(3.3)
    _row_names(ax, {2.4: "$x, u$", 1.5: "next\nstate $y$", 0.6: "next\naction $u'$"})
    for x, title, sampled in (
        (2.3, "Value iteration:\nevery next state", False),
        (4.75, "Q-learning:\nthe one that was seen", True),
    ):
        _text(ax, (x, 2.95), title)
        for side in (-1, 0, 1):
            color, state = FAINT if sampled and side != 1 else INK, (x + 0.75 * side, 1.5)
            ax.plot([x, state[0]], [2.4, state[1]], color=color)
            _node(ax, state, "state", color)
            _branch(ax, state, 0.22, "action", best=color == INK, color=color)
        _node(ax, (x, 2.4), "action")
        _text(ax, (x, 0.2), "needs one transition" if sampled else "needs $P_{xy}(u)$")
    return ax


def _sheet(height: float) -> Axes:
    ax = axes(None, (WIDTH, height))
    ax.set(xlim=(0, WIDTH), ylim=(0, height), aspect="equal")
    ax.set_axis_off()
    return ax


def _text(ax: Axes, at: Point, text: str, **style: Any) -> None:
    usual: dict[str, Any] = {"size": 12, "ha": "center", "va": "center", "color": INK}
    ax.text(*at, text, **usual | style)


def _box(ax: Axes, centre: Point, size: Point, text: str, color: str, edgecolor: str = INK) -> None:
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    rounded = "round,pad=0,rounding_size=0.08"
    ax.add_patch(FancyBboxPatch(corner, *size, rounded, facecolor=color, edgecolor=edgecolor))
    _text(ax, centre, text)


def _arrow(ax: Axes, tail: Point, head: Point, **style: Any) -> None:
    usual: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 16, "color": INK, "lw": 1.5}
    ax.add_patch(FancyArrowPatch(tail, head, shrinkA=0, shrinkB=0, **usual | style))


def _cell(ax: Axes, centre: Point, stretch: float = 1.0, angle: float = 0.0) -> None:
    shape = 0.43 * stretch, 0.43 / stretch
    ax.add_patch(Ellipse(centre, *shape, angle=angle, facecolor=HIGHLIGHT, edgecolor=INK, zorder=2))
    ax.add_patch(Circle(centre, 0.07, color="#8C510A", zorder=3))


def _genes(ax: Axes, centre: Point, bits: str) -> None:
    for i, (gene, bit) in enumerate(zip("ABC", bits, strict=True)):
        at, on = (centre[0] + 0.35 * (i - 1), centre[1]), bit == "1"
        _box(ax, at, (0.32, 0.36), "", INK if on else "white")
        _text(ax, at, gene, color="white" if on else INK)
        _text(ax, (at[0], at[1] - 0.32), bit, size=11)


def _row_names(ax: Axes, names: Mapping[float, str]) -> None:
    for y, name in names.items():
        _text(ax, (0.05, y), name, ha="left")


def _node(ax: Axes, at: Point, kind: str, color: str = INK) -> None:
    """A state is an open circle, and an action a dot."""
    radius, fill = (0.13, "white") if kind == "state" else (0.07, color)
    ax.add_patch(Circle(at, radius, facecolor=fill, edgecolor=color, linewidth=1.5, zorder=3))


def _branch(
    ax: Axes, top: Point, spread: float, kind: str, best: bool = False, color: str = INK
) -> list[Point]:
    """Draw two children below a node, with an arc if the better one is taken, and return them."""
    left, right = [(top[0] + side * spread, top[1] - _DROP) for side in (-1, 1)]
    ax.add_patch(Polygon([left, top, right], closed=False, fill=False, edgecolor=color, lw=1.5))
    for child in (left, right):
        _node(ax, child, kind, color)
    if best:
        half = np.degrees(np.arctan2(spread, _DROP))
        ax.add_patch(Arc(top, 1.1, 1.1, theta1=270 - half, theta2=270 + half, color=WINE, lw=2.5))
    return [left, right]
