"""Policies that need no table: a rule, a function, or a schedule of other policies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import checks
from ..checks import InputError
from ..display import html_table, plural
from .logic import outputs, parse_condition, tabulate
from .network import PBN
from .policies import IDEAL, AnyPolicy, Policy, network_policy, require_policy
from .rules import Rule
from .states import state_index
from .task import Mode, Task, treatment

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class RulePolicy(AnyPolicy):
    """Treat each control gene when its condition holds. :func:`rule_policy` makes one."""

    conditions: tuple[str, ...]
    control: tuple[str, ...]
    mode: Mode

    def __post_init__(self) -> None:
        control, mode = treatment(self.control, self.mode)
        if len(self.conditions) != len(control):
            raise InputError("conditions needs a rule for each control gene")
        read = {gene: None for text in self.conditions for gene in parse_condition(text).inputs}
        vars(self).update(conditions=tuple(self.conditions), control=control, mode=mode)
        vars(self).update(genes=tuple(read))

    @property
    def markers(self) -> tuple[str, ...]:
        """The genes that it reads."""
        return self.genes or ()

    def as_rules(self, genes: Sequence[str]) -> tuple[Rule, ...]:
        return tuple(parse_condition(text, genes) for text in self.conditions)

    def lookup(self, net: PBN) -> Policy:
        return self.table(net.genes)

    def table(self, genes: Sequence[str] | None = None) -> Policy:
        over = tuple(self.genes or () if genes is None else genes)
        checks.require_table(len(over), 12, "this policy's table")
        return Policy(tabulate(self.as_rules(over), over), over, self.control, self.mode)

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        return state_index(outputs(self.as_rules(genes), genes, states).T).astype(np.int32)

    def _decisions(self) -> str:
        clauses = [
            f"{self._treatment(gene)} {'always' if text == '1' else f'when {text}'}"
            for gene, text in zip(self.control, self.conditions, strict=True)
            if text != "0"
        ]
        alike = isinstance(self.mode, str)
        return "; ".join(clauses) or f"never {self._treatment() if alike else 'treat'}"


@dataclass(frozen=True, repr=False)
class FunctionPolicy(AnyPolicy):
    """Ask a function for the action. :func:`function_policy` makes one."""

    function: Callable[[Any], Any]
    vectorized: bool
    control: tuple[str, ...]
    mode: Mode
    genes: tuple[str, ...] | None = None

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        if self.genes is not None:
            genes, states = self.genes, states[:, checks.positions(self.genes, genes)]
        if self.vectorized:
            chosen = self.function(states)
        else:
            chosen = [self.function(dict(zip(genes, row, strict=True))) for row in states.tolist()]
        limit = 2 ** len(self.control)
        actions = checks.whole_numbers(chosen, limit, "a policy's actions", np.int32)
        if actions.shape != (len(states),):
            raise InputError(f"the policy gave shape {actions.shape} for {len(states)} states")
        return actions

    def _decisions(self) -> str:
        read = "all genes" if self.genes is None else plural(len(self.genes), "gene")
        return f"{self._treatment()} as a function of {read} says"


class Schedule(AnyPolicy):
    """Follow one policy in each step, and give no treatment after the last.

    It has no steady state of its own, so a score needs a ``horizon``. The ``stages`` are for step
    0, 1 and so on, and all have the same control genes and mode.

    Examples
    --------
    >>> net, task = pbn.PBN.from_rules({"A": "B", "B": "B"}), pbn.Task("A", control="B")
    >>> plan = pbn.finite_horizon(pbn.control_problem(net, task), 3)
    >>> schedule = pbn.Schedule.from_solution(plan, net, task)
    >>> pbn.simulate(net, 3, schedule, start=[1, 1]).actions
    array([1, 0, 0], dtype=int32)
    """

    def __init__(self, stages: Sequence[AnyPolicy]) -> None:
        self.stages = tuple(stages)
        for stage in self.stages:
            require_policy(stage)
            if stage.timing != IDEAL:
                raise InputError("a stage cannot have a protocol; put one around the schedule")
        if len({(stage.control, stage.mode) for stage in self.stages}) != 1:
            raise InputError("a schedule needs stages, all with the same control genes and mode")
        self.control, self.mode = self.stages[0].control, self.stages[0].mode
        read: list[Any] = [stage.genes for stage in self.stages]
        self.genes = None if None in read else tuple(dict.fromkeys(g for own in read for g in own))

    @classmethod
    def from_solution(cls, solution: Any, net: PBN, task: Task) -> Schedule:
        """The plan that :func:`finite_horizon` found."""
        if np.shape(solution.actions)[1:] != (net.n_states,):
            raise InputError(f"the solution needs a row of {net.n_states:,} actions for each step")
        rows = zip(task.actions[solution.actions], solution.values, strict=False)
        return cls([network_policy(net, task, row, values=values) for row, values in rows])

    def at(self, step: int) -> AnyPolicy:
        if step < len(self.stages):
            return self.stages[step].at(step)
        return RulePolicy(("0",) * len(self.control), self.control, self.mode)

    def table(self, genes: Sequence[str] | None = None) -> NoReturn:
        raise InputError("a schedule changes with time: simulate it, or take one step's .at(t)")

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        tables = {t: stage.table(self.genes).to_frame() for t, stage in enumerate(self.stages)}
        return pd.concat(tables, names=["step"]).reset_index("step", allow_duplicates=True)

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> NoReturn:
        self.table()

    def _decisions(self) -> str:
        return f"{self._treatment()} by a plan of {plural(len(self.stages), 'step')}"

    def _repr_html_(self) -> str:
        stages = [stage._summary() for stage in self.stages]
        return html_table(self._summary(), {"step": range(len(stages)), "policy": stages})


def rule_policy(task: Task, when: str | Mapping[str, str]) -> RulePolicy:
    """Treat when a rule holds.

    ``when`` is one rule for all control genes, or a dict with one for each that is ever treated.

    Examples
    --------
    >>> pbn.rule_policy(pbn.Task("A", control="B"), when="A & !C").conditions
    ('A & !C',)
    """
    rules = dict.fromkeys(task.control, when) if isinstance(when, str) else when
    checks.positions(rules, task.control)
    return RulePolicy(tuple(rules.get(gene, "0") for gene in task.control), task.control, task.mode)


def function_policy(
    task: Task,
    function: Callable[[Any], Any],
    vectorized: bool = False,
    genes: Sequence[str] | None = None,
) -> FunctionPolicy:
    """Treat as a function says.

    Parameters
    ----------
    function
        Takes a dict from genes to values, and returns an action. It must not be random, since
        exact scores ask it once a state; see :func:`random_policy`.
    vectorized
        Give it an array with a row a state and a column a gene; it returns an action a row.
    genes
        The genes that it is given; by default all of a network's, in that network's order.

    Examples
    --------
    >>> policy = pbn.function_policy(pbn.Task("A", control="B"), lambda x: x["A"] > x["B"])
    >>> policy.act(["A", "B"], np.array([[1, 0], [1, 1]]))
    array([1, 0], dtype=int32)
    """
    read = None if genes is None else checks.gene_names(genes)
    return FunctionPolicy(function, vectorized, task.control, task.mode, read)
