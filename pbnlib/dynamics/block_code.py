"""Write what a block of cells runs: a network's update, a treatment, a reading and a watch."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count, cycle
from typing import NamedTuple

import numpy as np

from .. import checks
from ..model.logic import tabulate
from ..model.network import PBN, once_a_network
from ..model.rules import GENE, Rule
from ..model.task import MAX_CONTROL_GENES, Mode, blocked_genes, gene_modes, treat
from . import blocks
from .circuit import ON, Circuit, negated

NO_ROWS, NO_CODE = np.empty(0, np.int64), np.empty((0, 4), np.int64)
_NO_SEATS = NO_CODE.astype(np.uint32)
_NO_TABLES = blocks.Tables(_NO_SEATS, np.empty(0, np.uint8), np.empty((0, 0)))
_MARKED = 2 * blocks.MARKED_ROW
_FEW_RULES = 32  # gates for so few are fast even in one cell
_MAX_ENTRIES = 2**26  # of all truth tables together


class Layout(NamedTuple):
    """Where things stand in a block. Only the genes and the contexts outlast a step."""

    names: tuple[str, ...]
    genes: range
    contexts: range  # one row is on in each cell
    actions: range
    own: range  # the values of blocked genes, while the rules read the treated ones
    wanted: range  # by each gene's rule; or, for a policy's table, the genes as they were read

    def wires(self) -> dict[str, int]:
        """Each gene's wire."""
        return {gene: 2 * row for gene, row in zip(self.names, self.genes, strict=True)}


@once_a_network
def layout(net: PBN) -> Layout:
    """The rows of this network's blocks."""
    genes = range(blocks.FIRST_GENE_ROW, blocks.FIRST_GENE_ROW + net.n_genes)
    contexts = range(genes.stop, genes.stop + net.n_contexts)
    actions = range(contexts.stop, contexts.stop + MAX_CONTROL_GENES)
    own = range(actions.stop, actions.stop + MAX_CONTROL_GENES)
    wanted = range(own.stop, own.stop + net.n_genes)
    return Layout(net.genes, genes, contexts, actions, own, wanted)


@once_a_network
def noise(net: PBN) -> blocks.Noise:
    """The network's chances, as the kernels take them."""
    p, instead = net.mark_probabilities, net.noise == "instead"
    with np.errstate(divide="ignore"):
        marks = 1 / np.abs(np.log1p(-p.max())), p / (p.max() or 1), instead
    contexts = np.cumsum(net.weights)[:-1], net.redraw_probability
    calm = net.dropped_calm if instead else 1.0
    return blocks.Noise(net.updates_per_step, *contexts, *marks, calm)


def step(net: PBN, n_cells: int) -> blocks.Step:
    """A step by the faster of two ways."""
    return _by_tables(net) if min(n_cells, blocks.CELLS) <= _few_cells(net) else _by_gates(net)


@once_a_network
def _few_cells(net: PBN) -> float:
    """Up to how many cells tables are faster.

    Gates work out every rule for a whole block, and tables only the rule whose turn it is in each
    cell. The factors are measured: how many turns cost as much as one rule's gates.
    """
    rules = [rule for context in net.contexts for choices in context for rule, _ in choices]
    if net.update == "synchronous":
        return len(rules) / net.n_genes if len(rules) >= _FEW_RULES else 0
    if len(rules) > net.n_genes:  # so a turn draws its context or its choice too
        return 1.4 * len(rules)
    return (3.5 if max(len(rule.inputs) for rule in rules) <= 3 else 2) * len(rules)


@once_a_network
def _by_gates(net: PBN) -> blocks.Step:
    rows, wanted = layout(net), {}
    circuit, old = Circuit(rows.wanted.stop), rows.wires()
    for g in (g for g, gene in enumerate(net.genes) if gene not in net.inputs):
        results = []
        for context in net.contexts:
            choices, weights = zip(*context[g], strict=True)
            values = [circuit.rule(rule, old) for rule in choices]
            results.append(circuit.select(circuit.one_of(weights), values))
        wanted[rows.wanted[g]] = circuit.select([2 * c for c in rows.contexts], results)
    codes = _switch(net), _NO_TABLES, circuit.code(wanted), *_turns(net)
    return blocks.Step(noise(net), rows.wanted.stop, *codes)


def _turns(net: PBN) -> tuple[np.ndarray, np.ndarray]:
    """The ``turns`` and ``seats`` of a step. The one synchronous turn is every gene's.

    Drawing a group and then a seat in it takes far fewer gates than a row for each turn would.
    """
    rows, n = layout(net), net.updates_per_step
    size = 1 << (n.bit_length() // 2)
    sizes = [min(size, n - start) for start in range(0, n, size)]
    circuit = Circuit(rows.wanted.stop + len(sizes) + 2 * size)
    groups = circuit.one_of(sizes, negated(_MARKED) if net.noise == "instead" else ON)
    seats = {own: circuit.one_of([1] * own) for own in dict.fromkeys(sizes)}
    pairs = [(group, seat) for group, own in zip(groups, sizes, strict=True) for seat in seats[own]]
    row = dict(zip(dict.fromkeys(chain(*pairs)), count(rows.wanted.stop)))
    each = zip(net.genes, rows.genes, rows.wanted, cycle(pairs))
    table = [(own, new, row[a], row[b]) for g, own, new, (a, b) in each if g not in net.inputs]
    code = circuit.code({place: wire for wire, place in row.items()})
    return code, blocks.WORDS * np.array(table, np.uint32).reshape(-1, 4)


@once_a_network
def _by_tables(net: PBN) -> blocks.Step:
    """An input's turn is an idle one, and a gene with fewer choices than most repeats its last."""
    rows, n, idle = layout(net), net.n_genes, [(Rule.parse("0"), 1.0)]
    targets = [n if gene in net.inputs else g for g, gene in enumerate(net.genes)] + [n]
    each_gene = [context[g] if g < n else idle for context in net.contexts for g in targets]
    most, old = max(map(len, each_gene)), rows.wires()
    listed = [choices[min(i, len(choices) - 1)][0] for i in range(most) for choices in each_gene]
    edges = [sum(w for _, w in choices[:i]) for i in range(1, most) for choices in each_gene]
    # Turns come in no order, so reading zeros is faster than guessing where each rule ends.
    usual = np.quantile([len(rule.inputs) for rule in listed], 0.9) * (net.updates_per_step > 1)
    least, values, starts = min(int(usual), blocks.TABLE_INPUTS), bytearray(), {}

    def record(target: int, rule: Rule, read: list[int]) -> list[int]:
        if (form := (len(read), rule.instructions)) not in starts:
            starts[form] = len(values)
            values.extend(tabulate([rule], rule.inputs).astype(np.uint8))
        return [target, starts[form], max(len(read), least), *reversed(read)]

    parts: list[list[int]] = []
    records, n_rows = [], rows.wanted.stop
    for rule, target in zip(listed, cycle(targets)):
        if len(rule.inputs) <= (blocks.TABLE_INPUTS if len(values) < _MAX_ENTRIES else 6):
            records.append(record(target, rule, [old[gene] // 2 for gene in rule.inputs]))
            continue
        circuit = Circuit(rows.wanted.stop)  # each of its gates becomes a rule of three inputs
        gates = (circuit.code({rows.wanted[0]: circuit.rule(rule, old)}) // blocks.WORDS).tolist()
        records.append([target, len(listed) + len(parts), blocks.TABLE_INPUTS + len(gates)])
        for row, on, a, b in gates:
            gate = Rule.parse(f"on & {'!' * (a < 0)}a | !on & {'!' * (b < 0)}b")
            parts.append(record(row, gate, [on, max(a, ~a), max(b, ~b)]))
            n_rows = max(n_rows, row + 1)
    width = 3 + 3 * math.ceil(np.clip(max(own[2] for own in records), 1, blocks.TABLE_INPUTS) / 3)
    rules = np.array([own + [0] * (width - len(own)) for own in records + parts], np.uint32)
    tables = blocks.Tables(rules, np.array(values), np.reshape(edges, (-1, len(each_gene))))
    return blocks.Step(noise(net), n_rows, _switch(net), tables, NO_CODE, NO_CODE, _NO_SEATS)


def _switch(net: PBN) -> np.ndarray:
    rows, new = layout(net), {}
    circuit = Circuit(rows.wanted.stop)
    switches = circuit.coin(net.redraw_probability)
    for drawn, row in zip(circuit.one_of(net.weights), rows.contexts, strict=True):
        new[row] = circuit.choose(switches, drawn, 2 * row)
    new[blocks.MARKED_ROW] = circuit.any([_MARKED, circuit.coin(1 - noise(net).calm)])
    return circuit.code(new)


@lru_cache(maxsize=64)
def effects(
    rows: Layout, control: tuple[str, ...], mode: Mode, update: str, inputs: tuple[str, ...]
) -> tuple[np.ndarray, ...]:
    """What actions do: the arrays of a :class:`blocks.Treatment`."""
    circuit, modes = Circuit(rows.wanted.stop), gene_modes(control, mode)
    begin, block, unblock, forced = {}, {}, {}, []
    for j, g in enumerate(checks.positions(control, rows.names)):
        row, action, own = rows.genes[g], rows.actions[j], rows.own[j]
        changed = circuit.choose(2 * row, treat(1, 1, modes[j]), treat(0, 1, modes[j]))
        value = circuit.choose(2 * action, changed, 2 * row)
        if control[j] not in blocked_genes(control, mode, update, inputs):
            begin[row] = value
        elif modes[j] == "flip":
            block[row] = unblock[row] = value
        else:
            block[own], block[row] = 2 * row, value
            unblock[row] = circuit.choose(2 * action, 2 * own, 2 * row)
            forced.append((g, action, own))
    lasts = np.array([how != "flip" for how in modes], bool)
    codes = map(circuit.code, (begin, block, unblock))
    return lasts, np.array(forced, np.int64).reshape(-1, 3), *codes


@lru_cache(maxsize=64)
def reading(rows: Layout, rules: tuple[Rule, ...], into: range, misreading: float) -> np.ndarray:
    """Code that evaluates the rules on one faulty reading of the genes."""
    circuit, read = Circuit(rows.wanted.stop), rows.wires()
    names = list(dict.fromkeys(gene for rule in rules for gene in rule.inputs))
    checks.positions(names, rows.names)
    for gene in names:
        read[gene] = circuit.choose(circuit.coin(misreading), negated(read[gene]), read[gene])
    return circuit.code({into[i]: circuit.rule(rule, read) for i, rule in enumerate(rules)})


@lru_cache(maxsize=64)
def gene_reading(rows: Layout, genes: tuple[str, ...], misreading: float) -> np.ndarray:
    """Code that puts one faulty reading of these genes in the rows of wanted values."""
    return reading(rows, tuple(gene_rules(genes)), rows.wanted, misreading)


@lru_cache(maxsize=64)
def watch(rows: Layout, rules: Sequence[Rule]) -> tuple[np.ndarray, np.ndarray]:
    """Code that evaluates the rules, and the row in which each result then stands."""
    first, actions = rows.wanted.stop, {action_name(j): 2 * r for j, r in enumerate(rows.actions)}
    circuit, named = Circuit(first + len(rules)), rows.wires() | actions
    read = (name for rule in rules for name in rule.inputs if name not in actions)
    checks.positions(read, rows.names)
    wires = [circuit.rule(rule, named) for rule in rules]
    places = [w // 2 if w % 2 == 0 and w < 2 * first else first + i for i, w in enumerate(wires)]
    return circuit.code(dict(zip(places, wires, strict=True))), np.array(places, np.int64)


def gene_rules(genes: Sequence[str]) -> list[Rule]:
    """Rules that observe the genes themselves."""
    return [Rule((gene,), ((GENE, 0, 0),)) for gene in genes]


def action_name(position: int) -> str:
    """The name by which a watched rule reads a control gene's action."""
    return " " * (position + 1)  # no gene's name is blank
