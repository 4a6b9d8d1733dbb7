"""Which states lead to which, whatever the probabilities.

A graph is a sparse matrix, or one word a state whose set bits are the single flips that it can
make. The second form serves asynchronous update, whose matrix would be too large to store.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..running import kernel

#: The bit of a word of flips which says that the state can also stay as it is.
STAY = 1 << 31
#: The labels of a state that reaches no labelled state, and of one that reaches several labels.
NO_LABEL, SEVERAL = -1, -2


def closed_classes(graph: sparse.csr_array, n_states: int) -> np.ndarray:
    """For each of the first ``n_states`` the number of its closed class, or -1 if it has none."""
    n_components, labels = csgraph.connected_components(graph, connection="strong")
    sources, targets = np.repeat(labels, np.diff(graph.indptr)), labels[graph.indices]
    closed = np.ones(n_components, bool)
    closed[sources[sources != targets]] = False
    labels = labels[:n_states]
    closed &= np.bincount(labels, minlength=n_components) > 0
    return np.where(closed[labels], closed.cumsum(dtype=np.int32)[labels] - 1, -1)


def first_of_each(classes: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The first of these states in each closed class."""
    closed = states[classes[states] >= 0]
    return closed[np.unique(classes[closed], return_index=True)[1]]


def reaching(graph: sparse.csr_array, goal: np.ndarray, barrier: np.ndarray) -> np.ndarray:
    """The states with a route to the goal that does not go on from a barrier state."""
    onward = np.ones(graph.shape[0])
    onward[: len(barrier)] = ~barrier
    backward = (sparse.diags_array(onward) @ graph).T
    steps = csgraph.dijkstra(backward, indices=np.flatnonzero(goal), unweighted=True, min_only=True)
    return np.isfinite(steps[: len(goal)])


@kernel()
def closed_classes_of_flips(flips: np.ndarray) -> np.ndarray:
    """:func:`closed_classes` for words of flips.

    This is Tarjan's depth-first search, cut short. The first component that it completes is
    closed. Every other state of that search leads there, and so is in no closed class.
    """
    n, unseen, done = len(flips), -1, -2
    classes, n_classes = np.full(n, -1, np.int32), 0
    rank, met = np.full(n, unseen, np.int32), np.empty(n, np.int32)  # met[rank[x]] is x
    path, earliest, untried = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.uint32)
    for root in range(n):
        y, depth, n_met = root, -1, 0
        while rank[y] != done:
            if rank[y] == unseen:
                depth += 1
                path[depth], earliest[depth], untried[depth] = y, n_met, flips[y]
                rank[y], met[n_met] = n_met, y
                n_met += 1
            earliest[depth] = min(earliest[depth], rank[y])
            while not untried[depth] and earliest[depth] < rank[path[depth]]:
                depth -= 1
                earliest[depth] = min(earliest[depth], earliest[depth + 1])
            if not untried[depth]:
                for i in range(earliest[depth], n_met):
                    classes[met[i]] = n_classes
                n_classes += 1
                break
            flip = untried[depth] & -np.int64(untried[depth])  # the lowest bit that is set
            untried[depth] ^= flip
            y = path[depth] ^ (flip & ~STAY)
        for i in range(n_met):
            rank[met[i]] = done
    return classes


@kernel()
def spread_back(flips: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Hand each label on, in place, to the states that reach it by their words of flips."""
    waiting, n_waiting, used = np.empty(2 * len(labels), np.int32), 0, 0
    for x in range(len(labels)):
        used |= flips[x] & ~STAY
        waiting[n_waiting] = x
        n_waiting += labels[x] != NO_LABEL
    while n_waiting:
        n_waiting -= 1
        y, untried = waiting[n_waiting], used
        while untried:
            flip = untried & -untried  # the lowest bit that is set
            x, untried = y ^ flip, untried ^ flip
            if labels[x] != labels[y] and flips[x] & flip and labels[x] != SEVERAL:
                labels[x] = labels[y] if labels[x] == NO_LABEL else SEVERAL
                waiting[n_waiting] = x
                n_waiting += 1
    return labels


def one_each(targets: np.ndarray, n_columns: int) -> sparse.csr_array:
    """A matrix with a 1 in each row's target column; a negative target leaves the row empty."""
    used = targets >= 0
    parts = (np.ones(used.sum()), targets[used], np.concatenate([[0], used.cumsum()]))
    return sparse.csr_array(parts, shape=(len(targets), n_columns))
