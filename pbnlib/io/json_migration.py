"""Bring the fields of older JSON files up to the present version, with their meaning intact."""

import math
import re
from typing import Any

from .. import checks
from ..model.rules import Rule, RuleError


def from_version_1(fields: dict[str, Any], holds: str) -> dict[str, Any]:
    """The fields of a version 1 ``"network"`` or ``"policy"``, as version 2 has them."""
    if holds == "policy":
        return _policy(fields)
    tables = [context["rules"] for context in fields["contexts"]]
    for table in tables:
        table.update({gene: _reworded(written) for gene, written in table.items()})
    p, genes = fields["perturbation"], fields["genes"]
    has_inputs = any(all(table.get(gene, "") is None for table in tables) for gene in genes)
    if has_inputs and p and not isinstance(p, list):  # one number used to reach the inputs too
        fields["perturbation"] = [p] * len(genes)
    return fields | {"update": "synchronous", "dropped": {}}


def from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a version 2 network, whose ``switching`` was the chance in one update."""
    fields = fields | {"initial": {}, "update_switching": None}
    if fields["update"] == "asynchronous":
        q = checks.number(fields["switching"], "switching", 1)
        fields["switching"] = switching_per_step(q, len(fields["genes"]) + len(fields["dropped"]))
        if q < 1 and fields["switching"] > 0.999:  # so near to 1, rounding would lose digits of q
            fields["update_switching"] = q
    return fields


def switching_per_step(q: float, n_updates: int) -> float:
    """The chance that at least one of a step's updates redraws the context."""
    return -math.expm1(n_updates * math.log1p(-q)) if q < 1 else 1.0


def _policy(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["kind"] == "rule":
        return fields | {"conditions": _reworded(fields["conditions"])}
    if fields["kind"] == "random":
        lottery = fields.pop("probabilities")
        fields |= {"kind": "table", "options": fields["actions"], "lottery": lottery}
        fields |= dict.fromkeys(["actions", "values", "visits", "estimated"])
        fields["genes"] = fields["genes"] if len(lottery) > 1 else []
    return {"options": None, "lottery": None, "fixed": {}, "contexts": []} | fields


def _reworded(written: Any) -> Any:
    """Rules in which genes called and, or or not are quoted, since those are now operators."""
    if isinstance(written, list):
        return list(map(_reworded, written))
    if not (isinstance(written, str) and re.search(r"\b(and|or|not)\b", written, re.I)):
        return written
    try:
        return str(Rule.parse(written, words=False))
    except RuleError:  # a condition may be a gene's bare name
        return written
