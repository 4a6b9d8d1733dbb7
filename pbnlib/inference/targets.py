"""Rank genes as targets straight from time courses, and say how far the replicates agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..checks import InputError
from ..control.ranking import estimate_ranking, rank_controls
from ..control.ranking_table import SAME_SHIFT, spread
from ..display import html_table
from ..model.logic import parse_condition
from ..model.measured import Measurements
from ..model.network import PBN
from ..model.trajectories import Trajectories
from ..running import progress_bar
from .from_time_courses import infer_from_time_courses

MIN_REPLICATES = 4

#: Beyond this many relevant genes, simulating is quicker than solving.
MAX_EXACT_GENES = 13


@dataclass(frozen=True, repr=False, eq=False)
class TargetRanking:
    """What :func:`rank_from_time_courses` finds.

    Attributes
    ----------
    table
        A row for each ``gene`` and ``mode``, indexed by rank from 1. ``shift`` is the median over
        the resamples, with its 90% interval ``low`` to ``high``; see the page "Measurements".
    edges
        ``source``, ``target``, the share of resamples that ``support`` the edge, and whether it is
        ``fitted`` in ``network``. The best supported come first.
    network
        The network inferred from all the data.
    shifts
        The shift of each gene and mode (a column) in each resample (a row). The even rows are
        halves of the replicates, and the odd rows bootstrap samples.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "!A"}, perturbation=0.05)
    >>> data = pbn.simulate(net, 10, n_trajectories=20, rng=0)
    >>> found = pbn.rank_from_time_courses(data, "A", n_resamples=20, rng=0)
    >>> found.edges.query("support > 0.9")[["source", "target"]].to_numpy().tolist()
    [['A', 'B'], ['B', 'A']]
    """

    table: pd.DataFrame
    edges: pd.DataFrame
    network: PBN
    shifts: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self._summary()}\n{self.table.head(10).round(2).to_string()}"

    def _repr_html_(self) -> str:
        table = self.table.round(2).reset_index()
        return html_table(self._summary(), dict(table.drop(columns="fitted_shift").items()))

    def _summary(self) -> str:
        return (
            f"{(self.table.low > SAME_SHIFT).sum()} of {len(self.table)} treatments clearly help "
            f"(90% intervals from {len(self.shifts)} resamples of the replicates)"
        )


def rank_from_time_courses(
    data: Trajectories,
    undesirable: str,
    candidates: str | Sequence[str] | None = None,
    modes: str | Sequence[str] = ("off", "on"),
    *,
    n_resamples: int = 40,
    max_inputs: int = 3,
    max_rules: int = 3,
    rng: checks.Seed = None,
    **settings: Any,
) -> TargetRanking:
    """Rank genes by how much forcing them off or on helps, with intervals over the replicates.

    A network is inferred from each resample of the replicates, and every treatment is scored on
    it. The intervals show what other replicates might have said. They cannot show a fault that all
    share, such as an unmeasured gene or a wrong threshold. A gene that never varied has an unknown
    effect: its shift is NaN, in an interval from minus infinity to 1.

    Parameters
    ----------
    data
        At least four replicates. The pieces of a replicate that was cut are resampled together.
    undesirable
        The rule that holds in the undesirable states.
    candidates
        The genes to try; by default all that this rule does not read.
    modes
        How to treat each, at every step, as in :class:`Task`.
    n_resamples
        How many networks to infer and score; at least 20.
    max_inputs, max_rules
        As in :func:`infer_from_time_courses`.
    **settings
        Such as ``when``, ``start``, ``horizon`` and ``duration``, as in :func:`rank_controls`.
        Networks so large that they are simulated get 1,000 steps, unless ``n_steps`` is given.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "B", "B": "!C", "C": "A", "D": "A"}, perturbation=0.05)
    >>> data = pbn.simulate(net, 10, n_trajectories=20, rng=0)
    >>> found = pbn.rank_from_time_courses(data, "A", modes="off", n_resamples=20, rng=0)
    >>> found.table.gene.tolist(), found.table.share_first.tolist()
    (['B', 'D', 'C'], [1.0, 0.0, 0.0])
    """
    checks.instance(data, Trajectories, "data")
    readouts = parse_condition(undesirable, data.genes).inputs
    others = [gene for gene in data.genes if gene not in readouts]
    genes = checks.gene_names(others if candidates is None else candidates, "candidates")
    checks.positions([*readouts, *genes], data.genes)
    modes = checks.gene_names(modes, "modes")
    n_resamples = checks.count(n_resamples, "n_resamples", 20)
    if not genes or not modes:
        raise InputError("there is no treatment to rank; name some candidates and modes")
    if "sizes" in settings:
        raise InputError("sizes is not among the settings here; only single genes are ranked")
    choices = pd.MultiIndex.from_product([genes, modes], names=["gene", "mode"])
    rng = np.random.default_rng(rng)
    settings = {"when": "1", "rng": rng} | settings
    if settings.get("horizon") is None:
        settings.setdefault("n_steps", 1000)
    resamples = _resamples(data, n_resamples, rng)

    network = infer_from_time_courses(data, max_inputs, max_rules)
    fitted = _shifts(network, data, undesirable, choices, settings)
    rows, support = [], Counter(dict.fromkeys(_edges(network), 0))
    with progress_bar("resampling", n_resamples, "networks") as advance:
        for chosen in resamples:
            sample = _courses(data, chosen)
            net = infer_from_time_courses(sample, max_inputs, max_rules, network.noise)
            rows.append(_shifts(net, sample, undesirable, choices, settings))
            support.update(_edges(net))
            advance()
    shifts, own = pd.DataFrame(rows, columns=choices), set(_edges(network))
    edges = pd.DataFrame(
        [(*edge, count / n_resamples, edge in own) for edge, count in support.most_common()],
        columns=["source", "target", "support", "fitted"],
    )
    return TargetRanking(_table(shifts, fitted), edges, network, shifts)


def _resamples(data: Trajectories, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The time courses in each resample: in turn half of the replicates, and a bootstrap sample.

    The two have about the same spread, and opposite faults. A half misses weak edges, and a
    bootstrap sample takes a repeated accident for evidence.
    """
    owners = np.arange(data.n_trajectories)
    if isinstance(data, Measurements):
        owners = data.replicates.codes[data.bounds[:-1]]
    replicates = np.unique(owners[np.diff(data.bounds) > 1])
    if len(replicates) < MIN_REPLICATES:
        raise InputError(
            f"intervals need {MIN_REPLICATES} replicates, and these data have {len(replicates)}; "
            "to rank without them, pass infer_from_time_courses(data) to rank_controls"
        )
    size = len(replicates)
    draws = [
        rng.choice(replicates, size) if i % 2 else rng.permutation(replicates)[: size // 2]
        for i in range(n)
    ]
    courses = {replicate: np.flatnonzero(owners == replicate) for replicate in replicates}
    return [np.concatenate([courses[replicate] for replicate in draw]) for draw in draws]


def _courses(data: Trajectories, chosen: np.ndarray) -> Trajectories:
    states = np.split(data.states, data.bounds[1:-1])
    actions = np.split(data.actions, np.cumsum(np.diff(data.bounds) - 1)[:-1])
    taken = [actions[i] for i in chosen] if data.control else None
    kept = [states[i] for i in chosen]
    return Trajectories(kept, data.genes, taken, data.control, data.mode, inputs=data.inputs)


def _edges(net: PBN) -> list[tuple[str, str]]:
    rules = zip(net.genes, net.contexts[0], strict=True)
    return sorted(
        {(source, gene) for gene, own in rules for rule, _ in own for source in rule.inputs}
    )


def _shifts(
    net: PBN, data: Trajectories, undesirable: str, choices: pd.MultiIndex, settings: Any
) -> np.ndarray:
    """Each choice's shift: 0 for a gene with no path to the condition, NaN if it is unknown."""
    if settings["when"] == "1" and settings.get("start") is None:  # these may name other genes
        net = net.reduced(undesirable)
    shifts = pd.Series(0.0, choices)
    if genes := [gene for gene in choices.unique("gene") if gene in net.genes]:
        rank: Any = rank_controls if net.n_genes <= MAX_EXACT_GENES else estimate_ranking
        table = rank(net, undesirable, genes, modes=list(choices.unique("mode")), **settings)
        shifts = table.set_index(["gene", "mode"])["shift"].reindex(choices, fill_value=0)
    # The data say nothing of what a gene does if its readers only ever saw one value.
    constant = np.array(data.genes)[np.ptp(data.distinct_transitions()[0], axis=0) == 0]
    return shifts.mask(choices.isin(constant, level="gene")).to_numpy()


def _table(shifts: pd.DataFrame, fitted: np.ndarray) -> pd.DataFrame:
    """The intervals take in the fitted network too.

    They are the middle 95% of the resamples, and are called 90% intervals since all resamples miss
    what the data never showed.
    """
    shifts = shifts.fillna(shifts.median()[shifts.isna().mean() < 0.05])  # if unknown only rarely
    found = spread(shifts.to_numpy(), shifts.to_numpy())
    low, high = np.fmin(found.pop("shift_low"), fitted), np.fmax(found.pop("shift_high"), fitted)
    columns = {"shift": shifts.median(), "low": low, "high": high, **found, "fitted_shift": fitted}
    table = pd.DataFrame(columns).round(6) + 0  # so that rounding errors decide no order
    ranked = table.sort_values(["shift", "share_first"], ascending=False, kind="stable")
    return ranked.reset_index().set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))
