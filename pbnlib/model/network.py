"""The model: genes, their rules in each context, and the noise."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from .. import checks
from ..checks import InputError
from ..display import html_table, plural
from .logic import parse_condition
from .reduction import Choices, ancestors
from .rules import Rule, quote
from .task import Task

MAX_GENES = 10_000

Written = str | Rule | Sequence[tuple[str | Rule, float]] | None
Result = TypeVar("Result")


@dataclass(frozen=True, repr=False)
class PBN:
    """A probabilistic Boolean network. Build one with :meth:`from_rules`.

    Its settings are described there. ``contexts[c][g]`` holds gene g's weighted rules in context
    c. ``inputs`` names the genes that have no rule and keep their value, ``fixed`` those that are
    constant from the start. ``initial`` holds the starting values that the network remembers, and
    ``dropped`` the genes that :meth:`reduced` left out, with their perturbations.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "!B", "B": [("A", 0.7), ("B", 0.3)]}, perturbation=0.01)
    >>> net
    PBN(2 genes, 1 context, p = 0.01, noise 'instead')
    >>> net.knock_out("A").rules()
    {'A': '0', 'B': [('A', 0.7), ('B', 0.3)]}
    """

    genes: tuple[str, ...]
    contexts: tuple[tuple[Choices, ...], ...] = ()
    weights: tuple[float, ...] = ()
    switching: float = 1.0
    perturbation: float | tuple[float, ...] = 0.0
    noise: str = "instead"
    inputs: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    update: str = "synchronous"
    dropped: tuple[tuple[str, float], ...] = ()
    initial: tuple[tuple[str, float], ...] = ()
    # A version 2 file gave the chance per update, and that per step may round to 1.
    update_switching: float | None = None
    noise_stated: bool = field(default=False, compare=False)
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    def __post_init__(self) -> None:
        if not self.contexts or not isinstance(self.genes, tuple):
            raise InputError("to build a network from its rules, use PBN.from_rules({...})")
        weights = checks.distribution(self.weights, "the context weights")
        if weights.shape != (self.n_contexts,):
            raise InputError(f"weights needs one number for each of {self.n_contexts} contexts")
        given: Any = self.perturbation
        if isinstance(given, Mapping):
            checks.positions(given, self.genes)
            given = [given.get(gene, 0.0) for gene in self.genes]
        p = checks.probabilities(checks.by_name(given, self.genes, "perturbation"), "perturbation")
        if p.shape not in ((), (self.n_genes,)):
            raise InputError(
                f"perturbation needs one number, or one for each of {self.n_genes} genes"
            )
        checks.one_of(self.noise, ("instead", "after"), "noise")
        checks.one_of(self.update, ("synchronous", "asynchronous"), "update")
        initial = dict(self.initial)
        checks.positions(initial, self.genes)
        checks.probabilities(list(initial.values()), "each initial value")
        self.__dict__.update(
            initial=tuple((gene, float(initial[gene])) for gene in self.genes if gene in initial),
            weights=tuple(weights.tolist()),
            switching=checks.number(self.switching, "switching", 1),
            perturbation=tuple(p.tolist()) if p.ndim else p.item(),
        )
        calm = np.prod(1 - self.mark_probabilities)
        if calm < 0.5 and self.noise == "instead" and not self.noise_stated:
            enough = 0.1 * self.updates_per_step / np.count_nonzero(self.perturbations)
            raise InputError(
                f"with this perturbation the rules would act in only {calm:.0%} of the steps, "
                "since by default they wait whenever a gene is perturbed. Lower it, as in "
                f"perturbation={enough:.1g}, or pass noise='after', under which the rules always "
                "act. If the waiting is meant, pass noise='instead'."
            )

    @classmethod
    def from_rules(
        cls,
        contexts: Mapping[str, Written] | Sequence[Mapping[str, Written]],
        weights: Sequence[float] | None = None,
        switching: float = 1.0,
        perturbation: float | Sequence[float] | Mapping[str, float] = 0.0,
        noise: str | None = None,
        update: str = "synchronous",
    ) -> PBN:
        """Build a network from one dict of rules, or from one dict a context.

        Parameters
        ----------
        contexts
            A gene has a rule, a list of (rule, probability) pairs, or ``None`` if it is an input.
            The first dict sets the order of the genes.
        weights, switching
            The contexts' probabilities, equal by default, and the chance of a new draw in a step.
        perturbation
            The chance that a gene is marked in a step: one number for all genes but the inputs,
            or one a gene as a list or a dict.
        noise
            Marked genes flip ``"instead"`` of all rules, or ``"after"`` them. If it is not stated
            it is the first, and a perturbation that would stop the rules in most steps is refused.
        update
            ``"synchronous"``, or ``"asynchronous"`` for steps of n updates of one gene each.
        """
        tables = [contexts] if isinstance(contexts, Mapping) else list(contexts)
        if not tables or not all(isinstance(table, Mapping) and table for table in tables):
            raise InputError("a network needs a dict from genes to rules, or a list of such dicts")
        genes = checks.gene_names(tables[0])
        if len(genes) > MAX_GENES:
            raise InputError(f"{len(genes):,} genes are more than the limit of {MAX_GENES:,}")
        for table in tables[1:]:
            checks.reordering(checks.gene_names(table), genes, "all contexts")
        parsed = tuple(tuple(_choices(gene, table[gene]) for gene in genes) for table in tables)
        rules = (rule for context in parsed for choices in context for rule, _ in choices)
        checks.positions((name for rule in rules for name in rule.inputs), genes)
        inputs = tuple(gene for gene in genes if all(table[gene] is None for table in tables))
        shares = (1 / len(tables),) * len(tables) if weights is None else weights
        settings: Any = (shares, switching, perturbation, "instead" if noise is None else noise)
        named: Any = {"inputs": inputs, "update": update, "noise_stated": noise is not None}
        return cls(genes, parsed, *settings, **named)

    @property
    def n_genes(self) -> int:
        """The number of genes, n."""
        return len(self.genes)

    @property
    def n_contexts(self) -> int:
        """The number of contexts, k."""
        return len(self.contexts)

    @property
    def n_layers(self) -> int:
        """How many contexts the chain must remember, which is k if q < 1 and otherwise 1."""
        return self.n_contexts if self.redraw_probability < 1 else 1

    @property
    def n_states(self) -> int:
        """The size of the Markov chain, which is 2^n, or k 2^n when contexts persist."""
        return self.n_layers << self.n_genes

    @property
    def updates_per_step(self) -> int:
        """1, or under asynchronous update the number of genes, dropped ones included."""
        return 1 if self.update == "synchronous" else self.n_genes + len(self.dropped)

    @property
    def redraw_probability(self) -> float:
        """The probability that an update redraws the context."""
        if self.update_switching is not None:
            return self.update_switching
        if self.updates_per_step == 1 or self.switching == 1:
            return self.switching
        return -math.expm1(math.log1p(-self.switching) / self.updates_per_step)

    @property
    def perturbations(self) -> np.ndarray:
        """Each gene's probability of being perturbed in a step."""
        spared = self.fixed if isinstance(self.perturbation, tuple) else self.fixed + self.inputs
        p = np.full(self.n_genes, self.perturbation)
        p[checks.positions(spared, self.genes)] = 0
        return p

    @property
    def mark_probabilities(self) -> np.ndarray:
        """Each gene's probability of being perturbed in an update."""
        return self.perturbations / self.updates_per_step

    @property
    def dropped_calm(self) -> float:
        """The probability that no dropped gene is marked in an update."""
        return math.prod((1 - p / self.updates_per_step for _, p in self.dropped), start=1.0)

    @property
    def fixed_values(self) -> dict[str, int]:
        """The value of each fixed gene."""
        rules = (self.contexts[0][g][0][0] for g in checks.positions(self.fixed, self.genes))
        return {gene: int(str(rule)) for gene, rule in zip(self.fixed, rules, strict=True)}

    @property
    def unset_inputs(self) -> tuple[str, ...]:
        """The inputs that are never perturbed, and so keep the value that they start with."""
        p = dict(zip(self.genes, self.perturbations, strict=True))
        return tuple(gene for gene in self.inputs if p[gene] == 0)

    def rules(self, context: int = 0) -> dict[str, Written]:
        """One context's rules as text, in the form that :meth:`from_rules` takes."""
        written: dict[str, Written] = {}
        for gene, choices in zip(self.genes, self.contexts[context], strict=True):
            pairs = [(str(rule), weight) for rule, weight in choices]
            written[gene] = pairs[0][0] if len(pairs) == 1 else pairs
        return written | dict.fromkeys(self.inputs)

    def candidates(self, names: str | Sequence[str] | None = None) -> tuple[str, ...]:
        """The named genes, after checking them; by default all that are not fixed."""
        free = [gene for gene in self.genes if gene not in self.fixed]
        genes = checks.gene_names(free if names is None else names, "candidates")
        checks.positions(genes, self.genes)
        return genes

    def replace(self, **changes: Any) -> PBN:
        """A copy with other settings.

        Parameters
        ----------
        **changes
            ``weights``, ``switching``, ``perturbation``, ``noise``, ``update``, or ``initial``
            as a dict. A dict of perturbations changes only the genes that it names.
        """
        settings = ("perturbation", "noise", "switching", "weights", "update", "initial")
        for name in changes:
            checks.one_of(name, settings, "a setting")
        if "perturbation" in changes and self.dropped:
            raise InputError("a reduced network keeps its perturbation; change it before reducing")
        if isinstance(named := changes.get("perturbation"), Mapping):
            old = dict(zip(self.genes, self.perturbations, strict=True))
            changes["perturbation"] = {**old, **named}
        if "switching" in changes or "update" in changes:
            changes["update_switching"] = None
        stated = self.noise_stated or "noise" in changes
        return dataclasses.replace(self, noise_stated=stated, **changes)

    def rename(self, names: Mapping[str, str] | Callable[[str], str]) -> PBN:
        """A copy with new names, from a dict for some genes or from a function of each old name."""
        old = self.genes + tuple(gene for gene, _ in self.dropped)
        if callable(names):
            names = {gene: names(gene) for gene in old}
        checks.positions(names, old)
        renamed = checks.gene_names([names.get(gene, gene) for gene in old], "new names")
        new = dict(zip(old, renamed, strict=True))
        contexts = tuple(
            tuple(tuple((rule.renamed(new), w) for rule, w in choices) for choices in context)
            for context in self.contexts
        )
        return dataclasses.replace(
            self,
            genes=renamed[: self.n_genes],
            contexts=contexts,
            inputs=tuple(new[gene] for gene in self.inputs),
            fixed=tuple(new[gene] for gene in self.fixed),
            initial=tuple((new[gene], value) for gene, value in self.initial),
            dropped=tuple((new[gene], p) for gene, p in self.dropped),
        )

    def reduced(self, task: Task | str) -> PBN:
        """The part of the network that a task or a condition depends on, with the same answers.

        Fixed genes are put into the rules, and the genes that can then affect neither the
        undesirable condition nor a control gene are dropped. Its policies apply to the whole
        network, by name.

        Examples
        --------
        >>> net = pbn.PBN.from_rules({"A": "B | C & D", "B": "A", "C": "B", "D": "C"})
        >>> net.knock_out("D").reduced("A").rules()
        {'A': 'B', 'B': 'A'}
        """
        condition = task.undesirable if isinstance(task, Task) else task
        read = parse_condition(condition, self.genes).inputs
        return self._keeping([*read, *getattr(task, "control", ())])

    def _keeping(self, wanted: Sequence[str]) -> PBN:
        """The network reduced to these genes and their ancestors."""
        checks.positions(wanted, self.genes)
        rules = dict(zip(self.genes, zip(*self.contexts, strict=True), strict=True))
        kept = ancestors(rules, wanted or self.genes[:1], self.fixed_values)
        genes = tuple(gene for gene in self.genes if gene in kept)
        p = dict(zip(self.genes, self.perturbations.tolist(), strict=True))
        by_gene = isinstance(self.perturbation, tuple)
        return dataclasses.replace(
            self,
            genes=genes,
            contexts=tuple(zip(*(kept[gene] for gene in genes), strict=True)),
            perturbation=tuple(p[gene] for gene in genes) if by_gene else self.perturbation,
            inputs=tuple(gene for gene in self.inputs if gene in kept),
            fixed=tuple(gene for gene in self.fixed if gene in kept),
            initial=tuple(item for item in self.initial if item[0] in kept),
            # Their marks still stall the rules, and they still take their asynchronous turns.
            dropped=self.dropped + tuple(item for item in p.items() if item[0] not in kept),
        )

    def collapsed(self) -> PBN:
        """The same network with q = 1: the chain on 2^n states that the paper works on."""
        return self.replace(switching=1.0)

    def context(self, index: int) -> PBN:
        """One context as a network of its own."""
        chosen = self.contexts[checks.whole_numbers(index, self.n_contexts, "contexts")]
        return dataclasses.replace(self, contexts=(chosen,), weights=(1.0,))

    def fix(self, values: Mapping[str, int]) -> PBN:
        """A copy in which genes have the dict's values, 0 or 1, from the start and for ever."""
        checks.instance(values, Mapping, "the genes to fix")
        bits = checks.whole_numbers(list(values.values()), 2, "fixed values")
        held = dict(zip(checks.positions(values, self.genes), bits, strict=True))
        contexts = tuple(
            tuple(_choices("", str(held[g])) if g in held else old for g, old in enumerate(context))
            for context in self.contexts
        )
        return dataclasses.replace(
            self,
            contexts=contexts,
            inputs=tuple(gene for gene in self.inputs if gene not in values),
            initial=tuple(item for item in self.initial if item[0] not in values),
            fixed=tuple(gene for gene in self.genes if gene in values or gene in self.fixed),
        )

    def knock_out(self, *genes: str) -> PBN:
        """A copy with these genes fixed off."""
        return self.fix(dict.fromkeys(checks.gene_names(genes), 0))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    def _summary(self) -> str:
        parts = [plural(self.n_genes, "gene"), plural(self.n_contexts, "context")]
        if self.n_contexts > 1:
            parts.append(f"q = {self.switching:g}")
        p = self.perturbation
        parts += ["p by gene" if isinstance(p, tuple) else f"p = {p:g}", f"noise {self.noise!r}"]
        if self.update != "synchronous":
            parts.append(self.update)
        if self.dropped:
            parts.append(f"{len(self.dropped):,} dropped")
        lists = {"inputs": self.inputs, "fixed": self.fixed}
        lists["initial"] = tuple(f"{gene} = {value:g}" for gene, value in self.initial)
        listed = [f"; {label}: {', '.join(names)}" for label, names in lists.items() if names]
        return ", ".join(parts) + "".join(listed)

    def __repr__(self) -> str:
        return f"PBN({self._summary()})"

    def _repr_html_(self) -> str:
        rows = [
            (c, self.weights[c], gene, "(input)" if gene in self.inputs else str(rule), weight)
            for c, context in enumerate(self.contexts)
            for gene, choices in zip(self.genes, context, strict=True)
            for rule, weight in choices
        ]
        names = ("context", "weight", "gene", "rule", "probability")
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        if self.n_contexts == 1:
            del columns["context"], columns["weight"]
        if len(rows) == self.n_contexts * self.n_genes:
            del columns["probability"]
        return html_table(self._summary(), columns)


def once_a_network(compute: Callable[[PBN], Result]) -> Callable[[PBN], Result]:
    """Keep a function's result for as long as the network lives."""

    @wraps(compute)
    def cached(net: PBN) -> Result:
        checks.instance(net, PBN, "the network")
        if compute not in net._cache:
            net._cache[compute] = compute(net)
        return net._cache[compute]

    return cached


def _rule(gene: str, written: str | Rule) -> Rule:
    try:
        return written if isinstance(written, Rule) else Rule.parse(written)
    except ValueError as error:
        raise InputError(f"for gene {gene!r}, {error}") from None


def _choices(gene: str, written: Any) -> Choices:
    if written is None:
        written = quote(gene)
    if isinstance(written, int) and written in (0, 1):
        written = str(int(written))
    if isinstance(written, str | Rule):
        return ((_rule(gene, written), 1.0),)
    if not isinstance(written, Sequence) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in written
    ):
        raise InputError(f"{gene!r} needs a rule or (rule, probability) pairs, got {written!r}")
    weights = checks.distribution([w for _, w in written], f"the weights of the rules of {gene!r}")
    rules = [_rule(gene, rule) for rule, _ in written]
    return tuple(zip(rules, weights.tolist(), strict=True))
