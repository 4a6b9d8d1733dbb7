"""A matrix whose moves flip one bit of the state, as those of asynchronous update do.

It is never stored. Bit b of ``words[i, x]`` says that the i-th rule of that bit would flip it in
state x, and ``weights[layer, i, b]`` is the chance of that rule once the bit is picked.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from .. import checks
from ..running import in_parallel, kernel
from .graphs import STAY
from .preconditioners import Steps

#: The kernels take a block of states at a time, and in it a run, which fits a few registers.
_LOW_BITS, _BLOCK, _RUN = 8, 256, 32
#: Whether a place in a block has an odd number of bits set.
_ODD = np.bitwise_count(np.arange(_BLOCK)) % 2 == 1
#: Sweeps need a pair of blocks, and a smaller chain is solved quickly without them.
MIN_SWEPT_BITS = _LOW_BITS + 1
#: The sweeps in one rough solution. Each costs far less than the product that checks it.
_SWEEPS = 16

#: Words; each bit's chance ``[layer, rule, wanted or not, bit]``; the bits; a block's states.
_Moves = tuple[np.ndarray, np.ndarray, int, int]


class Flips:
    """A move picks one of ``n_picks`` bits, some perhaps not in the state, and applies its rule.

    It has the methods of a ``RuleMap``.
    """

    def __init__(self, words: np.ndarray, weights: np.ndarray, n_picks: int) -> None:
        self.weights, self.n_picks = weights, n_picks
        self.size, self.n_bits = words.shape[1], weights.shape[2]
        self.width = math.gcd(_BLOCK, self.size // len(weights))
        # The kernels read a whole block of words, even where a chain has no such block.
        self.words = words if self.width == _BLOCK else np.pad(words, ((0, 0), (0, _BLOCK)))
        self.chances = np.zeros((*weights.shape[:2], 2, 32))
        self.chances[:, :, 1, : self.n_bits] = weights

    @cached_property
    def idle(self) -> np.ndarray:
        """The chance that each state stays as it is."""
        moves = self.words, self.chances, self.n_bits, self.width
        ones, busy = np.ones(self.size), np.zeros(self.size)
        _multiply(moves, ones, (1.0, 0.0, 0.0), ones, busy, 0, self.size // self.width)
        return np.maximum(1 - busy / self.n_picks, 0)

    @cached_property
    def incoming(self) -> np.ndarray:
        """The words of the transposed matrix: which flips lead into each state."""
        return _transposed(self.words, self.n_bits)

    def add_product(
        self, v: np.ndarray, out: np.ndarray, a: float, b: float, forward: bool
    ) -> None:
        moves = self.incoming if forward else self.words, self.chances, self.n_bits, self.width
        terms = moves, self.idle, (a / self.n_picks, a, b), v, out
        in_parallel(_multiply, self.size // self.width, self.size, *terms)

    def gauss_seidel(
        self, shares: np.ndarray, noise: np.ndarray, dwell: np.ndarray, left: bool
    ) -> Callable[[np.ndarray], np.ndarray]:
        """What turns b roughly into ``x = dwell * (b + M x)``, with ``x M`` if ``left``, in place.

        M flips a bit with ``shares[layer]`` times the sum of its chance here and ``noise[bit]``.
        """
        chances = self.chances / self.n_picks
        chances[:, 0, :, : self.n_bits] += noise
        chances = (shares[:, None, None, None] * chances).astype(np.float32)
        words = (self.incoming if left else self.words).ravel()
        words = _by_parity(words, 1, _zeros(len(words), words)).reshape(-1, self.size)
        dwell = _by_parity(dwell, 1.0, _zeros(self.size, chances))
        return partial(_sweep, (words, chances, self.n_bits, _BLOCK), dwell)

    def matrix(self) -> sparse.csr_array:
        size, words, flips = self.size, self.words[:, : self.size], self.flips()
        n_moves = int(np.bitwise_count(flips).sum())
        checks.require_memory(60 * n_moves, f"the {n_moves:,} transitions that these rules allow")
        stays = np.flatnonzero(flips >= STAY)
        rows, columns, chances = [stays], [stays], [self.idle[stays]]
        for bit in range(self.n_bits):
            wanted = ((words >> bit) & 1).reshape(len(words), len(self.weights), -1)
            chance = np.einsum("ilx,li->lx", wanted, self.weights[:, :, bit]).ravel()
            rows.append(np.flatnonzero(chance))
            columns.append(rows[-1] ^ (1 << bit))
            chances.append(chance[rows[-1]] / self.n_picks)
        places = (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array((np.concatenate(chances), places), shape=(size, size))

    def likely_steps(self) -> Steps:
        return Steps(np.arange(self.size, dtype=np.uint32), self.idle)

    def flips(self) -> np.ndarray:
        # A layer with fewer rules than the others has empty words, and weights of zero.
        used = np.repeat(self.weights.any(axis=2).T, self.size // len(self.weights), 1)
        words = self.words[:, : self.size]
        surely = np.bitwise_and.reduce(words, where=used)
        can_idle = np.bitwise_count(surely).astype(np.uint16) < self.n_picks
        return np.bitwise_or.reduce(words) | (can_idle * np.uint32(STAY))


@kernel()
def _transposed(words: np.ndarray, n_bits: int) -> np.ndarray:
    out = np.zeros(words.shape, np.uint32)
    for rule in range(len(words)):
        own, target = words[rule], out[rule]
        for x in range(len(own)):
            for bit in range(n_bits):
                target[x] |= own[np.uint64(x ^ (1 << bit))] & (1 << bit)
    return out


@kernel(fastmath={"contract"})
def _multiply(
    moves: _Moves,
    idle: np.ndarray,
    factors: tuple[float, float, float],
    v: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    (moving, staying, less), width, sums = factors, moves[3], _zeros(4 * _BLOCK, out)
    for first in range(start * width, stop * width, width):
        _sum_neighbours(moves, v, first, first, sums)
        target, stay, here = out[first:], idle[first:], v[first:]
        for i in range(width):
            target[i] -= less * here[i]
            target[i] += moving * sums[i] + staying * stay[i] * here[i]


@kernel(fastmath={"contract"})
def _sweep(moves: _Moves, dwell: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Set each block in turn from the latest values of its neighbours, in single precision."""
    size = np.sqrt(b @ b) or 1.0
    sources, x = _by_parity(b, 1 / size, _zeros(len(b), dwell)), _zeros(len(b), dwell)
    sums = _zeros(4 * _BLOCK, x)
    for _ in range(_SWEEPS):
        for first in range(0, len(x), _BLOCK):
            _sum_neighbours(moves, x, first, first ^ _BLOCK, sums)
            target, stay, own = x[first:], dwell[first:], sources[first:]
            for i in range(_BLOCK):
                target[i] = stay[i] * (own[i] + sums[i])
    return _by_parity(x, size, b)


@kernel()
def _by_parity(v: np.ndarray, scale: float, out: np.ndarray) -> np.ndarray:
    """Swap the odd places within each pair of blocks, so that no block holds two neighbours."""
    for first in range(0, len(v), _BLOCK):
        own, other, target = v[first:], v[first ^ _BLOCK :], out[first:]
        for i in range(_BLOCK):
            kept, swapped = own[i], other[i]
            target[i] = scale * (swapped if _ODD[i] else kept)
    return out


@kernel(fastmath={"contract", "reassoc"}, error_model="numpy", forceinline=True)
def _sum_neighbours(moves: _Moves, v: np.ndarray, first: int, near: int, sums: np.ndarray) -> None:
    """For the block at ``first``, sum the values one flip away, weighted by their chances.

    Across the low bits they are in the block at ``near``, which is copied further up in ``sums``.
    Loops of fixed length, unsigned indices and 32-bit tests let the compiler use vector registers.
    """
    words, chances, n_bits, width = moves
    layer = first * len(chances) // len(v)
    for k in range(np.uint64(width)):
        sums[k], sums[np.uint64(2 * _BLOCK) + k] = 0, v[np.uint64(near) + k]
    for rule in range(len(words)):
        own, table = words[rule, first:], chances[layer, rule]
        low = _three(table, 0) + _three(table, 3) + _three(table, 6)
        for run in range(_BLOCK // _RUN):
            for i in range(_RUN):
                x = run * _RUN + i
                total, copy = sums[x], 2 * _BLOCK + x
                for bit in range(_LOW_BITS):
                    (off, on), flip = low[bit], 1 << bit
                    if flip < _RUN:  # reading both sides in order beats looking one up
                        below, above = sums[copy - flip], sums[copy + flip]
                        value = below if np.uint32(i & flip) else above
                    else:
                        value = sums[np.uint64(2 * _BLOCK + (run * _RUN ^ flip) + i)]
                    total += (on if np.uint32(own[x] & flip) else off) * value
                sums[x] = total
        for lowest in range(_LOW_BITS, n_bits, 3):
            high = _three(table, lowest)
            for k in range(np.uint64(width)):
                total = sums[k]
                for j in range(3):
                    (off, on), far = high[j], np.uint32((1 << (lowest + j)) & ((1 << n_bits) - 1))
                    value = v[(np.uint64(first) ^ far) + k]
                    total += (on if np.uint32(own[k] & far) else off) * value
                sums[k] = total


@kernel(inline="always")
def _three(a: np.ndarray, i: int) -> tuple:
    """Three columns as a tuple, which stays in registers."""
    return (a[0, i], a[1, i]), (a[0, i + 1], a[1, i + 1]), (a[0, i + 2], a[1, i + 2])


@kernel()
def _zeros(size: int, like: np.ndarray) -> np.ndarray:
    """Zeros that begin where a cache line does."""
    room = np.zeros(size + 16, like.dtype)
    return room[(64 - room.ctypes.data % 64) // like.itemsize :][:size]
