"""What the text formats share: numbered lines, errors that point into them, and inputs."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..checks import InputError
from ..model.rules import Rule, RuleError, is_plain, quote

#: Wider than a plain name, since these files have no quotes and hold Ca2+ and IL2:IL2R.
NAME = r"\w[-\w+./]*(?:[:;]\w[-\w+./]*)*"

MULTI_VALUED = (
    "multi-valued genes are not supported; give each level a Boolean gene of its own, as the "
    "page 'Rules and files' shows"
)
_LEVEL = r"\w:\d\b"  # as in A:2
_UNSUPPORTED = {
    r"\w\s*\[|\btime(is|lt|gt)\s*\(": "time delays are not supported",
    rf"{_LEVEL}|\w\s*([<>]=?|==)\s*\d|,.{{0,80}}\w\s*=\s*\d": MULTI_VALUED,
}
_SYMBOLS_ONLY = "; a gene is called and, or or not, so this file must use symbols: ! & |"


class Line(NamedTuple):
    """A line of a file, without its comment."""

    number: int
    text: str

    def error(self, column: int, reason: str, advice: str = "") -> InputError:
        """An error that shows the text around a column."""
        excerpt = self.text[max(0, column - 40) : column + 40].strip()
        hints = [f"; {hint}" for sign, hint in _UNSUPPORTED.items() if re.search(sign, excerpt)]
        place = f"line {self.number}, column {column}"
        return InputError(f"{place}: {reason}, in {excerpt!r}{''.join(hints) or advice}")

    def gene(self, start: int, stop: int) -> str:
        """The name in a part of the line."""
        name = self.text[start:stop].strip()
        if not _is_name(name):
            self.parse(start, stop)  # points at an illegal character, if that is the fault
            raise self.error(self.column_of(name) or 1, f"{name!r} is not a gene's name")
        return name

    def parse(self, start: int, stop: int, words: bool = True) -> Rule:
        """The rule in a part of the line."""

        def quoted(found: re.Match[str]) -> str:
            return quote(found[0]) if not found[0].isalnum() and _is_name(found[0]) else found[0]

        text = self.text[start:stop]
        if re.search("[-+./:;]", text):
            text = re.sub(rf'"[^"]*"|{NAME}', quoted, text)
        try:
            return Rule.parse(text, words)
        except RuleError as error:
            n_added = 0 if '"' in self.text else text.count('"', 0, error.column - 1)
            advice = error.advice if words else _SYMBOLS_ONLY
            raise self.error(start + error.column - n_added, error.reason, advice) from None

    def column_of(self, name: str) -> int:
        """Where a name first stands, or 0 if it does not."""
        found = re.search(rf"(?<!\w)(?<!\w-){re.escape(name)}(?![-\w])", self.text)
        return found.start() + 1 if found else 0


def _is_name(text: str) -> bool:
    is_wide = re.fullmatch(NAME, text) and re.search(r"[^\w.]", text)
    return is_plain(text) or bool(is_wide and not re.search(_LEVEL + "$", text))


def content_lines(text: str) -> Iterator[Line]:
    """The lines that hold more than a comment or a spreadsheet's empty cells."""
    for number, whole in enumerate(text.split("\n"), 1):
        content = whole.partition("#")[0]
        if re.search(r'[^\s,;"]', content):
            yield Line(number, content)


def error_at(name: str, lines: list[Line], reason: str) -> InputError:
    """An error that points to the first use of a name."""
    line = next((line for line in lines if line.column_of(name)), lines[0])
    return line.error(line.column_of(name) or 1, reason)


def find_inputs(
    genes: Collection[str], used: Iterable[str], lines: list[Line], meant: Sequence[str]
) -> dict[str, None]:
    """The names in use that have no rule. Likely slips are refused."""
    inputs = {name: None for name in used if name not in genes}
    known, spellings = {*genes, *inputs}, {gene.casefold(): gene for gene in genes}
    doubts = {}
    for name in inputs:
        parts = re.findall(r"\w+", name)
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            doubts[name] = f"differs from {other!r} only in case"
        # IL-2 and Ca2+ pass, but not A+B, nor A-B beside A and B.
        elif re.search(r"\s|\+\w", name) or (len(parts) > 1 and known.issuperset(parts)):
            doubts[name] = "looks like an expression"
    if slip := next((name for name in doubts if name not in meant), None):
        advice = f"correct it, or if it is meant pass inputs={list(doubts)}"
        raise error_at(slip, lines, f"{slip!r} has no rule, and {doubts[slip]}; {advice}")
    return inputs
