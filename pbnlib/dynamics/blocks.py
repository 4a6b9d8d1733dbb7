"""The compiled loop that moves blocks of 512 cells, with one bit a cell.

A block is a table of rows, each of eight 64-bit words. Row 0 is all zeros. The rules act either
as gates on whole rows, or as truth tables that are looked up for one cell at a time.
Every block has random numbers of its own, so the number of threads changes nothing. They come in
two streams, for the cells' noise and for the policy, so that no policy changes the noise.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..running import kernel

WORDS = 8
CELLS = 64 * WORDS
USED_ROW, MARKED_ROW, FIRST_GENE_ROW = 1, 2, 3  # the places that hold a cell; the cells with a mark
TABLE_INPUTS = 15  # a rule with more is looked up in parts
# The columns of a rule: what it sets, where its table starts, and how many and which rows it reads.
_GENE, _TABLE, _WIDTH, _INPUTS = range(4)

_ZERO, _ONE, _GOLDEN = np.uint64(0), np.uint64(1), np.uint64(0x9E3779B97F4A7C15)
_WORD = ir.IntType(64)
_ROW = ir.VectorType(_WORD, WORDS)
_intrinsic: Any = intrinsic  # Numba supplies the first argument, which a type checker cannot know
# Counting references to the arrays would cost ten times as much as a gate does.
_INNER = {"_nrt": False, "error_model": "numpy", "forceinline": True}

Stream = np.uint64


class Noise(NamedTuple):
    """What is left to chance in one update."""

    n_updates: int  # in a step
    context_edges: np.ndarray  # cumulative weights, without the last
    redraw: float
    mean_gap: float  # between candidate marks, counted in genes, if all had the largest p
    acceptance: np.ndarray  # a gene's p over the largest
    instead: bool
    calm: float  # the chance that no dropped gene stalls the rules


class Tables(NamedTuple):
    """The rules, to be looked up cell by cell. One more gene takes the turns that do nothing."""

    rules: np.ndarray  # by choice, context and gene; and then the parts of the widest rules
    values: np.ndarray  # the truth tables, end to end
    edges: np.ndarray  # for each choice but the last, the chance of it or an earlier one


class Step(NamedTuple):
    """What a network does to a block in one step: by ``tables``, or else by the last three."""

    noise: Noise
    n_rows: int  # that have a name; code may use more
    switch: np.ndarray  # code that redraws the contexts, and adds the marks of dropped genes
    tables: Tables
    rules: np.ndarray  # code for the value that each gene's rule wants
    turns: np.ndarray  # code that draws in each cell a group of genes, and a seat in the group
    seats: np.ndarray  # for each gene, the places of its value, wanted value, group and seat


class Treatment(NamedTuple):
    """When actions are chosen, and what they do."""

    interval: int
    delay: int
    first_row: int  # of the actions, a row a control gene
    lasts: np.ndarray  # for each of them, whether it holds until the next action
    forced: np.ndarray  # for each blocked gene that is forced: it, its action's row, its own row
    begin: np.ndarray  # code that moves the cells to their twins
    block: np.ndarray  # code that shows the rules the treated values of blocked genes
    unblock: np.ndarray  # and that gives those genes their own values back


class Decision(NamedTuple):
    """How a reading gives an action: by the code alone, or by the code and then a table."""

    code: np.ndarray
    read_rows: np.ndarray
    place_values: np.ndarray  # what each of them adds to the number of a state
    actions: np.ndarray  # for each state, or for each column of the lottery
    edges: np.ndarray  # the lottery's cumulative probabilities, a row a state


class Watch(NamedTuple):
    """What is observed after each step."""

    code: np.ndarray
    counted_rows: np.ndarray
    discount: float
    totals: np.ndarray  # counted row, cell
    recorded_rows: np.ndarray
    every: int
    history: np.ndarray  # time, recorded row, word
    states: np.ndarray  # cell, time, gene; or empty
    actions: np.ndarray  # cell, time


class _Block(NamedTuple):
    """The block in hand, and room to work on it."""

    rows: np.ndarray
    octets: np.ndarray  # the same, in bytes
    marks: np.ndarray
    spare: np.ndarray
    cells: np.ndarray  # with a byte a row: eight cells, and one of them before and after its step
    turns: np.ndarray  # the rules that act in that step
    places: np.ndarray  # the row of each gene's own value


@kernel(error_model="numpy")
def advance(
    cells: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    setting: tuple[Step, Treatment, Decision, Watch],
    times: tuple[int, int, int],
    start: int,
    stop: int,
) -> None:
    """Take blocks ``start`` up to ``stop`` through the steps ``first`` up to ``last`` of a run."""
    (blocks, streams, queue, n_cells), (began, first, last) = cells, times
    step, treatment, decision, watch = setting
    codes = step.switch, step.rules, step.turns, treatment.begin, treatment.block, treatment.unblock
    rows, n = _rows(step.n_rows, codes + (decision.code, watch.code)), len(step.noise.acceptance)
    marks, spare = np.empty(n * min(CELLS, 2 * n_cells), np.uint32), np.empty(max(64, n), np.int64)
    spelt = np.zeros((3, step.n_rows // 64 * 64 + 64), np.uint8)
    turns, places = np.empty(max(n, step.noise.n_updates), np.uint32), np.empty(n + 1, np.uint32)
    for g in range(n + 1):
        places[g] = FIRST_GENE_ROW + g if g < n else 0  # an idle turn writes 0 in the row of zeros
    block = _Block(rows, rows.view(np.uint8), marks, spare, spelt, turns, places)
    for b in range(start, stop):
        size, (noise, lots) = min(CELLS, n_cells - b * CELLS), streams[b]
        n_words, m, weight = (size + 63) // 64, len(treatment.lasts), watch.discount**first
        _copy(blocks[b], rows, blocks.shape[1])
        for t in range(first, last):
            if m:
                lots = _treat(treatment, decision, queue[b], began + t, block, size, lots)
            noise = _step(step, treatment, block, size, noise)
            _gates(watch.code, rows, 0)
            _count(watch.counted_rows, rows, n_words, weight, watch.totals, b * CELLS)
            weight *= watch.discount
            if (t + 1) % watch.every == 0:
                for i, row in enumerate(watch.recorded_rows):
                    for w in range(n_words):
                        watch.history[t // watch.every, i, b * WORDS + w] = rows[row, w]
            if len(watch.states):
                _spell(rows[FIRST_GENE_ROW:], b, watch.states, t + 1, spare)
                for j in range(m):
                    for cell in range(size):
                        word = np.int64(rows[treatment.first_row + j, cell >> 6])
                        watch.actions[b * CELLS + cell, t] += (word >> cell % 64 & 1) << m - 1 - j
        _copy(rows, blocks[b], blocks.shape[1])
        streams[b, 0], streams[b, 1] = noise, lots


@kernel()
def _rows(n_rows: int, codes: tuple[np.ndarray, ...]) -> np.ndarray:
    """So many empty rows, and any more that the codes use."""
    for code in codes:
        for i in range(len(code)):
            n_rows = max(n_rows, code[i, 0] // WORDS + 1)
    space = np.zeros((n_rows + 1) * WORDS, np.uint64)
    skip = -(np.int64(space.ctypes.data) // 8) % WORDS  # so that a row fills one cache line
    return space[skip : skip + n_rows * WORDS].reshape(n_rows, WORDS)


@kernel(**_INNER)
def _treat(
    treatment: Treatment,
    decision: Decision,
    pending: np.ndarray,
    time: int,
    block: _Block,
    size: int,
    stream: Stream,
) -> Stream:
    """Decide if a reading is due, and apply the action whose turn it is in the ring of pending."""
    interval, delay, first_row, lasts = treatment[:4]
    rows, actions, m = block.rows, block.rows[first_row : first_row + len(lasts)], len(lasts)
    if time % interval == 0 and (len(decision.code) or len(decision.actions)):
        stream = _run(decision.code, rows, size, stream)
        if len(decision.actions):
            stream = _look_up(decision, block, actions, size, stream)
        _copy(actions, pending[time // interval * m % len(pending) :], m)
    reading, age = divmod(time - delay, interval)
    slot = reading * m % len(pending)
    for j in range(m):
        for w in range(WORDS):
            actions[j, w] = pending[slot + j, w] if lasts[j] or age == 0 else _ZERO
    _gates(treatment.begin, rows, 0)
    return stream


@kernel(**_INNER)
def _step(step: Step, treatment: Treatment, block: _Block, size: int, stream: Stream) -> Stream:
    """Mark, switch, let the rules act on what the treatment shows them, and flip the marked."""
    rows, marks, by_tables = block.rows, block.marks, len(step.tables.rules) > 0
    n_marks, apart = 0, by_tables and step.noise.n_updates > 1  # then each cell draws its own noise
    for _ in range(1 if apart else step.noise.n_updates):
        if not apart:
            n_marks, stream = _draw_marks(step.noise, block, size, stream)
            stream = _run(step.switch, rows, size, stream)
        _gates(treatment.block, rows, 0)
        stream = _run(step.rules, rows, size, stream)
        if by_tables:
            stream = _each_cell(step, treatment.forced, block, size, stream)
        _gates(treatment.unblock, rows, 0)
        stream = _run(step.turns, rows, size, stream)
        for i in range(len(step.seats)):
            gene, wanted = step.seats[i, 0], step.seats[i, 1]
            _choose(rows, wanted, step.seats[i, 2], wanted, gene)
            _choose(rows, gene, step.seats[i, 3], wanted, gene)
        for i in range(n_marks):
            row, cell = divmod(np.uint64(marks[i]), np.uint64(CELLS))
            rows[row, cell // np.uint64(64)] ^= _ONE << cell % np.uint64(64)
    return stream


@kernel(**_INNER)
def _each_cell(step: Step, forced: np.ndarray, block: _Block, size: int, stream: Stream) -> Stream:
    """Spell each cell out as a byte a row, which stays in the cache for its whole step."""
    noise, eight, before, after = step.noise, block.cells[0], block.cells[1], block.cells[2]
    n_rows = FIRST_GENE_ROW + len(noise.acceptance) + len(noise.context_edges) + 1
    n_rows = forced[-1, 2] + 1 if len(forced) else n_rows
    padded = (n_rows + 15) // 16 * 16  # to whole vectors
    for column in range((size + 7) // 8):
        for row in range(n_rows):
            eight[row] = block.octets[row, column]
        for bit in range(min(8, size - 8 * column)):
            mask = np.uint8(1 << bit)
            for row in range(padded):
                before[row] = after[row] = np.uint8(eight[row] & mask) != 0
            if noise.instead and before[MARKED_ROW]:
                continue
            for i in range(len(forced)):
                gene, action, own = forced[i, 0], forced[i, 1], forced[i, 2]
                block.places[gene] = own if before[action] else FIRST_GENE_ROW + gene
            stream = _draw_turns(step, block.turns, after, stream)
            if noise.n_updates > 1:
                stream = _update_in_turn(step, block, stream)
            else:
                _apply(step.tables, block.turns, block.places, before, after)
            for row in range(padded):
                eight[row] ^= mask if before[row] != after[row] else np.uint8(0)
        for row in range(n_rows):
            block.octets[row, column] = eight[row]
    return stream


@kernel(**_INNER)
def _update_in_turn(step: Step, block: _Block, stream: Stream) -> Stream:
    """One cell's asynchronous step: the updates run unbroken from one mark to the next."""
    noise, cell, turns, places = step.noise, block.cells[2], block.turns, block.places
    n, done, place = len(noise.acceptance), 0, -1
    while done <= len(turns):
        place, stream = _next_mark(noise, place, n * len(turns), 0, stream)
        update, gene = divmod(place, n)
        _apply(step.tables, turns[done : update + 1 - noise.instead], places, cell, cell)
        if update < len(turns):
            cell[places[gene]] ^= 1
        done = update + 1
    return stream


@kernel(**_INNER)
def _draw_turns(step: Step, turns: np.ndarray, cell: np.ndarray, stream: Stream) -> Stream:
    """Fill in the rule of each of a step's turns: draw its gene, then its context and choice."""
    noise, n, context = step.noise, len(step.noise.acceptance), 0
    contexts = cell[FIRST_GENE_ROW + n :][: len(noise.context_edges) + 1]
    for c in range(len(contexts)):
        context += c * contexts[c]
    if noise.n_updates == 1:
        for g in range(n):
            turns[g] = context * (n + 1) + g
    else:
        span = min(noise.n_updates / noise.calm, 1e300)  # a stalled turn is no gene's
        for i in range(len(turns)):
            stream += _GOLDEN
            turns[i] = np.int32(min(_uniform(stream) * span, n))
        contexts[context] = 0
        for i in range(len(turns) if len(contexts) > 1 else 0):
            stream += _GOLDEN
            draw = _uniform(stream)
            if draw < noise.redraw:
                context = 0
                for c in range(len(noise.context_edges)):
                    context += draw >= noise.redraw * noise.context_edges[c]
            turns[i] += context * (n + 1)
        contexts[context] = 1
    edges = step.tables.edges
    for i in range(len(turns) if len(edges) else 0):
        stream += _GOLDEN
        draw, choice = _uniform(stream), 0
        for c in range(len(edges)):
            choice += draw >= edges[c, turns[i]]
        turns[i] += choice * edges.shape[1]
    return stream


@kernel(**_INNER | {"forceinline": False})  # within its caller it would run short of registers
def _apply(
    tables: Tables, turns: np.ndarray, places: np.ndarray, before: np.ndarray, after: np.ndarray
) -> None:
    """Look these rules up in one cell, one after another."""
    for i in range(len(turns)):
        rule = tables.rules[turns[i]]
        entry = rule[_TABLE] + _three_inputs(before, rule, 0)
        for k in range(3, TABLE_INPUTS, 3):
            if len(rule) == _INPUTS + 3 or k >= rule[_WIDTH]:  # the first is tested just once
                break
            entry += _three_inputs(before, rule, k)
        else:  # a rule that is wider still has so many parts, and its table names the first
            for part in range(rule[_WIDTH] - TABLE_INPUTS):
                own = tables.rules[np.uint64(rule[_TABLE] + part)]
                entry = own[_TABLE] + _three_inputs(before, own, 0)
                before[own[_GENE]] = tables.values[entry]
        after[places[rule[_GENE]]] = tables.values[entry]


@kernel(**_INNER)
def _three_inputs(cell: np.ndarray, rule: np.ndarray, first: int) -> np.uint64:
    """Their share of a table's entry. An unsigned index spares the test for a negative one."""
    share = 0
    for i in range(first, first + 3):
        share += cell[rule[np.uint64(_INPUTS + i)]] << i
    return np.uint64(share)


@kernel(**_INNER)
def _run(code: np.ndarray, rows: np.ndarray, size: int, stream: Stream) -> Stream:
    """Run code that may have coins. The gates between them have a tighter loop of their own."""
    i = _gates(code, rows, 0)
    while i < len(code):
        stream = _coin(rows, code[i, 0], code[i, 2] << 1, stream, (size + 63) >> 6)
        i = _gates(code, rows, i + 1)
    return stream


@kernel(**_INNER)
def _gates(code: np.ndarray, rows: np.ndarray, first: int) -> int:
    """Run the code up to its next coin, and say where that stands."""
    for i in range(max(first, 0), len(code)):
        if code[i, 1] < 0:
            return i
        _choose(rows, code[i, 0], code[i, 1], code[i, 2], code[i, 3])
    return len(code)


# Rows are spelt out for the compiler, which would not use vector instructions for so short a loop.


@_intrinsic
def _choose(_: Any, rows: Any, target: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """One gate of :meth:`Circuit.code`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> None:
        def operand(place: Any) -> Any:
            sign = builder.ashr(place, _WORD(63))
            bits = builder.load(row(builder.xor(place, sign)), align=8)
            return builder.xor(bits, _spread(builder, sign))

        row = partial(_row, builder, context.make_array(rows)(context, builder, given[0]))
        on, then, otherwise = builder.load(row(given[2]), align=8), *map(operand, given[3:])
        bits = builder.or_(builder.and_(on, then), builder.and_(builder.not_(on), otherwise))
        builder.store(bits, row(given[1]), align=8)

    return types.void(rows, *[types.int64] * 4), generate


@_intrinsic
def _coin(_: Any, rows: Any, target: Any, digits: Any, stream: Any, n_words: Any) -> Any:
    """Go through a chance's binary digits: the undecided cells that draw a 1 take the digit."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> Any:
        row = partial(_row, builder, context.make_array(rows)(context, builder, given[0]))
        first = _ROW(None), builder.load(row(_WORD(USED_ROW * WORDS)), align=8), *given[2:4]
        variables = [cgutils.alloca_once_value(builder, value) for value in first]
        builder.branch(loop := builder.append_basic_block())
        builder.position_at_end(loop)
        heads, undecided, digits, stream = map(builder.load, variables)
        ahead = _ROW([int(_GOLDEN) * (w + 1) % 2**64 for w in range(WORDS)])
        drawn = _scrambled(builder, builder.add(_spread(builder, stream), ahead))
        digit = _spread(builder, builder.ashr(digits, _WORD(63)))
        heads = builder.or_(heads, builder.and_(builder.and_(undecided, drawn), digit))
        undecided = builder.and_(undecided, builder.not_(drawn))
        digits = builder.shl(digits, _WORD(1))
        stream = builder.add(stream, builder.mul(given[4], _WORD(int(_GOLDEN))))
        for value, variable in zip((heads, undecided, digits, stream), variables, strict=True):
            builder.store(value, variable)
        left = builder.icmp_unsigned("!=", undecided, _ROW(None))
        more = (cgutils.is_true(builder, x) for x in (builder.bitcast(left, ir.IntType(8)), digits))
        builder.cbranch(builder.and_(*more), loop, done := builder.append_basic_block())
        builder.position_at_end(done)
        builder.store(heads, row(given[1]), align=8)
        return stream

    return types.uint64(rows, types.int64, types.int64, types.uint64, types.int64), generate


@_intrinsic
def _random_bits(_: Any, stream: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, given: _scrambled(builder, given[0])


def _scrambled(builder: ir.IRBuilder, bits: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood 2014), whose stream moves on by adding ``_GOLDEN``."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = builder.xor(bits, builder.lshr(bits, bits.type(shift)))
        bits = builder.mul(bits, bits.type(factor))
    return bits


def _spread(builder: ir.IRBuilder, word: Any) -> Any:
    first = builder.insert_element(_ROW(None), word, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORDS)(None))


def _row(builder: ir.IRBuilder, table: Any, place: Any) -> Any:
    return builder.bitcast(builder.gep(table.data, [place]), _ROW.as_pointer())


@kernel(**_INNER)
def _uniform(stream: Stream) -> float:
    return (np.int64(_random_bits(stream) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel(**_INNER)
def _draw_marks(noise: Noise, block: _Block, size: int, stream: Stream) -> tuple[int, Stream]:
    """List the marks of one update of a block, and note the cells that have any."""
    _choose(block.rows, MARKED_ROW * WORDS, 0, 0, 0)
    shift = 0  # the cells of a gene take up the next power of two of places
    while (1 << shift) < size:
        shift += 1
    n_marks, place, end = 0, -1, len(noise.acceptance) << shift
    while True:
        place, stream = _next_mark(noise, place, end, shift, stream)
        if place == end:
            return n_marks, stream
        cell = place & ((1 << shift) - 1)
        block.rows[MARKED_ROW, cell >> 6] |= _ONE << np.uint64(cell & 63)
        block.marks[n_marks] = (FIRST_GENE_ROW + (place >> shift)) * CELLS + cell
        n_marks += 1


@kernel(**_INNER)
def _next_mark(noise: Noise, place: int, end: int, shift: int, stream: Stream) -> Any:
    """Marks are rare, so draw the gap to the next and not a coin for each place on the way."""
    while True:
        stream += _GOLDEN
        place += 1 + int(min(-np.log(_uniform(stream)) * noise.mean_gap, 1e18))
        if place >= end:
            return end, stream
        stream += _GOLDEN
        gene, n = place >> shift, len(noise.acceptance)
        if _uniform(stream) < noise.acceptance[gene if gene < n else gene % n]:
            return place, stream


@kernel(**_INNER)
def _look_up(how: Decision, block: _Block, chosen: np.ndarray, size: int, stream: Stream) -> Stream:
    """Number each cell's state, and write the table's action for it into the chosen rows."""
    (_, read_rows, place_values, actions, edges), rows, states = how, block.rows, block.spare
    for w in range((size + 63) // 64):
        for bit in range(64):
            states[bit] = 0
        for i in range(len(read_rows)):
            word, value = np.int64(rows[read_rows[i], w]), place_values[i]
            for bit in range(64):
                states[bit] += value * ((word >> bit) & 1)
        for bit in range(min(64, size - 64 * w)):
            entry = states[bit]
            if len(edges):
                stream += _GOLDEN
                draw, entry = _uniform(stream), 0
                for column in range(edges.shape[1]):
                    entry += draw >= edges[states[bit], column]
            states[bit] = actions[entry]
        for j in range(len(chosen)):
            word = np.int64(0)
            for bit in range(64):
                word |= ((states[bit] >> j) & 1) << bit
            chosen[-1 - j, w] = word
    return stream


@kernel(**_INNER)
def _count(
    counted: np.ndarray, rows: np.ndarray, n_words: int, weight: float, totals: np.ndarray, at: int
) -> None:
    for i, row in enumerate(counted):
        for w in range(n_words):
            word, first = np.int64(rows[row, w]), np.uint64(at + 64 * w)
            for bit in range(64 if word else 0):
                totals[i, first + np.uint64(bit)] += weight if (word >> bit) & 1 else 0.0


@kernel(**_INNER)
def _spell(rows: np.ndarray, block: int, values: np.ndarray, t: int, spare: np.ndarray) -> None:
    """Write a block's rows out as values of 0 and 1, which go by cell, time and row."""
    for first in range(block * CELLS, min((block + 1) * CELLS, len(values)), 64):
        for row in range(values.shape[2]):
            spare[row] = rows[row, first // 64 % WORDS]
        for bit in range(min(64, len(values) - first)):
            own = values[first + bit, t]
            for row in range(len(own)):
                own[row] = (spare[row] >> bit) & 1


@kernel(**_INNER)
def _copy(source: np.ndarray, target: np.ndarray, n_rows: int) -> None:
    for row in range(n_rows):
        for w in range(WORDS):
            target[row, w] = source[row, w]


@kernel()
def pack(values: np.ndarray, blocks: np.ndarray, first_row: int) -> None:
    """Write values of 0 and 1, with a row a cell, into the blocks' rows from ``first_row`` on."""
    for first in range(0, len(values), 64):
        for column in range(values.shape[1]):
            word = np.int64(0)
            for bit in range(min(64, len(values) - first)):
                word |= np.int64(values[first + bit, column]) << bit
            blocks[first // CELLS, first_row + column, first // 64 % WORDS] = word


@kernel()
def read(
    blocks: np.ndarray, streams: np.ndarray, code: np.ndarray, rows: tuple[int, int], n_cells: int
) -> np.ndarray:
    """A range of rows as values of 0 and 1 with a row a cell, after some code has run on a copy."""
    copy, n_rows = _rows(rows[1], (code,)), rows[1] - rows[0]
    values, spare = np.empty((n_cells, 1, n_rows), np.uint8), np.empty(n_rows, np.int64)
    for block in range(len(blocks)):
        _copy(blocks[block], copy, min(rows[1], blocks.shape[1]))
        streams[block, 1] = _run(code, copy, CELLS, streams[block, 1])
        _spell(copy[rows[0] :], block, values, 0, spare)
    return values.reshape(n_cells, n_rows)


@kernel()
def count_bits(history: np.ndarray, n_cells: int) -> np.ndarray:
    """For each row and cell of a history, the number of times at which its bit was on."""
    n_times, n_rows, n_words = history.shape
    totals, rows = np.zeros((n_rows, 64 * n_words)), np.arange(n_rows)
    for t in range(n_times):
        _count(rows, history[t], n_words, 1.0, totals, 0)
    return totals[:, :n_cells]
