"""What an untreated network does in the long run: its steady state and its passage times."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import checks
from ..model.logic import holds
from ..model.network import PBN, once_a_network
from ..model.problem import require_room
from ..model.starts import Start, is_stated, require_set_inputs, start_mass
from ..solvers import markov
from ..solvers.chains import Chain, Part
from ..solvers.graphs import STAY
from .transitions import transition_operator, updates_of


def steady_state(net: PBN, start: Start = None) -> np.ndarray:
    """The long-run share of time in each of the 2^n gene states.

    Parameters
    ----------
    start
        Values or probabilities for some genes as a dict; all gene values
        as a list; a state's number; a distribution over states; or ``"uniform"``. Genes that it
        does not name begin as ``net.initial`` says, if it does. A start is needed when there are
        several steady states, as with unset inputs or without perturbation.

    Examples
    --------
    >>> pbn.steady_state(pbn.PBN.from_rules({"A": "1"}, perturbation=0.25))
    array([0.2, 0.8])
    """
    checks.instance(net, PBN, "the network")
    require_room(net, None, 64 * net.n_layers)
    return untreated_long_run(net, start)[0].reshape(net.n_layers, -1).sum(axis=0)


def first_passage_times(net: PBN, condition: str) -> np.ndarray:
    """The expected number of steps from each state of the chain until the condition holds.

    It is 0 where the condition holds already, and infinite where it may never come to hold.

    Examples
    --------
    >>> pbn.first_passage_times(pbn.PBN.from_rules({"A": "A"}, perturbation=0.25), "A")
    array([4., 0.])
    """
    return markov.passage(transition_operator(net), chain_mask(net, condition))[0]


def chain_mask(net: PBN, condition: str) -> np.ndarray:
    """Whether the condition holds in each state of the network's chain."""
    return np.tile(holds(condition, net.genes), net.n_layers)


def untreated_long_run(net: PBN, start: Start = None) -> tuple[np.ndarray, float]:
    """The steady state of the chain, contexts included, and a bound on its error."""
    return _usual_long_run(net) if start is None else _long_run_from(net, start)


def reachable(net: PBN, start: Start) -> tuple[Part, np.ndarray | None]:
    """The part of the chain of updates that a start can reach, and the start's mass on it.

    There is no mass where neither the caller nor the network says where all genes begin.
    """
    updates, size = updates_of(net), net.n_states
    mass = None if start is None and not net.initial else start_mass(net, start)
    part = updates.part(mass) or Part(updates, np.arange(size, dtype=np.uint32), size, 0)
    return part, mass[part.states] if mass is not None and is_stated(net, start) else None


def long_run(net: PBN, chain: Chain, mass: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The same for any chain of the network's, such as that under a policy."""
    try:
        return markov.long_run(chain, mass)
    except markov.SeveralSteadyStatesError:
        require_set_inputs(net)
        raise


@once_a_network
def _usual_long_run(net: PBN) -> tuple[np.ndarray, float]:
    return _long_run_from(net, None)


def _long_run_from(net: PBN, start: Start) -> tuple[np.ndarray, float]:
    part, mass = reachable(net, start)
    updates: Any = part.chain
    # Steps have the long run of updates, unless every update flips a gene and so keeps a rhythm.
    flips = None if updates.mixes or updates.space.frozen else updates.rules.flips()
    rhythm = flips is not None and not (flips >= STAY).reshape(net.n_layers, -1).any(axis=1).all()
    shares, error = long_run(net, updates.step if rhythm else updates, mass)
    return part.whole(shares, 0), error
