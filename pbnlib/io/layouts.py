"""Give a table a row a sample, and tell its times, replicates and treatments from its genes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError
from ..model.measured import listing
from .samples import is_time
from .tables import NUMBER, WORDS, fault, matches, named, text

_TIME_HEADING = r"time([ _-]?(point|stamp|step)s?)?([ _.(\[].*)?"
ROLES = {
    "time": rf"{_TIME_HEADING}|(hours?|days?|weeks?|minutes)( ?[(\[].*)?",
    "replicate": r"(.*[ _])?replicates?([ _.(].*)?|bio[ _]?rep|(bio)?[ _]?rep[ _.]?(#|id|no\.?)",
    "treatment": r"(treatment|treated|action)( ?[(\[].*)?",
}
# Genes have these names too, so they count only if nothing else has the role. T and HR are genes.
_SHORT = {"time": r"(?-i:t|h|hrs?|min)( ?[(\[].*)?", "replicate": "rep"}
_GENE = r"(gene|probe)s?([ _.]?(name|symbol|id))?|symbol|orf|id_ref"
# T1 and D2 may be genes, but none is called 2h, T0 or ZT6.
_ONLY_A_TIME = r"([\d.]+ ?(s|sec|min|h|hr|hour|d|day)s?|t0|(zt|ct|time|day|week) ?\d+)([ _.].*)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = rf"\d\d?-{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d+([-/.]\d+){{2}}( .*)?"
_NO_GENE = (
    r"(sample|batch|run|experiment|series|subject|patient|donor|cell|well|plate|condition|group"
    r"|dose|step|row|trajectory)([ _]?(id|no|number))?|id|index|total|sum|mean|average|unnamed \d+"
)


def label_pattern(replicate: Any) -> str:
    """The headings of genes' and replicates' names, among which 1.1 and 1.10 differ."""
    return "|".join([_GENE, ROLES["replicate"], "rep", *map(re.escape, _names(replicate))])


def with_roles(roles: dict[str, list[str]]) -> list[str]:
    return [name for names in roles.values() for name in names]


def arranged(
    cells: pd.DataFrame, layout: str | None, ignore: tuple[str, ...], given: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The table with a row a sample, and the names of the columns that have each role."""
    if cells.columns.astype(str).str.startswith("DV:").any():
        raise InputError("this is a MIDAS file, whose rows are separate cultures, not time courses")
    ignored_rows = [name for name in ignore if name not in cells]
    cells = cells.drop(columns=list(ignore), errors="ignore")
    if len(headed := [n for n in cells.columns.tolist() if matches(_GENE, n)]) == 1:
        cells = pd.concat([cells[headed], cells.drop(columns=headed)], axis=1)
    if (filled := cells.dropna(how="all")).empty:
        raise InputError("the table has no measurements")
    time = "|".join([ROLES["time"], _SHORT["time"], *map(re.escape, _names(given["time"]))])
    if not layout and headed and any(matches(time, name) for name in cells):
        layout = "long"
    elif not layout and _has_genes_in_rows(filled, time):
        layout = "rows"
    if layout == "rows":
        cells = filled = _transposed(filled, "|".join([time, *ROLES.values(), "rep"]))
    roles = _find_roles(cells, given, layout == "rows")
    if not roles["time"] and not roles["replicate"]:  # a blank row may be a missing sample
        filled = cells.loc[filled.index[0] : filled.index[-1]]
    cells = filled.drop(columns=[_find(cells, name) for name in ignored_rows])
    return _widened(cells, with_roles(roles)) if layout == "long" else cells, roles


def _has_genes_in_rows(cells: pd.DataFrame, time: str) -> bool:
    corner, *labels = cells.columns.tolist()
    side = [*map(text, cells.iloc[:20, 0])]
    if matches(_GENE, corner) or matches(ROLES["time"], side[0]):
        return True
    if not labels or not all(map(is_time, labels)):
        return False
    side_has_names = not all(is_time(label) or label.casefold() in WORDS for label in side)
    # Bare numbers after an unknown word may be a gene's values, in a file with no header.
    is_header = matches(f"|id|name|{ROLES['time']}|t|h", corner) or not matches(NUMBER, labels[-1])
    is_gene_or_time = matches(time, corner) or is_time(corner) or len(set(side)) < len(side)
    if side_has_names or is_gene_or_time:
        return side_has_names and is_header
    # The first column holds the numbers either of genes or of samples.
    if any(matches(_ONLY_A_TIME, label) for label in labels):
        return True
    if all(matches(r"[td]p?\d+", label) for label in labels):
        raise InputError(
            f"{listing(labels)} may be times or genes; pass layout='rows' if a row is a gene, "
            "or else layout='columns'"
        )
    return False


def _transposed(cells: pd.DataFrame, role: str) -> pd.DataFrame:
    """The header becomes the first column, which keeps its heading if that matches ``role``."""
    corner, *labels = cells.columns
    if not labels:
        raise InputError(f"the table has only the column {corner!r}, and so no samples")
    grid = cells.iloc[:, 1:].to_numpy().T  # one type for all keeps thousands of genes in one block
    body = pd.DataFrame(grid, range(2, len(labels) + 2), dtype=grid.dtype)
    body.insert(0, "label", labels)
    header = [corner if matches(role, corner) else "", *cells.iloc[:, 0].tolist()]
    return named(body.rename_axis("column"), header)


def _find_roles(cells: pd.DataFrame, given: dict[str, Any], in_rows: bool) -> dict[str, list[str]]:
    """The columns that were given, else those with the usual names, else the unnamed labels."""
    roles = {role: [_find(cells, name) for name in _names(given[role])] for role in ROLES}
    free = cells.columns.drop(with_roles(roles)).tolist()
    labels = cells[""].dropna().map(text).tolist() if "" in cells else []
    usual, short = ROLES, _SHORT
    if in_rows and labels and all(map(is_time, labels)):  # then Day, h and Rep are genes
        usual, short = ROLES | {"time": _TIME_HEADING}, {}
    for role in (role for role in ROLES if given[role] is None or given[role] is True):
        roles[role] = [name for name in free if matches(usual[role], name)]
        if not roles[role] and role in short:
            roles[role] = [name for name in free if matches(short[role], name)]
        if len(found := roles[role]) > 1:
            raise InputError(f"any of {found} may be the {role}; choose with {role}= and ignore=")
    roles["update"] = [n for n in free if n == "update" and cells[n].isin(["asynchronous"]).any()]
    counts = ([str(first + i) for i in range(len(labels))] for first in (0, 1))
    are_row_numbers = not in_rows and labels in counts
    wanted = not are_row_numbers if given["time"] is None else given["time"]
    if labels and wanted and not roles["time"]:
        roles["time"] = [""]
    return roles


def stacked(parts: list[pd.DataFrame]) -> tuple[pd.DataFrame, list[pd.Series]]:
    """Several tables as one and, if there are several, the number of each row's table."""
    if len(parts) == 1:
        return parts[0], []
    if differing := {name for part in parts for name in set(part) ^ set(parts[0])}:
        raise InputError(f"the tables need the same columns, but differ in {sorted(differing)}")
    cells = pd.concat(parts, keys=range(1, len(parts) + 1))
    places = pd.Index([f"{row} of table {n}" for n, row in cells.index], name=parts[0].index.name)
    return cells.set_axis(places), [pd.Series(cells.index.get_level_values(0), places)]


def doubts(genes: pd.DataFrame, n_unnamed: int, layout: str | None) -> list[str]:
    """Why some columns may be no genes. ``n_unnamed`` counts the replicates that no label names."""
    in_columns, found = genes.index.name == "row", dict[str, list[str]]()
    counters = _counters(genes, n_unnamed) if in_columns else set()
    names = genes.columns.tolist()
    has_times = in_columns and not layout and any(matches(_ONLY_A_TIME, n) for n in names[:20])
    if has_times and sum(map(is_time, names)) > len(names) / 2:
        raise InputError(
            f"the headings {listing(names)} are mostly times; if a row is a gene, head their "
            "names 'gene' and list any notes in ignore=, or else pass layout='columns'"
        )
    for name in names:
        if matches(_DATE, name):
            doubt = "is a date; spreadsheets turn names such as SEPT2 into dates"
        elif in_columns and not layout and matches(rf"{NUMBER} ?(h|min)?|true|false", name):
            doubt = "is a value; the header may be missing, or a row a gene (layout='rows')"
        elif matches(_NO_GENE, name) or name in counters:
            doubt = "or its values suggest no gene; name it with time=, replicate= or ignore="
        else:
            continue
        found.setdefault(doubt, []).append(repr(name))
    advice = "If it is a gene, list the genes with genes="
    return [f"{listing(names)}: the name {doubt}. {advice}" for doubt, names in found.items()]


def _counters(genes: pd.DataFrame, n_replicates: int) -> set[str]:
    """The columns of whole numbers that count up from the start, or have one for each replicate."""
    numeric = genes.select_dtypes("number", exclude=["timedelta", "complex"])
    large = numeric.loc[:, (numeric.max() > 1).fillna(False).to_numpy(bool)]
    values = large.to_numpy(float, na_value=np.nan)
    whole, ordered = (values == values.round()).all(axis=0), np.sort(values, axis=0)
    n = 1 + (ordered[1:] != ordered[:-1]).sum(axis=0)
    rises = (values[0] <= 1) & (values == ordered).all(axis=0) & ((n > 2) | (values[-1] == 2))
    return set(large.columns[whole & (n > 1) & (rises | (n == n_replicates))].tolist())


def _names(given: Any) -> list[str]:
    return [name for name in np.ravel(given).tolist() if isinstance(name, str)]


def _find(cells: pd.DataFrame, name: str) -> str:
    found = [known for known in cells if known.casefold() == name.strip().casefold()]
    found = [known for known in found if known == name] or found
    if len(found) != 1:
        raise InputError(f"{name!r} must name exactly one column among {list(cells)[:12]}")
    return found[0]


def _widened(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A long table, which has a row a measurement, with a row a sample."""
    rest = [name for name in cells if name and name not in keys]
    if len(rest) != 2 or not keys:
        raise InputError(
            f"a long table has a time, a gene and one value, but this has {rest[:12]} beside "
            f"{keys}; list the others in replicate= or ignore="
        )
    gene, value = rest
    genes, sample = cells[gene].map(text), cells.groupby(keys, sort=False, dropna=False).ngroup()
    values = cells[value].set_axis([sample, genes])
    if (twice := values.index.duplicated()).any():
        raise InputError(fault(genes, twice.argmax(), "twice at one time; state replicate="))
    samples = cells.loc[~sample.duplicated(), keys]
    wide = samples.join(values.unstack()[list(genes.unique())].set_axis(samples.index))
    return named(wide, wide.columns)
