"""What ``start=`` means, for the solvers and the simulators alike."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from .network import PBN
from .states import held_states, state_bits, state_index

#: Values or probabilities for some genes, rows of them, a state's number, a distribution over
#: the states, or ``"uniform"``.
Start = int | str | Mapping[str, float] | ArrayLike | None


class Mass(NamedTuple):
    """A start that is known to be a distribution, whatever its length may suggest."""

    shares: np.ndarray


class _Rows(NamedTuple):
    """Equally likely rows of each gene's chance of being on, and the context if one is named."""

    chances: np.ndarray
    context: int | None = None


def start_mass(net: PBN, start: Start) -> np.ndarray:
    """A start as a distribution over the chain. Where it names no context, one is drawn."""
    if isinstance(given := _understood(net, start), Mass):
        mass = given.shares
        mass = np.bincount(held_states(net.genes, net.fixed_values, len(mass)), mass, len(mass))
    else:
        chances, context = given
        sure = np.isin(chances, (0, 1)).all(axis=1)
        mass = np.bincount(state_index(chances[sure]), minlength=2**net.n_genes) / len(chances)
        for row in chances[~sure]:
            mass += reduce(np.kron, np.c_[1 - row, row]) / len(chances)
        if context is not None:
            return np.outer(np.arange(net.n_layers) == context, mass).ravel()
    return mass if len(mass) == net.n_states else np.outer(net.weights, mass).ravel()


def draw_cells(
    net: PBN, start: Start, n_cells: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The gene values (a row a cell) and the contexts of cells drawn from a start."""
    checks.require_memory(n_cells * (4 * net.n_genes + 40), "these cells", "Use fewer.")
    contexts = np.searchsorted(np.cumsum(net.weights)[:-1], rng.random(n_cells), "right")
    if isinstance(given := _understood(net, start), Mass):
        mass = start_mass(net, given)
        layers, numbers = np.divmod(rng.choice(len(mass), n_cells, p=mass), 2**net.n_genes)
        return state_bits(numbers, net.n_genes), layers if net.n_layers > 1 else contexts
    chances, context = given
    rows = np.arange(n_cells) % len(chances)
    if len(chances) not in (1, n_cells):
        rows = rng.integers(len(chances), size=n_cells)
    states = (chances == 1).take(rows, axis=0).view(np.uint8)
    if (even := chances == 0.5).any():
        states |= rng.integers(2, size=states.shape, dtype=np.uint8) & even.take(rows, axis=0)
    for g in np.flatnonzero(((chances > 0) & (chances < 1) & ~even).any(axis=0)):
        states[:, g] = rng.random(n_cells) < chances[rows, g]
    return states, contexts if context is None else np.full(n_cells, context)


def reduced_start(start: Start, net: PBN, small: PBN) -> Start:
    """The same start, said of a reduced network's genes."""
    if start is None:
        return None
    given, kept = _understood(net, start), checks.positions(small.genes, net.genes)
    if isinstance(given, Mass) or given.context is not None:
        cube = start_mass(net, start).reshape(-1, *[2] * net.n_genes)
        return Mass(cube.sum(tuple(1 + g for g in range(net.n_genes) if g not in kept)).ravel())
    return given.chances[:, kept]


def is_certain(net: PBN, start: Start, genes: tuple[str, ...]) -> bool:
    """Whether all cells start with the same values of these genes."""
    if isinstance(given := _understood(net, start), Mass):
        given = _Rows(state_bits(np.flatnonzero(given.shares) % 2**net.n_genes, net.n_genes))
    chances = given.chances[:, checks.positions(genes, net.genes)]
    return bool(np.isin(chances, (0, 1)).all() and (chances == chances[0]).all())


def is_stated(net: PBN, start: Start) -> bool:
    """Whether a start was given, or the network remembers one for all its genes."""
    return start is not None or len(net.initial) + len(net.fixed) == net.n_genes


def require_set_inputs(net: PBN, takes_start: bool = True) -> None:
    """Refuse to speak of *the* long run while inputs keep whatever value they start with."""
    if unset := [gene for gene in net.unset_inputs if gene not in dict(net.initial)]:
        listing = ", ".join(unset[:20]) + (f" and {len(unset) - 20} more" if unset[20:] else "")
        example = dict.fromkeys(unset[:2], 1)
        other_way = f" or start={example}; start='uniform' averages over them" * takes_start
        raise InputError(
            f"the long run depends on inputs that are not set: {listing}. Set them with "
            f"net.fix({example}){other_way}"
        ) from None


def _understood(net: PBN, start: Any) -> Mass | _Rows:
    """Any form of start as one of two."""
    if isinstance(start, Mass):
        return start
    if isinstance(start, str):
        checks.one_of(start, ["uniform"], "a start given as text")
        return _rows(net, np.full(net.n_genes, 0.5))
    if start is None or checks.has_names(start):
        return _rows(net, _by_label(net, {} if start is None else start))
    if isinstance(start, list | tuple) and any(map(checks.has_names, start)):
        rows = (_by_label(net, row) if checks.has_names(row) else row for row in start)
        return _rows(net, np.vstack([_rows(net, row).chances for row in rows]))
    start = start if np.ndim(start) == 0 else np.asarray(start)
    _require_own_genes(net, start)
    if np.shape(start) in ((2**net.n_genes,), (net.n_states,)):  # 2^n is never n
        return Mass(checks.distribution(start, "the start probabilities"))
    if np.ndim(start):
        return _rows(net, start)
    if checks.count(np.asarray(start).item(), "a start state") >= net.n_states:
        raise InputError(f"start states run from 0 to {net.n_states - 1}, got {start}")
    layer, number = divmod(int(start), 2**net.n_genes)
    return _rows(net, [int(bit) for bit in f"{number:0{net.n_genes}b}"], layer or None)


def _by_label(net: PBN, start: Any) -> np.ndarray:
    """Genes that the start does not name get the network's initial value, or else 1/2."""
    checks.positions(checks.gene_names(list(start.keys())), net.genes + tuple(dict(net.dropped)))
    usual = dict.fromkeys(net.genes, 0.5) | dict(net.initial)
    columns = [start.get(gene, usual[gene]) for gene in net.genes]
    _require_room(max(map(np.size, columns)) * net.n_genes)
    return np.stack(np.broadcast_arrays(*(checks.numbers(c, "start") for c in columns)), axis=-1)


def _rows(net: PBN, values: Any, context: int | None = None) -> _Rows:
    _require_room(np.size(values))
    chances = np.array(checks.probabilities(values, "each value of start"), ndmin=2, copy=None)
    if chances.shape[1:] != (net.n_genes,) or not len(chances):
        raise InputError(
            f"start needs a value for each of {net.n_genes} genes, or a dict for some of them, or "
            f"a probability for each state; got shape {np.shape(values)}"
        )
    fixed = net.fixed_values
    chances[:, checks.positions(fixed, net.genes)] = list(fixed.values())
    return _Rows(chances, context)


def _require_own_genes(net: PBN, start: Any) -> None:
    """A start with no names may have been meant for the network before it was reduced."""
    n_whole = net.n_genes + len(net.dropped)
    if net.dropped and (np.shape(start)[-1] == n_whole if np.ndim(start) else start != 0):
        raise InputError(
            f"this network was reduced from {n_whole} genes to {net.n_genes}, so a start with no "
            f"names could refer to either. Name the genes, as in start={{{net.genes[0]!r}: 1}}"
        )


def _require_room(n_values: int) -> None:
    checks.require_memory(28 * n_values, "these rows of start", "Give fewer, to be drawn from.")
