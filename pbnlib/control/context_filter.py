"""Infer the hidden context from the genes: the forward pass of a hidden Markov model."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..model.logic import outputs
from ..model.network import PBN
from ..model.states import gene_rows
from ..model.task import Task
from ..model.trajectories import Trajectories
from ..running import kernel


class ContextFilter:
    """Bayes' rule for the hidden context of each of many cells, one step at a time.

    It keeps no table of states, so it suits networks of any size. ``n_trajectories`` and
    ``n_cells`` are two names for the number of cells.

    Attributes
    ----------
    beliefs
        A row a cell: the probability that each context was the last one used, given all that was
        seen. It starts at the network's weights.

    Examples
    --------
    >>> net = pbn.PBN.from_rules([{"A": "1"}, {"A": "0"}], switching=0.1, perturbation=0.2)
    >>> pbn.ContextFilter(net).update([0], [1]).round(3)
    array([[0.833, 0.167]])
    """

    def __init__(self, net: PBN, n_trajectories: int = 1, *, n_cells: int | None = None) -> None:
        given = n_trajectories if n_cells is None else n_cells
        m = checks.count(given, "n_cells or n_trajectories", 1)
        _require_room(net, m)
        self.net, self.beliefs = net, np.tile(net.weights, (m, 1))

    def update(
        self, before: ArrayLike, after: ArrayLike, task: Task | None = None, actions: ArrayLike = 0
    ) -> np.ndarray:
        """Take in one transition of each cell, and return the new beliefs.

        An impossible transition raises ``ValueError``.

        Parameters
        ----------
        before
            The gene values before treatment, a row a cell.
        task
            Gives the control genes and the mode, if there was treatment.
        actions
            One action, or one a cell.
        """
        net, m = self.net, len(self.beliefs)
        if task is None and np.any(actions):
            raise InputError("actions need the task that says which genes they treat")
        control, mode = (task.control, task.mode) if task else ((), "flip")
        given = checks.whole_numbers(actions, 2 ** len(control), "actions")
        pairs = np.hstack([gene_rows(rows, net.genes, m) for rows in (before, after)])
        steps = Trajectories.from_parts(
            states=pairs.reshape(2 * m, -1),
            genes=net.genes,
            bounds=2 * np.arange(m + 1),
            actions=np.broadcast_to(given, m),
            control=control,
            mode=mode,
        )
        self.beliefs = Record(net, steps).filter(net, self.beliefs)[0]
        return self.beliefs


def context_beliefs(net: PBN, data: Trajectories) -> np.ndarray:
    """For each transition (rows), the probability that each context made it, given the past.

    Examples
    --------
    >>> net = pbn.PBN.from_rules([{"A": "1"}, {"A": "0"}], switching=0.1, perturbation=0.2)
    >>> pbn.context_beliefs(net, pbn.Trajectories([[0], [1], [1]], genes=["A"])).round(3)
    array([[0.833, 0.167],
           [1.   , 0.   ]])
    """
    return Record(net, data).filter(net)[0]


def log_likelihood(net: PBN, data: Trajectories) -> float:
    """The log-probability of the time courses, given their first states and their treatments.

    Each begins in a context drawn from the weights. Impossible data raise ``ValueError``.

    Examples
    --------
    >>> net = pbn.PBN.from_rules([{"A": "1"}, {"A": "0"}], switching=0.1, perturbation=0.2)
    >>> np.exp(pbn.log_likelihood(net, pbn.Trajectories([[0], [1]], genes=["A"]))).round(3)
    np.float64(0.6)
    """
    return Record(net, data).filter(net)[1]


class Record:
    """Time courses, reduced to their distinct transitions, to be filtered under any parameters."""

    def __init__(self, net: PBN, data: Trajectories) -> None:
        checks.instance(data, Trajectories, "the data")
        checks.reordering(data.genes, net.genes, "the data and the network")
        if "asynchronous" in (net.update, data.update):
            raise InputError("hidden contexts can be filtered under synchronous update only")
        n_bytes = data.n_steps * (6 * net.n_genes + 8 * net.n_contexts + 64)
        checks.require_memory(n_bytes, "filtering these data", "Use fewer steps.")
        data = Trajectories.from_parts(**vars(data.reordered(net.genes)) | {"inputs": net.inputs})
        x, y, self.which = data.distinct_transitions()
        _require_room(net, len(x))
        self.bounds = data.bounds - np.arange(len(data.bounds))
        # The probability that gene g's rule in context c gives the value that was seen.
        agreement = np.zeros((net.n_contexts, net.n_genes, len(x)))
        rules = [rule for context in net.contexts for choices in context for rule, _ in choices]
        said = iter(outputs(rules, net.genes, x))
        for c, g in np.ndindex(net.n_contexts, net.n_genes):
            for _, weight in net.contexts[c][g]:
                agreement[c, g] += weight * (next(said) == y[:, g])
        self.likelihoods = lru_cache(2)(partial(_likelihoods, net, agreement, x != y))

    def filter(self, net: PBN, priors: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """The belief after each step, and the log-likelihood, under this network's p, q and r."""
        r, bounds = np.array(net.weights), self.bounds
        priors = np.tile(r, (len(bounds) - 1, 1)) if priors is None else priors
        beliefs = np.empty((len(self.which), net.n_contexts))
        scaled = self.likelihoods(tuple(net.mark_probabilities))
        total, failed = _forward(*scaled, self.which, bounds, net.switching, r, priors, beliefs)
        if failed >= 0:
            course = np.searchsorted(bounds, failed, side="right") - 1
            raise InputError(
                f"transition {failed - bounds[course]} of time course {course} is impossible in "
                "this network: neither the rules of a possible context nor perturbation can make "
                "it. Check the rules and the fixed genes; noise='after' with p > 0 allows any "
                "other step"
            )
        return beliefs, total


def _likelihoods(
    net: PBN, agreement: np.ndarray, moved: np.ndarray, marks: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """P(y | x, c) over the largest of its row, so that none underflows, and that one's log."""
    p, calm = np.array(marks), net.dropped_calm
    with np.errstate(divide="ignore"):
        if net.noise == "after":
            a, column = np.minimum(agreement, 1), p[:, None]
            logs = np.log(a * (1 - column) + (1 - a) * column).sum(axis=1).T
        else:
            by_rules = np.log1p(-p).sum() + np.log(agreement).sum(axis=1) + np.log(calm)
            by_noise = np.where(moved, np.log(p), np.log1p(-p)).sum(axis=1)
            # If no gene moved, only a mark on a dropped gene can have stalled the rules.
            by_noise += np.where(moved.any(axis=1), 0, np.log(1 - calm))
            logs = np.logaddexp(by_rules, by_noise).T
    largest = np.maximum(logs.max(axis=1), -1e300)
    return np.ascontiguousarray(np.exp(logs - largest[:, None])), largest


def _require_room(net: PBN, n_steps: int) -> None:
    n_bytes = 40 * n_steps * net.n_genes * net.n_contexts
    checks.require_memory(n_bytes, f"filtering {n_steps:,} transitions at once", "Use fewer.")


@kernel()
def _forward(
    likelihoods: np.ndarray,
    log_scales: np.ndarray,
    which: np.ndarray,
    bounds: np.ndarray,
    q: float,
    r: np.ndarray,
    priors: np.ndarray,
    beliefs: np.ndarray,
) -> tuple[float, int]:
    """Fill in the beliefs. Return the log-likelihood, and the first impossible step or -1."""
    total = lost = 0.0
    for course in range(len(priors)):
        for t in range(bounds[course], bounds[course + 1]):
            evidence = 0.0
            for c in range(len(r)):
                last = priors[course, c] if t == bounds[course] else beliefs[t - 1, c]
                beliefs[t, c] = ((1 - q) * last + q * r[c]) * likelihoods[which[t], c]
                evidence += beliefs[t, c]
            if evidence == 0:
                return -np.inf, t
            for c in range(len(r)):
                beliefs[t, c] /= evidence
            # Kahan's sum, since the optimiser takes differences of nearly equal totals.
            term = np.log(evidence) + log_scales[which[t]] - lost
            total, lost = total + term, (total + term) - total - term
    return total, -1
