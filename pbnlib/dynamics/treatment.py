"""A network's chain under treatment: the moves of each action, and the chain under a policy."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from .. import checks
from ..model.network import PBN
from ..model.policies import AnyPolicy, Policy, chain_table
from ..model.problem import blocked_network
from ..model.states import state_bits
from ..model.task import Task, blocked_genes
from ..solvers.chains import Chain, ControlledChain, Part
from ..solvers.composed import Stacked
from ..solvers.kronecker import mix
from .transitions import Composite, Updates, transition_operator, updates_of

#: The most sequences of actions, chosen but not yet over, that an exact score tells apart.
MAX_HISTORIES = 256


def treated_steps(net: PBN, task: Task) -> tuple[Chain, np.ndarray]:
    """A chain, and its row ``rows[u, x]`` by which state x moves under the task's u-th action."""
    if not blocked_genes(task.control, task.mode, net.update, net.inputs):
        return transition_operator(net), task.twins(net.genes, net.n_layers)
    updates, ends = updates_of(net), [0] * len(task.actions)
    chain, rows = Moves(updates, task).step(task.actions, ends)
    return Composite(updates, lambda u: Moves(u, task).step(task.actions, ends)[:1], [chain]), rows


class Moves:
    """What actions do: they move the cell to a twin, or they change what its rules read."""

    def __init__(self, updates: Any, task: Task) -> None:
        net, self.updates, self.task = updates.net, updates, task
        self.blocked = blocked_genes(task.control, task.mode, net.update, net.inputs)
        self.chain = cache(self._chain)

    def step(
        self, actions: Sequence[int] | np.ndarray, ends: Sequence[int]
    ) -> tuple[Chain, np.ndarray]:
        """A chain and its rows, as above, in which the i-th action leads into block ``ends[i]``.

        Actions that differ only in the twin share their rows, and so their products.
        """
        size, free = self.updates.shape[0], self.updates.space.free
        blocks: dict[tuple[Chain, int], int] = {}
        bits = [0 if g in self.blocked else 1 << free[::-1].index(g) for g in self.task.control]
        rows = self.task._twins(size, bits, actions)
        for row, action, end in zip(rows, actions, ends, strict=True):
            blocked = tuple(pair for pair in self.modes(action).items() if pair[0] in self.blocked)
            row += size * blocks.setdefault((self.chain(blocked), end), len(blocks))
        chains, targets = zip(*blocks, strict=True)
        return chains[0] if len(blocks) == 1 else Stacked(chains, targets, max(ends) + 1), rows

    def modes(self, action: int) -> dict[str, str]:
        """The genes that an action treats, and how."""
        task = self.task
        chosen = zip(task.control, task.modes, state_bits(action, len(task.control)), strict=True)
        return {gene: mode for gene, mode, bit in chosen if bit}

    def _chain(self, blocked: tuple[tuple[str, str], ...]) -> Chain:
        if not blocked:
            return self.updates.step
        return Updates(blocked_network(self.updates.net, dict(blocked)), self.updates.space).step


class Readings:
    """The chain under a policy, from one reading of the genes to the next.

    Its state is the network's, and under a delay also the last few actions chosen, which have yet
    to take effect or to end. A *history* is the action chosen now together with those.
    """

    def __init__(self, net: PBN, task: Task, policy: AnyPolicy, part: Part) -> None:
        self.net, self.task, self.policy, self.part = net, task, policy, part
        interval, delay = policy.timing[:2]
        steady = policy.at(0) is policy
        self.table = chain_table(policy.at(0), net)
        self.options = np.union1d(0, _used(self.table)) if steady else task.actions
        n_pending = policy.timing.n_pending
        self.n_memories = len(self.options) ** n_pending
        if delay and len(self.options) * self.n_memories > MAX_HISTORIES:
            raise checks.TooLargeError(
                f"an exact score would have to follow too many pending actions with a delay of "
                f"{delay:,} steps; use estimate_mass, which simulates the protocol"
            )
        bytes_a_state = 140 + len(self.options) * (40 + 4 * interval)
        n_bytes = len(part.states) * self.n_memories * bytes_a_state
        checks.require_memory(n_bytes, "an exact score of this policy", "Use estimate_mass.")
        histories = np.indices([len(self.options)] * (n_pending + 1)).reshape(n_pending + 1, -1)
        lags, ages = np.divmod(np.arange(interval) - delay, interval)
        forcing = sum(1 << i for i, mode in enumerate(task.modes[::-1]) if mode != "flip")
        #: The action in each step of the interval (a row), after each history.
        self.actions = self.options[histories[-lags]] & np.where(ages, forcing, -1)[:, None]

    def chain(self, chances: np.ndarray) -> Composite:
        """The chain when the options are chosen with these chances. It has a link for each step."""
        return Composite(self.part.chain, lambda updates: self._links(updates, chances))

    def chances(self, step: int = 0) -> np.ndarray:
        """The probability of choosing each option (a column) in each state."""
        table = chain_table(self.policy.at(step), self.net) if step else self.table
        chances = np.zeros((len(self.options), len(table.actions)))
        if self.task.max_treatments is not None:
            self.task.columns(_used(table), "the policy")
        used = np.isin(table.options, self.options)
        chances[np.searchsorted(self.options, table.options[used])] = table.probabilities.T[used]
        if misreading := self.policy.timing.misreading:
            wrong = np.full(self.net.n_genes, misreading)
            chances = mix(chances.ravel(), 1 - wrong, wrong).reshape(chances.shape)
        return np.tile(chances[:, self.part.states], self.n_memories).T

    def histories(self, mass: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """The probability of each history, given the mass of each state at the reading."""
        return (mass * chances.T).reshape(self.actions.shape[1], -1).sum(axis=1)

    def _links(self, updates: Updates, chances: np.ndarray) -> list[Chain]:
        moves, histories = Moves(updates, self.task), np.arange(self.actions.shape[1])
        links: list[Chain] = []
        for step, actions in enumerate(self.actions, 1):
            # When the interval ends, the oldest action of a history is over.
            ends = histories // len(self.options) if step == len(self.actions) else histories
            chain, rows = moves.step(actions, ends.tolist())
            if links:
                links.append(ControlledChain(chain, rows.ravel()))
                continue
            rows = rows.reshape(len(self.options), -1).T
            if (chances.max(axis=1) == 1).all():
                links.append(ControlledChain(chain, rows[chances == 1]))
            else:
                links.append(ControlledChain(chain, rows, chances))
        return links


def _used(table: Policy) -> np.ndarray:
    return table.actions if table.lottery is None else table.options
