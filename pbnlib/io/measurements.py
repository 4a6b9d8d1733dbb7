"""Turn a table of measurements into trajectories."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import checks
from ..checks import InputError
from ..display import plural
from ..inference import binarization
from ..model import task
from ..model.measured import Measurements, listing
from ..model.network import MAX_GENES
from . import layouts, samples
from .tables import fault, load, numbers, place

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

_TEXT_ADVICE = "correct it, or see ignore= for notes, replicate= for labels, and layout='rows'"


class MeasurementWarning(UserWarning):
    """The data were read, but have missing values, flat genes or uneven steps."""


def read_trajectories(
    source: Source | Sequence[Source],
    *,
    binarize: str | None = None,
    genes: Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    time: str | bool | None = None,
    replicate: str | Sequence[str] | bool | None = None,
    treatment: str | bool | None = None,
    control: str | Sequence[str] = (),
    mode: task.GivenMode = "flip",
    inputs: str | Sequence[str] = (),
    max_step: float = np.inf,
    layout: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Measurements:
    """Read time courses from a table of measurements.

    Samples are ordered by replicate and time. A time course is cut at a missing value, and where it
    skips a time that other replicates have. Cuts and uneven steps give a ``MeasurementWarning``.

    Parameters
    ----------
    source
        A DataFrame, a text file (which may be ``.gz``), an ``.xlsx`` workbook, or a list of these
        with a replicate in each.
    binarize
        A method of :func:`binarize`, such as ``"two-means"``; needed unless all values are 0 or
        1. A gene has one threshold for all replicates, and a gene of 0 and 1 stays as it is.
    genes, ignore
        The genes to read, in this order; or the columns to leave out.
    time, replicate, treatment
        The names of these columns, or ``False`` for none. By default they are found by their
        usual names. ``replicate`` may list several, or be ``True`` if the order of the samples at
        each time pairs them. A treatment follows its sample's measurement.
    inputs
        The genes that are inputs, besides those in the ``attrs`` of a DataFrame.
    max_step
        Cut wherever more time than this passes between two samples. Times at which nothing was
        measured then count as absent.
    layout
        Whether the genes are the ``"columns"`` or the ``"rows"``, where the header cannot tell.
    sheet, header_row
        Where the table stands, if that is unclear. Rows count from 1.
    sep, decimal, encoding
        How a text file is written. The first two are found from its first rows.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"Time": ["2h", "0h", "4h"], "IL-2": [7.9, 1.2, 8.3]})
    >>> pbn.read_trajectories(table, binarize="two-means")
    Trajectories(1 time course, 2 steps, 1 gene, untreated)
    3 times: 0, 2, 4
    genes: IL-2 (on above 4.55)
    """
    treated, mode = task.treatment(control, mode) if len(control) else ((), "flip")
    checks.one_of(binarize or "mean", binarization.METHODS, "binarize")
    checks.one_of(layout or "rows", ("columns", "rows"), "layout")
    checks.one_of(decimal or ".", (".", ","), "decimal")
    if sep is not None and len(sep) != 1:
        raise InputError(f"sep must be one character, got {sep!r}")
    if not max_step > 0:
        raise InputError(f"max_step must be above 0, got {max_step}")
    top = None if header_row is None else checks.count(header_row, "header_row", 1)
    given = {"time": time, "replicate": replicate, "treatment": treatment}
    parts, inputs = [], checks.gene_names(inputs, "inputs")
    held = set(inputs)
    for one in source if isinstance(source, list | tuple) and source else [source]:
        cells = load(one, sheet, layouts.label_pattern(replicate), top, sep, decimal, encoding)
        cells, roles = layouts.arranged(cells, layout, checks.gene_names(ignore, "ignored"), given)
        parts.append(cells)
        held.update(getattr(one, "attrs", {}).get("inputs", ()))
    cells, origin = layouts.stacked(parts)

    problems: list[str] = []  # one error names them all
    notes: list[str] = []  # each becomes a warning
    n_unnamed = 0  # replicates that no column is known to name
    with _noting(problems):
        times, replicates = samples.identify(cells, roles, origin, given)
        n_unnamed = 0 if roles["replicate"] else len(replicates.categories)
    doses = _doses(cells, roles["treatment"], control, problems)
    others = cells.drop(columns=["", *layouts.with_roles(roles)], errors="ignore")
    if genes is None:
        problems += layouts.doubts(others, n_unnamed, layout)
    with _noting(problems):
        values = _gene_values(others, genes, problems, notes)
        thresholds = _thresholds(values, binarize, problems, notes)
        needs_time = max_step < np.inf or (thresholds.notna().any() and time is not False)
        if needs_time and not roles["time"]:
            advice = "name its column with time=, or pass time=False if the rows need none"
            problems.append(f"no time was found among {list(others)[:8]}; {advice}")
    if problems:
        raise InputError("\n".join(problems))

    states = (values.to_numpy() > thresholds.fillna(0.5).to_numpy()).astype(np.uint8)
    missing, order = values.isna().to_numpy(), np.lexsort([times, replicates.codes])
    if max_step < np.inf:  # a grid may be padded with times that no replicate uses
        used = ~missing.all(axis=1) | (doses > 0).to_numpy()
        order = order[np.isin(times[order], times[used])]
    if not (kept := ~missing.any(axis=1)[order]).all():
        notes.append(
            f"{plural(int((~kept).sum()), 'time point')} left out, and the time courses cut there: "
            f"{listing(list(values.columns[missing[order].any(axis=0)]))} had blank or missing "
            f"values, first in {place(cells, order[~kept].min())}"
        )
    times, replicates = pd.Series(times, cells.index).iloc[order], replicates[order]
    joined = samples.transitions(times, replicates.codes, kept, max_step, notes)
    is_start = np.append(True, ~joined)[kept]
    checks.positions(treated + inputs, thresholds.index.tolist())
    doses = doses.iloc[order[:-1][joined]]
    if doses.hasnans:
        raise InputError(fault(doses, doses.isna().argmax(), "but no treatment is 0"))
    actions = checks.whole_numbers(doses, 2 ** len(treated), "the treatments", np.int32)
    for note in notes:
        warnings.warn(note, MeasurementWarning, stacklevel=2)
    return Measurements(
        states=states[order[kept]],
        genes=tuple(thresholds.index.tolist()),
        bounds=np.append(np.flatnonzero(is_start), len(is_start)),
        actions=actions,
        control=treated,
        mode=mode,
        update="asynchronous" if roles["update"] else "synchronous",
        inputs=tuple(gene for gene in thresholds.index.tolist() if gene in held),
        times=times.to_numpy()[kept] if roles["time"] else None,
        replicates=replicates[kept],
        thresholds=thresholds,
    )


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    """Add an error to the problems, and go on to look for more."""
    try:
        yield
    except ValueError as error:
        problems.append(str(error))


def _gene_values(
    cells: pd.DataFrame, genes: Any, problems: list[str], notes: list[str]
) -> pd.DataFrame:
    """A frame of floats, with a column for each chosen gene that has any values."""
    names = checks.gene_names(cells.columns.tolist() if genes is None else genes)
    if not 1 <= len(names) <= MAX_GENES:
        raise InputError(f"found {len(names):,} genes; choose 1 to {MAX_GENES:,} with genes=")
    checks.positions(names, cells.columns.tolist())  # each is there
    checks.gene_names(cells.columns[cells.columns.isin(names)].tolist())  # and only once
    values = numbers(cells[list(names)], _TEXT_ADVICE, problems).dropna(axis=1, how="all")
    if values.empty and not problems:
        raise InputError("the table has no measurements")
    if empty := pd.Index(names).drop(values.columns).tolist():
        notes.append(f"genes with no values are left out: {listing(empty)}")
    return values


def _thresholds(
    values: pd.DataFrame, method: str | None, problems: list[str], notes: list[str]
) -> pd.Series:
    """By gene, the level above which it is on; NaN for a gene of 0 and 1."""
    is_level = values.notna() & (values != 0) & (values != 1)
    graded = values.columns[is_level.any()]
    if len(graded) and not method:
        reason = "which is not 0 or 1; for levels, state a method: binarize='two-means'"
        problems.append(fault(values[graded[0]], is_level[graded[0]].argmax(), reason))
    found = pd.Series(binarization.thresholds(values[graded], method or "mean"), graded)
    if flat := graded[found == np.inf].tolist():
        notes.append(f"genes that vary by 1% or less are read as always off: {listing(flat)}")
    return found.reindex(values.columns)


def _doses(cells: pd.DataFrame, names: list[str], control: Any, problems: list[str]) -> pd.Series:
    """The action after each sample."""
    if len(control) and not names:
        problems.append("control needs a treatment column; name it with treatment=")
    if not names:
        return pd.Series(0.0, cells.index)
    advice = "give the action's number, or list the column in replicate="
    doses = numbers(cells[names], advice, problems)[names[0]]
    if not len(control) and (doses > 0).any():
        problems.append(f"{doses.name!r} records treatments; name the genes with control=")
    return doses
