"""Checks on input, and the errors that the whole library shares."""

import difflib
import os
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

#: A seed, or a NumPy generator.
Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None

#: The most genes for which anything keeps one entry a state.
MAX_TABLE_GENES = 30

#: Nearer to 1, rounding in the values would hide the differences between actions.
MAX_DISCOUNT = 0.99999

# How far outside its range arithmetic may leave a number, as in 1 - 0.9 - 0.1.
_ROUNDING = 1e-12

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_USE_INSTEAD = "Use simulate or estimate_mass, which keep no table, or fewer genes."


class _ShownBriefly(Exception):
    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows: the user's own lines and the message, not the library's frames."""
        library = str(Path(__file__).parent)
        frames = traceback.extract_tb(self.__traceback__)[1:]  # the first is IPython's
        own = [frame for frame in frames if frame.line and library not in frame.filename]
        lines = [f"line {frame.lineno} of {frame.name}: {frame.line}" for frame in own]
        return [
            *(line.replace("<module>", "the cell") for line in lines),
            f"{type(self).__name__}: {self}",
        ]


class InputError(_ShownBriefly, ValueError):
    """An argument or a file cannot be used. The message says why."""


class NotConvergedError(_ShownBriefly, RuntimeError):
    """A solver or an estimate could not reach its stated accuracy."""


class TooLargeError(InputError):
    """A job would need more memory than is free, in the machine or in a container."""


class PathError(InputError, FileNotFoundError):
    """A path leads to no file."""


def existing_file(path: Any) -> Path:
    """The path of a file to read. A wrong name suggests the nearest."""
    if not (file := file_path(path)).exists():
        near = difflib.get_close_matches(file.name, os.listdir(file.parent), n=1)
        advice = f"; did you mean {near[0]!r}?" if near else ""
        raise PathError(f"there is no file {file.name!r} in {file.parent.absolute()}{advice}")
    return file


def file_path(path: Any) -> Path:
    """The path of a file, old or new, in a folder that exists."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, got a {type(path).__name__}")
    if (file := Path(path).expanduser()).is_dir():
        raise PathError(f"{file.absolute()} is a folder; give the path of a file")
    if not file.parent.is_dir():
        raise PathError(f"there is no folder {file.parent.absolute()}")
    return file


def require_memory(n_bytes: int, job: str, advice: str = _USE_INSTEAD) -> None:
    """Refuse a job before it allocates."""
    if n_bytes > 2**28 and n_bytes > (free := free_memory()):
        raise TooLargeError(
            f"{job} would need about {_size(n_bytes)} of memory, "
            f"and {_size(free)} is free. {advice}"
        )


def free_memory() -> int:
    """The bytes that this process may still take, under any container's limit and ``ulimit -v``."""
    room = [psutil.virtual_memory().available, *_room_in_cgroups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(0, min(room))


def _room_in_cgroups() -> Iterator[int]:
    """What is left under each limit of Linux's control groups, from ours up to the root."""
    for entry in _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, own = entry.split(":", 2)
        if controllers == "":  # version 2
            limit, used, prefix = "memory.max", "memory.current", ""
        elif controllers == "memory":  # version 1
            limit, used, prefix = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
        else:
            continue
        for group in (Path(own), *Path(own).parents):
            folder = _CGROUPS / controllers / group.relative_to("/")
            with suppress(OSError, ValueError):  # the group is hidden, or its limit is "max"
                room = int((folder / limit).read_bytes()) - int((folder / used).read_bytes())
                # Cached files count as used, but the kernel drops them on demand.
                lines = (folder / "memory.stat").read_text("utf-8").splitlines()
                cached = (f"{prefix}active_file", f"{prefix}inactive_file")
                yield room + sum(int(n) for name, n in map(str.split, lines) if name in cached)


def require_table(n_genes: int, bytes_a_state: int, job: str) -> None:
    """Refuse a job that keeps ``bytes_a_state`` for each of too many gene states."""
    n_bytes, job = bytes_a_state << n_genes, f"{job} on {n_genes} genes"
    require_memory(n_bytes, job)
    if n_genes > MAX_TABLE_GENES:
        raise TooLargeError(
            f"{job} would need about {_size(n_bytes)} of memory, and tables stop at "
            f"{MAX_TABLE_GENES} genes. {_USE_INSTEAD}"
        )


def _size(n_bytes: int) -> str:
    if n_bytes < 2**60:
        return f"{n_bytes / 2**30:,.1f} GiB"
    return f"2^{n_bytes.bit_length() - 1} bytes"


def positions(names: Iterable[str], genes: Sequence[str]) -> list[int]:
    """Where each name stands among the genes; an unknown one suggests the nearest."""
    known = {gene: i for i, gene in enumerate(genes)}
    try:
        return [known[name] for name in names]
    except KeyError as error:
        name = error.args[0]
        folded = {gene.casefold(): gene for gene in genes}
        near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
        listing = ", ".join(genes[:12]) + (", ..." if len(genes) > 12 else "")
        advice = f"did you mean {folded[near[0]]!r}?" if near else f"the genes are {listing}"
        raise InputError(f"unknown gene {name!r}; {advice}") from None


def reordering(genes: Sequence[str], wanted: Sequence[str], what: str) -> list[int]:
    """Where each wanted gene stands in ``genes``, which must be the same set."""
    if differing := sorted(set(genes) ^ set(wanted)):
        raise InputError(f"{what} must have the same genes, but differ in {', '.join(differing)}")
    return positions(wanted, genes)


def gene_names(names: str | Iterable[str], what: str = "genes") -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise InputError(f"the order of the {what} matters, so give a list and not a set")
    names = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{what} must be given by name, got {name!r}")
    if len(set(names)) < len(names):
        raise InputError(f"{Counter(names).most_common(1)[0][0]!r} stands twice among the {what}")
    return tuple(map(str, names))


def has_names(values: Any) -> bool:
    """Whether this is a dict, or a pandas Series or DataFrame that is labelled by name."""
    labels = values.keys() if hasattr(values, "keys") else []
    return isinstance(values, Mapping) or any(isinstance(label, str) for label in labels)


def by_name(values: Any, names: Sequence[str], what: str) -> Any:
    """Values that have names as an array in the order of these, and any others as they are."""
    if not has_names(values):
        return values
    labels = list(values.keys())
    positions(labels, names)
    reordering(gene_names(labels), names, f"{what} and what it refers to")
    return np.stack([np.asarray(values[name]) for name in names], axis=-1)


def numbers(values: Any, what: str) -> np.ndarray:
    """The values as an array of floats."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be given as numbers, got {values!r:.60}") from None


def number(value: Any, what: str, most: float) -> float:
    """One number from 0 to ``most``."""
    if np.ndim(value) or not -_ROUNDING <= numbers(value, what) <= most + _ROUNDING:
        raise InputError(f"{what} must be a number from 0 to {most:g}, got {value!r}")
    return float(min(max(0, float(value)), most))


def instance(value: object, kind: type, what: str) -> None:
    """Refuse an argument of the wrong kind, which usually means two were swapped."""
    if not isinstance(value, kind):
        raise InputError(f"{what} must be a {kind.__name__}, got a {type(value).__name__}")


def probabilities(values: ArrayLike, what: str) -> np.ndarray:
    """The values as floats, each between 0 and 1. Use the result, in which rounding is clipped."""
    array = numbers(values, what)
    valid = (array >= -_ROUNDING) & (array <= 1 + _ROUNDING)
    if not valid.all():
        raise InputError(f"{what} must be a probability between 0 and 1, got {array[~valid][0]}")
    return np.asarray(array.clip(0, 1))


def distribution(values: ArrayLike, what: str) -> np.ndarray:
    """The values as probabilities that sum to 1 along the last axis."""
    array = probabilities(values, f"each of {what}")
    totals = np.atleast_1d(array).sum(axis=-1, keepdims=True)
    wrong = np.abs(totals - 1) > 1e-6
    if wrong.any():
        raise InputError(f"{what} must sum to 1, got {totals[wrong][0]:.8g}")
    # Rescaling what is already right would change its last digit at every save and load.
    return array / totals if np.abs(totals - 1).max() > 1e-14 else array


def count(value: float, what: str, least: int = 0, most: float = np.inf) -> int:
    """The value as a whole number; ``1e6`` counts as one."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if not whole or value < least:
        raise InputError(f"{what} must be a whole number of at least {least}, got {value!r}")
    if value > most:
        raise InputError(f"{what} can be at most {most}, got {value}")
    return int(value)


def whole_numbers(values: ArrayLike, limit: int, what: str, dtype: type = np.int64) -> np.ndarray:
    """A copy of the values as integers from 0 to ``limit - 1``."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers from 0 to {limit - 1}, got {array.dtype} values")
    fractional = array.dtype.kind == "f" and (array != np.floor(array)).any()
    if array.size and (fractional or array.min() < 0 or array.max() >= limit):
        wrong = array[(array < 0) | (array >= limit) | (array != np.floor(array))][0]
        raise InputError(f"{what} must be whole numbers from 0 to {limit - 1}, got {wrong}")
    return array.astype(dtype)


def one_of(value: str, options: Sequence[str], what: str) -> None:
    """Refuse a value that is not among the options."""
    if value not in options:
        raise InputError(f"{what} must be one of {', '.join(map(repr, options))}, got {value!r}")
