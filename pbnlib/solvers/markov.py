"""Steady states and passage times of any finite Markov chain."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dasum

from .. import checks
from ..checks import InputError
from ..running import progress
from .anderson import SETTLED, refine
from .chains import Chain
from .given import as_chain
from .graphs import first_of_each
from .linear import GOAL, GOOD, NEAR_ROUNDING, Transient
from .systems import ROUNDING

#: Repeating steps is fast while this many of them shrink the change to this share.
_STEPS, _SHRINKING = 4, 0.3
#: A total change at which iteration stops.
_STILL = 8 * ROUNDING
#: The most products that are spent on the quick proof of a steady state.
_QUICK_PROOF = 60


class SeveralSteadyStatesError(InputError):
    """The long run depends on a start that was not given."""


def stationary_distribution(transitions: Any, start: int | ArrayLike | None = None) -> np.ndarray:
    """The long-run share of time in each state: the distribution with ``pi @ P == pi``.

    Parameters
    ----------
    transitions
        An array, a sparse matrix or a linear operator.
    start
        A state or a distribution. It is needed when the chain has several closed classes.

    See Also
    --------
    steady_state : The same for a network.

    References
    ----------
    Chapter 1; Levin and Peres (2017), *Markov Chains and Mixing Times*.

    Examples
    --------
    >>> pbn.stationary_distribution([[0.7, 0.2, 0.1], [0.4, 0.6, 0], [0, 1, 0]]) * 37
    array([20., 15.,  2.])
    """
    chain = as_chain(transitions)
    if start is None:
        return long_run(chain, None)[0]
    n = chain.shape[0]
    if np.ndim(start) == 0:
        start = np.eye(1, n, int(checks.whole_numbers(start, n, "start states")))[0]
    if np.shape(start) != (n,):
        raise InputError(f"start needs a probability for each of {n} states")
    return long_run(chain, checks.distribution(start, "the start probabilities"))[0]


def hitting_times(transitions: Any, target: ArrayLike) -> np.ndarray:
    """The expected number of steps from each state until the target.

    It solves ``t = 1 + P t`` outside the target, as in Chapter 1. It is 0 in the target, and
    infinite where the chain may never get there.

    Parameters
    ----------
    transitions
        An array, a sparse matrix or a linear operator.
    target
        A mask over the states, or a list of states.

    See Also
    --------
    first_passage_times : The same for a network.

    Examples
    --------
    >>> pbn.hitting_times([[0.75, 0.25], [0.5, 0.5]], target=[1])
    array([4., 0.])
    """
    chain, given = as_chain(transitions), np.asarray(target)
    if given.dtype == bool and given.shape != chain.shape[:1]:
        raise InputError(f"a mask needs {chain.shape[0]} entries, got shape {given.shape}")
    mask = np.zeros(chain.shape[0], bool)
    mask[given if given.dtype == bool else checks.whole_numbers(given, len(mask), "states")] = True
    return passage(chain, mask)[0]


def passage(chain: Chain, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The hitting times of a mask, and a bound on their relative error."""
    if part := chain.part(None):
        times, error = passage(part.chain, target[part.states])
        return times[part.positions()], error
    lost = chain.lost(target)
    times, error = Transient(chain, ~target & ~lost).totals(np.ones(len(target)))
    times[lost] = np.inf
    return times, error


def long_run(chain: Chain, start: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The long-run distribution, and a bound on the sum of its errors."""
    if part := chain.part(start):
        mass, error = long_run(part.chain, None if start is None else start[part.states])
        return part.whole(mass, 0), error
    classes = chain.closed_classes()
    several = classes.max() > 0
    if several and start is None:
        raise SeveralSteadyStatesError(
            f"this chain has {classes.max() + 1:,} steady states, so the long run depends on where "
            "it begins: pass start=, a state or a distribution (or add perturbation)"
        )
    closed = classes >= 0
    guess, settled = _settle(chain, closed)
    if settled and not several and (error := _error_if_fast(chain, guess)) < np.inf:
        return guess * closed, error
    mass, error = _within_classes(chain, classes, guess)
    if start is not None and several:
        visits, more = Transient(chain, ~closed).visits(start, start, lambda v: 1 + v.sum())
        arrivals = np.maximum(start + chain.advance(visits), 0)
        shares = np.bincount(classes[closed], arrivals[closed])
        mass, error = mass * (shares / shares.sum())[classes], error + more
    return mass, error


def _settle(chain: Chain, closed: np.ndarray) -> tuple[np.ndarray, bool]:
    """A quick guess at a steady state, and whether it stopped changing.

    Without Gauss-Seidel, it advances the mass while the change shrinks quickly. On a chain that
    mixes fast no method needs fewer products, and this one needs little else.
    """
    mass, previous, change = closed / closed.sum(), np.inf, np.inf
    if sweeps := chain.gauss_seidel(closed, left=True):
        mass, change = refine(mass, lambda x: chain.advance(x) - x, sweeps, _unrest, _STILL)
    else:
        with progress("steady state", len(mass)) as tick:
            while _STILL < change <= _SHRINKING * previous:
                for _ in range(_STEPS):
                    before = mass
                    mass = chain.advance(before)
                    tick()
                before -= mass
                previous, change = change, np.abs(before, out=before).sum()
    np.maximum(mass, 0, out=mass)
    return np.divide(mass, mass.sum(), out=mass), bool(change < SETTLED)


def _error_if_fast(chain: Chain, mass: np.ndarray) -> float:
    """A bound on the error of a steady state, or infinity if a few products prove no good one."""
    if (times := _times_home(chain, int(mass.argmax()), mass.max())) is None:
        return np.inf
    residual, rounding = chain.advance(mass), ROUNDING * (mass @ times)
    residual -= mass
    error = np.abs(residual, out=residual) @ times + rounding
    return 2 * float(error) if error <= max(GOAL, min(NEAR_ROUNDING * rounding, GOOD)) else np.inf


def _times_home(chain: Chain, home: int, share: float) -> np.ndarray | None:
    """At least the time from each state to a home that has this share of the steady state.

    If u rises by at least d in a step, on average, until home is reached, then (u[home] - u) / d
    is such a bound. A rough solution of ``u = at_home - share + P u`` will do. So will the
    expected visits home in m steps, once every state is at home after them with a chance of d.
    """
    n, d = chain.shape[0], share / 2
    at_home, u = np.eye(1, n, home)[0], np.zeros(n)
    if sweeps := chain.gauss_seidel(np.ones(n, bool), left=False):
        b = at_home - share
        u, fall = refine(u, lambda u: chain.expect(u) - u + b, sweeps, _shortfall, d)
        return (u[home] - u) / (share - fall) if fall <= d else None
    with progress("steady state", n) as tick:
        for _ in range(_QUICK_PROOF):
            u += at_home
            at_home = chain.expect(at_home)
            tick()
            if (least := at_home.min()) > d:
                return np.divide(u[home] - u, least, out=u)
    return None


def _unrest(mass: np.ndarray, change: np.ndarray) -> float:
    return dasum(change) / mass.sum()


def _shortfall(u: np.ndarray, residual: np.ndarray) -> float:
    return abs(residual.min()) + _STILL * np.abs(u).max()  # rounding may hide that much


def _within_classes(
    chain: Chain, classes: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each closed class's steady state, from the visits between returns to one home state."""
    several = classes.max() > 0

    def class_totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(classes + 1, values)[classes + 1] if several else values.sum()

    def likeliest(values: np.ndarray) -> np.ndarray:
        if not several:
            return np.where(classes == 0, values, -np.inf).argmax(axis=0, keepdims=True)
        return first_of_each(classes, np.argsort(-values))

    for last_try in (False, True):
        homes = likeliest(guess)
        at_home = np.zeros(len(guess))
        at_home[homes] = 1
        away = Transient(chain, (classes >= 0) & (at_home == 0))
        guess /= np.maximum(class_totals(guess * at_home), 1e-300)
        leaving = chain.advance(at_home)
        del at_home
        try:
            visits, error = away.visits(leaving, guess, lambda v: 1 + class_totals(v))
            break
        except checks.NotConvergedError:
            # A rarely visited home makes the system hard; the failed solve shows a better one.
            guess = np.abs(away.estimate)
            if last_try:
                raise
    visits[homes] = 1
    return visits / np.maximum(class_totals(visits), 1), 2 * error
