"""What every policy can do, and the table that most of them are or can become."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..display import MAX_ROWS, html_table, plural
from .network import PBN, once_a_network
from .rules import Rule
from .states import gene_rows, held_states, possible_states, spread_table, state_bits, state_index
from .task import GivenMode, Mode, Task, gene_modes, treatment

if TYPE_CHECKING:
    import pandas as pd

_MAX_RULE_GENES = 8  # a table this small runs faster as rules
_VERBS = {"flip": "flip", "off": "force off", "on": "force on"}


class Timing(NamedTuple):
    """The settings of a :class:`Protocol`. The defaults are those of an ideal laboratory."""

    interval: int = 1
    delay: int = 0
    misreading: float = 0.0
    duration: int | None = None

    @property
    def n_pending(self) -> int:
        """How many earlier readings have actions that are not yet over when the next is made."""
        return -(-self.delay // self.interval)


IDEAL = Timing()


class AnyPolicy:
    """What all policies share. One applies to any network that has its genes, matched by name.

    Attributes
    ----------
    genes
        The genes that it reads, or ``None`` for a function that is given all of a network's.
    control, mode
        What its actions refer to, as in a :class:`Task`.
    timing
        The ``interval``, ``delay``, ``misreading`` and ``duration`` of its :class:`Protocol`.

    Examples
    --------
    >>> policy = pbn.rule_policy(pbn.Task("A", control="B"), when="A & !C")
    >>> isinstance(policy, pbn.AnyPolicy), policy.genes
    (True, ('A', 'C'))
    >>> policy.act(["A", "B", "C"], [[1, 0, 0], [1, 0, 1]])
    array([1, 0], dtype=int32)
    >>> policy.to_frame().action.tolist()
    [0, 0, 1, 0]
    """

    genes: tuple[str, ...] | None
    control: tuple[str, ...]
    mode: Mode
    timing: Timing = IDEAL

    def act(
        self,
        genes: Sequence[str],
        states: ArrayLike,
        contexts: ArrayLike | None = None,
        rng: checks.Seed = None,
    ) -> np.ndarray:
        """What the policy does in the given states.

        Parameters
        ----------
        genes, states
            The names of the columns, and gene values with a row a cell.
        contexts
            Each cell's context, for a policy that sees it.
        rng
            The seed for a policy that draws lots.
        """
        names = checks.gene_names(genes)
        return self._act(names, gene_rows(states, names), contexts, rng)

    def table(self, genes: Sequence[str] | None = None) -> Policy:
        """The policy as a table over the states of ``genes``, by default those that it reads."""
        read = genes if self.genes is None else self.genes
        if read is None:
            raise InputError("this function does not say which genes it reads; use .table(genes)")
        checks.require_table(len(read), 24 + 2 * len(read), "this policy's table")
        actions = self.act(read, state_bits(np.arange(2 ** len(read)), len(read)))
        return Policy(actions, read, self.control, self.mode).table(genes)

    def to_frame(self) -> pd.DataFrame:
        """A row for each state that can occur: gene values, the action, and what else is known."""
        return self.table().to_frame()

    def at(self, step: int) -> AnyPolicy:
        """The policy that holds in this step, which is another only in a :class:`Schedule`."""
        return self

    def as_rules(self, genes: Sequence[str]) -> tuple[Rule, ...] | None:
        """When each control gene is treated, if short rules over these genes can say so."""
        return None

    def lookup(self, net: PBN) -> Policy | None:
        """A table for a simulator of this network, or ``None`` if it must ask at each step."""
        return None

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        raise NotImplementedError

    def _decisions(self) -> str:
        raise NotImplementedError

    def _summary(self) -> str:
        interval, delay, misreading, duration = self.timing
        clauses = [f"read every {interval:,} steps"] * (interval > 1)
        clauses += [f"acting {plural(delay, 'step')} later"] * (delay > 0)
        clauses += [f"with {100 * misreading:g}% of readings wrong"] * (misreading > 0)
        clauses += [] if duration is None else [f"for {plural(duration, 'step')}"]
        return "; ".join(filter(None, [self._decisions(), ", ".join(clauses)]))

    def _treatment(self, *genes: str) -> str:
        """A treatment of these genes, or of all, as in ``force off A, B``."""
        modes = dict(zip(self.control, gene_modes(self.control, self.mode), strict=True))
        verbs = {gene: _VERBS[modes[gene]] for gene in genes or self.control}
        if len(shared := set(verbs.values())) == 1:
            return f"{shared.pop()} {', '.join(verbs)}"
        return ", ".join(f"{verb} {gene}" for gene, verb in verbs.items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._summary()})"

    def _repr_html_(self) -> str:
        return html_table(self._summary(), {})


class Policy(AnyPolicy):
    """A table with an action, or a lottery over actions, for each state of some genes.

    Parameters
    ----------
    actions
        2^n entries, or k 2^n for a policy that sees the context. With a ``lottery``, ``None``.
    genes, control, mode
        What the states and the actions refer to. Networks are matched to them by name.
    values
        The expected discounted cost from each state, where known.
    visits, estimated
        For a learned policy: how often the data left each state, and whether there was
        anything to compare there. States with no estimate are left alone.
    options, lottery
        The actions to choose from, and for a policy that draws lots their probabilities: a row a
        state, a column an option. ``actions`` then holds the likeliest.
    fixed
        The genes that are constant, and their values. Other states are left out of the table.
    contexts
        For a policy that sees the context, each context's rules as text, by which it finds them
        in a network that lists them in another order.

    Examples
    --------
    >>> policy = pbn.Policy([0, 0, 1, 0], genes=["A", "B"], control="B")
    >>> policy
    Policy(flip B in 1 of 4 states)
    >>> policy.reordered(["B", "A"]).actions
    array([0, 1, 0, 0], dtype=int32)
    """

    genes: tuple[str, ...]

    def __init__(
        self,
        actions: ArrayLike | None,
        genes: Sequence[str],
        control: str | Sequence[str],
        mode: GivenMode = "flip",
        *,
        values: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        estimated: ArrayLike | None = None,
        options: ArrayLike | None = None,
        lottery: ArrayLike | None = None,
        fixed: Mapping[str, int] | None = None,
        contexts: Sequence[Sequence[str]] = (),
    ) -> None:
        self.genes = checks.gene_names(genes)
        self.control, self.mode = treatment(control, mode)
        limit = 2 ** len(self.control)
        listed: Any = None if options is None else checks.whole_numbers(options, limit, "options")
        self._options = None if listed is None else np.unique(listed)
        self.lottery: np.ndarray | None = None
        if lottery is not None:
            shares = checks.distribution(lottery, "the actions' probabilities")
            if listed is None or not shares.shape[1:] == listed.shape == self.options.shape:
                raise InputError("a lottery needs a row a state, and a column for each option")
            self.lottery = shares[:, np.argsort(listed)]
            actions = self.options[self.lottery.argmax(axis=1)]
        self.actions = checks.whole_numbers(np.asarray(actions), limit, "actions", np.int32)
        size, n = self.actions.size, len(self.genes)
        if self.actions.ndim != 1 or not size or size % 2**n:
            plan = "; for a plan over time use Schedule" if self.actions.ndim == 2 else ""
            raise InputError(
                f"a policy on {n} genes needs 2^{n} actions, or that many for each context, "
                f"got shape {self.actions.shape}{plan}"
            )
        self.values = None if values is None else np.asarray(values, float)
        self.visits = None if visits is None else np.asarray(visits)
        self.estimated = None if estimated is None else np.asarray(estimated, bool)
        for name, column in self._extras().items():
            if column.shape != (size,):
                raise InputError(f"{name} needs {size} entries, got shape {column.shape}")
        self.fixed, self.contexts = dict(fixed or {}), tuple(map(tuple, contexts))
        checks.positions(self.fixed, self.genes)
        if len(self.contexts) not in (0, self.n_layers):
            raise InputError(f"contexts needs the rules of each of {self.n_layers} contexts")

    @property
    def n_layers(self) -> int:
        """How many contexts it tells apart."""
        return len(self.actions) >> len(self.genes)

    @property
    def options(self) -> np.ndarray:
        """The actions that it chooses from, in increasing order."""
        return np.union1d(0, self.actions) if self._options is None else self._options

    @property
    def probabilities(self) -> np.ndarray:
        """The chance of each of ``options`` (columns) in each state (rows)."""
        return (
            1.0 * (self.actions[:, None] == self.options) if self.lottery is None else self.lottery
        )

    @property
    def share_unestimated(self) -> float:
        """The share of states left alone for lack of data."""
        return 0.0 if self.estimated is None else float(1 - self.estimated.mean())

    def reordered(self, genes: Sequence[str]) -> Policy:
        """The same policy with its states numbered by ``genes``, which must include its own."""
        if tuple(genes) == self.genes:
            return self
        checks.require_table(len(genes), 8 * self.n_layers, "this policy's table")
        genes = checks.gene_names(genes)
        return self._rearranged(lambda column: spread_table(column, self.genes, genes), genes=genes)

    def table(self, genes: Sequence[str] | None = None) -> Policy:
        return self if genes is None else self.reordered(genes)

    def as_rules(self, genes: Sequence[str]) -> tuple[Rule, ...] | None:
        if self.lottery is not None or self.n_layers > 1 or len(self.genes) > _MAX_RULE_GENES:
            return None
        treated = state_bits(self.actions, len(self.control))
        return tuple(Rule.from_table(self.genes, column) for column in treated.T)

    def lookup(self, net: PBN) -> Policy:
        checks.positions(self.genes, net.genes)
        if self.n_layers not in (1, net.n_layers):
            raise InputError(
                f"the policy sees a context, one of {self.n_layers}, "
                f"but this network's chain tells {net.n_layers} apart"
            )
        if not self.contexts or self.contexts == (wanted := _context_rules(net)):
            return self
        from scipy.optimize import linear_sum_assignment

        # Pair the contexts so that the most rules agree. Position breaks ties.
        shared = [[len(set(own) & set(other)) for own in self.contexts] for other in wanted]
        order = linear_sum_assignment(shared + np.eye(self.n_layers) / (2 * self.n_layers), True)[1]
        rows = np.arange(len(self.actions)).reshape(self.n_layers, -1)[order].ravel()
        return self._rearranged(lambda column: column[rows], contexts=wanted)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        checks.require_memory(len(self.actions) * (len(self.genes) + 100), "this policy's table")
        return pd.DataFrame(self._columns(rows := self._listed()), index=rows)

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        rows = state_index(states[:, checks.positions(self.genes, genes)])
        if self.n_layers > 1:
            if contexts is None:
                raise InputError("this policy sees the context, so it needs contexts=")
            rows += checks.whole_numbers(contexts, self.n_layers, "contexts") << len(self.genes)
        if self.lottery is None:
            return self.actions[rows]
        draws = np.random.default_rng(rng).random((len(rows), 1))
        passed = draws >= self.lottery[rows, :-1].cumsum(axis=1)
        return self.options[passed.sum(axis=1)].astype(np.int32)

    def _rearranged(self, move: Callable[[np.ndarray], np.ndarray], **changes: Any) -> Policy:
        """A copy in which everything that has a row a state has been moved in the same way."""
        moved = copy.copy(self)
        columns = {"actions": self.actions, "lottery": self.lottery, **self._extras()}
        vars(moved).update({k: move(v) for k, v in columns.items() if v is not None}, **changes)
        return moved

    def _extras(self) -> dict[str, np.ndarray]:
        extras = {"values": self.values, "visits": self.visits, "estimated": self.estimated}
        return {name: column for name, column in extras.items() if column is not None}

    def _listed(self) -> np.ndarray:
        return np.flatnonzero(possible_states(self.genes, self.fixed, len(self.actions)))

    def _columns(self, rows: np.ndarray) -> dict[str, Any]:
        def names(action: int) -> str:
            return ", ".join(np.array(self.control)[state_bits(action, len(self.control)) == 1])

        contexts, states = np.divmod(rows, 2 ** len(self.genes))
        used, which = np.unique(self.actions[rows], return_inverse=True)
        own = {"context": contexts} if self.n_layers > 1 else {}
        if self.lottery is None:
            own |= {"action": used[which], "treats": np.array(list(map(names, used)))[which]}
        else:
            labels = [f"chance of {names(action) or 'no treatment'}" for action in self.options]
            own |= dict(zip(labels, self.lottery[rows].T, strict=True))
        own |= {name: column[rows] for name, column in self._extras().items()}
        columns = dict(zip(self.genes, state_bits(states, len(self.genes)).T, strict=True))
        for name, column in own.items():
            while name in columns:  # a gene may be called "action"
                name += "_"
            columns[name] = column
        return columns

    def _decisions(self) -> str:
        rows = self._listed()
        treats = self.actions if self.lottery is None else self.lottery @ (self.options > 0)
        treated = f"{np.count_nonzero(treats[rows]):,} of {plural(len(rows), 'state')}"
        text = f"{self._treatment()} in {treated}"
        if self.lottery is not None:
            by_lot = f"{text}, by lot in {np.count_nonzero(self.lottery[rows].max(axis=1) < 1):,}"
            text = by_lot if len(rows) > 1 else f"{self._treatment()} in {treats[0]:.0%} of steps"
        if self.estimated is not None:
            text += f"; no estimate in {self.share_unestimated:.0%}"
        if self.visits is not None:
            text += f"; {np.mean(self.visits == 0):.0%} never visited"
        return text

    def _repr_html_(self) -> str:
        rows = self._listed()
        return html_table(self._summary(), self._columns(rows[:MAX_ROWS]), len(rows))


def network_policy(net: PBN, task: Task, choices: np.ndarray, values: Any = None) -> Policy:
    """A solver's action or lottery for each state as a policy that leaves impossible ones alone."""
    size, fixed = len(choices), net.fixed_values
    if fixed:
        held = held_states(net.genes, fixed, size)
        values, choices = None if values is None else values[held], choices.copy()
        choices[held != np.arange(size)] = 0 if choices.ndim == 1 else task.actions == 0
    contexts = _context_rules(net) if size > 2**net.n_genes else ()
    actions, lottery = (choices, None) if choices.ndim == 1 else (None, choices)
    known: Any = {"values": values, "lottery": lottery, "fixed": fixed, "contexts": contexts}
    return Policy(actions, net.genes, task.control, task.mode, options=task.actions, **known)


def chain_table(policy: AnyPolicy, net: PBN) -> Policy:
    """Any policy as a table with a row for each state of the network's chain."""
    table = (policy.lookup(net) or policy).table(net.genes)
    if table.n_layers == net.n_layers:
        return table
    return table._rearranged(lambda column: np.concatenate([column] * net.n_layers))


def random_policy(
    task: Task, probabilities: ArrayLike | None = None, genes: Sequence[str] = ()
) -> Policy:
    """Draw the action anew at every step, by default uniformly from the allowed ones.

    Parameters
    ----------
    probabilities
        An entry for each of ``task.actions``; or such a row for each state of ``genes``.
    genes
        The genes whose states number the rows, if there are several.

    Examples
    --------
    >>> pbn.random_policy(pbn.Task("A", control="B")).probabilities
    array([[0.5, 0.5]])
    """
    n_actions = len(task.actions)
    given = np.full(n_actions, 1 / n_actions) if probabilities is None else probabilities
    rows = np.atleast_2d(checks.distribution(given, "the actions' probabilities"))
    if rows.shape[1:] != (n_actions,):
        raise InputError(f"probabilities needs an entry for each of {n_actions} actions")
    if len(rows) > 1 and (not len(genes) or len(rows) % 2 ** len(genes)):
        raise InputError("probabilities that depend on the state need genes, and a row a state")
    read = genes if len(rows) > 1 else ()
    return Policy(None, read, task.control, task.mode, options=task.actions, lottery=rows)


def require_policy(policy: object) -> None:
    """Refuse anything that does not say what its states and actions refer to."""
    if not isinstance(policy, AnyPolicy):
        raise InputError(
            f"a {type(policy).__name__} is not a policy; use a learner's .policy, "
            "Policy(actions, genes, control), rule_policy, function_policy, or for a "
            "finite-horizon solution Schedule.from_solution"
        )


@once_a_network
def _context_rules(net: PBN) -> tuple[tuple[str, ...], ...]:
    tables = map(net.rules, range(net.n_contexts))
    return tuple(tuple(f"{gene}: {rule}" for gene, rule in table.items()) for table in tables)
