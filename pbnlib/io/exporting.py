"""Put rules and names into forms that other tools read."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, combinations, count
from math import comb
from typing import Any

from ..checks import InputError
from ..model.rules import AND, CONSTANT, EXACTLY, MORE_THAN, NOT, OR, Rule, flatten

#: The names that BoolNet takes for numbers, constants or functions.
MISREAD_BY_BOOLNET = r"\d.*|true|false|all|any|maj|(sum|time)(gt|lt|is)"
# AEON takes the line of a gene called targets for a header.
_PORTABLE = re.compile(rf"(?!({MISREAD_BY_BOOLNET}|and|or|not|targets)\Z)\w+", re.ASCII | re.I)


def portable_names(genes: Sequence[str]) -> dict[str, str]:
    """A new name, which no other gene has, for each gene whose own would fail in other tools."""
    taken, names = set(genes), {}
    for gene in genes:
        if not _PORTABLE.fullmatch(gene):
            stem = re.sub(r"\W", "_", gene, flags=re.ASCII)
            stem = stem if _PORTABLE.fullmatch(stem) else "_" + stem
            choices = chain([stem], (f"{stem}_{copy}" for copy in count(2)))
            names[gene] = next(name for name in choices if name not in taken)
            taken.add(names[gene])
    return names


def require_names(genes: Sequence[str], fits: Callable[[str], bool], what: str) -> None:
    """Refuse names that a format cannot hold, and give a call that mends them all."""
    if unfit := [gene for gene in genes if not fits(gene)]:
        mended = {"".join(c if c.isalnum() else "_" for c in gene) for gene in genes}
        if len(unfit) > 3 and len(mended) == len(genes) and all(map(fits, mended)):
            change = "lambda gene: ''.join(c if c.isalnum() else '_' for c in gene)"
        else:
            names = portable_names(genes)
            change = repr({gene: names[gene] for gene in unfit})
        raise InputError(
            f"{what} cannot hold the name {unfit[0]!r}; use .json, or save net.rename({change})"
        )


def spelt_out(rule: Rule, limit: int) -> Rule:
    """The rule in not, and and or alone. A threshold of over ``limit`` names is an overflow."""

    def joined(operation: int, parts: Sequence[Any]) -> Any:
        return (operation, 0, parts) if len(parts) > 1 else parts[0]

    def at_least(k: int, parts: list[Any], size: int) -> tuple[Any, int]:
        if not 0 < k <= len(parts):
            return (CONSTANT, "0" if k else "1", ()), 1
        size *= comb(len(parts) - 1, k - 1)
        if size > limit:
            raise OverflowError(f"a threshold on {len(parts)} inputs is too long to spell out")
        return joined(OR, [joined(AND, chosen) for chosen in combinations(parts, k)]), size

    def tree(operation: int, detail: Any, operands: list[tuple[Any, int]]) -> tuple[Any, int]:
        """A tree for ``flatten``, and how many names it has."""
        parts, size = [part for part, _ in operands], sum(size for _, size in operands) or 1
        if operation not in (MORE_THAN, EXACTLY):
            return (operation, str(detail) if operation == CONSTANT else detail, parts), size
        above, above_size = at_least(detail + 1, parts, size)
        if operation == MORE_THAN:
            return above, above_size
        enough, enough_size = at_least(detail, parts, size)
        return (AND, 0, [enough, (NOT, 0, [above])]), enough_size + above_size

    return Rule(*flatten(rule.fold(tree)[0]))
