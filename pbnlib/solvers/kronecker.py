"""Multiply by a Kronecker product of symmetric 2 x 2 blocks in n 2^n operations."""

import numpy as np

from ..running import in_parallel, kernel


def mix(values: np.ndarray, stay: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Apply the block ``[[stay[g], cross[g]], [cross[g], stay[g]]]`` along each gene g.

    ``values`` holds one or more tables of 2^n floats, end to end. The last gene goes first.
    """
    n, size = len(stay), len(values)
    room = np.empty(size + 8)
    out = room[-room.ctypes.data // 8 % 8 :][:size]  # stores are quicker where a cache line begins
    # The lowest bits are mixed in the first-level cache and six more in the second.
    low = min(n, 10 - n % 2)
    cached = min(n, low + 6)
    in_parallel(_mix_blocks, size >> cached, size, values, stay, cross, low, cached, out)
    for bit in range(cached, n, 6):
        n_bits = min(6, n - bit)
        in_parallel(_mix_runs, size >> (low + n_bits), size, stay, cross, low, bit, n_bits, out)
    return out


@kernel(fastmath={"contract"})
def _mix_blocks(
    values: np.ndarray,
    stay: np.ndarray,
    cross: np.ndarray,
    low: int,
    n_bits: int,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Mix the lowest ``n_bits`` of each block of that many bits."""
    room, half = np.empty((1 << low) + 8), 1 << (low - 1)
    spare = room[8 - room.ctypes.data // 8 % 8 :][: 2 * half]
    for block in range(start, stop):
        for first in range(block << n_bits, (block + 1) << n_bits, len(spare)):
            source, final = values[first:], out[first:]
            for bit in range(low):
                # Neighbours go to opposite halves, which brings the next bit down: every pass
                # is one long loop, and after the last the order is restored.
                a, b = stay[-1 - bit], cross[-1 - bit]
                target = final if (low - bit) & 1 else spare
                upper = target[half:]
                for i in range(half):
                    off, on = source[2 * i], source[2 * i + 1]
                    target[i], upper[i] = a * off + b * on, a * on + b * off
                source = target
        _mix_runs(stay, cross, low, low, n_bits - low, out, block, block + 1)


@kernel(fastmath={"contract"})
def _mix_runs(
    stay: np.ndarray,
    cross: np.ndarray,
    low: int,
    lowest: int,
    n_bits: int,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Mix ``n_bits`` from ``lowest`` up in place, two a pass, for runs of 2^low states."""
    for rest in range(start << low, stop << low, 1 << low):
        origin = (rest >> lowest << (lowest + n_bits)) + rest % (1 << lowest)
        for bit in range(lowest, lowest + n_bits, 2):
            a, b, c, d = stay[-1 - bit], cross[-1 - bit], stay[-2 - bit], cross[-2 - bit]
            gap = 1 << bit
            for above in range(origin, origin + (1 << (lowest + n_bits)), 4 * gap):
                for first in range(above, above + gap, 1 << lowest):
                    w, x = out[first:], out[first + gap :]
                    y, z = out[first + 2 * gap :], out[first + 3 * gap :]
                    for i in range(1 << low):
                        w1, x1 = a * w[i] + b * x[i], a * x[i] + b * w[i]
                        y1, z1 = a * y[i] + b * z[i], a * z[i] + b * y[i]
                        w[i], x[i] = c * w1 + d * y1, c * x1 + d * z1
                        y[i], z[i] = c * y1 + d * w1, c * z1 + d * x1
