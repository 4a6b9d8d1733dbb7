"""What counts as bad, which genes can be treated, and at what cost."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from .. import checks
from ..checks import InputError
from .logic import parse_condition
from .rules import Rule
from .states import gene_bits, state_bits

MODES = ("flip", "off", "on")
MAX_CONTROL_GENES = 30
MAX_ACTIONS = 2**16
MAX_COST = 1e100

#: One mode for all control genes, or one for each.
Mode = str | tuple[str, ...]
GivenMode = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True, init=False, repr=False)
class Task:
    """A control problem, stated without reference to any network.

    A step costs ``state_cost`` if the next state is undesirable, plus ``control_cost`` for each
    treated gene. An action is a number whose bits select control genes, the first gene highest.

    Parameters
    ----------
    undesirable
        A rule that holds in the undesirable states.
    control
        The gene or genes that can be treated.
    discount
        The weight of the next step against this one, from 0 to 0.99999. For no discount at all,
        see :func:`least_mass_policy`.
    state_cost
        The cost of arriving in an undesirable state.
    control_cost
        One number, or one for each control gene as a list or a dict.
    mode
        ``"flip"`` reverses a treated gene; ``"off"`` and ``"on"`` force it. A dict gives each
        control gene its own mode.
    max_treatments
        The most genes treated in one step; by default all.

    Examples
    --------
    >>> task = pbn.Task(undesirable="A & !C", control=["B", "C"], max_treatments=1)
    >>> task.actions
    array([0, 1, 2])
    """

    undesirable: str
    control: tuple[str, ...]
    discount: float
    state_cost: float
    control_cost: float | tuple[float, ...]
    mode: Mode
    max_treatments: int | None

    def __init__(
        self,
        undesirable: str | Rule,
        control: str | Sequence[str],
        discount: float = 0.95,
        state_cost: float = 5.0,
        control_cost: float | Sequence[float] = 0.001,
        mode: GivenMode = "flip",
        max_treatments: int | None = None,
    ) -> None:
        undesirable = str(undesirable) if isinstance(undesirable, Rule) else undesirable
        if not isinstance(undesirable, str):
            raise InputError(f"undesirable must be a rule, such as 'A & !B', got {undesirable!r}")
        parse_condition(undesirable)
        control, mode = treatment(control, mode)
        given = checks.by_name(control_cost, control, "control_cost")
        costs = checks.numbers(given, "control_cost")
        if costs.shape not in ((), (len(control),)):
            raise InputError(f"control_cost needs one number, or one for each of {control}")
        for cost in costs.flat:
            checks.number(float(cost), "control_cost", MAX_COST)
        if max_treatments is not None:
            max_treatments = checks.count(max_treatments, "max_treatments")
        self.__dict__.update(
            undesirable=undesirable,
            control=control,
            discount=checks.number(discount, "discount", checks.MAX_DISCOUNT),
            state_cost=checks.number(state_cost, "state_cost", MAX_COST),
            control_cost=tuple(costs.tolist()) if costs.ndim else costs.item(),
            mode=mode,
            max_treatments=max_treatments,
        )

    def __repr__(self) -> str:
        control = self.control[0] if len(self.control) == 1 else list(self.control)
        changed = ""
        for name, setting in list(inspect.signature(Task).parameters.items())[2:]:
            if (value := getattr(self, name)) != setting.default:
                changed += f", {name}={value!r}"
        return f"Task({self.undesirable!r}, control={control!r}{changed})"

    def replace(self, **changes: Any) -> Task:
        """A copy with some settings changed."""
        return dataclasses.replace(self, **changes)

    @property
    def modes(self) -> tuple[str, ...]:
        """The mode of each control gene."""
        return gene_modes(self.control, self.mode)

    @cached_property
    def actions(self) -> np.ndarray:
        """The allowed actions in increasing order. Tables of Q-factors have a column for each."""
        m = len(self.control)
        sizes = range(min(m, m if self.max_treatments is None else self.max_treatments) + 1)
        if sum(comb(m, size) for size in sizes) > MAX_ACTIONS:
            raise InputError(
                f"{m} control genes give over {MAX_ACTIONS:,} actions; set max_treatments"
            )
        bits = [1 << i for i in range(m)]
        return np.sort([sum(chosen) for size in sizes for chosen in combinations(bits, size)])

    @cached_property
    def action_costs(self) -> np.ndarray:
        """The cost of treatment under each of ``actions``."""
        return (state_bits(self.actions, len(self.control)) * np.asarray(self.control_cost)).sum(1)

    @cached_property
    def preference(self) -> np.ndarray:
        """Positions in ``actions`` in the order that wins ties (fewest genes, then lowest)."""
        return np.argsort(np.bitwise_count(self.actions), kind="stable")

    def columns(self, actions: np.ndarray, what: str) -> np.ndarray:
        """The position of each given action in ``actions``; one that is not allowed raises."""
        if len(self.actions) == 2 ** len(self.control):
            return actions
        if not np.isin(actions, self.actions).all():
            most = self.max_treatments
            raise InputError(f"{what} treats more genes at once than max_treatments = {most}")
        return np.searchsorted(self.actions, actions).astype(actions.dtype)

    def require_same_treatment(self, control: Sequence[str], mode: Mode, what: str) -> None:
        """Refuse a policy or data whose actions mean something else than this task's."""
        if (tuple(control), mode) != (self.control, self.mode):
            raise InputError(
                f"{what} has control genes {tuple(control)} and mode {mode!r}, "
                f"but the task has {self.control} and {self.mode!r}"
            )

    def twins(self, genes: Sequence[str], n_layers: int = 1) -> np.ndarray:
        """Every state right after treatment: a row for each of ``actions``, a column a state.

        ``n_layers`` is the number of contexts that the chain tells apart.
        """
        return self._twins(n_layers << len(genes), gene_bits(self.control, genes), self.actions)

    def _twins(self, n_states: int, bits: Any, actions: Any) -> np.ndarray:
        """The same for some actions, where the control genes have these bits in a state."""
        twins = np.arange(n_states, dtype=np.uint32)[None]
        masks = (state_bits(actions, len(bits)) * bits).astype(np.uint32)
        for how in dict.fromkeys(self.modes):
            twins = treat(twins, masks @ (np.array(self.modes) == how)[:, None], how)
        return twins


def treat(bits: Any, chosen: Any, mode: str) -> Any:
    """Flip, clear or set the chosen bits, as the mode says."""
    return bits ^ chosen if mode == "flip" else bits & ~chosen if mode == "off" else bits | chosen


def treatment(control: str | Sequence[str], mode: GivenMode) -> tuple[tuple[str, ...], Mode]:
    """The control genes as a tuple, and their one mode or a tuple of several, after checking."""
    names = checks.gene_names(control, "control genes")
    if not 1 <= len(names) <= MAX_CONTROL_GENES:
        raise InputError(f"control needs 1 to {MAX_CONTROL_GENES} genes, got {len(names)}")
    modes = np.ravel(checks.by_name(mode, names, "mode")).tolist()
    if len(modes) not in (1, len(names)):
        raise InputError(f"mode needs one word, or one for each of {names}")
    for one in modes:
        checks.one_of(one, MODES, "mode")
    return names, modes[0] if len(set(modes)) == 1 else tuple(modes)


def gene_modes(control: Sequence[str], mode: Mode) -> tuple[str, ...]:
    """The mode of each control gene."""
    return (mode,) * len(control) if isinstance(mode, str) else mode


def blocked_genes(
    control: Sequence[str], mode: Mode, update: str, inputs: Sequence[str]
) -> tuple[str, ...]:
    """The control genes that keep their own value while the rules read the treated one.

    Treating any other gene moves the cell to a twin state, from which it steps as if untreated.
    """
    return tuple(
        gene
        for gene, how in zip(control, gene_modes(control, mode), strict=True)
        if gene in inputs or (update == "asynchronous" and how != "flip")
    )


def require_twins(task: Task, update: str, inputs: Sequence[str], method: str) -> None:
    """Refuse a task for a method that takes a treated step for an untreated one from the twin."""
    if blocked := blocked_genes(task.control, task.mode, update, inputs):
        if blocked[0] in inputs:
            why = f"the input {blocked[0]!r} keeps its own value when it is treated"
        else:
            why = f"under asynchronous update {blocked[0]!r} is forced throughout the step"
        raise InputError(
            f"{method} takes a treated step for an untreated step from the twin state, but {why}. "
            "Use optimal_policy or marker_policy on a network, or QLearner on treated data."
        )
