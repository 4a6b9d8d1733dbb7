"""Charts of steady states, policies, studies and phenotypes."""

from __future__ import annotations

from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from .. import checks
from ..checks import InputError
from ..control.intervals import binomial_interval
from ..control.scoring import controlled_steady_state
from ..dynamics.long_run import steady_state
from ..model.logic import holds
from ..model.network import PBN
from ..model.policies import AnyPolicy
from ..model.starts import Start
from ..model.states import possible_states, state_bits, state_labels
from ..model.task import Task
from ..studies import mean_interval
from .style import COLORS, HIGHLIGHT, LABEL_SIZE, OTHER_COLORS, PALE, axes, colors_for, legend

MAX_POLICY_GENES = 20
_MAX_BARS = 16
_MARKERS = "osD^vP*X<>h"


def steady_states(
    net: PBN,
    task: Task,
    policy: AnyPolicy | None = None,
    ax: Axes | None = None,
    *,
    label: str = "with control",
    start: Start = None,
) -> Axes:
    """Draw the steady state without control and with it, the undesirable states shaded.

    Beyond four genes, the eight likeliest desirable states get a bar each and the others are
    pooled as "rest", and so do the undesirable. The legend gives the undesirable masses.

    Parameters
    ----------
    policy
        Any policy, or ``None`` for no treatment.
    label
        The policy's name. One of ``COLORS`` gets its colour.
    start
        As in :func:`steady_state`.

    Examples
    --------
    >>> net, task = pbn.three_gene_pbn(), pbn.Task("A", control="C")
    >>> ax = pbn.plots.steady_states(net, task, pbn.optimal_policy(net, task), label="optimal")
    """
    checks.instance(net, PBN, "the network")
    checks.instance(task, Task, "the task")
    bad = holds(task.undesirable, net.genes)
    series = [("no control", steady_state(net, start))]
    if policy is not None:
        series.append((label, controlled_steady_state(net, task, policy, start)))
    # Rounded, so that the solver's error does not choose between equally likely states.
    peak = np.max([shares for _, shares in series], axis=0).round(9)
    ranked = np.argsort(-peak, kind="stable")
    ranked = ranked[possible_states(net.genes, net.fixed_values, len(bad))[ranked]]
    most = _MAX_BARS if len(ranked) <= _MAX_BARS else _MAX_BARS // 2
    groups: list[Any] = []
    ticks: list[str] = []
    for side in (~bad, bad):
        first_of_side, own = len(groups), ranked[side[ranked]]
        own, rest = np.sort(own[:most]), own[most:]
        groups += [[x] for x in own]
        ticks += ["\n".join(bits) for bits in state_labels(own, net.n_genes)]
        if len(rest):
            groups.append(rest)
            ticks.append("rest")

    ax = axes(ax, (7, 3.4 + 0.18 * net.n_genes))
    width = 0.8 / len(series)
    keys: dict[str, Any] = {}
    for i, (name, shares) in enumerate(series):
        left, heights = np.arange(len(groups)) - 0.4 + i * width, [shares[g].sum() for g in groups]
        bars = ax.bar(
            left, heights, width, align="edge", color=COLORS.get(name, OTHER_COLORS[0]), linewidth=0
        )
        keys[f"{name} (undesirable mass {shares[bad].sum():.3f})"] = bars
    span = first_of_side - 0.5, len(groups) - 0.5
    keys["undesirable states"] = ax.axvspan(*span, color=HIGHLIGHT, alpha=0.5, lw=0, zorder=0)
    legend(ax, keys, fontsize=LABEL_SIZE, loc="upper right")
    font: Any = {"size": LABEL_SIZE, "family": "monospace", "parse_math": False}
    ax.set_xticks([-0.6, *range(len(ticks))], ["\n".join(net.genes), *ticks], **font)
    ax.get_xticklabels()[0].set_horizontalalignment("right")
    ax.tick_params(axis="x", length=0, pad=5)
    ax.set(xlim=(-0.6, span[1]), ylim=(0, 1.45 * ax.dataLim.y1), ylabel="long-run share of time")
    ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(1.001, ax.get_ylim()[1])])
    ax.set_xlabel("state")
    return ax


def policy(policy: AnyPolicy, ax: Axes | None = None, *, context: int = 0) -> Axes:
    """Draw a policy as a map: the first half of its genes pick the row, the others the column.

    States that a learner left alone for lack of data are grey. Fixed genes are left out.

    Parameters
    ----------
    policy
        One that reads at most 20 genes, and draws no lots.
    context
        Which to show, for a policy that sees the context.

    Examples
    --------
    >>> best = pbn.optimal_policy(pbn.wnt5a_network(), pbn.Task("WNT5A", control="pirin"))
    >>> ax = pbn.plots.policy(best)
    """
    checks.instance(policy, AnyPolicy, "the policy")
    if (n := len(policy.genes or ())) > MAX_POLICY_GENES:
        raise InputError(f"a policy's map shows at most {MAX_POLICY_GENES} genes, got {n}")
    table = policy.table()
    if table.lottery is not None and (table.lottery.max(axis=1) < 1 - 1e-9).any():
        raise InputError("a map shows one action a state, but this policy draws lots")
    actions = table.actions
    if table.estimated is not None:
        actions = np.where(table.estimated | (actions > 0), actions, -1)
    layers = actions.reshape(-1, *[2] * len(table.genes))
    layer = layers[checks.whole_numbers(context, len(layers), "contexts")]
    layer = layer[tuple(table.fixed.get(gene, slice(None)) for gene in table.genes)].ravel()
    free = [gene for gene in table.genes if gene not in table.fixed]
    n = len(free)
    used, which = np.unique(layer, return_inverse=True)
    colors = {-1: "#AAAAAA", 0: PALE} | colors_for(used[used > 0].tolist())
    keys = {_action_name(policy, u): Patch(facecolor=colors[u], edgecolor="#AAAAAA") for u in used}
    palette = np.array([to_rgb(colors[action]) for action in used])

    ax = axes(ax, (7, 5.2) if n > 6 else (5.5, 2.6))
    down, across = free[: n // 2], free[n // 2 :]
    ax.imshow(palette[which].reshape(2 ** len(down), -1, 3), interpolation="nearest")
    for axis, genes, rule in ((ax.yaxis, down, ax.axhline), (ax.xaxis, across, ax.axvline)):
        size = 2 ** len(genes)
        at = np.arange(0, size, max(1, size // 16))
        bits = state_labels(at, len(genes)) if genes else [""]
        axis.set_ticks(at, bits, family="monospace", size=LABEL_SIZE)
        axis.set_label_text(fill(", ".join(genes), 40), size=LABEL_SIZE, parse_math=False)
        for edge in np.arange(0, size, max(1, size // 32))[1:] - 0.5:
            rule(edge, color="white", linewidth=0.5 if n > 6 else 2)
    ax.tick_params(length=0)
    ax.tick_params(axis="x", rotation=90 if len(across) > 2 else 0)
    ax.spines[:].set_visible(False)
    if len(layers) > 1:
        ax.set_title(f"context {context}")
    legend(ax, keys, fontsize=LABEL_SIZE, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    return ax


def learning_curves(table: pd.DataFrame, ax: Axes | None = None, *, value: str = "gap") -> Axes:
    """Draw each learner's mean gap against the steps of data, with 95% intervals as bands.

    With several networks the interval is over networks, each averaged over its seeds; with one it
    is over seeds. A baseline is a dashed line at its mean.

    Parameters
    ----------
    table
        As from :func:`compare_learners`.
    value
        The column to draw, such as ``"gap_share"``.

    Examples
    --------
    >>> net, task = pbn.three_gene_pbn(), pbn.Task("A", control="C")
    >>> table = pbn.compare_learners(net, task, {"MFPT": pbn.MFPTLearner}, [10, 100], n_seeds=3)
    >>> ax = pbn.plots.learning_curves(table)
    """
    checks.instance(table, pd.DataFrame, "the table")
    if missing := [c for c in ("network", "learner", "steps", value) if c not in table]:
        raise InputError(f"the table lacks the columns {missing}")
    if table.empty:
        raise InputError("the table has no rows")
    baselines = set(table["learner"][table["baseline"].eq(True)]) if "baseline" in table else ()
    if table["network"].nunique() > 1:
        each = table.groupby(["learner", "steps", "network"], sort=False)[value]
        table = each.mean().reset_index()
    summary = mean_interval(table, ["learner", "steps"], value)
    ax, keys = axes(ax), {}
    names = list(table["learner"].unique())
    colors = colors_for(names, sorted(OTHER_COLORS, key=lambda color: color in COLORS.values()))
    # The first methods keep their markers from figure to figure, and the rest take what is left.
    markers = {name: mark for name, mark in zip(COLORS, _MARKERS, strict=False) if name in names}
    unused = [mark for mark in _MARKERS if mark not in markers.values()] or list(_MARKERS)
    markers |= zip([name for name in names if name not in markers], cycle(unused))
    for name in names:
        rows, color = summary.loc[name].sort_index(), colors[name]
        if name in baselines:
            keys[str(name)] = ax.axhline(rows["mean"].mean(), color=color, ls="--", label=name)
            continue
        (keys[str(name)],) = ax.plot(
            rows.index, rows["mean"], color=color, marker=markers[name], label=name
        )
        ax.fill_between(rows.index, rows["low"], rows["high"], color=color, alpha=0.18, linewidth=0)
    if value in ("gap", "gap_share"):
        ax.axhline(0, color=COLORS["optimal"], linewidth=0.8, linestyle=":")
    ax.set(xscale="log", xlabel="steps of data")
    meaning = "gap / optimal shift" if value == "gap_share" else value.replace("_", " ")
    ax.set_ylabel("mean " + meaning, parse_math=False)
    legend(ax, keys)
    return ax


def probabilities(
    table: pd.DataFrame, ax: Axes | None = None, *, n_cells: int | None = None
) -> Axes:
    """Draw each column's share of cells against time, in a band of its 95% interval at each time.

    Parameters
    ----------
    table
        From :func:`probabilities_over_time`.
    n_cells
        The cells behind each share. It is needed only if the table no longer remembers it.

    Examples
    --------
    >>> curves = pbn.probabilities_over_time(pbn.three_gene_pbn(), ["A", "B"], 20, rng=0)
    >>> ax = pbn.plots.probabilities(curves)
    """
    checks.instance(table, pd.DataFrame, "the table")
    if not (n_cells := n_cells or table.attrs.get("n_cells")):
        raise InputError("this table does not say how many cells it comes from; pass n_cells=")
    ax, lines = axes(ax, (6, 3.4)), {}
    for name, color in colors_for(list(table)).items():
        shares = table[name]
        _, low, high = np.transpose([binomial_interval(share, n_cells) for share in shares])
        ax.fill_between(table.index, low, high, color=color, alpha=0.25, linewidth=0)
        (lines[str(name)],) = ax.plot(table.index, shares, color=color)
    ax.set(xlabel="time", ylabel="share of cells", ylim=(-0.03, 1.03))
    legend(ax, lines)
    return ax


def _action_name(policy: AnyPolicy, action: int) -> str:
    if action <= 0:
        return "no estimate" if action else "leave alone"
    treated = np.array(policy.control)[state_bits(action, len(policy.control)) == 1]
    return policy._treatment(*treated)
