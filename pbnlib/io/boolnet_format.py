"""BoolNet's text format: a line a rule, as ``gene, rule`` or ``gene, rule, probability``."""

import re
from collections.abc import Sequence

from .. import checks
from ..checks import InputError
from ..model.network import MAX_GENES, PBN
from ..model.rules import WORDS, Rule, is_plain, quote
from . import exporting
from .equation_format import TARGET, parse_equations
from .rule_lines import Line, content_lines, find_inputs

_MAX_EXPANSION = 10_000  # names in one threshold, spelt out
# R's write.csv puts quotes around the cells, and row numbers before them.
_HEADER = re.compile(
    r'\s*(?P<numbered>""[,;])?"?(target|gene|node)s?"?\s*?(?P<separator>[,;\t])\s*"?'
    r'(boolean |logical |update )?(factor|function|rule|logic|expression|formula)s?"?'
    r'(\s*[,;\t]\s*"?probabilit(y|ies)"?)?[\s,;]*',
    re.I,
)
_OTHER_HEADER = re.compile(r"\s*(target|gene|node|source|name)s?\s*[,:\t]\s*(\w+)[\s,]*", re.I)
_TABLE_ROW = re.compile(r"\s*[-01]+([\s,;|]+[-01]+)+[\s,;]*")
# Other tools read these lines as comments, and run the same dynamics without them.
_NOTE = re.compile(r"^# pbnlib (inputs|fixed|initial|names): (.*)$", re.M)


def parse_network(text: str, meant: Sequence[str] = (), needs_header: bool = False) -> PBN:
    """The network in BoolNet text or in equations. Names with no rule come last, as inputs."""
    lines = list(content_lines(text))
    for line in (line for line in lines if _TABLE_ROW.fullmatch(line.text)):
        advice = "; make each gene's rule with Rule.from_table(inputs, outputs), for PBN.from_rules"
        raise line.error(1, "this is a truth table or a table of states, not a rule", advice)
    header = _HEADER.fullmatch(lines[0].text) if lines else None
    if header:
        lines = [_from_cells(line, header) for line in lines[1:]]
    if not lines:
        raise InputError("there are no rules; each needs a line such as 'A, B & !C'")
    if needs_header and not header:
        raise lines[0].error(1, "a table of rules must start with the header 'targets, factors'")
    targets = [TARGET.match(line.text) for line in lines]
    if len({target["gene"] for target in targets if target}) > MAX_GENES:
        raise InputError(f"it has more genes than the limit of {MAX_GENES:,}")
    first = targets[0]
    has_commas = first["sign"] == "," if first else "=" not in lines[0].text.partition(",")[0]
    net = _from_fields(lines, meant, text) if has_commas else parse_equations(lines, meant)
    heading = _OTHER_HEADER.fullmatch(lines[0].text)
    if heading and not header and heading[2] in set(net.inputs) - set(meant):
        advice = f"; write 'targets, factors', or if it is a rule pass inputs={[heading[2]]}"
        raise lines[0].error(1, "this looks like a header", advice)
    return net


def _from_fields(lines: list[Line], meant: Sequence[str], text: str) -> PBN:
    by_gene: dict[str, list[Line]] = {}
    for line in lines:
        by_gene.setdefault(_target(line), []).append(line)
    words = not any(gene.lower() in WORDS for gene in by_gene)
    rules = {gene: _choices(gene, own, words) for gene, own in by_gene.items()}
    used = (name for choices in rules.values() for rule, _ in choices for name in rule.inputs)
    return _with_notes(rules | find_inputs(rules, used, lines, meant), text)


def format_network(net: PBN) -> str:
    """A network of one context as BoolNet text, without its noise."""
    exporting.require_names(net.genes, is_plain, "BoolNet text")
    names = exporting.portable_names(net.genes)
    net = net.rename(names)
    weighted = any(len(choices) > 1 for choices in net.contexts[0])
    lines = ["targets, factors" + ", probabilities" * weighted]
    for gene, choices in zip(net.genes, net.contexts[0], strict=True):
        lines += [f"{gene}, {_text(rule)}" + f", {p!r}" * weighted for rule, p in choices]
    renamed = [f"{written}={gene}" for gene, written in names.items()]
    initial = [f"{gene}={value!r}".removesuffix(".0") for gene, value in net.initial]
    notes = {"inputs": net.inputs, "fixed": net.fixed, "initial": initial, "names": renamed}
    lines += [f"# pbnlib {kind}: {', '.join(items)}" for kind, items in notes.items() if items]
    return "\n".join(lines) + "\n"


def _text(rule: Rule) -> str:
    try:
        return str(exporting.spelt_out(rule, _MAX_EXPANSION))
    except OverflowError:  # BoolNet, at least, reads the threshold as it is
        return str(rule)


def _with_notes(rules: dict[str, list[tuple[Rule, float]] | None], text: str) -> PBN:
    """The network, with those of the comments that still agree with its rules."""
    notes = {kind: re.findall(r'[^\s,;"]+', items) for kind, items in _NOTE.findall(text)}
    for gene in notes.get("inputs", ()):
        if rules.get(gene) == [(Rule.parse(quote(gene)), 1.0)]:
            rules[gene] = None
    constants = {value: [(Rule.parse(str(value)), 1.0)] for value in (0, 1)}
    fixed = {g: v for g in notes.get("fixed", ()) for v in (0, 1) if rules.get(g) == constants[v]}

    def pairs(kind: str) -> dict[str, str]:
        split = (pair.partition("=") for pair in notes.get(kind, ()))
        return {gene: value for gene, _, value in split if gene in rules and value}

    names = {old: new for old, new in pairs("names").items() if new not in rules}
    net = PBN.from_rules(rules).fix(fixed).replace(initial=pairs("initial"))
    return net.rename(names) if names else net


def _from_cells(line: Line, header: re.Match[str]) -> Line:
    """A row of a table as a plain line, with its characters in the same columns."""
    text = line.text.replace('"', " ")
    if header["separator"] != "," and header["separator"] in text.strip():
        text = re.sub(r"(?<=[;\t][01]),(?=\d+[\s;]*$)", ".", text)  # a decimal comma
        text = text.replace(header["separator"], ",")
    if header["numbered"]:
        text = text.partition(",")[2].rjust(len(text))
    return Line(line.number, text)


def _target(line: Line) -> str:
    if "," not in line.text:
        raise line.error(len(line.text) + 1, "expected a gene, a comma and a rule")
    if re.match(r"\W*targets\W+factors\b", line.text, re.I):
        raise line.error(1, "a header must come before all rules")
    return line.gene(0, line.text.index(","))


def _choices(gene: str, lines: list[Line], words: bool) -> list[tuple[Rule, float]]:
    choices = []
    for line in lines:
        start, stop = line.text.index(",") + 1, len(line.text.rstrip(", \t"))
        comma = line.text.rfind(",", start, stop)
        if comma > 0 and line.text.count("(", 0, comma) == line.text.count(")", 0, comma):
            choices.append((line.parse(start, comma, words), _probability(line, comma + 1, stop)))
        elif len(lines) > 1:
            numbers = ", ".join(str(one.number) for one in lines[:10])
            advice = "keep one, or else each needs a probability"
            raise line.error(stop + 1, f"{gene!r} has rules on lines {numbers}; {advice}")
        else:
            choices.append((line.parse(start, stop, words), 1.0))
    total = sum(weight for _, weight in choices)
    if round(total, 3) != 1:
        raise lines[-1].error(1, f"the probabilities of {gene!r} sum to {total:g}, not to 1")
    # Files round their thirds. Rescaling exact weights would change their last digits.
    return choices if abs(total - 1) < 1e-9 else [(rule, w / total) for rule, w in choices]


def _probability(line: Line, start: int, stop: int) -> float:
    try:
        return checks.probabilities(float(line.text[start:stop]), "it").item()
    except ValueError:
        raise line.error(start + 1, "expected a probability from 0 to 1") from None
