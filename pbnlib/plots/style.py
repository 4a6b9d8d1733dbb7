"""The look that all figures share."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes

#: One colour a method, from Okabe and Ito's colour-blind-safe palette as far as it goes.
COLORS = {
    "optimal": "#000000",
    "no control": "#999999",
    "Q-learning": "#D55E00",
    "Q-learning (literal)": "#E69F00",
    "MFPT": "#0072B2",
    "smoothed (ours)": "#009E73",
    "DQN": "#CC79A7",
    "greedy": "#56B4E9",
    "MFPT (literal)": "#77AADD",
    "MFPT (single steps)": "#003355",
    "keep pirin on": "#8C510A",
    "counting": "#882255",
    "marker rule": "#332288",
    "constant": "#999933",
    "constant treatment": "#999933",
    "obvious rule": "#8C510A",
    "SARSA": "#AA4499",
}
#: For genes, actions and other series, from Paul Tol's muted palette.
OTHER_COLORS = ("#332288", "#882255", "#999933", "#44AA99", "#CC6677", "#117733", "#AA4499")
INK, PALE, HIGHLIGHT = "#333333", "#F0F0F0", "#F5E6A8"
LABEL_SIZE = 11  # in points; on a phone the book shows that as a little over 10 px


def use_style() -> None:
    """Give all later figures the book's look.

    Examples
    --------
    >>> pbn.plots.use_style()
    """
    sns.set_theme(context="notebook", style="ticks", palette="colorblind", font="DejaVu Sans")
    plt.rcParams.update(
        {
            "figure.figsize": (7, 4),
            "figure.dpi": 100,
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )


def colors_for(names: Sequence[Any], spare: Sequence[str] = OTHER_COLORS) -> dict[Any, str]:
    """A different colour for each name: its own in ``COLORS``, unless an earlier name has that."""
    owners = {COLORS[name]: name for name in reversed(names) if name in COLORS}
    more = sns.color_palette("husl", len(names)).as_hex()
    free = (color for color in [*spare, *more] if color not in owners)
    return {name: COLORS[name] if name in owners.values() else next(free) for name in names}


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or those of a new figure."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def legend(ax: Axes, entries: Mapping[str, Any], **options: Any) -> None:
    """Add a legend whose labels are never read as mathtext."""
    box = ax.legend(list(entries.values()), list(entries), frameon=False, **options)
    for text in box.get_texts():
        text.set_parse_math(False)
