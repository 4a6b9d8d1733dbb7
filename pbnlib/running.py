"""How long jobs run: compiled, on all cores, and with a progress bar."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

#: Below this many states, waking a thread costs more than it saves.
LARGE = 2**17

_DELAY = 2  # seconds before progress is shown

# BLAS's limit is global, so running jobs share one stack of what to restore, the oldest last.
_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with Numba at its first call, and keep the result on disk.

    The cache notices changes to the kernel's own file only, so a kernel must not use code or
    constants from another.
    """

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # no folder can be written to
            return numba.njit(nogil=True, **options)(function)

    return compiled


def in_parallel(work: Callable[..., Any], n_items: int, n_states: int, *args: Any) -> list[Any]:
    """Call ``work(*args, start, stop)`` on shares of ``range(n_items)``, one share a core.

    The kernels release the GIL, and no sum crosses a share, so the number of threads
    (``NUMBA_NUM_THREADS``) never changes a result.
    """
    n_threads = min(numba.config.NUMBA_NUM_THREADS, n_items) if n_states >= LARGE else 1  # type: ignore[attr-defined]
    if n_threads == 1:
        return [work(*args, 0, n_items)]
    own, *others = pairwise(n_items * i // n_threads for i in range(n_threads + 1))
    futures = [_pool(os.getpid()).submit(work, *args, *share) for share in others]
    return [work(*args, *own), *(future.result() for future in futures)]


def parallel_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """The function's value for each item, computed on all cores."""
    shares = in_parallel(lambda i, j: list(map(function, items[i:j])), len(items), LARGE)
    return sum(shares, [])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since a fork does not inherit threads."""
    return ThreadPoolExecutor()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def progress(job: str, n_states: int) -> Iterator[Callable[..., Any]]:
    """Surround a solver's loop, which calls the function that this gives once an iteration."""
    if n_states < 2**13:
        yield lambda *_: None
        return
    # BLAS's threads would compete with ours, and would make sums depend on their number.
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1))
    try:
        with progress_bar(job, unit="iterations") as advance:
            yield lambda *_: advance()
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@contextmanager
def progress_bar(
    job: str, total: int | None = None, unit: str = "steps", show: bool = True
) -> Iterator[Callable[..., Any]]:
    """A function ``advance(n=1)`` that counts finished work, out of ``total`` if that is known.

    The count appears in a terminal or a notebook once the job has lasted two seconds, and goes
    when it ends. The environment variable ``TQDM_DISABLE`` turns it off.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    in_notebook = hasattr(shell, "kernel")
    if not show or not (in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield lambda n=1: None
        return
    from tqdm import tqdm

    place = {"file": _NotebookLine(), "position": 0, "ascii": False} if in_notebook else {}
    with tqdm(desc=job, total=total, unit=f" {unit}", delay=_DELAY, leave=False, **place) as bar:
        yield bar.update


class _NotebookLine:
    """A stream whose last line alone shows. Jupyter would draw stderr as an error, and keep it."""

    handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        shown = {"text/plain": text.strip()} if text.strip() else {}
        if self.handle:
            self.handle.update(shown, raw=True)
        elif shown:
            self.handle = display(shown, raw=True, display_id=True)
