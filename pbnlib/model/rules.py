"""Boolean rules: their grammar, and the postfix form that the rest of the library runs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

import lark
import numpy as np
from numpy.typing import ArrayLike

from ..checks import InputError, gene_names, whole_numbers

MAX_RULE_LENGTH = 5_000_000
MAX_NESTING = 30_000

# An instruction is (operation, number of operands, detail). The detail is an input's position
# for GENE, the value for CONSTANT, and the threshold for MORE_THAN and EXACTLY.
GENE, CONSTANT, NOT, AND, OR, MORE_THAN, EXACTLY = range(7)

#: Operators in any letter case, so a gene of such a name goes in quotes.
WORDS = ("and", "or", "not")

_OPERATORS = "; the operators are ! & | or not, and, or"
_NAME = r"\w+(?:[-.]\w+)*"
_CONSTANTS = {"0": 0, "1": 1, "false": 0, "true": 1}
_GRAMMAR = rf"""
    ?either: both (("|" | "or"i) both)*
    ?both: factor (("&" | "and"i) factor)*
    ?factor: ("!" | "not"i) factor -> negation
        | "(" either ")"
        | NAME "(" either ("," either)* ")" -> call
        | NAME -> name
        | QUOTED -> quoted
    NAME: /{_NAME}/
    QUOTED: /"(?:[^"\\\n]|\\["\\bfnrt]|\\u[0-9a-fA-F]{{4}})+"/
    %ignore /\s+/
"""
_STRUCTURE = re.compile(
    r'"(?:[^"\\]|\\.)*"?|[()&|,]|\b(?:and|or)\b|(?P<repeat>(?:!|\bnot\b)(?=\s*(?:!|not\b)))', re.I
)

Result = TypeVar("Result")
_Node = tuple[int, Any, Sequence[Any]]  # operation, detail, operands


class RuleError(InputError):
    """A rule that cannot be read: ``reason`` says why, ``column`` where (counted from 1)."""

    def __init__(self, reason: str, column: int, text: str = "", advice: str = "") -> None:
        super().__init__(reason, column, text, advice)
        self.reason, self.column, self.text, self.advice = reason, column, text, advice

    def __str__(self) -> str:
        excerpt = self.text[max(0, self.column - 40) : self.column + 40]
        advice = self.advice and self.advice + '; names such as "Ca2+" or "not" go in double quotes'
        return f"{self.reason} at column {self.column} of the rule {excerpt!r}{advice}"


@dataclass(frozen=True, repr=False)
class Rule:
    """A Boolean function of named genes.

    Rules use ``!``, ``&`` and ``|`` (or ``not``, ``and`` and ``or``) in that precedence, brackets,
    ``0``, ``1``, ``true``, ``false``, and BoolNet's ``all``, ``any``, ``maj``, ``sumgt``, ``sumlt``
    and ``sumis``. A name is letters, digits and underscores, with ``-`` or ``.`` inside; any other
    goes in double quotes.

    Examples
    --------
    >>> rule = pbn.Rule.parse("IL-2 & !NF-κB")
    >>> rule.inputs
    ('IL-2', 'NF-κB')
    >>> print(pbn.Rule.parse("A and not B"))
    A & !B
    >>> print(pbn.Rule.from_table(["A", "B"], [0, 1, 1, 1]))
    A | B
    """

    inputs: tuple[str, ...]
    instructions: tuple[tuple[int, int, int], ...]

    @staticmethod
    def parse(text: str, words: bool = True) -> Rule:
        """Read a rule. A mistake raises a ``ValueError`` that gives its column.

        If ``words`` is true, "and", "or" and "not" are operators. Otherwise they are genes.
        """
        if not isinstance(text, str):
            raise InputError(f"a rule must be text, such as 'A & !B', got {text!r}")
        return _parse(text, words)

    @staticmethod
    def from_table(inputs: Sequence[str], table: ArrayLike) -> Rule:
        """The rule with this output for each state of the named inputs, whose first is highest."""
        outputs = whole_numbers(table, 2, "a truth table's entries", np.uint8)
        if outputs.shape != (2 ** len(inputs),):
            raise InputError(f"a table of {len(inputs)} inputs needs {2 ** len(inputs)} entries")
        used, instructions = _from_table(outputs.tobytes())
        return Rule(tuple(inputs[i] for i in used), instructions)

    def renamed(self, names: Mapping[str, str]) -> Rule:
        """The same rule with new names for the genes that ``names`` lists."""
        return Rule(gene_names(names.get(gene, gene) for gene in self.inputs), self.instructions)

    def fold(self, visit: Callable[[int, Any, list[Result]], Result]) -> Result:
        """Combine the rule from its leaves up with ``visit(operation, detail, operands)``.

        A gene's detail is its name, and ``operands`` holds what ``visit`` returned for each.
        """
        stack: list[Result] = []
        for operation, n_operands, detail in self.instructions:
            first = len(stack) - n_operands
            named = self.inputs[detail] if operation == GENE else detail
            stack[first:] = [visit(operation, named, stack[first:])]
        return stack[0]

    @cached_property
    def code(self) -> np.ndarray:
        """The instructions as an array."""
        return np.array(self.instructions, np.int32)

    def __str__(self) -> str:
        return join_pieces(self.fold(spell)[0])

    def __repr__(self) -> str:
        return f"Rule({str(self)!r})"


def is_plain(name: str) -> bool:
    """Whether a name has the form of one, and is no constant."""
    return bool(re.fullmatch(_NAME, name)) and not _is_constant(name)


def quote(name: str) -> str:
    """A gene's name as a rule must spell it."""
    bare = is_plain(name) and name.lower() not in WORDS
    return name if bare else json.dumps(name, ensure_ascii=False)


def _is_constant(name: str) -> bool:
    return name.lower() in _CONSTANTS or re.fullmatch(r"[0-9]+(\.[0-9]+)?", name) is not None


def spell(operation: int, detail: Any, operands: list[tuple[Any, int]]) -> tuple[Any, int]:
    """The visitor for :meth:`Rule.fold` that writes a rule: its pieces, and its last operation."""
    if operation in (GENE, CONSTANT):
        return quote(detail) if operation == GENE else str(detail), operation
    # BoolNet cannot read !!A.
    bracketed = {NOT: (NOT, AND, OR), AND: (AND, OR), OR: (OR,)}.get(operation, ())
    separator = {AND: " & ", OR: " | "}.get(operation, ", ")
    pieces: list[Any] = []
    for operand, inner in operands:
        pieces += (separator, "(", operand, ")") if inner in bracketed else (separator, operand)
    pieces[0] = {NOT: "!", MORE_THAN: "sumgt(", EXACTLY: "sumis("}.get(operation, "")
    if operation in (MORE_THAN, EXACTLY):
        pieces.append(f", {detail})")
    return pieces, operation


def join_pieces(pieces: Any) -> str:
    """Nested lists of text as one text. Joining at each level would cost length times depth."""
    texts, waiting = [], [pieces]
    while waiting:
        piece = waiting.pop()
        if isinstance(piece, str):
            texts.append(piece)
        else:
            waiting += reversed(piece)
    return "".join(texts)


class _Nodes(lark.Transformer):
    def either(self, operands: list[_Node]) -> _Node:
        return OR, 0, operands

    def both(self, operands: list[_Node]) -> _Node:
        return AND, 0, operands

    def negation(self, operands: list[_Node]) -> _Node:
        return NOT, 0, operands

    def quoted(self, tokens: list[lark.Token]) -> _Node:
        return GENE, json.loads(tokens[0], strict=False), ()

    def name(self, tokens: list[lark.Token]) -> _Node:
        return (CONSTANT, tokens[0], ()) if _is_constant(tokens[0]) else (GENE, str(tokens[0]), ())

    def call(self, parts: list[Any]) -> _Node:
        token, *operands = parts
        function = token.lower()
        if function in ("all", "any"):
            return (AND if function == "all" else OR, 0, operands) if parts[2:] else operands[0]
        if function == "maj":
            return MORE_THAN, len(operands) // 2, operands
        if function not in ("sumgt", "sumlt", "sumis"):
            raise RuleError(f"unknown function {str(token)!r}", token.start_pos + 1)
        kind, last, _ = operands.pop()
        if kind != CONSTANT or not last.isdigit() or not operands:
            raise RuleError(f"{token} needs genes and then a whole number", token.start_pos + 1)
        threshold = min(int(last), len(operands) + 1)
        if function != "sumlt":
            return (MORE_THAN if function == "sumgt" else EXACTLY), threshold, operands
        at_least = (MORE_THAN, threshold - 1, operands) if threshold else (CONSTANT, "1", ())
        return NOT, 0, [at_least]


@cache
def _parser(words: bool) -> lark.Lark:
    grammar = _GRAMMAR if words else re.sub(r' \| "\w+"i', "", _GRAMMAR)
    return lark.Lark(grammar, start="either", parser="lalr", lexer="basic", transformer=_Nodes())


@lru_cache(maxsize=1024)
def _parse(text: str, words: bool) -> Rule:
    if len(text) > MAX_RULE_LENGTH:
        raise RuleError(f"more than {MAX_RULE_LENGTH:,} characters", MAX_RULE_LENGTH, text)
    _require_brackets(text)
    try:
        return Rule(*flatten(_parser(words).parse(text)))
    except lark.UnexpectedCharacters as error:
        column = (error.pos_in_stream or 0) + 1
        raise RuleError(f"illegal character {error.char!r}", column, text, _OPERATORS) from None
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            raise RuleError("unexpected end", len(text) + 1, text) from None
        column = (error.token.start_pos or 0) + 1
        raise RuleError(f"unexpected {str(error.token)!r}", column, text, _OPERATORS) from None
    except RuleError as error:
        raise RuleError(error.reason, error.column, text) from None


def _require_brackets(text: str) -> None:
    """Brackets pair up, and nest within the limit. So do the negations in a row."""
    opened, repeats = [(0, 0)], 0  # the depth and the column of each open bracket
    for token in _STRUCTURE.finditer(text):
        if token[0] == "(":
            opened.append((opened[-1][0] + repeats + 1, token.end()))
        elif token[0] == ")":
            if len(opened) == 1:
                raise RuleError("a bracket closes that was never opened", token.end(), text)
            opened.pop()
        repeats = repeats + 1 if token["repeat"] else 0
        if opened[-1][0] + repeats > MAX_NESTING:
            reason = f"brackets or negations nest more than {MAX_NESTING:,} deep"
            raise RuleError(reason, token.end(), text)
    if len(opened) > 1 and text.count('"') % 2 == 0:  # an open quote hides the brackets after it
        raise RuleError("a bracket opens that is never closed", opened[-1][1], text)


def flatten(root: Any) -> tuple[tuple[Any, ...], tuple[tuple[int, int, int], ...]]:
    """A tree's inputs and postfix instructions; no recursion, since real rules nest deeply."""
    nodes, waiting = [], [root]
    while waiting:
        nodes.append(waiting.pop())
        waiting.extend(nodes[-1][2])
    inputs: dict[Any, int] = {}
    instructions = []
    for operation, detail, operands in reversed(nodes):
        if operation == GENE:
            detail = inputs.setdefault(detail, len(inputs))
        elif operation == CONSTANT:
            if detail.lower() not in _CONSTANTS:
                raise RuleError(f"{detail} is neither a gene nor 0 or 1", detail.start_pos + 1)
            detail = _CONSTANTS[detail.lower()]
        instructions.append((operation, len(operands), detail))
    return tuple(inputs), tuple(instructions)


@lru_cache(maxsize=4096)
def _from_table(table: bytes) -> tuple[tuple[int, ...], tuple[tuple[int, int, int], ...]]:
    return flatten(_expand(table, 0))


def _expand(table: bytes, position: int) -> _Node:
    """Split on one input at a time (Shannon's expansion), dropping what is constant."""
    if len(set(table)) == 1:
        return CONSTANT, str(table[0]), ()
    off, on = table[: len(table) // 2], table[len(table) // 2 :]
    if off == on:
        return _expand(off, position + 1)
    gene: _Node = (GENE, position, ())
    branches = [(gene, _expand(on, position + 1)), ((NOT, 0, [gene]), _expand(off, position + 1))]
    for (literal, branch), (opposite, other) in (branches, branches[::-1]):
        if branch[:2] == (CONSTANT, "1"):
            return literal if other[0] == CONSTANT else _join(OR, literal, other)
        if branch[0] == CONSTANT and other[0] != CONSTANT:
            return _join(AND, opposite, other)
    return OR, 0, [_join(AND, literal, branch) for literal, branch in branches]


def _join(operation: int, first: _Node, rest: _Node) -> _Node:
    return operation, 0, [first, *(rest[2] if rest[0] == operation else [rest])]
