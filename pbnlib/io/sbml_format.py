"""Boolean models in SBML's package for qualitative models, through libSBML."""

import operator
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count, pairwise, product
from typing import Any
from xml.parsers import expat

from ..checks import InputError, gene_names
from ..model.logic import holds
from ..model.network import MAX_GENES, PBN
from ..model.rules import AND, CONSTANT, GENE, MAX_NESTING, NOT, OR, Rule, RuleError, join_pieces
from . import exporting
from .rule_lines import MULTI_VALUED

try:
    import libsbml
except ImportError as error:
    raise ImportError("SBML files need python-libsbml: pip install python-libsbml") from error

_MAX_EXPANSION = 100_000  # names in one threshold, spelt out
_MAX_SAVED_NESTING = 1_000  # libSBML indents each level, so a file grows as the square of this
_MAX_COMPARED = 24  # inputs of terms that are checked for a conflict
_STACK_BYTES = 2**26  # libSBML recurses, and takes about 1 kB a level
_FIXED = "fixed by pbnlib"  # the name of a transition that holds its gene
_RELATIONS = {
    libsbml.AST_RELATIONAL_EQ: operator.eq,
    libsbml.AST_RELATIONAL_NEQ: operator.ne,
    libsbml.AST_RELATIONAL_GEQ: operator.ge,
    libsbml.AST_RELATIONAL_GT: operator.gt,
    libsbml.AST_RELATIONAL_LEQ: operator.le,
    libsbml.AST_RELATIONAL_LT: operator.lt,
}
# What goes before, between and after the operands. Exclusive or is sumis(a, b, 1), chained.
_CONNECTIVES = {
    libsbml.AST_LOGICAL_AND: ("(", " & ", ")"),
    libsbml.AST_LOGICAL_OR: ("(", " | ", ")"),
    libsbml.AST_LOGICAL_NOT: ("!", "", ""),
    libsbml.AST_LOGICAL_IMPLIES: ("(!", " | ", ")"),
    libsbml.AST_LOGICAL_XOR: ("sumis(", "", ", 1)"),
}
# Published files break SBML's rules on attributes harmlessly. These faults lose part of a model.
_LOSSES = {libsbml.UnrecognizedElement, libsbml.QualFuncTermOnlyOneMath} | {
    code for name, code in vars(libsbml).items() if re.fullmatch(r"Qual(?!.*Empty).*Elements", name)
}
_stack_size_lock = threading.Lock()


def parse_network(text: str) -> PBN:
    """The Boolean network in an SBML-qual document, with species called by their names."""
    with _stack_size_lock, ThreadPoolExecutor(1) as deep_stack:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            return deep_stack.submit(_parse, text).result()
        finally:
            threading.stack_size(usual)


def _parse(text: str) -> PBN:
    tags = _count_tags(text)
    document = libsbml.readSBMLFromString(text)
    for fault in map(document.getError, range(document.getNumErrors())):
        in_maths = fault.getCategory() == libsbml.LIBSBML_CAT_MATHML_CONSISTENCY
        if fault.isXML() or fault.isFatal() or in_maths or fault.getErrorId() in _LOSSES:
            raise _error(fault, fault.getShortMessage())
    model = document.getModel()
    qual = model and model.getPlugin("qual")
    if not qual or not qual.getNumQualitativeSpecies():
        advice = "; the package casq converts CellDesigner's maps" * ("celldesigner" in text)
        raise InputError(
            f"there are no qualitative species: this is not an SBML-qual model{advice}"
        )
    if model.getNumReactions() or model.getNumEvents() or model.getNumRules():
        raise _error(model, "reactions, events and rules of quantitative SBML are not supported")
    if tags["transition"] and not qual.getNumTransitions():
        raise _error(model, "the transitions must stand in a listOfTransitions")
    species = list(qual.getListOfQualitativeSpecies())
    genes = _names(species)
    unbounded = {one.getId() for one in species if one.getMaxLevel() > 1}  # huge if it is not set
    rules: dict[str, Rule | None] = dict.fromkeys(genes.values())
    fixed = {}
    for transition in qual.getListOfTransitions():
        rule = _rule(transition, genes, unbounded)
        for output in transition.getListOfOutputs() if rule else ():
            gene = _gene(output, output.getQualitativeSpecies(), genes)
            if rules[gene]:
                raise _error(output, f"{gene!r} is the output of two transitions")
            rules[gene] = rule
            if transition.getName() == _FIXED and str(rule) in ("0", "1"):
                fixed[gene] = int(str(rule))
    started = {genes[one.getId()]: one for one in species if one.isSetInitialLevel()}
    initial = {gene: one.getInitialLevel() for gene, one in started.items()}
    # Release 0.1.0, whose models alone have no id and this compartment, saved fixed genes so.
    if not model.getId() and re.fullmatch(r"s\d+", species[0].getCompartment()):
        fixed |= {gene: initial[gene] for gene, one in started.items() if one.getConstant()}
    return PBN.from_rules(rules).replace(initial=initial).fix(fixed)


def format_network(net: PBN) -> str:
    """A network of one context as SBML-qual, without its noise."""
    exporting.require_names(net.genes, lambda g: g.isprintable() and g == g.strip(), "SBML-qual")
    document = libsbml.SBMLDocument(libsbml.QualPkgNamespaces(3, 1, 1))
    document.setPackageRequired("qual", True)
    model, taken = document.createModel(), set(net.genes)
    spare = (name for i in count(1) if (name := f"s{i}") not in taken)
    ids = {g: g if libsbml.SyntaxChecker.isValidSBMLSId(g) else next(spare) for g in net.genes}
    compartment, qual = model.createCompartment(), model.getPlugin("qual")
    compartment.setId(next(spare))
    model.setId(next(spare))
    compartment.setConstant(True)
    inputs, fixed, levels = set(net.inputs), set(net.fixed), dict(net.initial) | net.fixed_values
    for gene, ((rule, _), *others) in zip(net.genes, net.contexts[0], strict=True):
        if others:
            raise InputError(f"SBML-qual cannot hold the several rules of {gene!r}; use .json")
        species = qual.createQualitativeSpecies()
        species.setId(ids[gene])
        # BoolNet reads a leading space as an underscore, and we strip it.
        misread = re.fullmatch(exporting.MISREAD_BY_BOOLNET, gene, re.I)
        species.setName(" " + gene if misread else gene)
        species.setCompartment(compartment.getId())
        species.setMaxLevel(1)
        species.setConstant(gene in inputs)
        if gene not in inputs:
            _fill_transition(transition := qual.createTransition(), gene, rule, ids)
        if gene in levels:
            if levels[gene] not in (0, 1):
                advice = "use .json or .bnet, or save net.replace(initial={})"
                raise InputError(f"SBML-qual cannot hold the uncertain start of {gene!r}; {advice}")
            species.setInitialLevel(int(levels[gene]))
        # AEON would read a constant species as a free parameter, whatever its initial level.
        if gene in fixed:
            transition.setName(_FIXED)
    return libsbml.writeSBMLToString(document)


def _error(element: Any, reason: str) -> InputError:
    return InputError(f"line {element.getLine()}, column {element.getColumn() + 1}: {reason}")


def _count_tags(text: str) -> Counter[str]:
    """Count the elements, and refuse a deep document before libSBML's recursion meets it."""
    parser, depth, tags = expat.ParserCreate(), 0, Counter[str]()

    def refuse(reason: str) -> None:
        place = f"line {parser.CurrentLineNumber}, column {parser.CurrentColumnNumber + 1}"
        raise InputError(f"{place}: {reason}") from None

    def enter(tag: str, _: object) -> None:
        nonlocal depth
        depth += 1
        tags[tag.rpartition(":")[2]] += 1
        if depth > MAX_NESTING:
            refuse(f"elements nest more than {MAX_NESTING:,} deep")
        if tags["qualitativeSpecies"] > MAX_GENES:
            refuse(f"more genes than the limit of {MAX_GENES:,}")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.StartDoctypeDeclHandler = lambda *_: refuse("SBML has no DOCTYPE")
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        refuse(f"this is not XML: {expat.ErrorString(error.code)}")
    return tags


def _names(species: list[Any]) -> dict[str, str]:
    """Each species' name by its id. Species that share a name get their ids appended."""
    names: dict[str, str] = {}
    for one in species:
        if not one.getId() or one.getId() in names:
            raise _error(one, "each species needs an id of its own")
        name = names[one.getId()] = one.getName().strip() or one.getId()
        if one.isSetInitialLevel() and one.getInitialLevel() > 1:
            raise _error(one, f"{name!r} starts at level {one.getInitialLevel()}; {MULTI_VALUED}")
    uses = Counter(names.values())
    names = {key: name if uses[name] == 1 else f"{name}_{key}" for key, name in names.items()}
    gene_names(names.values(), "species")
    return names


def _gene(element: Any, key: str, genes: dict[str, str]) -> str:
    if key not in genes:
        twins = [f"; did you mean {one!r}?" for one in genes if one.casefold() == key.casefold()]
        raise _error(element, f"no species has the id {key!r}{''.join(twins[:1])}")
    return genes[key]


def _rule(transition: Any, genes: dict[str, str], unbounded: set[str]) -> Rule | None:
    terms, default = list(transition.getListOfFunctionTerms()), transition.getDefaultTerm()
    inputs, outputs = list(transition.getListOfInputs()), transition.getListOfOutputs()
    if not terms and default is None:
        return None
    if default is None or not len(outputs):
        raise _error(transition, "a transition needs a defaultTerm and an output")
    consumes = (
        i.getTransitionEffect() == libsbml.INPUT_TRANSITION_EFFECT_CONSUMPTION for i in inputs
    )
    produces = (
        o.getTransitionEffect() == libsbml.OUTPUT_TRANSITION_EFFECT_PRODUCTION for o in outputs
    )
    if any(consumes) or any(produces):
        raise _error(transition, "Petri nets, which consume and produce levels, are not supported")
    for term in (default, *terms):
        if term.getResultLevel() not in (0, 1):
            gene = _gene(term, outputs[0].getQualitativeSpecies(), genes)
            raise _error(term, f"the resultLevel of {gene!r} must be 0 or 1; {MULTI_VALUED}")
    thresholds = {
        one.getId(): one.getThresholdLevel() for one in inputs if one.isSetThresholdLevel()
    }
    conditions: tuple[list[str], list[str]] = [], []  # for the levels 0 and 1
    for term in terms:
        conditions[term.getResultLevel()].append(_condition(term, genes, thresholds, unbounded))
    off, on = (" | ".join(own) for own in conditions)
    try:
        if off and on:
            _require_agreement(transition, f"({off}) & ({on})")
        if default.getResultLevel():
            return Rule.parse(f"!({off})" if off else "1")
        return Rule.parse(on or "0")
    except RuleError as error:
        raise _error(transition, error.reason) from None


def _require_agreement(transition: Any, overlap: str) -> None:
    """SBML forbids a state in which terms give both levels, and tools differ on which wins."""
    inputs = Rule.parse(overlap).inputs
    if len(inputs) > _MAX_COMPARED:
        raise _error(
            transition,
            f"terms for both levels on over {_MAX_COMPARED} inputs cannot be checked for conflict; "
            "if they have none, delete those that give the default level",
        )
    if (conflicts := holds(overlap, inputs)).any():
        bits = f"{conflicts.argmax():0{len(inputs)}b}"
        state = ", ".join(f"{gene} = {bit}" for gene, bit in zip(inputs, bits, strict=False))
        raise _error(transition, f"the terms conflict: they give 0 and 1 in {state or 'any state'}")


def _condition(
    term: Any, genes: dict[str, str], thresholds: dict[str, int], unbounded: set[str]
) -> str:
    """A term's MathML as a rule; no recursion, since real rules nest deeply."""

    def operand(node: Any) -> str | float:
        if node.isNumber():
            return node.getValue()
        if node.getType() != libsbml.AST_NAME:
            raise _error(term, f"{libsbml.formulaToL3String(node)[:60]!r} is not Boolean logic")
        key = node.getName()
        return thresholds[key] if key in thresholds else _gene(term, key, genes)

    if not term.isSetMath():
        raise _error(term, "a functionTerm needs a formula")
    pieces, waiting = [], [term.getMath()]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
            continue
        kind, children = node.getType(), [node.getChild(i) for i in range(node.getNumChildren())]
        if not node.hasCorrectNumberArguments():
            raise _error(term, f"{node.getName()!r} has the wrong number of arguments")
        if kind in _RELATIONS:
            sides = [operand(child) for child in children]
            parts = [_comparison(kind, *pair) for pair in pairwise(sides)]
            # A maxLevel may go unused, but a test such as A > 1 needs a further level.
            beyond = {"0", "1"} & set(parts) and 0 not in sides
            if beyond and any(child.getName() in unbounded for child in children):
                raise _error(term, f"a test of {sides} needs a level above 1; {MULTI_VALUED}")
            pieces.append(f"({' & '.join(parts)})")
        elif kind in _CONNECTIVES and not children:
            pieces.append("1" if kind == libsbml.AST_LOGICAL_AND else "0")
        elif kind in _CONNECTIVES:
            opening, separator, closing = _CONNECTIVES[kind]
            if kind == libsbml.AST_LOGICAL_XOR:
                opening, separator = opening * len(children) + "0, ", closing + ", "
            between = [part for child in children for part in (separator, child)][1:]
            waiting += reversed([opening, *between, closing])
        elif kind in (libsbml.AST_CONSTANT_TRUE, libsbml.AST_CONSTANT_FALSE):
            pieces.append(node.getName())
        else:
            pieces.append(_comparison(libsbml.AST_RELATIONAL_NEQ, operand(node), 0))
    return "".join(pieces)


@lru_cache(maxsize=4096)
def _comparison(kind: int, left: str | float, right: str | float) -> str:
    """A comparison between genes, given by name, and numbers, as a rule."""
    genes = [side for side in dict.fromkeys((left, right)) if isinstance(side, str)]
    rows: Any = [dict(zip(genes, bits, strict=True)) for bits in product((0, 1), repeat=len(genes))]
    table = [_RELATIONS[kind](row.get(left, left), row.get(right, right)) for row in rows]
    rule = Rule.from_table(genes, table)
    return f"({rule})" if len(genes) > 1 else str(rule)


def _fill_transition(transition: Any, gene: str, rule: Rule, ids: dict[str, str]) -> None:
    for name in rule.inputs:
        source = transition.createInput()
        source.setQualitativeSpecies(ids[name])
        source.setTransitionEffect(libsbml.INPUT_TRANSITION_EFFECT_NONE)
    output = transition.createOutput()
    output.setQualitativeSpecies(ids[gene])
    output.setTransitionEffect(libsbml.OUTPUT_TRANSITION_EFFECT_ASSIGNMENT_LEVEL)
    constant = rule.instructions[-1][0] == CONSTANT
    transition.createDefaultTerm().setResultLevel(int(str(rule)) if constant else 0)
    if not constant:
        term = transition.createFunctionTerm()
        term.setResultLevel(1)
        term.setMath(libsbml.readMathMLFromString(_mathml(gene, rule.renamed(ids))))


def _mathml(gene: str, rule: Rule) -> str:
    # Some tools bracket every operator. A | (B | (C | ...)) then needs only one level.
    merging = rule.fold(lambda _, __, depths: 1 + max(depths, default=0)) > 100

    def element(operation: int, detail: Any, operands: list[Any]) -> tuple[Any, int, int]:
        """An element's pieces, its operation and its depth."""
        if operation == GENE:
            return f'<apply><eq/><ci>{detail}</ci><cn type="integer">1</cn></apply>', GENE, 2
        if operation == CONSTANT:
            return "<true/>" if detail else "<false/>", CONSTANT, 1
        children, depth = [], 0
        for pieces, inner, below in operands:
            if inner == operation == NOT:  # BoolNet would make !!A of it, and then fail
                pieces, below = ["<apply><or/>", pieces, "</apply>"], below + 1
            merged = merging and inner == operation != NOT
            children.append(pieces[1] if merged else pieces)
            depth = max(depth, below if merged else below + 1)
        if depth > _MAX_SAVED_NESTING:
            raise OverflowError(f"it nests more than {_MAX_SAVED_NESTING:,} deep")
        function = {NOT: "not", AND: "and", OR: "or"}[operation]
        return [f"<apply><{function}/>", children, "</apply>"], operation, depth

    try:
        formula = join_pieces(exporting.spelt_out(rule, _MAX_EXPANSION).fold(element)[0])
    except OverflowError as error:
        advice = "use .json or .bnet"
        raise InputError(f"SBML-qual cannot hold the rule of {gene!r}: {error}; {advice}") from None
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{formula}</math>'
