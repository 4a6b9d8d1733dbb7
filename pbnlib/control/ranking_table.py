"""Set the outcomes of many treatments, on one network or on several, in order in a table."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..model.task import Task
from .outcomes import Outcome

#: Masses closer than this count as equal, so that rounding does not decide the order.
TIE = 1e-7

#: Shifts closer than this share a rank: neither a simulation nor an experiment would part them.
SAME_SHIFT = 0.01

_TAIL = 0.025  # the share of networks left out at each end of an interval
_least = partial(np.quantile, q=_TAIL, axis=0, method="lower")
_most = partial(np.quantile, q=1 - _TAIL, axis=0, method="higher")


def ranking_table(
    tasks: Sequence[Task],
    outcomes: Sequence[Sequence[Outcome]],
    phenotypes: Sequence[str],
    untreated: bool,
    several: bool,
) -> pd.DataFrame:
    """``outcomes`` has a row a network, with a column for no treatment and then one a task."""
    # By network, choice, condition, and the estimate or either end of its interval.
    each = np.array([[list(map(one.interval, one.masses)) for one in own] for own in outcomes])
    masses, lows, highs = each[..., 0].mean(axis=0), _least(each[..., 1]), _most(each[..., 2])
    wholes = np.array([own[0].whole()[0] for own in outcomes])
    rates = [[np.nan if one.trouble else one.rates[0].mean() for one in own] for own in outcomes]
    columns: dict[str, Any] = {
        "control": [(), *(task.control for task in tasks)],
        "gene": ["", *(" + ".join(task.control) for task in tasks)],
        "mode": ["none", *(task.mode for task in tasks)],
        "undesirable_mass": masses[:, 0],
        "low": lows[:, 0],
        "high": highs[:, 0],
        "shift": 1 - masses[:, 0] / (np.nan if np.isnan(wholes).all() else masses[0, 0]),
        "treatment_rate": np.mean(rates, axis=0),
        "mixed": ~np.isnan(masses[:, 0]),
    }
    if several:
        scores = [[one.against(own[0]) for one in own] for own in outcomes]
        ends = [[getattr(s, "shift_interval", [s.shift] * 2) for s in own] for own in scores]
        least, most = np.moveaxis(np.array(ends), -1, 0)
        columns |= spread(least, most, ranked=slice(0 if untreated else 1, None))
    for i, name in enumerate(phenotypes):
        while name in columns:  # a phenotype may be called "high"
            name += "_"
        columns |= {name: masses[:, i], f"{name}_low": lows[:, i], f"{name}_high": highs[:, i]}
    table = pd.DataFrame(columns).iloc[0 if untreated else 1 :]
    tiers = (table.undesirable_mass.fillna(2).sort_values().diff() > TIE).cumsum().sort_index()
    ranked = table.iloc[np.argsort(tiers, kind="stable")]
    return ranked.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def spread(lows: np.ndarray, highs: np.ndarray, ranked: slice = slice(None)) -> dict[str, Any]:
    """Each choice's shift and rank over networks (rows), assuming the worst of unknown shifts."""
    lows, highs = np.nan_to_num(lows, nan=-np.inf), np.nan_to_num(highs, nan=1)
    # How many choices are clearly better, and how many (itself included) are not clearly worse.
    best, worst = np.empty((2, *lows.shape), int)
    for i, (low, high) in enumerate(zip(lows, highs, strict=True)):
        best[i] = 1 + np.searchsorted(np.sort(-low[ranked]), -high - SAME_SHIFT, "left")
        worst[i] = np.searchsorted(np.sort(-high[ranked]), -low + SAME_SHIFT, "right")
    return {
        "shift_low": _least(lows),
        "shift_high": _most(highs),
        "best_rank": _least(best),
        "worst_rank": _most(worst),
        "share_first": np.mean((best == 1) & (lows > SAME_SHIFT), axis=0),
    }
