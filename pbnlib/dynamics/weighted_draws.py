"""One synchronous step in which every gene draws its own rule.

A state with d undecided genes has 2^d successors, which soon makes too many to store. But the
draws are independent, so the step factors into one for the first few genes and one for the rest.
The first is the same for all states in which those genes' rules give the same outputs.
"""

import numpy as np
from scipy import sparse

from .. import checks
from ..running import in_parallel, kernel
from ..solvers.preconditioners import Steps, likely_steps


class TwoDraws:
    """The matrix ``rest @ kron(first, I)``, in which I is over the values of the later genes.

    ``outputs[i, x]`` holds the value of every gene's i-th rule in state x, and ``weights[g, i]``
    its chance. States come in cases of 2^n, which a step never leaves.
    """

    def __init__(self, outputs: np.ndarray, weights: np.ndarray) -> None:
        n = len(weights)
        n_later, kinds, examples = _split(outputs, n)
        self.width = 2**n_later
        cases = examples >> n
        self.first = _draws(
            outputs[:, examples] >> n_later,
            weights[: n - n_later],
            cases << (n - n_later),
            len(kinds) >> n_later,
        )
        later = outputs & np.uint32(self.width - 1)
        self.rest = _draws(later, weights[n - n_later :], kinds << n_later, len(cases) << n_later)
        self.first_transposed, self.rest_transposed = self.first.T, self.rest.T

    def expect(self, values: np.ndarray) -> np.ndarray:
        """The expected value after the step."""
        return self.rest @ (self.first @ values.reshape(-1, self.width)).ravel()

    def advance(self, mass: np.ndarray) -> np.ndarray:
        """A distribution after the step."""
        halfway = self.rest_transposed @ mass
        return (self.first_transposed @ halfway.reshape(-1, self.width)).ravel()

    def matrix(self) -> sparse.csr_array:
        """The step as one matrix."""
        n_entries = int(np.diff(self.first.indptr)[self.rest.indices // self.width].sum())
        checks.require_memory(48 * n_entries, f"the {n_entries:,} transitions of these rules")
        return self.rest @ sparse.kron(self.first, sparse.eye_array(self.width), format="csr")

    def likely_steps(self) -> Steps:
        """The outcome of each state whose two draws both have a likely one."""
        first, rest = likely_steps(self.first), likely_steps(self.rest)
        kinds, later = np.divmod(rest.targets, self.width)
        return Steps(first.targets[kinds] * self.width + later, first.chances[kinds] * rest.chances)


def _split(outputs: np.ndarray, n_genes: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Choose how many genes to leave to the second draw, for the least work in a product.

    Also returns each state's kind, which its case and the outputs for the first genes decide, and
    one state of each kind.
    """
    undecided = np.bitwise_or.reduce(outputs) ^ np.bitwise_and.reduce(outputs)
    kinds, best = np.arange(outputs.shape[1]) >> n_genes, None
    for n_later in range(n_genes, -1, -1):
        for output in outputs:  # one more gene's outputs divide the kinds further
            codes = 2 * kinds + ((output >> n_later) & 1)
            kinds = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        examples = np.empty(kinds.max() + 1, np.int64)
        examples[kinds] = np.arange(len(kinds))
        # The first draw works on whole rows, which makes an entry about eight times cheaper.
        first = _n_outcomes(undecided[examples] >> n_later).sum() * 2**n_later / 8
        work = first + _n_outcomes(undecided & (2**n_later - 1)).sum()
        if best is None or work < best[0]:
            best = (work, n_later, kinds, examples)
        elif first > best[0]:
            break
    assert best is not None
    return best[1:]


def _n_outcomes(undecided: np.ndarray) -> np.ndarray:
    return 1 << np.bitwise_count(undecided).astype(np.int64)


def _draws(
    outputs: np.ndarray, weights: np.ndarray, offsets: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """A row for each column of ``outputs``: the chance of each outcome, moved on by an offset."""
    surely_on = np.bitwise_and.reduce(outputs)
    undecided = np.bitwise_or.reduce(outputs) ^ surely_on
    starts = np.concatenate([[0], np.cumsum(_n_outcomes(undecided))])
    job = f"the {starts[-1]:,} transitions that these weighted rules allow"
    checks.require_memory(16 * int(starts[-1]) + 16 * n_columns, job)
    index = np.int32 if max(starts[-1], n_columns) < 2**31 else np.int64
    columns, chances = np.empty(starts[-1], index), np.empty(starts[-1])
    rules = (np.ascontiguousarray(outputs), weights, surely_on + offsets, undecided)
    in_parallel(_branch, len(offsets), len(columns) // 8, *rules, starts, columns, chances)
    parts = (chances, columns, starts.astype(index))
    return sparse.csr_array(parts, shape=(len(offsets), n_columns))


@kernel()
def _branch(
    outputs: np.ndarray,
    weights: np.ndarray,
    lowest: np.ndarray,
    undecided: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    chances: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Begin each row with its lowest outcome, and double it for every undecided gene."""
    for x in range(start, stop):
        outcomes, odds, size = columns[starts[x] :], chances[starts[x] :], 1
        outcomes[0], odds[0] = lowest[x], 1.0
        for bit in range(len(weights)):
            if (undecided[x] >> bit) & 1:
                on = off = 0.0
                for i in range(len(outputs)):
                    says_on = (outputs[i, x] >> bit) & 1
                    on += weights[-1 - bit, i] * says_on
                    off += weights[-1 - bit, i] * (1 - says_on)
                for j in range(size):
                    outcomes[size + j], odds[size + j] = outcomes[j] | (1 << bit), odds[j] * on
                    odds[j] *= off
                size *= 2
