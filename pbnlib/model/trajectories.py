"""Time courses of gene values, with the treatments given along the way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..display import plural
from .states import state_bits, state_index
from .task import GivenMode, Mode, gene_modes, treat, treatment

if TYPE_CHECKING:
    import pandas as pd


class Trajectories:
    """One or more time courses. No transition joins the end of one to the start of the next.

    Parameters
    ----------
    states
        An array of 0 and 1 with a row a time point and a column a gene, or a list of such arrays.
    genes
        The names of the columns. A DataFrame's own names are matched to them.
    actions
        For treated data, the action of each transition (one fewer than there are rows), in an
        array or a list like ``states``.
    update, inputs
        The update scheme and the inputs of the network behind the data, where they are known.
        Methods that they would mislead then refuse.

    Attributes
    ----------
    bounds
        Time course i holds the rows ``bounds[i]`` up to ``bounds[i + 1]`` of ``states``.

    Examples
    --------
    >>> data = pbn.Trajectories([[[0, 0], [0, 1], [1, 1]], [[1, 0], [0, 0]]], genes=["A", "B"])
    >>> data
    Trajectories(2 time courses, 3 steps, 2 genes, untreated)
    >>> data.indices[data.origins], data.indices[data.origins + 1]
    (array([0, 1, 2]), array([1, 3, 0]))
    """

    genes: tuple[str, ...]
    bounds: np.ndarray
    actions: np.ndarray
    control: tuple[str, ...]
    mode: Mode
    update: str = "synchronous"
    inputs: tuple[str, ...] = ()

    def __init__(
        self,
        states: ArrayLike | Sequence[ArrayLike],
        genes: Sequence[str],
        actions: ArrayLike | Sequence[ArrayLike] | None = None,
        control: str | Sequence[str] = (),
        mode: GivenMode = "flip",
        update: str = "synchronous",
        inputs: Sequence[str] = (),
    ) -> None:
        checks.one_of(update, ("synchronous", "asynchronous"), "update")
        self.update, self.inputs = update, checks.gene_names(inputs, "inputs")
        self.genes, self.control, self.mode = checks.gene_names(genes), (), "flip"
        given: Any = states
        listed = isinstance(given, list | tuple) and len(given) > 0
        several = np.ndim(given[0]) == 2 if listed else np.ndim(given) == 3 and len(given) > 0
        courses = [_one_course(course, self.genes) for course in (given if several else [given])]
        for course in courses:
            if course.shape[1:] != (len(self.genes),) or not len(course):
                raise InputError(
                    f"a time course needs a row a time point and a column for each of "
                    f"{len(self.genes)} genes, got shape {course.shape}"
                )
        self.states = np.concatenate(courses)
        self.bounds = np.cumsum([0] + [len(course) for course in courses])
        self.actions = np.zeros(self.n_steps, np.int32)
        checks.positions(checks.gene_names(control, "control genes"), self.genes)
        if actions is not None:
            self.control, self.mode = treatment(control, mode)
            lists: Any = actions if several else [actions]
            if [np.shape(a) for a in lists] != [(len(course) - 1,) for course in courses]:
                raise InputError("each time course needs one action fewer than it has time points")
            limit = 2 ** len(self.control)
            self.actions = checks.whole_numbers(np.concatenate(lists), limit, "actions", np.int32)

    @classmethod
    def from_parts(cls, **parts: Any) -> Trajectories:
        """Assemble checked attributes, with ``states`` or ``indices``, without copying them."""
        data = cls.__new__(cls)
        private = {"states": "_states", "indices": "_indices"}
        data.__dict__.update({private.get(name, name): part for name, part in parts.items()})
        return data

    @property
    def states(self) -> np.ndarray:
        """The gene values of all time courses, one below the other. They may be edited."""
        if "_states" not in vars(self):
            self._states = state_bits(vars(self).pop("_indices"), len(self.genes))
        return self._states

    @states.setter
    def states(self, values: ArrayLike) -> None:
        self._states = checks.whole_numbers(values, 2, "gene values", np.uint8)
        vars(self).pop("_indices", None)

    @property
    def indices(self) -> np.ndarray:
        """The number of each row's state. To change one, edit ``states``."""
        # The simulator's numbers serve only until someone has seen the gene values.
        kept = vars(self).get("_indices")
        numbers = state_index(self.states) if kept is None else kept.view()
        numbers.flags.writeable = False
        return numbers

    @property
    def origins(self) -> np.ndarray:
        """The row where each transition starts; it ends in the next row."""
        return np.delete(np.arange(self.bounds[-1]), self.bounds[1:] - 1)

    @property
    def n_trajectories(self) -> int:
        """The number of time courses."""
        return len(self.bounds) - 1

    @property
    def n_steps(self) -> int:
        """The number of transitions in all."""
        return int(self.bounds[-1]) - self.n_trajectories

    @property
    def treated(self) -> bool:
        """Whether any treatment was given."""
        return bool(self.actions.any())

    def distinct_transitions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each distinct pair of a treated state and its successor, and which pair each step is."""
        origins = self.origins
        before, after = self.states.take(origins, axis=0), self.states.take(origins + 1, axis=0)
        if self.treated:
            modes = gene_modes(self.control, self.mode)
            chosen = state_bits(self.actions, len(self.control)).T
            places = checks.positions(self.control, self.genes)
            for g, own, how in zip(places, chosen, modes, strict=True):
                read = treat(before[:, g], own, how)
                if self.genes[g] in self.inputs:  # show it as if it had kept the value read
                    after[:, g] ^= before[:, g] ^ read
                before[:, g] = read
        packed = np.ascontiguousarray(np.packbits(np.hstack([before, after]), axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return before[first], after[first], which

    def window(self, start: int, stop: int) -> Trajectories:
        """The transitions ``start`` to ``stop - 1``, counted from 0 through all time courses."""
        start, stop = checks.count(start, "start"), checks.count(stop, "stop")
        if not start < stop <= self.n_steps:
            raise InputError(f"steps {start} to {stop} do not lie in {self.n_steps} steps of data")
        steps_before = self.bounds - np.arange(len(self.bounds))
        first, last = np.searchsorted(steps_before, [start, stop - 1], side="right") - 1
        rows = slice(start + first, stop + last + 1)
        inner = self.bounds[first + 1 : last + 1]
        parts = {k: v[rows] if k in ("_states", "_indices") else v for k, v in vars(self).items()}
        parts["bounds"] = np.concatenate([[rows.start], inner, [rows.stop]]) - rows.start
        parts["actions"] = self.actions[start:stop]
        return self.from_parts(**parts)

    def head(self, n_steps: int) -> Trajectories:
        """The first transitions."""
        return self.window(0, n_steps)

    def reordered(self, genes: Sequence[str]) -> Trajectories:
        """The same data with the genes in another order."""
        if tuple(genes) == self.genes:
            return self
        order = checks.reordering(self.genes, genes, "the old and the new data")
        states = self.states[:, order]
        return self.from_parts(**vars(self) | {"genes": tuple(genes), "_states": states})

    def to_frame(self) -> pd.DataFrame:
        """A column a gene, indexed by replicate and time, for :func:`read_trajectories` to read.

        The index also holds any ``treatment``, and the ``update`` if it is asynchronous. The
        inputs are in the table's ``attrs``.
        """
        import pandas as pd

        replicate = np.repeat(np.arange(self.n_trajectories), np.diff(self.bounds))
        levels: dict[str, Any] = {
            "replicate": replicate,
            "time": np.arange(len(replicate)) - self.bounds[replicate],
        }
        if self.control:
            levels["treatment"] = np.zeros(len(replicate), int)
            levels["treatment"][self.origins] = self.actions
        if self.update != "synchronous":
            levels["update"] = self.update
        index = pd.MultiIndex.from_frame(pd.DataFrame(levels))
        frame = pd.DataFrame(self.states, index=index, columns=list(self.genes))
        if self.inputs:
            frame.attrs["inputs"] = self.inputs
        return frame

    def __repr__(self) -> str:
        sizes = {"time course": self.n_trajectories, "step": self.n_steps, "gene": len(self.genes)}
        treatment = f"{', '.join(self.control)} treated" if self.treated else "untreated"
        counts = ", ".join(plural(n, noun) for noun, n in sizes.items())
        return f"Trajectories({counts}, {treatment})"


def _one_course(course: Any, genes: Sequence[str]) -> np.ndarray:
    """The values of one time course. A DataFrame's columns are matched to the genes by name."""
    if hasattr(course, "columns"):
        rows = course.index
        if rows.nlevels > 1 or not (rows.is_unique and rows.is_monotonic_increasing):
            raise InputError(
                "this table's index has several levels, or repeats, or is out of order; "
                "read_trajectories separates replicates and sorts by time"
            )
    return np.asarray(checks.by_name(course, genes, "the table"))
