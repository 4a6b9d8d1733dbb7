"""Asynchronous update, weighted rules and frozen genes, against matrices built in other ways."""

import dataclasses
from functools import reduce

import brute_force as slow
import numpy as np
import pytest
from brute_force import draw_model, seeds
from hypothesis import given, settings
from scipy.sparse import csgraph

import pbnlib as pbn
from pbnlib.dynamics.rule_map import Space, rule_map
from pbnlib.solvers import graphs, markov
from pbnlib.solvers.chains import ControlledChain


def one_gene_at_a_time(model):
    """The asynchronous matrix, from n synchronous models that each update one gene."""
    n = len(model.p)
    keep = [[([x[g] for x in model.states], 1.0)] for g in range(n)]

    def updating(g):
        tables = [[*keep[:g], context[g], *keep[g + 1 :]] for context in model.tables]
        spread = {"p": [p / n for p in model.p], "q": 1 - (1 - model.q) ** (1 / n)}
        return dataclasses.replace(model, tables=tables, **spread).matrix()

    return np.linalg.matrix_power(sum(map(updating, range(n))) / n, n)


def assert_long_run(chain, matrix, start):
    expected = start @ slow.limit(matrix)
    np.testing.assert_allclose(markov.long_run(chain, start)[0], expected, atol=2e-8)


@settings(max_examples=40)
@given(seeds)
def test_asynchronous_chain_matches_brute_force(seed):
    model, rng = draw_model(seed), np.random.default_rng(seed)
    net, matrix = model.network().replace(update="asynchronous"), one_gene_at_a_time(model)
    by_events = dataclasses.replace(model, update="asynchronous").matrix()
    np.testing.assert_allclose(matrix, by_events, atol=1e-14)
    chain, v = pbn.transition_operator(net), rng.dirichlet(np.ones(len(matrix)))
    np.testing.assert_allclose(pbn.transition_matrix(net), matrix, rtol=1e-11, atol=1e-15)
    np.testing.assert_allclose(v @ chain, v @ matrix, atol=1e-14)
    assert_long_run(chain, matrix, v)
    target = rng.random(len(matrix)) < 0.25
    expected = slow.hitting_times(matrix, target)
    np.testing.assert_allclose(pbn.hitting_times(chain, target), expected, rtol=2e-8)
    rows = np.arange(len(matrix)) ^ rng.integers(2, size=len(matrix))
    assert_long_run(ControlledChain(chain, rows), matrix[rows], v)


@pytest.mark.parametrize("noise", ["instead", "after"])
def test_asynchronous_products_match_a_context_for_each_gene(noise):
    net = pbn.random_pbn(12, 1, n_rules=2, perturbation=0.01, noise=noise, rng=0)
    contexts = [{g: g for g in net.genes} | {gene: rule} for gene, rule in net.rules().items()]
    expected = pbn.transition_operator(
        pbn.PBN.from_rules(contexts, perturbation=0.01 / 12, noise=noise)
    )
    got = pbn.transition_operator(net.replace(update="asynchronous"))
    v = np.random.default_rng(0).random(2**12)
    np.testing.assert_allclose(got @ v, expected**12 @ v, rtol=1e-12)
    np.testing.assert_allclose(v @ got, v @ expected**12, rtol=1e-12)
    rules = rule_map(net.replace(update="asynchronous"), Space(net.genes)).matrix()
    np.testing.assert_allclose(rules @ v, pbn.transition_operator(pbn.PBN.from_rules(contexts)) @ v)


@settings(max_examples=100)
@given(seeds)
def test_searches_on_words_of_flips_match_those_on_a_matrix(seed):
    rng, x = np.random.default_rng(seed), np.arange(64)
    edges = rng.random((64, 7)) < rng.choice([0.1, 0.25, 0.4])
    bits = np.array([1, 2, 4, 8, 16, 32, graphs.STAY])
    edges[~edges.any(axis=1), -1] = True
    matrix = np.zeros((64, 64))
    matrix[x[:, None], x[:, None] ^ (bits % 64)] = edges
    flips = (edges @ bits).astype(np.uint32)
    leads = np.isfinite(csgraph.shortest_path(matrix))
    closed = (leads <= leads.T).all(axis=1)
    classes = graphs.closed_classes_of_flips(flips)
    assert np.array_equal(classes >= 0, closed)
    assert np.array_equal(classes[closed, None] == classes[closed], leads[closed][:, closed])
    fates = [set(classes[closed & row]) for row in leads]
    expected = [fate.pop() if len(fate) == 1 else graphs.SEVERAL for fate in fates]
    assert graphs.spread_back(flips, classes).tolist() == expected


def test_weighted_rules_in_two_draws_match_the_product_of_the_genes_chances():
    net = pbn.random_pbn(9, 1, n_rules=3, rng=0)
    on = [sum(w * pbn.holds(rule, net.genes) for rule, w in own) for own in net.rules().values()]
    matrix = np.array([reduce(np.kron, [[1 - p, p] for p in row]) for row in np.transpose(on)])
    chain, v = pbn.transition_operator(net), np.random.default_rng(0).random(512)
    assert chain.rules.layers[0][0][0].width < 512
    np.testing.assert_allclose(chain @ v, matrix @ v)
    np.testing.assert_allclose(v @ chain, v @ matrix, atol=1e-13)
    np.testing.assert_allclose(chain.rules.matrix().toarray(), matrix, atol=1e-15)


def with_frozen_genes(seed):
    """Four ordinary genes, two inputs and a fixed gene, in a random order."""
    rng = np.random.default_rng(seed)
    plain = pbn.random_pbn(7, rng.integers(1, 3), 2, rng=seed, n_rules=rng.integers(1, 3))
    fixed, *inputs = rng.permutation(plain.genes)[:3].tolist()
    net = pbn.PBN.from_rules(
        [plain.rules(c) | dict.fromkeys(inputs) for c in range(plain.n_contexts)],
        switching=rng.choice([1, 0.2]),
        perturbation=rng.choice([0, 0.02, 0.02]),
        noise=str(rng.choice(["instead", "after"])),
        update=str(rng.choice(["synchronous", "asynchronous"])),
    )
    value = int(rng.integers(2))
    possible = np.tile(pbn.holds(fixed, net.genes) == value, net.n_layers)
    return net.fix({fixed: value}), possible, rng


@settings(max_examples=20)
@given(seeds)
def test_leaving_out_frozen_genes_changes_no_answer(seed):
    net, possible, rng = with_frozen_genes(seed)
    chain, matrix = pbn.transition_operator(net), pbn.transition_matrix(net)
    start = np.zeros(len(matrix))
    start[rng.choice(np.flatnonzero(possible), 2, replace=False)] = 0.3, 0.7
    assert_long_run(chain, matrix, start)
    target = rng.random(len(matrix)) < 0.04
    expected = slow.hitting_times(matrix, target)[possible]
    np.testing.assert_allclose(pbn.hitting_times(chain, target)[possible], expected, rtol=2e-8)

    task = pbn.Task(net.genes[0], rng.permutation(net.candidates())[:2].tolist())
    mdp = pbn.control_problem(net, task)
    actions = rng.integers(4, size=len(matrix)) * (rng.random(len(matrix)) < rng.choice([0.03, 1]))
    matrix = mdp.chain.dense()
    assert_long_run(mdp.under(actions), matrix[mdp.rows[actions, range(len(start))]], start)
    best = pbn.value_iteration(mdp)
    q = (matrix @ (mdp.arrival_costs + mdp.discount * best.values))[mdp.rows] + mdp.costs
    np.testing.assert_allclose(best.values[possible], q.min(axis=0)[possible], atol=1e-8)


def test_frozen_genes_cost_no_search_and_no_table_of_all_states(monkeypatch):
    rules = pbn.random_pbn(10, 1, rng=0).rules() | {"x9": None, "x10": None}
    net = pbn.PBN.from_rules(rules, perturbation=0.01).knock_out("x5")
    chain, start = pbn.transition_operator(net), dict.fromkeys(net.genes, 0)
    monkeypatch.setattr(type(chain), "routes", None)
    for control, size in [("x2", 2**7), ("x9", 2**7)]:
        task = pbn.Task("x1", control)
        pbn.evaluate(net, task, pbn.rule_policy(task, "x1"), start=start)
        assert chain._latest_part.shape == (size, size)
    pbn.first_passage_times(net, "x1")
    pbn.optimal_policy(net, task)
    assert "rules" not in vars(chain)


@pytest.mark.parametrize("update", ["synchronous", "asynchronous"])
@pytest.mark.parametrize("noise", ["instead", "after"])
def test_dropped_genes_still_stall_the_rules(update, noise):
    rules = {"A": "!B", "B": "A", "C": "A & C", "D": "C"}
    net = pbn.PBN.from_rules(rules, perturbation=[0.1, 0, 0.2, 0.3], noise=noise, update=update)
    whole = pbn.transition_matrix(net).reshape(4, 4, 4, 4).sum(axis=3)[:, 0]
    np.testing.assert_allclose(pbn.transition_matrix(net.reduced("A")), whole, atol=1e-15)
    np.testing.assert_allclose(pbn.steady_state(net.reduced("A")), slow.limit(whole)[0])
