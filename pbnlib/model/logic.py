"""Run rules on many states at once, 64 to a machine word."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..running import in_parallel, kernel
from .rules import AND, CONSTANT, GENE, MORE_THAN, NOT, OR, Rule, RuleError, quote

_ZERO, _ONE, _ONES = np.uint64(0), np.uint64(1), ~np.uint64(0)
_BLOCK = 64  # words evaluated together
# Bit b of the 64 consecutive state numbers in a word.
_LOW_BITS = np.array([sum((x >> b & 1) << x for x in range(64)) for b in range(6)], np.uint64)
_LANES = (1 << np.arange(32)).astype(np.uint32)


def parse_condition(condition: str, genes: Sequence[str] | None = None) -> Rule:
    """A condition as a rule. A gene's name on its own needs no quotes, whatever it holds.

    While the genes are unknown, text that has no operator and is no rule counts as a name.
    """
    if isinstance(condition, str) and condition in (genes or ()):
        return Rule.parse(quote(condition))
    try:
        return Rule.parse(condition)
    except RuleError:
        if genes is not None or re.search(r"[&|!]|\s(and|or|not)\b|^\s*$", condition, re.I):
            raise
        return Rule.parse(quote(condition))


def named_conditions(
    conditions: str | Sequence[str] | Mapping[str, str], genes: Sequence[str]
) -> dict[str, Rule]:
    """One condition, a list or a dict of them, as rules over these genes by name."""
    if not isinstance(conditions, Mapping):
        conditions = {text: text for text in checks.gene_names(conditions, "conditions")}
    if not conditions:
        raise InputError("there must be at least one condition")
    rules = {name: parse_condition(text, genes) for name, text in conditions.items()}
    checks.positions((gene for rule in rules.values() for gene in rule.inputs), genes)
    return rules


def tabulate(rules: Sequence[Rule], genes: Sequence[str]) -> np.ndarray:
    """For every state, the rules' outputs as one number, the first rule's bit highest."""
    n_states = 2 ** len(genes)
    table = np.zeros(max(n_states, 64), np.uint32)
    n_blocks = -(-n_states // (64 * _BLOCK))
    in_parallel(_tabulate, n_blocks, n_states, _program(rules, genes), len(genes), table)
    return table[:n_states]


def holds(condition: str, genes: Sequence[str], states: ArrayLike | None = None) -> np.ndarray:
    """Whether a condition holds in each row of gene values, or in each of the 2^n states.

    Examples
    --------
    >>> pbn.holds("A & !B", ["A", "B"])
    array([False, False,  True, False])
    >>> pbn.holds("A & !B", ["A", "B"], [[1, 0], [1, 1]])
    array([ True, False])
    """
    rule = parse_condition(condition, genes)
    if states is None:
        checks.require_table(len(genes), 5, "a table of all states")
        return tabulate([rule], genes).astype(bool)
    rows = np.asarray(checks.by_name(states, genes, "the states"))
    if rows.shape[-1:] != (len(genes),):
        raise InputError(f"states need a column for each of {len(genes)} genes, got {rows.shape}")
    return outputs([rule], genes, rows.reshape(-1, len(genes)))[0].reshape(rows.shape[:-1])


def outputs(rules: Sequence[Rule], genes: Sequence[str], states: np.ndarray) -> np.ndarray:
    """Each rule's value (rows) in each of the states, which are rows of gene values."""
    read, n_rows = list({gene: None for rule in rules for gene in rule.inputs}), len(states)
    columns = states[:, checks.positions(read, genes)].T
    octets = np.packbits(checks.whole_numbers(columns, 2, "gene values", bool), axis=1)
    words = np.zeros((len(read), -(-n_rows // 64)), np.uint64)
    words.view(np.uint8)[:, : octets.shape[1]] = octets
    code, result = _program(rules, read), np.empty((len(rules), words.shape[1]), np.uint64)
    for first in range(0, words.shape[1], _BLOCK):
        block = slice(first, first + _BLOCK)
        result[:, block] = _run(code, words[:, block].copy())
    return np.unpackbits(result.view(np.uint8), axis=1, count=n_rows).view(bool)


def _program(rules: Sequence[Rule], genes: Sequence[str]) -> np.ndarray:
    """The rules' instructions end to end, with each input as its position among the genes."""
    code = np.concatenate([rule.code for rule in rules])
    read = (rule.inputs[i] for rule in rules for kind, _, i in rule.instructions if kind == GENE)
    code[code[:, 0] == GENE, 2] = checks.positions(read, genes)
    return code


@kernel()
def _run(code: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Run a program on bits with a row a gene. Each rule leaves its own row on the stack."""
    width, top = words.shape[1], 0
    stack = np.empty((np.cumsum(1 - code[:, 1]).max(), width), np.uint64)
    for i in range(len(code)):
        operation, n_operands, detail = code[i, 0], code[i, 1], code[i, 2]
        top -= n_operands
        if operation == GENE:
            for w in range(width):
                stack[top, w] = words[detail, w]
        elif operation == CONSTANT:
            for w in range(width):
                stack[top, w] = _ONES if detail else _ZERO
        elif operation == NOT:
            for w in range(width):
                stack[top, w] = ~stack[top, w]
        elif operation == AND:
            for operand in range(top + 1, top + n_operands):
                for w in range(width):
                    stack[top, w] &= stack[operand, w]
        elif operation == OR:
            for operand in range(top + 1, top + n_operands):
                for w in range(width):
                    stack[top, w] |= stack[operand, w]
        else:
            for w in range(width):
                word = _ZERO
                for bit in range(64):
                    on = 0
                    for operand in range(top, top + n_operands):
                        on += stack[operand, w] >> np.uint64(bit) & _ONE != 0
                    if on > detail if operation == MORE_THAN else on == detail:
                        word |= _ONE << np.uint64(bit)
                stack[top, w] = word
        top += 1
    return stack[:top]


@kernel()
def _tabulate(code: np.ndarray, n_genes: int, table: np.ndarray, start: int, stop: int) -> None:
    width = min(_BLOCK, len(table) // 64)
    words = np.empty((n_genes, width), np.uint64)
    for block in range(start, stop):
        for gene in range(n_genes):
            bit = n_genes - 1 - gene
            for w in range(width):
                if bit < 6:
                    words[gene, w] = _LOW_BITS[bit]
                else:
                    words[gene, w] = _ONES if (block * width + w) >> (bit - 6) & 1 else _ZERO
        for output in _run(code, words):
            for h in range(2 * width):  # in halves of words, so that 32 states move together
                half = np.uint32(output[h // 2] >> np.uint64(32 * (h % 2)))
                out = table[(2 * block * width + h) * 32 :]
                for lane in range(32):
                    out[lane] = 2 * out[lane] + (half & _LANES[lane] != 0)
