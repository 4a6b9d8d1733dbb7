"""Read and save networks and policies."""

import csv
import os
import re
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from .. import checks
from ..checks import InputError
from ..model.network import PBN
from ..model.policies import IDEAL, AnyPolicy, require_policy
from . import boolnet_format, json_format

MAX_NETWORK_BYTES = 2**25
MAX_POLICY_BYTES = 2**30

# Each module has parse_network and format_network, and loads on first use since SBML is an extra.
_FORMATS = {
    **dict.fromkeys((".bnet", ".bn", ".txt"), ".boolnet_format"),
    **dict.fromkeys((".sbml", ".xml"), ".sbml_format"),
    ".json": ".json_format",
}
_CONVERSIONS = {
    ".aeon": "open it with biodivine_aeon.BooleanNetwork.from_file(path), and save the text of its "
    "to_bnet() as .bnet",
    **dict.fromkeys(
        (".bnd", ".cfg"),
        "take maboss.load(bnd_path, cfg_path, cmaboss=True).get_logical_rules(), and save it as "
        ".bnet with a line 'gene, rule' for each entry; MaBoSS's rates are lost",
    ),
    **dict.fromkeys((".zginml", ".ginml"), "export it from GINsim as SBML-qual"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "save it from R with BoolNet's saveNetwork"),
    ".sbgn": "convert the map to SBML-qual with the package casq",
    ".sif": "a graph of interactions has no rules, so fit them and export them first, as "
    "CellNOptR's toSBML does",
}
_BOOLEANNET_ORDER = (
    "BooleanNet's 'async' updates each gene once a round, in random order. Here each update draws "
    "its gene afresh, so the fixed points are the same but the odds of reaching them differ"
)

FilePath = str | os.PathLike[str]
Result = TypeVar("Result")


def read_network(path: FilePath, *, inputs: str | Sequence[str] = (), **settings: Any) -> PBN:
    """Read a network from a text file of rules, SBML-qual or the library's JSON format.

    Genes keep the file's order. A gene with no rule is an input, and keeps its value.

    Parameters
    ----------
    path
        Rules as BoolNet, BooleanNet, CaSQ or Cell Collective write them, SBML-qual or JSON.
    inputs
        Names with no rule that are meant, although they look like slips: Gal4 beside a gene GAL4.
    **settings
        ``perturbation``, ``noise``, ``update``, ``switching``, ``weights`` or ``initial``, in place
        of the file's own. A network from any format but JSON is synchronous and has no noise
        unless that is given here.

    Examples
    --------
    >>> from importlib.resources import files
    >>> pbn.read_network(files("pbnlib.data") / "cell_cycle.bnet", perturbation=0.01)
    PBN(10 genes, 1 context, p = 0.01, noise 'instead'; inputs: CycD)
    """
    if advice := _CONVERSIONS.get(extension := checks.file_path(path).suffix.lower()):
        raise InputError(f"{Path(path).name} is in another tool's format; {advice}")
    file, meant = checks.existing_file(path), checks.gene_names(inputs, "inputs")

    def parse(text: str) -> PBN:
        kind = {"<": ".sbml", "{": ".json"}.get(text.lstrip()[:1], extension)
        if kind in (".sbml", ".xml", ".json"):
            return import_module(_FORMATS[kind], __package__).parse_network(text)
        # In a table, a list of edges looks like rules, read backwards.
        net = boolnet_format.parse_network(text, meant, extension in (".csv", ".tsv"))
        if settings.get("update") == "asynchronous" and re.search(r"^[^#\n]*\* *=", text, re.M):
            warnings.warn(_BOOLEANNET_ORDER, stacklevel=4)
        return net

    net = _read(file, parse, MAX_NETWORK_BYTES)
    checks.positions(meant, net.genes)
    if ruled := [name for name in meant if name not in net.inputs]:
        raise InputError(f"{ruled[0]!r} has a rule in {file.name}, so it is not an input")
    return net.replace(**settings)


def write_network(net: PBN, path: FilePath) -> None:
    """Save a network. A save that fails leaves any older file as it was.

    Parameters
    ----------
    path
        ``.json`` holds any network. BoolNet text (``.bnet``, ``.bn``, ``.txt``) holds the rules of
        one context, with no noise or scheme of update. SBML-qual (``.sbml``, ``.xml``) also needs
        one rule a gene. A format that cannot hold the whole network is refused.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pbn.write_network(pbn.three_gene_pbn(), f"{folder}/model.json")
    ...     pbn.read_network(f"{folder}/model.json") == pbn.three_gene_pbn()
    True
    """
    if not isinstance(net, PBN):
        raise InputError(f"write_network takes a network and then a path, got {type(net).__name__}")
    extension = _extension(path, *_FORMATS)
    if extension != ".json":
        _require_rules_alone(net, extension)
    module = import_module(_FORMATS[extension], __package__)
    text = module.format_network(net)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
        # A network built in memory may pass the readers' limits: find that out now.
        _read(draft, module.parse_network, MAX_NETWORK_BYTES, "the file would not open")


def _require_rules_alone(net: PBN, extension: str) -> None:
    """Refuse what only JSON holds, since a file without it would run other dynamics."""
    lost = {}
    if net.mark_probabilities.any():
        lost["the perturbation"] = "perturbation=0"
    if net.update != "synchronous":
        lost["asynchronous update"] = "update='synchronous'"
    if net.n_contexts > 1:
        what, advice = f"{net.n_contexts} contexts", "each net.context(c) on its own"
    elif net.dropped and (lost or any(p for _, p in net.dropped)):
        what, advice = "the effect of the genes that were dropped", "the rules before reducing them"
    elif lost:
        what = " or ".join(lost)
        advice = f"the rules alone with net.replace({', '.join(lost.values())})"
    else:
        return
    raise InputError(f"a {extension} file cannot hold {what}; use .json, or save {advice}")


def read_policy(path: FilePath) -> AnyPolicy:
    """Read a policy that :func:`write_policy` saved.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pbn.write_policy(pbn.Policy([0, 1], ["A"], "A"), f"{folder}/policy.json")
    ...     pbn.read_policy(f"{folder}/policy.json")
    Policy(flip A in 1 of 2 states)
    """
    _extension(file := checks.existing_file(path), ".json")
    return _read(file, json_format.parse_policy, MAX_POLICY_BYTES)


def write_policy(policy: AnyPolicy, path: FilePath) -> None:
    """Save a policy. A save that fails leaves any older file as it was.

    Parameters
    ----------
    policy
        Any policy but a function.
    path
        ``.json`` to read it back, or ``.csv`` to export its table of gene values and actions.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pbn.write_policy(pbn.Policy([0, 1], ["A"], "A"), f"{folder}/policy.csv")
    ...     print(pathlib.Path(folder, "policy.csv").read_text("utf-8-sig"))
    "A","action","treats"
    0,0,""
    1,1,"A"
    """
    require_policy(policy)
    extension = _extension(path, ".json", ".csv")
    with replacing(path) as draft:
        if extension == ".json":
            draft.write_text(json_format.format_policy(policy), encoding="utf-8", newline="\n")
            require_size(draft.stat().st_size, MAX_POLICY_BYTES)
        else:
            _export_table(policy, draft)


def _export_table(policy: AnyPolicy, path: Path) -> None:
    def as_text(cell: str) -> str:  # a spreadsheet would run these as formulas
        return "'" + cell if re.match(r"\s*[-=+@]|[\t\r]", cell) else cell

    table = policy.to_frame().rename(columns=as_text)
    for name, own, usual in zip(IDEAL._fields, policy.timing, IDEAL, strict=True):
        if own != usual:  # a protocol's settings stand in every row
            table.insert(len(table.columns), name, own, allow_duplicates=True)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(as_text)
    # Without the byte-order mark, Excel garbles names such as NF-κB.
    table.to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _extension(path: FilePath, *known: str) -> str:
    extension = checks.file_path(path).suffix.lower()
    checks.one_of(extension, known, f"the extension of {Path(path).name!r}")
    return extension


def require_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"its content is over the limit of {limit >> 20:,} MiB")


def _read(path: Path, parse: Callable[[str], Result], limit: int, label: str = "") -> Result:
    try:
        require_size(size := path.stat().st_size, limit)
        checks.require_memory(12 * size, "reading this file", "")
        return parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name}: line {line} is not UTF-8; save it as UTF-8 text") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{label or path.name}: {error}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A draft beside the file, which takes the file's place only once it is complete."""
    target = checks.file_path(path).resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        yield draft
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
