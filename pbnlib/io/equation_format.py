"""Rules as equations: BooleanNet's ``A* = B and not C``, and Cell Collective's ``A = B OR C``."""

import re
from collections.abc import Sequence

from ..model.network import PBN
from ..model.rules import WORDS, Rule
from .rule_lines import NAME, Line, error_at, find_inputs

#: A line up to its rule. Of these signs, the comma alone belongs to BoolNet text.
TARGET = re.compile(
    rf"\s*(?:(?P<rank>\d+)\s*:\s*)?(?P<gene>{NAME})\s*(?P<star>\*\s*)?(?P<sign>:?=|<-|←|[:\t,])"
)
_VALUES = {"true": 1, "1": 1, "false": 0, "0": 0, "random": None}


def parse_equations(lines: list[Line], meant: Sequence[str]) -> PBN:
    """The network in these lines. If any has a star, those without one give initial values."""
    targets = [_target(line) for line in lines]
    starred = any(target["star"] for target in targets)
    rules: dict[str, Rule] = {}
    initial: dict[str, int | None] = {}
    ranks: set[int] = set()
    places: dict[str, int] = {}
    for line, target in zip(lines, targets, strict=True):
        if starred and not target["star"]:
            initial |= _initial_values(line)
            continue
        if (first := places.setdefault(gene := target["gene"], line.number)) != line.number:
            raise line.error(1, f"{gene!r} has a rule on line {first} too")
        ranks.add(int(target["rank"] or 1))
        if len(ranks) > 1:
            advice = "to update all genes alike, delete the ranks"
            raise line.error(1, f"ranks that order or delay updates are not supported; {advice}")
        rules[gene] = line.parse(target.end(), len(line.text))

    used = [name for rule in rules.values() for name in rule.inputs]
    inputs = find_inputs(rules, [*used, *initial], lines, meant)
    if "Random" in inputs:
        advice = "BoolNet text can give a gene several rules with probabilities"
        ruled = [line for line in lines if line.number in places.values()]
        raise error_at("Random", ruled, f"a rule cannot hold Random; {advice}")
    stated = {gene: value for gene, value in initial.items() if value is not None}
    return PBN.from_rules(rules | inputs).replace(initial=stated)


def _target(line: Line) -> re.Match[str]:
    target = TARGET.match(line.text)
    if not target or target["sign"] == ",":
        raise line.error(1, "expected a gene, '=' and a rule, or '#' and a comment")
    if (gene := line.gene(*target.span("gene"))).lower() in WORDS:
        raise line.error(target.start("gene") + 1, f"{gene!r} is not a gene's name")
    return target


def _initial_values(line: Line) -> dict[str, int | None]:
    """A line such as ``A = B = True``."""
    *names, value = (part.strip() for part in line.text.split("="))
    if value.lower() not in _VALUES or not all(re.fullmatch(NAME, name) for name in names):
        raise line.error(
            line.text.find("=") + 1 or 1,
            "a rule needs '*=' as the others have, and an initial value is True, False or Random",
        )
    return dict.fromkeys(names, _VALUES[value.lower()])
