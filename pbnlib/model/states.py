"""States as numbers and as bits. The first gene is the most significant bit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..checks import InputError, by_name, positions, whole_numbers


def state_bits(indices: ArrayLike, n_genes: int) -> np.ndarray:
    """The gene values of numbered states, along a new last axis.

    Examples
    --------
    >>> pbn.state_bits(6, n_genes=3)
    array([1, 1, 0], dtype=uint8)
    """
    _require_numbers(n_genes)
    numbers = whole_numbers(indices, 2**n_genes, "state numbers")
    octets = numbers[..., None].astype(">u8").view(np.uint8)[..., (64 - n_genes) // 8 :]
    return np.ascontiguousarray(np.unpackbits(octets, axis=-1)[..., -n_genes % 8 :])


def state_index(bits: ArrayLike) -> np.ndarray:
    """The number of each state whose gene values lie along the last axis.

    Examples
    --------
    >>> pbn.state_index([[1, 1, 0], [0, 0, 1]])
    array([6, 1])
    """
    bits = whole_numbers(bits, 2, "gene values", np.uint8)
    _require_numbers(bits.shape[-1])
    return np.einsum("...g,g->...", bits, 1 << np.arange(bits.shape[-1])[::-1])


def state_labels(indices: ArrayLike, n_genes: int) -> list[str]:
    """Numbered states as strings of bits.

    Examples
    --------
    >>> pbn.state_labels([1, 6], n_genes=3)
    ['001', '110']
    """
    numbers = whole_numbers(indices, 2**n_genes, "state numbers")
    return [format(index, f"0{n_genes}b") for index in numbers.ravel()]


def gene_rows(states: ArrayLike, genes: Sequence[str], n_cells: int | None = None) -> np.ndarray:
    """A user's states as checked rows of 0 and 1, with a column for each of these genes."""
    given = by_name(states, genes, "the states")
    rows = np.atleast_2d(whole_numbers(given, 2, "gene values", np.uint8))
    if rows.shape != (shape := (n_cells or len(rows), len(genes))):
        raise InputError(f"states need a row a cell and a column a gene, {shape}, got {rows.shape}")
    return rows


def spread_table(table: np.ndarray, genes: Sequence[str], wider: Sequence[str]) -> np.ndarray:
    """A table with a row a state of ``genes`` (context by context), over the states of ``wider``.

    ``wider`` holds the same genes in any order, and perhaps others, which make no difference.
    """
    places = positions(genes, wider)
    cube = table.reshape(-1, *[2] * len(genes), table[0].size)
    cube = cube.transpose(0, *(1 + np.argsort(places)), len(genes) + 1)
    cube = np.expand_dims(cube, tuple(1 + g for g in range(len(wider)) if g not in places))
    whole = np.broadcast_to(cube, (len(cube), *[2] * len(wider), cube.shape[-1]))
    return np.array(whole, order="C").reshape(-1, *table.shape[1:])


def gene_bits(names: Iterable[str], genes: Sequence[str]) -> np.ndarray:
    """What each named gene adds to a state's number when it is on."""
    return 1 << (len(genes) - 1 - np.array(positions(names, genes), np.int64))


def held_states(genes: Sequence[str], fixed: Mapping[str, int], n_states: int) -> np.ndarray:
    """For each state of a chain, that state with the fixed genes set to their values."""
    on = gene_bits((gene for gene in fixed if fixed[gene]), genes).sum()
    return (np.arange(n_states) & ~gene_bits(fixed, genes).sum()) | on


def possible_states(genes: Sequence[str], fixed: Mapping[str, int], n_states: int) -> np.ndarray:
    """Whether the fixed genes have their values, in each state of a chain."""
    return held_states(genes, fixed, n_states) == np.arange(n_states)


def _require_numbers(n_genes: int) -> None:
    if n_genes > 62:
        raise InputError(f"states of {n_genes} genes have no number; the limit is 62")
