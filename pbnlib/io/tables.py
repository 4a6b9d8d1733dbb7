"""Find the table in a text or Excel file. Its index gives each row's place, for messages."""

import csv
import gzip
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError, existing_file
from ..model.measured import listing
from .files import require_size

MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES = 2**30, 2**28  # unpacked
MAX_COLUMNS = 100_000
HEAD_ROWS = 200  # where the header and the separators are looked for
_LONG_ROW = 10_000  # characters; such a row is no title, and counts as ten

NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?"
_FRACTION = r"[-+]?\d*[.,]\d+(e[-+]?\d+)?"
_MISSING = {"", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None"}
WORDS = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}
WORDS |= {word.casefold(): np.nan for word in _MISSING}
_DAMAGE = (csv.Error, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
_MARK_ADVICE = "remove thousands separators, and state decimal=',' or decimal='.'"
_compiled = cache(partial(re.compile, flags=re.IGNORECASE))


def matches(pattern: str, label: str) -> bool:
    return _compiled(pattern).fullmatch(label) is not None


def text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip().replace("\N{MINUS SIGN}", "-")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def place(cells: pd.DataFrame | pd.Series, row: Any) -> str:
    return f"{cells.index.name} {cells.index[row]}"


def fault(column: pd.Series, row: Any, reason: str) -> str:
    """A message that names a cell and its value."""
    name = repr(column.name) if column.name else "its label"
    return f"{place(column, row)} has {text(column.iloc[row])!r} for {name}, {reason}"


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's number among the column's distinct cells, and those cells as text."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    return codes, [text(cell) for cell in cells]


def numbers(cells: pd.DataFrame, advice: str, problems: list[str]) -> pd.DataFrame:
    """The cells as floats, with NaN where one is missing and in all of a column that has text."""
    is_number = np.array([dtype.kind in "biuf" for dtype in cells.dtypes.tolist()])
    written = cells.loc[:, ~is_number].to_numpy(object).T  # a row a column, as pandas holds them
    codes, found = pd.factorize(written.ravel())
    codes = codes.reshape(written.shape)
    meanings, unread = _meanings(np.append(found, ""))  # a missing cell has the code -1
    values = np.empty(cells.shape[::-1])
    values[is_number] = cells.loc[:, is_number].to_numpy(float, na_value=np.nan).T
    values[~is_number] = meanings[codes]
    if len(faulty := np.flatnonzero(~is_number)[unread[codes].any(axis=1)]):
        column, others = cells.iloc[:, faulty[0]], cells.columns[faulty[1:]].tolist()
        row = unread[codes].argmax() % len(cells)
        advice = _MARK_ADVICE if matches(r"[-+]?\d[\d.,\s']*", text(column.iloc[row])) else advice
        advice += f" (also in {listing(others)})" if others else ""
        problems.append(fault(column, row, f"no number; {advice}"))
        values[faulty] = np.nan
    return pd.DataFrame(values.T, cells.index, cells.columns, copy=False)


def _meanings(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number that each cell stands for, and whether it is text that stands for none."""
    parsed = pd.to_numeric(cells, "coerce")
    values = np.where(np.isreal(parsed), np.real(parsed), np.nan)
    unread = np.isnan(values)
    words = [text(cell).casefold() for cell in cells[unread]]
    values[unread] = pd.to_numeric([WORDS.get(word, word) for word in words], "coerce")
    unread[unread] = [word not in WORDS for word in words]
    return values, unread & np.isnan(values)


def named(cells: pd.DataFrame, header: Iterable[Any], decimal: str | None = None) -> pd.DataFrame:
    """The cells under this header, with decimal points, and without unused columns."""
    if decimal == ",":
        header = map(_with_point, header)
        for i in np.flatnonzero([dtype.kind == "O" for dtype in cells.dtypes]):
            cells.isetitem(i, cells.iloc[:, i].map(_with_point))
    names = ["" if matches(r"Unnamed: \d+", name) else name for name in map(text, header)]
    used = [i for i, name in enumerate(names) if name or cells.iloc[:, i].notna().any()]
    kept = [names[i] or ("" if i == used[0] else f"unnamed {i + 1}") for i in used]
    return cells.iloc[:, used].set_axis(kept, axis=1)


def _with_point(cell: Any) -> Any:
    is_amount = isinstance(cell, str) and matches(f"{_FRACTION} ?[a-z]*", text(cell))
    return cell.translate(str.maketrans(",.", ".,")) if is_amount else cell


def load(
    source: Any, sheet: Any, labels: str, top: Any, sep: Any, decimal: str | None, encoding: str
) -> pd.DataFrame:
    """The table in a file, or in a DataFrame, whose index then gives the first columns."""
    if isinstance(source, pd.DataFrame):
        frame, word = (source.T, "column") if source.columns.nlevels > 1 else (source, "row")
        is_plain = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
        header = [*([] if is_plain else frame.index.names), *frame.columns]
        cells = frame.reset_index(drop=is_plain, allow_duplicates=True).rename_axis(word)
        return named(cells, header, decimal)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a DataFrame or a path, got a {type(source).__name__}")
    path = existing_file(source)
    try:
        return _parse(_content(path, sheet, decimal), labels, top, sep, decimal, encoding)
    except UnicodeError:
        reason = "save it as CSV UTF-8, or state its encoding= ('cp1252', 'utf-16', ...)"
    except (ValueError, KeyError, *_DAMAGE) as error:
        reason = str(error)
    raise InputError(f"cannot read {path.name}: {reason}")


def _content(path: Path, sheet: str | int | None, mark: str | None) -> bytes:
    """A text file's content, or a sheet of a workbook as UTF-8 text with tabs."""
    if (suffix := path.suffix.lower()) in (".xls", ".xlsb", ".ods", ".numbers", ".zip"):
        raise InputError(f"{suffix} files are not read; save it as .xlsx or .csv")
    if suffix not in (".xlsx", ".xlsm"):
        require_size(path.stat().st_size, MAX_TEXT_BYTES)
        content = bytearray()
        with (gzip.open if suffix == ".gz" else open)(path, "rb") as file:
            while block := file.read(2**20):  # a larger read would reserve all that it asks for
                content += block
                require_size(len(content), MAX_TEXT_BYTES)
        return bytes(content.partition(b"!series_matrix_table_end")[0])  # GEO's last line
    with zipfile.ZipFile(path) as archive:
        require_size(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES)
    sheets = None if sheet is None else [sheet]
    found = pd.read_excel(path, sheets, header=None, dtype=object, na_filter=False)
    if len(filled := [name for name, grid in found.items() if grid.size]) > 1:
        raise InputError(f"it has the sheets {filled}; choose one with sheet=")
    grid = found[filled[0]] if filled else pd.DataFrame()
    if mark == ",":  # it applies to cells of text, so write the true numbers likewise
        grid = grid.map(lambda c: str(c).replace(".", ",") if isinstance(c, float) else str(c))
    return grid.to_csv(sep="\t", header=False, index=False).encode()


def _parse(
    content: bytes, labels: str, top: int | None, sep: str | None, mark: str | None, encoding: str
) -> pd.DataFrame:
    """The table whose header is row ``top``. What stands under or after ``labels`` stays text."""
    lines, room = [], HEAD_ROWS
    for line in io.TextIOWrapper(io.BytesIO(content), encoding):
        # A GEO series matrix describes itself at length, in lines that start with !
        lines.append("\n" if line.startswith(("!", '"!')) else line)
        if lines[-1].strip() and len(lines) > (top or 0):
            room -= 10 if len(line) > _LONG_ROW else 1
        if room < 0:
            break
    if any("\0" in line for line in lines):
        raise UnicodeError
    sep = sep or _separator(lines)
    rows = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    head = [list(map(str.strip, row)) or [""] for row in rows]
    top, header = _find_header(head, top, labels)
    if (width := max(map(len, [header, *head[top:]]))) > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
    mark = mark or _decimal_mark(head[top - 1 :], sep)
    in_rows = any(matches(labels, row[0]) for row in head[top:])
    as_text = {i: cache(_label) for i, name in enumerate(header) if matches(labels, name)}
    read = partial(
        pd.read_csv,
        sep=sep,
        decimal=mark,
        encoding=encoding,
        skiprows=top,
        names=range(width),
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        low_memory=False,
    )
    # A wide table is slow with a dict of types, and until a copy joins its columns into blocks.
    kinds: Any = {"dtype": object} if in_rows else {"converters": as_text}
    cells = read(io.BytesIO(content), na_values=_MISSING, **kinds).copy()
    if cells[0].hasnans and (0 in as_text or cells[0].dtype.kind == "O"):  # NA is a gene's name
        first = read(io.BytesIO(content), dtype=object, usecols=[0], index_col=False)[0]
        cells[0] = first.mask(first == "")
    cells.index = pd.RangeIndex(top + 1, top + 1 + len(cells), name="row")
    return named(cells, header + [""] * (width - len(header)), mark)


def _label(cell: str) -> str | None:
    return None if cell in _MISSING else cell


def _separator(lines: list[str]) -> str:
    """The mark that stands equally often in the most lines."""
    bare = [re.sub('"[^"]*"', "x", line).strip(" \n") for line in lines if line.strip()]
    counts = {mark: Counter(line.count(mark) for line in bare if mark in line) for mark in "\t;,"}
    best = max(counts, key=lambda mark: max(counts[mark].values(), default=0))
    return " " if bare and not counts[best] and " " in bare[-1] else best


def _find_header(head: list[list[str]], top: int | None, labels: str) -> tuple[int, list[str]]:
    """The number and names of the first row that is as wide as most; titles are narrower."""
    widths = [next((i for i in range(len(row), 0, -1) if row[i - 1]), 0) for row in head]
    if not any(widths[(top or 1) - 1 :]):
        raise InputError("it is empty where the header should be")
    usual = int(np.bincount(widths, weights=widths).argmax())  # a long title outvotes no table
    first = next(i for i, width in enumerate(widths) if width >= usual)
    # R writes no name above its row names.
    name, last = head[first][0], head[first][usual - 1]
    is_row_name = not matches(f"|time|id|{labels}", name)
    is_value = matches(NUMBER, last) or last.casefold() in WORDS
    is_one_short = first > 0 and top in (None, first) and widths[first - 1] == usual - 1
    if is_one_short and is_row_name and is_value:
        return first, ["", *head[first - 1]]
    top = top or first + 1
    return top, head[top - 1]


def _decimal_mark(head: list[list[str]], sep: str) -> str:
    """A comma if some cell can only be read so. 1,234 and, among semicolons, 1.234 cannot tell."""
    if sep != ";" and not any("," in "".join(row) for row in head):
        return "."
    marked = {cell for row in head for cell in row[:500] if matches(_FRACTION, cell)}
    unclear = {cell for cell in marked if matches(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell)}
    if marked and marked == unclear and sep == ";":
        raise InputError(f"the mark in {min(unclear)!r} may have either meaning; {_MARK_ADVICE}")
    has_comma = ["," in cell for cell in marked - unclear]
    return "," if has_comma.count(True) > has_comma.count(False) else "."
