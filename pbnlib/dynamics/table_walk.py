"""Simulate a small network by looking each successor up, which is fastest for a few long runs."""

from typing import NamedTuple

import numpy as np

from ..model.network import PBN
from ..model.policies import Policy
from ..model.states import gene_bits
from ..model.task import blocked_genes, gene_modes, treat
from ..running import kernel
from .block_code import NO_ROWS, noise
from .blocks import Noise
from .population import draws
from .rule_map import successors


class _Control(NamedTuple):
    actions: np.ndarray  # for each state, or for each column of the lottery
    edges: np.ndarray  # the lottery's cumulative probabilities: one row, or one a state
    keep: np.ndarray  # for each bit of an action, lowest first, the state's bits that it spares
    toggle: np.ndarray  # and those that it then reverses
    blocked: int  # the bits that are changed only as the rules read them


def walk(
    net: PBN,
    policy: Policy | None,
    first_states: np.ndarray,
    contexts: np.ndarray,
    n_steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The state numbers and the actions, a row a cell. ``contexts`` is brought up to date."""
    path = np.empty((len(first_states), n_steps + 1), np.int64)
    path[:, 0], actions = first_states, np.zeros((len(path), n_steps), np.int32)
    inputs, control = int(gene_bits(net.inputs, net.genes).sum()), _control(net, policy)
    _walk(successors(net), noise(net), inputs, control, contexts, path, actions, rng)
    return path, actions


def _control(net: PBN, policy: Policy | None) -> _Control:
    if policy is None:
        return _Control(np.empty(0, np.int32), np.empty((0, 0)), NO_ROWS, NO_ROWS, 0)
    blind = policy.lottery is not None and len(policy.lottery) == 1
    control, mode = policy.control, policy.mode
    treated = list(zip(gene_bits(control, net.genes), gene_modes(control, mode), strict=True))[::-1]
    toggle = np.array([treat(0, bit, how) for bit, how in treated])
    keep = np.array([treat(-1, bit, how) for bit, how in treated]) ^ toggle
    blocked = int(gene_bits(blocked_genes(control, mode, net.update, net.inputs), net.genes).sum())
    return _Control(*draws(policy if blind else policy.table(net.genes)), keep, toggle, blocked)


@kernel()
def _pick(edges: np.ndarray, row: int, draw: float) -> int:
    index = 0
    for i in range(edges.shape[1]):
        index += draw >= edges[row, i]
    return index


@kernel()
def _gap(mean_gap: float, draw: float) -> int:
    """How many genes pass before the next mark, from an exponential draw."""
    return int(min(draw * mean_gap, 2e18))


@kernel(error_model="numpy")
def _walk(
    table: np.ndarray,
    chances: Noise,
    inputs: int,
    control: _Control,
    contexts: np.ndarray,
    path: np.ndarray,
    actions: np.ndarray,
    rng: np.random.Generator,
) -> None:
    n_updates, switch_edges, redraw, mean_gap, acceptance, instead, dropped_calm = chances
    context_edges = switch_edges[None, :]
    chosen, edges, keep, toggle, blocked = control
    n = len(acceptance)
    wait = 1 << 61 if mean_gap == np.inf else _gap(mean_gap, rng.standard_exponential())
    sees_context = (len(edges) or len(chosen)) > (1 << n)
    for i in range(len(path)):
        x, c = path[i, 0], contexts[i]
        for t in range(actions.shape[1]):
            spared, turned = -1, 0  # the rules read (x & spared) ^ turned
            if len(keep):
                entry = x + (c << n) if sees_context else x
                if len(edges):
                    entry = _pick(edges, entry if len(edges) > 1 else 0, rng.random())
                action = actions[i, t] = chosen[entry]
                for j in range(len(keep)):
                    if (action >> j) & 1:
                        spared, turned = spared & keep[j], turned | toggle[j]
                x = (x & (spared | blocked)) ^ (turned & ~blocked)
                spared, turned = spared | ~blocked, turned & blocked

            for _ in range(n_updates):
                draw = rng.random() if context_edges.size else 1.0
                if draw < redraw:
                    c = _pick(context_edges, 0, draw / redraw)

                marks = 0
                while wait < n:
                    if acceptance[wait] == 1 or rng.random() < acceptance[wait]:
                        marks |= 1 << (n - 1 - wait)
                    wait += 1 + _gap(mean_gap, rng.standard_exponential())
                wait -= n

                stalled = (marks and instead) or (dropped_calm < 1 and rng.random() >= dropped_calm)
                if not stalled:
                    wanted = np.int64(table[np.uint64(c), np.uint64((x & spared) ^ turned)])
                    moving = ~inputs
                    if n_updates > 1:
                        turn = int(rng.random() * n_updates)  # past n, it is a dropped gene's
                        moving &= 1 << turn if turn < n else 0
                    x ^= (x ^ wanted) & moving
                x ^= marks
            path[i, t + 1] = x
        contexts[i] = c
