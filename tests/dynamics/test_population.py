"""Treatment and protocols in the simulators, against a calculation that lists every event."""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import pbnlib as pbn
from pbnlib.dynamics import block_code, simulation
from pbnlib.dynamics.block_code import gene_rules
from pbnlib.dynamics.blocks import CELLS
from pbnlib.dynamics.population import Population, treated
from pbnlib.model.starts import draw_cells

UPDATES = ["synchronous", "asynchronous"]
STATES = list(itertools.product((0, 1), repeat=3))
WAYS = ["successors", "gates", "tables"]


def simulate_by(way, patch):
    patch.setattr(simulation, "_MAX_TABLE", 2**20 * (way == "successors"))
    build = block_code._by_tables if way == "tables" else block_code._by_gates
    patch.setattr(block_code, "step", lambda net, n_cells: build(net))


def small_case(seed, update):
    rng = np.random.default_rng(seed)
    genes, most = ["A", "B", "C"], rng.integers(1, 3)

    def choices():
        weights = rng.dirichlet([3] * rng.integers(1, most + 1))
        return [(pbn.Rule.from_table(genes, rng.integers(2, size=8)), w) for w in weights]

    inputs = {"C": None} if rng.random() < 0.5 else {}
    contexts = [{gene: choices() for gene in genes} | inputs for _ in range(rng.integers(1, 3))]
    weights, q, p = rng.dirichlet([3] * len(contexts)), rng.choice([0.3, 1]), rng.random(3) / 3
    noise, p = str(rng.choice(["instead", "after"])), p * (rng.random() < 0.7)
    net = pbn.PBN.from_rules(contexts, weights, q, p.tolist(), noise, update)
    modes = rng.choice(["flip", "off", "on"], 2).tolist()
    return net, pbn.Task("A", rng.permutation(genes)[:2].tolist(), mode=modes), rng


def step_matrix(net, task, action):
    """Over pairs of a context and a state."""
    n_updates = 3 if net.update == "asynchronous" else 1
    turns = [[0], [1], [2]] if n_updates > 1 else [[0, 1, 2]]
    q, p = 1 - (1 - net.switching) ** (1 / n_updates), np.array(net.perturbation) / n_updates
    drugs = {
        net.genes.index(gene): mode
        for gene, mode, bit in zip(task.control, task.modes, f"{action:02b}", strict=True)
        if bit == "1"
    }
    inputs = [net.genes.index(gene) for gene in net.inputs]
    kept = [g for g in drugs if g in inputs or (n_updates > 1 and drugs[g] != "flip")]

    def shown(x, genes):
        value = {g: {"flip": 1 - x[g], "off": 0, "on": 1}[drugs[g]] for g in genes}
        return STATES.index(tuple(value.get(g, x[g]) for g in range(3)))

    def either(chances):
        return np.array([np.where(y, chances, 1 - chances).prod() for y in STATES])

    within = np.zeros((net.n_contexts, 8, 8))
    for c, context in enumerate(net.contexts):
        on = [sum(w * pbn.holds(str(rule), net.genes) for rule, w in own) for own in context]
        for (i, x), turn, marks in itertools.product(enumerate(STATES), turns, range(8)):
            acting = [] if marks and net.noise == "instead" else set(turn) - set(inputs)
            chances = np.array([on[g][shown(x, kept)] if g in acting else x[g] for g in range(3)])
            within[c, i] += either(p)[marks] * either(chances)[np.arange(8) ^ marks] / len(turns)
    switch = q * np.array(net.weights) + (1 - q) * np.eye(net.n_contexts)
    update = np.einsum("cd,dxy->cxdy", switch, within).reshape(8 * net.n_contexts, -1)
    twins = [8 * c + shown(x, set(drugs) - set(kept)) for c in range(len(switch)) for x in STATES]
    return np.linalg.matrix_power(update, n_updates)[twins]


def exact_course(net, task, shares_at, timing, n_steps):
    """For each step, the chance of each state, action in effect and next state."""
    interval, delay, misreading, duration = timing
    wrong = np.bitwise_count(np.arange(8)[:, None] ^ np.arange(8))
    reads = misreading**wrong * (1 - misreading) ** (3 - wrong)
    flips = sum(bit for bit, mode in zip((2, 1), task.modes, strict=True) if mode == "flip")
    matrix, k = cache(lambda action: step_matrix(net, task, action)), net.n_contexts
    masses = {(): np.repeat(net.weights, 8) / 8}  # by all the decisions so far
    for t in range(n_steps):
        if t % interval == 0:
            chances = np.tile(reads @ shares_at(t), (k, 1))
            masses = {
                (*past, u): mass * chances[:, u] for past, mass in masses.items() for u in range(4)
            }
        table = np.zeros((8, 4, 8))
        for past, mass in masses.items():
            due = [u for i, u in enumerate(past) if i * interval + delay <= t]
            action = due[-1] if due and t < (math.inf if duration is None else duration) else 0
            action &= ~flips if (t - delay) % interval else 3
            table[:, action] += (mass[:, None] * matrix(action)).reshape(k, 8, k, 8).sum((0, 2))
            masses[past] = mass @ matrix(action)
        yield table


def some_policy(kind, net, task, rng):
    """A policy, and for each step its chance of each action in each state."""
    tables = rng.integers(4, size=(3, 8))
    stages = [pbn.Policy(actions, net.genes, task.control, task.mode) for actions in tables]
    if kind == "lottery":
        shares = rng.dirichlet(np.ones(4), 8)
        return pbn.random_policy(task, shares, net.genes), lambda t: shares
    if kind == "schedule":
        return pbn.Schedule(stages), lambda t: np.eye(4)[tables[t] if t < 3 else [0] * 8]
    asked = pbn.function_policy(task, lambda x: tables[0][x @ [4, 2, 1]], vectorized=True)
    return asked if kind == "function" else stages[0], lambda t: np.eye(4)[tables[0]]


timings = st.just((1, 0, 0.0, None)) | st.tuples(
    st.integers(1, 3), st.integers(0, 3), st.sampled_from([0, 0.2]), st.sampled_from([None, 0, 3])
)


@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.sampled_from(UPDATES),
    st.sampled_from(["table", "lottery", "function", "schedule"]),
    timings,
    st.sampled_from(WAYS),
)
def test_frequencies_match_the_dense_calculation(seed, update, kind, timing, way):
    net, task, rng = small_case(seed, update)
    policy, shares_at = some_policy(kind, net, task, rng)
    policy, m = pbn.Protocol(policy, *timing), 20_000
    with pytest.MonkeyPatch.context() as patch:
        simulate_by(way, patch)
        cells = pbn.Simulator(net, m, seed)
        parts = [cells.run(n_steps, policy) for n_steps in (1, 3, 1)]
    before = np.hstack([part.indices[part.origins].reshape(m, -1) for part in parts])
    after = np.hstack([part.indices[part.origins + 1].reshape(m, -1) for part in parts])
    actions = np.hstack([part.actions.reshape(m, -1) for part in parts])
    for t, table in enumerate(exact_course(net, task, shares_at, timing, 5)):
        counts = np.bincount((32 * before + 8 * actions + after)[:, t], minlength=256)
        low, high = binom.interval(1 - 1e-10, m, table.ravel().clip(0, 1))
        assert ((low <= counts) & (counts <= high)).all()


def reference(update="synchronous", n_cells=8 * CELLS):
    rules, rng = {"A": "B", "B": "A | B", "C": "A"}, np.random.default_rng(0)
    net = pbn.PBN.from_rules(rules, perturbation=0.01, noise="after", update=update)
    cells = Population(net, *draw_cells(net, None, n_cells, rng), rng)
    return cells, pbn.Task("C", "B", mode="off")


@pytest.mark.parametrize(
    ("timing", "update", "expected"),
    [
        ((1, 0, 0), "synchronous", (0.01980, 0.01980)),
        ((3, 0, 0), "synchronous", (0.03780, 0.05605)),
        ((3, 1, 0.1), "synchronous", (0.05700, 0.14616)),
        ((1, 0, 0), "asynchronous", (0.02399, 0.02748)),
        ((3, 0, 0), "asynchronous", (0.03734, 0.04728)),
        ((3, 1, 0.1), "asynchronous", (0.05137, 0.14538)),
    ],
)
def test_long_run_mass_and_treatment_rate_under_a_protocol(timing, update, expected):
    cells, task = reference(update)
    policy = pbn.Protocol(pbn.rule_policy(task, "B"), *timing)
    cells.run(100, policy)
    totals = cells.run(3_000, policy, count=[*gene_rules("C"), treated(0)]).totals
    np.testing.assert_allclose(totals.mean(axis=1) / 3_000, expected, atol=5e-4)


@pytest.mark.parametrize("way", WAYS)
def test_one_dose_of_a_drug_that_is_an_input_does_not_cure_for_ever(way, monkeypatch):
    simulate_by(way, monkeypatch)
    net = pbn.PBN.from_rules({"Drug": None, "Tumour": "!Drug"})
    always = pbn.rule_policy(pbn.Task("Tumour", "Drug", mode="on"), "1")
    for dose in pbn.Schedule([always]), pbn.Protocol(always, duration=1):
        curve = pbn.probabilities_over_time(net, "Tumour", 3, start=[0, 1], policy=dose)
        assert curve.Tumour.tolist() == [1, 0, 1, 1]
    assert pbn.simulate(net, 2, always, start=[0, 1]).states.tolist() == [[0, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize("way", WAYS[1:])
@pytest.mark.parametrize("update", UPDATES)
def test_copies_meet_the_same_noise_under_any_policy(update, way, monkeypatch):
    simulate_by(way, monkeypatch)
    rules, rng = {"A": "!B", "B": "A", "C": "A & C"}, np.random.default_rng(0)
    net = pbn.PBN.from_rules(rules, perturbation=0.1, noise="after", update=update)
    cells, task = (
        Population(net, *draw_cells(net, None, 600, rng), rng),
        pbn.Task("C", "C", mode="on"),
    )
    kinds = [
        pbn.rule_policy(task, "A"),
        pbn.random_policy(task),
        pbn.function_policy(task, lambda x: x["A"]),
    ]
    untreated = cells.copy().run(20, record=gene_rules("AB")).history
    for policy in kinds:
        seen = cells.copy().run(20, pbn.Protocol(policy, 2, 1, 0.3), record=gene_rules("AB"))
        assert np.array_equal(seen.history, untreated)


@pytest.mark.parametrize("way", WAYS[1:])
@pytest.mark.parametrize("update", UPDATES)
def test_long_rules_weighted_rules_and_dropped_genes_follow_the_matrix(update, way, monkeypatch):
    simulate_by(way, monkeypatch)
    monkeypatch.setattr(block_code, "_MAX_ENTRIES", 500)  # so that some rules come in parts
    rng, genes = np.random.default_rng(0), list("ABCDEFGH")

    def rule():
        read = rng.permutation(genes)[: rng.integers(1, 9)].tolist()
        return pbn.Rule.from_table(read, rng.integers(2, size=2 ** len(read)))

    contexts = [
        {gene: [(rule(), w) for w in rng.dirichlet([3] * rng.integers(1, 4))] for gene in genes}
        | {"Y": "A", "Z": "Y"}
        for _ in range(2)
    ]
    net = pbn.PBN.from_rules(contexts, [0.3, 0.7], 1, 0.05, update=update).reduced("A")
    assert (net.n_genes, len(net.dropped)) == (8, 2)
    for start in (0, 77, 201):
        named = dict(zip(genes, map(int, f"{start:08b}"), strict=True))
        ends = pbn.simulate(net, 1, rng=start, start=named, n_trajectories=20_000).indices[1::2]
        chances = (pbn.transition_matrix(net)[start]).clip(0, 1)
        low, high = binom.interval(1 - 1e-9, len(ends), chances)
        counts = np.bincount(ends, minlength=256)
        assert ((low <= counts) & (counts <= high)).all()


def test_one_cell_of_a_large_network_follows_its_rules():
    rng, genes = np.random.default_rng(0), [f"x{i}" for i in range(40)]
    reads = [rng.permutation(genes)[: 1 + i // 2] for i in range(40)]  # 1 to 20 inputs
    terms = [["!" * rng.integers(2) + gene for gene in own] for own in reads]
    rules = [f"sumgt({', '.join(own)}, {(len(own) - 1) // 2})" for own in terms]
    net = pbn.PBN.from_rules(dict(zip(genes, rules, strict=True)))
    for seed in range(20):
        states = pbn.simulate(net, 5, rng=seed).states
        assert np.array_equal(states[1:].T, [pbn.holds(rule, genes, states[:-1]) for rule in rules])
    assert len(block_code.step(net, 1).tables.rules)


@pytest.mark.parametrize("noise", ["instead", "after"])
def test_every_gene_of_a_large_network_has_its_share_of_turns_and_marks(noise):
    n, p, m = 300, 0.5, 4_000
    rules = {f"x{i}": "1" for i in range(n)}
    net = pbn.PBN.from_rules(rules, perturbation=p, noise=noise, update="asynchronous")
    mark, turn = p / n, ((1 - p / n) ** n if noise == "instead" else 1) / n
    on = 0.0
    for _ in range(n):
        set_on = on + (1 - on) * turn
        flipped = on if noise == "instead" else set_on
        on = set_on + mark * (1 - 2 * flipped)
    ends = pbn.simulate(net, 1, rng=0, start=[0] * n, n_cells=m).states[1::2]
    low, high = binom.interval(1 - 1e-8, m, on)
    assert low <= ends.sum(axis=0).min() and ends.sum(axis=0).max() <= high
    assert ends.mean() == pytest.approx(on, abs=2e-3)


def test_pending_actions_stay_with_the_cells_when_they_are_joined():
    cells, task = reference(n_cells=CELLS)
    always, never = (pbn.Protocol(pbn.rule_policy(task, when), 2, 3) for when in "10")
    cells.run(2, always)
    early = cells.copy()
    cells.run(2, never)
    whole = Population.joined([early, cells], np.random.default_rng(1))
    assert np.array_equal(whole.states, np.vstack([early.states, cells.states]))
    history = whole.run(4, never, record=[treated(0)]).history[:, 0]
    assert (history[:, [0, -1]] != 0).T.tolist() == [[0, 1, 1, 0], [1, 0, 0, 0]]


def test_a_function_is_asked_once_a_reading():
    (cells, task), asked = reference(n_cells=5), Counter()

    def note(states):
        asked[cells.time] += 1
        return states[:, 1]

    policy = pbn.Protocol(pbn.function_policy(task, note, vectorized=True), 3, 4)
    for n_steps in (1, 2, 0, 5, 2):
        cells.run(n_steps, policy)
    assert asked == {0: 1, 3: 1, 6: 1, 9: 1}


@pytest.mark.parametrize("way", WAYS)
def test_a_lone_asynchronous_gene_follows_its_rule_while_it_is_forced(way, monkeypatch):
    simulate_by(way, monkeypatch)
    net = pbn.PBN.from_rules({"A": "!A"}, update="asynchronous")
    always = pbn.rule_policy(pbn.Task("A", "A", mode="off"), "1")
    assert pbn.simulate(net, 2, always, start=[0]).states.ravel().tolist() == [0, 1, 1]
