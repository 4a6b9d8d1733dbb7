"""Tell from its labels when each sample was taken, and to which replicate it belongs."""

from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError
from .tables import NUMBER, distinct, fault, matches, place, text

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}  # by a unit's first letter
_UNIT = "(?:s|sec|second|min|minute|h|hr|hour|d|day|w|wk|week)s?"
_AMOUNT, _DATE, _LETTER = r"-?\d+(?:\.\d+)?", r"\d{4}-\d\d-\d\d.*", r"[^\W\d_]"
_PREFIX = "(?:t|tp|time|zt|ct|day|week|(?-i:d|V))"  # V1, V2, ... is R's order of columns
# A number is clearly a time if it has a prefix or a unit, or stands before "rep".
_TIME = rf"{_PREFIX}[ _=]?{_AMOUNT}(?: ?{_UNIT})?|{_AMOUNT} ?{_UNIT}|{_AMOUNT}(?=[ _]r)"
_TIME_IN_LABEL = rf"(?i)^(?:(?P<before>.*?)[ _])??(?P<time>{_TIME})(?:[ _.-](?P<after>.+))?$"
_AMOUNT_IN_LABEL = (
    rf"^(?P<before>{_LETTER}*)[ _=]*(?P<amount>{_AMOUNT})[ _]*(?P<after>{_LETTER}+)?$"
)
# A duration as pandas, Python or Excel writes it. Excel's first day is in January 1900.
_CLOCK = r"(?:(\d+) days?,? |1900-01-(\d\d) )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?"
_DOTTED = r"^(?P<time>\D*\d+)(?:\.(?P<after>[1-8]))?$"  # ZT4.2
_SNAPSHOTS = (
    "Samples that were each measured once, as single cells are, form no time course: such "
    "snapshots go to binarize and infer_from_attractors. If the first sample at each time is one "
    "replicate, the second another and so on, pass replicate=True"
)


def is_time(label: str) -> bool:
    """Whether the label is a number, a date, or holds a time, as ``wt_2h_rep1`` does."""
    return matches(f"{NUMBER}|{_DATE}|{_CLOCK}", label) or matches(_TIME_IN_LABEL, label)


def identify(
    cells: pd.DataFrame, roles: dict[str, list[str]], origin: list[pd.Series], given: dict[str, Any]
) -> tuple[np.ndarray, pd.Categorical]:
    """Each row's time (or else its number) and replicate, given its table of ``origin``."""
    time, replicate = given["time"], given["replicate"]
    labels = origin + [cells[name] for name in roles["replicate"]]
    if not roles["time"]:
        replicates = _replicates(labels, len(cells))
        n_runs = 1 + np.count_nonzero(np.diff(replicates.codes))
        if replicate is None and n_runs > len(replicates.categories):
            raise _may_be_gene(roles["replicate"][0], "replicate")
        return np.arange(len(cells)), replicates

    column = cells[roles["time"][0]].infer_objects()
    if not column.name and not time:
        _require_clear_times(column)
    column, names = _split_labels(column, replicate)
    times, labels = _times(column), labels + names
    # A gene's values are in no order, and are either 0 and 1 or all different.
    like_a_gene = (np.diff(times) <= 0).any() and (times.max() <= 1 or column.is_unique)
    if column.name in ("t", "h", "hr") and like_a_gene and not time and not labels:
        raise _may_be_gene(column.name, "time")
    # Merged cells give a label once, or once for each label of another column.
    labels = [c.ffill() if len(labels) > 1 or c.dropna().is_unique else c for c in labels]
    replicates = _replicates(labels, len(cells))
    twice = pd.DataFrame({"replicate": replicates.codes, "time": times}).duplicated()
    if twice.any():
        # A clock's times start afresh at midnight too.
        may_restart = replicate or not matches(_CLOCK, text(column.iloc[0]))
        runs = _restarts(times) if may_restart else None
        if runs is None and replicate is True and (np.diff(times) >= 0).all():
            runs = pd.Series(times).groupby(times).cumcount().to_numpy() + 1
        if roles["replicate"] or replicate is False or runs is None:
            advice = "list the columns that tell the replicates apart in replicate="
            advice += "" if roles["replicate"] else f". {_SNAPSHOTS}, with the samples in order"
            raise InputError(fault(column, twice.argmax(), f"as does an earlier one; {advice}"))
        return times, _replicates([*labels, pd.Series(runs, cells.index)], len(cells))
    only_rep = replicate is None and matches("rep", "".join(roles["replicate"]))
    if only_rep and len(replicates.categories) > 1 and pd.Index(times).is_unique:
        raise _may_be_gene(roles["replicate"][0], "replicate")
    return times, replicates


def _may_be_gene(name: Any, role: str) -> InputError:
    """Genes are called h and Rep too, so the values must bear out the role."""
    return InputError(f"pass {role}=False if {name!r} is a gene, or else {role}={name!r}")


def _require_clear_times(column: pd.Series) -> None:
    """Labels with no heading may be names of genes or samples, or the numbers of shuffled rows."""
    labels, in_rows = distinct(column)[1], column.index.name == "column"
    advice = "time=False if the samples are in order of time, or time=True to sort by their numbers"
    if others := [label for label in labels if not is_time(label)]:
        if not in_rows:
            advice = f"layout='rows' if a row is a gene; else {advice}"
        elif len(others) < len(labels):
            advice = f"ignore={others[:12]} if these are notes"
        advice += ". Unrelated samples go to binarize and infer_from_attractors instead"
        raise InputError(f"the label {others[0]!r} is not a time; pass {advice}")
    if not in_rows and all(map(str.isdigit, labels)) and labels != sorted(labels, key=int):
        raise InputError(f"the unnamed row labels are out of order; pass {advice}")


def _split_labels(column: pd.Series, replicate: Any) -> tuple[pd.Series, list[pd.Series]]:
    """The times in labels such as ``0h_rep1`` or ``ZT4.2``, and the replicates if they name any."""
    codes, labels = distinct(column)
    if column.dtype.kind in "iumM" or any(matches(_CLOCK, label) for label in labels):
        return column, []
    parts = pd.Series(labels).str.extract(_DOTTED).fillna("")
    is_dotted = all(parts.time) and sum(parts.after == "1") > 1 and sum(parts.time.duplicated()) > 1
    if is_dotted and replicate is None and matches(NUMBER, labels[0]):
        reason = "where .1 may number a replicate; pass replicate=True if so, or replicate=False"
        raise InputError(fault(column, (parts.after == "1").iloc[codes].argmax(), reason))
    is_renamed = len({f"{label}.1" for label in labels} & set(labels)) > 1
    if is_renamed and replicate is None and not matches(NUMBER, labels[0]):
        raise InputError(f"pandas has added .1 to times that repeat. {_SNAPSHOTS}")
    if not is_dotted or replicate is False:
        parts = pd.Series(labels).str.extract(_TIME_IN_LABEL).fillna("")
        parts["after"] = (parts.before + " " + parts.after).str.strip()
    if not (all(parts.time) and any(parts.after)):
        return column, []
    parts = parts.iloc[codes].set_axis(column.index)
    return parts.time.rename(column.name), [] if replicate is False else [parts.after]


def _times(column: pd.Series) -> np.ndarray:
    """Numbers, labels such as ``2h`` (in the smallest unit), or dates and h:mm (as hours)."""
    if column.dtype.kind in "iuf" and np.isfinite(column.to_numpy(float, na_value=np.nan)).all():
        return column.to_numpy(float)
    codes, labels = distinct(column)
    if column.dtype.kind != "m" and any(matches(_CLOCK, label) for label in labels):
        fields = pd.Series(labels).str.extract(f"^{_CLOCK}$").astype(float)
        if (odd := fields[2].isna().iloc[codes]).any():
            raise InputError(fault(column, odd.argmax(), "which is not h:mm, as other times are"))
        hours = (fields.fillna(0).to_numpy() @ [24, 24, 1, 1 / 60, 1 / 3600])[codes]
        if hours[0] > hours.min() and hours.max() < 24:
            advice = "add the dates, or else put the earliest time first"
            raise InputError(fault(column, hours.argmin(), f"which may be past midnight; {advice}"))
        return hours
    if all(matches(_DATE, label) for label in labels):
        column = pd.Series(pd.to_datetime(labels, format="ISO8601", utc=True)[codes])
    if column.dtype.kind in "mM" and not column.hasnans:
        return ((column - column.min()) / pd.Timedelta(hours=1)).to_numpy()
    if all(matches(rf"{_LETTER}+-\d.*", label) for label in labels):
        raise InputError(fault(column, 0, "whose hyphen may not be a minus; write 'day 1' or '-1'"))
    parts = pd.Series(labels).str.extract(_AMOUNT_IN_LABEL)
    if parts.amount.hasnans:
        reason = "which is not a time such as 2, 2h, T2 or 2024-01-31"
        raise InputError(fault(column, parts.amount.isna().iloc[codes].argmax(), reason))
    amounts, units = parts.amount.astype(float), parts.after.fillna(parts.before).str.lower()
    used = set(units[(units != "") | (amounts != 0)])  # a bare 0 is the same time in any unit
    if len(used) > 1:
        if not all(matches(_UNIT, unit) for unit in used):
            raise InputError(f"the times mix the units {sorted(used)[:5]}; give each a unit")
        seconds = units.str[:1].map(_SECONDS)
        amounts = amounts * seconds.fillna(0) / seconds.min()
    return amounts.to_numpy()[codes]


def _replicates(columns: list[pd.Series], n_rows: int) -> pd.Categorical:
    """Each row's replicate, named by all these columns together. Replicate 2 precedes 10."""
    if not columns:
        return pd.Categorical.from_codes(np.zeros(n_rows, int), [""])
    for column in columns:
        if (blank := column.isna() | column.isin(["NA"])).any():
            raise InputError(fault(column, blank.argmax(), "so its replicate is unknown"))
    labels = pd.concat(columns, axis=1, ignore_index=True)
    codes = labels.groupby(list(labels), sort=False, observed=True).ngroup().to_numpy()
    names = [" / ".join(map(text, row)) for row in labels.drop_duplicates().to_numpy(object)]
    known = pd.Index(sorted(set(names), key=lambda name: name.rjust(40)))
    if (alike := known.str.casefold().duplicated(keep=False)).any():
        raise InputError(f"the replicates {list(known[alike])} may be one; correct their names")
    return pd.Categorical(names, known)[codes]


def _restarts(times: np.ndarray) -> np.ndarray | None:
    """Each row's replicate, if the times start afresh for each."""
    is_start = np.append(True, np.diff(times) <= 0)
    runs = np.cumsum(is_start)
    return runs if (times[is_start] == times[0]).all() and np.bincount(runs)[1:].min() > 1 else None


def transitions(
    times: pd.Series, replicates: np.ndarray, kept: np.ndarray, max_step: float, notes: list[str]
) -> np.ndarray:
    """Whether each sorted sample leads to the next; what is odd goes into ``notes``."""
    steps = np.diff(times)
    joined = (np.diff(replicates) == 0) & kept[:-1] & kept[1:] & (steps <= max_step * (1 + 1e-9))
    if not joined.any():
        if len(set(replicates)) == len(replicates) > 1:
            notes.append("each sample is a replicate of its own, unless you pass replicate=False")
        else:
            notes.append("max_step= gives the longest step, and passes over wholly blank times")
        raise InputError("; ".join(["the table has no two consecutive time points", *notes]))
    schedule, longest = np.unique(times), times[replicates == np.bincount(replicates).argmax()]
    if len(schedule) > 1.5 * len(longest):  # no shared timetable
        schedule = longest.to_numpy()
    slots = pd.Index(schedule).get_indexer(times)
    is_long = steps > 1.5 * steps[joined].min()  # a sample taken a little late is no gap
    skips = joined & is_long & (slots[:-1] >= 0) & (np.diff(slots) > 1)
    if skips.any():
        notes.append(
            "the time courses are cut where a replicate lacks a time that another has "
            f"({skips.sum():,} in all, first after {place(times, skips.argmax())})"
        )
    joined &= ~skips
    least, most = steps[joined].min(), steps[joined].max()
    if most > 1.05 * least:
        notes.append(
            f"the times are unevenly spaced: steps run from {least:g} to {most:g}, and each counts "
            "as one transition; max_step= cuts at the long ones"
        )
    return joined
