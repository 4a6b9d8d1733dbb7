"""Many cells of one network, moved together under any policy."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import checks
from ..model.network import PBN
from ..model.policies import IDEAL, AnyPolicy, Policy, require_policy
from ..model.problem import require_treatable
from ..model.rules import GENE, MORE_THAN, Rule
from ..model.states import state_bits
from ..model.task import Mode, Task
from ..running import in_parallel
from . import block_code, blocks
from .block_code import NO_CODE, NO_ROWS, action_name

_STRETCH = 2**25  # instructions between two chances to stop on Ctrl-C
_NO_DECISION = blocks.Decision(NO_CODE, NO_ROWS, NO_ROWS, np.empty(0, np.int32), np.empty((0, 0)))
_NO_COURSES = np.empty((0, 0, 0), np.uint8), np.empty((0, 0), np.int32)
_NO_HISTORY = NO_ROWS, 1, np.empty((0, 0, 0), np.uint64)
_NO_WATCH = blocks.Watch(NO_CODE, NO_ROWS, 1.0, np.empty((0, 0)), *_NO_HISTORY, *_NO_COURSES)
_UNTREATED = (), "flip", 1, 0


class Observed(NamedTuple):
    """What a run saw, after each of its steps."""

    totals: np.ndarray  # for each counted rule and each cell, the discounted steps in which it held
    history: np.ndarray  # the recorded rules as bits, by time, rule and word of 64 cells


class Pending(NamedTuple):
    """The cells' latest actions: the one in effect, and those that have yet to take effect."""

    control: tuple[str, ...]
    mode: Mode
    interval: int
    delay: int
    queue: np.ndarray  # for each block, a ring of readings with a row for each control gene

    def row(self, time: int) -> int:
        """Where the action stands that is chosen at this time."""
        return time // self.interval * len(self.control) % max(self.queue.shape[1], 1)


def treated(*positions: int, more_than: int = 0) -> Rule:
    """A rule to observe: more than so many of these control genes were treated in the step."""
    reads = tuple((GENE, 0, i) for i in range(len(positions)))
    return Rule(tuple(map(action_name, positions)), (*reads, (MORE_THAN, len(reads), more_than)))


class Population:
    """Independent cells, from the given gene values (a row a cell) and contexts on.

    A protocol's readings and its duration are counted in ``time``. Pending actions pass from one
    run to the next if the control genes, modes, interval and delay stay the same.
    """

    def __init__(
        self, net: PBN, states: np.ndarray, contexts: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.net, self.rows, self.n_cells, self.time = net, block_code.layout(net), len(states), 0
        n_blocks = -(-self.n_cells // blocks.CELLS)
        self.blocks = np.zeros((n_blocks, self.rows.contexts.stop, blocks.WORDS), np.uint64)
        blocks.pack(np.ones((self.n_cells, 1), np.uint8), self.blocks, blocks.USED_ROW)
        in_context = contexts[:, None] == np.arange(net.n_contexts)
        values = np.ascontiguousarray(np.hstack([states, in_context]), np.uint8)
        blocks.pack(values, self.blocks, self.rows.genes.start)
        self.streams, self._step = _streams(n_blocks, rng), block_code.step(net, self.n_cells)
        self.pending = Pending(*_UNTREATED, np.empty((n_blocks, 0, blocks.WORDS), np.uint64))

    @property
    def states(self) -> np.ndarray:
        """The gene values, a row a cell."""
        return self._read(self.rows.genes)

    @property
    def contexts(self) -> np.ndarray:
        """The context that each cell last used."""
        return self._read(self.rows.contexts).argmax(axis=1)

    def copy(self) -> Self:
        """The same cells, with the same pending actions and the same noise ahead of them."""
        twins = copy.copy(self)
        twins.blocks, twins.streams = self.blocks.copy(), self.streams.copy()
        twins.pending = self.pending._replace(queue=self.pending.queue.copy())
        return twins

    @classmethod
    def joined(cls, parts: Sequence[Self], rng: np.random.Generator) -> Self:
        """Whole blocks of cells, due for a reading, as one population at time 0 with new noise."""
        whole, queues = copy.copy(parts[-1]), []
        under = max((part.pending for part in parts), key=lambda pending: len(pending.control))
        for part in parts:
            if part.n_cells % blocks.CELLS or part.time % under.interval:
                raise ValueError("only whole blocks of cells can be joined, at times of readings")
            pending = part._pending_under(*under[:4])
            queues.append(np.roll(pending.queue, -pending.row(part.time), axis=1))
        whole.pending = under._replace(queue=np.concatenate(queues))
        whole.blocks = np.concatenate([part.blocks for part in parts])
        whole.n_cells, whole.time = sum(part.n_cells for part in parts), 0
        whole.streams = _streams(len(whole.blocks), rng)
        return whole

    def step(self, task: Task, actions: np.ndarray) -> None:
        """Take one step under an action for each cell."""
        self.pending = self._pending_under(task.control, task.mode, 1, 0)
        self._give(actions)
        self._advance(_NO_DECISION, _NO_WATCH, 0, 1)

    def run(
        self,
        n_steps: int,
        policy: AnyPolicy | None = None,
        *,
        count: Sequence[Rule] = (),
        discount: float = 1.0,
        record: Sequence[Rule] = (),
        every: int = 1,
    ) -> Observed:
        """Take many steps, counting some rules cell by cell and recording others in time."""
        code, rows = block_code.watch(self.rows, (*count, *record))
        n_words = -(-self.n_cells // 64)
        totals = np.zeros((len(count), 64 * n_words))
        history = np.empty((n_steps // every, len(record), n_words), np.uint64)
        seen = rows[: len(count)], float(discount), totals, rows[len(count) :], every, history
        self._run(n_steps, policy, blocks.Watch(code, *seen, *_NO_COURSES))
        history[..., -1] &= ~np.uint64(0) >> np.uint64(-self.n_cells % 64)
        return Observed(totals[:, : self.n_cells], history)

    def time_courses(self, n_steps: int, policy: AnyPolicy | None) -> tuple[np.ndarray, np.ndarray]:
        """Take many steps, and give the states from now on and the actions, by cell and time."""
        states = np.empty((self.n_cells, n_steps + 1, self.net.n_genes), np.uint8)
        states[:, 0], actions = self.states, np.zeros((self.n_cells, n_steps), np.int32)
        self._run(n_steps, policy, _NO_WATCH._replace(states=states, actions=actions))
        return states, actions

    def _run(self, n_steps: int, policy: AnyPolicy | None, watch: blocks.Watch) -> None:
        if policy is not None:
            require_policy(policy)
            require_treatable(self.net, policy.control)
        done, longest = 0, max(1, _STRETCH // self._work_a_step())
        while done < n_steps:
            decision, holds_for = self._decide(policy)
            length = min(n_steps - done, holds_for, longest)
            self._advance(decision, watch, done, done + length)
            done += length

    def _decide(self, policy: AnyPolicy | None) -> tuple[blocks.Decision, int]:
        """The policy as gates, or else as a table, or else asked now; and for how many steps."""
        interval, delay, misreading, duration = policy.timing if policy else IDEAL
        left = _STRETCH if duration is None else duration - self.time
        if policy is None or left <= 0:
            self.pending = self._pending_under(*_UNTREATED)
            return _NO_DECISION, _STRETCH
        self.pending = self._pending_under(policy.control, policy.mode, interval, delay)
        if wait := -self.time % interval:
            return _NO_DECISION, min(wait, left)
        genes, now = self.net.genes, policy.at(self.time)
        holds_for = left if now is policy else min(interval, left)
        if (rules := now.as_rules(genes)) is not None:
            code = block_code.reading(self.rows, rules, self.rows.actions, misreading)
            return _NO_DECISION._replace(code=code), holds_for
        if (table := now.lookup(self.net)) is not None:
            return self._lookup(table, misreading), holds_for
        code = block_code.gene_reading(self.rows, genes, misreading)
        self._give(now.act(genes, self._read(self.rows.wanted, code)))
        return _NO_DECISION, min(interval, left)

    def _lookup(self, table: Policy, misreading: float) -> blocks.Decision:
        n, rows = len(table.genes), self.rows
        code = block_code.gene_reading(rows, table.genes, misreading)
        seen = rows.contexts[: table.n_layers]
        values = [1 << (n - 1 - i) for i in range(n)] + [c << n for c in range(len(seen))]
        read = np.array([*rows.wanted[:n], *seen])
        return blocks.Decision(code, read, np.array(values), *draws(table))

    def _pending_under(
        self, control: tuple[str, ...], mode: Mode, interval: int, delay: int
    ) -> Pending:
        if self.pending[:4] == (control, mode, interval, delay):
            return self.pending
        n_readings = 1 + math.ceil(delay / interval)
        shape = len(self.blocks), n_readings * len(control), blocks.WORDS
        checks.require_memory(8 * math.prod(shape), "the pending actions", "Use fewer cells.")
        return Pending(control, mode, interval, delay, np.zeros(shape, np.uint64))

    def _give(self, actions: np.ndarray) -> None:
        bits = state_bits(actions, len(self.pending.control))
        blocks.pack(bits, self.pending.queue, self.pending.row(self.time))

    def _work_a_step(self) -> int:
        step = self._step
        if len(step.tables.rules):
            return self.n_cells * (max(self.net.n_genes, step.noise.n_updates) + 100)
        return len(self.blocks) * step.noise.n_updates * (len(step.rules) + len(step.seats) + 100)

    def _advance(
        self, decision: blocks.Decision, watch: blocks.Watch, first: int, last: int
    ) -> None:
        net, (control, mode, interval, delay, queue) = self.net, self.pending
        effects = block_code.effects(self.rows, control, mode, net.update, net.inputs)
        treatment = blocks.Treatment(interval, delay, self.rows.actions.start, *effects)
        cells = self.blocks, self.streams, queue, self.n_cells
        setting, times = (self._step, treatment, decision, watch), (self.time - first, first, last)
        work = self._work_a_step() * (last - first)
        in_parallel(blocks.advance, len(self.blocks), work, cells, setting, times)
        self.time += last - first

    def _read(self, rows: range, code: np.ndarray = NO_CODE) -> np.ndarray:
        return blocks.read(self.blocks, self.streams, code, (rows.start, rows.stop), self.n_cells)


def draws(table: Policy) -> tuple[np.ndarray, np.ndarray]:
    """A table's actions; or a lottery's options, and their cumulative chances but the last."""
    if table.lottery is None:
        return table.actions, np.empty((0, 0))
    return table.options.astype(np.int32), table.lottery[:, :-1].cumsum(axis=1)


def _streams(n_blocks: int, rng: np.random.Generator) -> np.ndarray:
    noise = rng.bit_generator.random_raw(n_blocks)
    return np.stack([noise, ~noise], axis=1)
