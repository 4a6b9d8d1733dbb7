from itertools import combinations, product
from math import perm

import numpy as np
import pytest
from learning_cases import misread
from scipy.stats import poisson

import pbnlib as pbn
from pbnlib.learning import rule_sampling
from pbnlib.learning.gibbs_moves import SURE, UNDEALT, Rules, draw_path
from pbnlib.learning.rule_sampling import Record, Sampler


def record_of(data):
    columns = np.full(len(data.states), -1)
    columns[data.origins] = 0
    twins = np.arange(2 ** len(data.genes), dtype=np.uint32)[None]
    return Record(data.indices.astype(np.int64), columns, twins)


def test_inputs_are_drawn_from_the_posterior_over_all_truth_tables():
    rng, slip = np.random.default_rng(0), 0.2
    courses = rng.integers(2, size=(9, 2, 3))
    courses[:7, 1, 2] = courses[:7, 0, 0]
    data = pbn.Trajectories(courses, list("ABC"))
    exact = np.zeros(8)
    for inputs in (list(genes) for d in range(4) for genes in combinations(range(3), d)):
        rows = courses[:, 0, inputs] @ 2 ** np.arange(len(inputs))
        tables = np.array(list(product([0, 1], repeat=2 ** len(inputs))))
        fit = np.where(tables[:, rows] == courses[:, 1, 2], 1 - slip, slip).prod(axis=1).mean()
        prior = rule_sampling.MEAN_INPUTS ** len(inputs) / perm(3, len(inputs))
        exact[sum(4 >> gene for gene in inputs)] = prior * fit

    sampler = Sampler(record_of(data), data.genes, 1, "after", rng)
    sampler.path, sampler.slip, seen = record_of(data), np.full(3, slip), np.zeros(8)
    sampler.rules.counts[:] = 0
    for _ in range(5_000):
        sampler._draw_inputs(0.0)
        seen[sampler.rules.inputs[0, 0]] += 1
    np.testing.assert_allclose(seen / seen.sum(), exact / exact.sum(), atol=0.03)


@pytest.mark.parametrize("noise", ["instead", "after"])
def test_true_states_are_drawn_from_their_posterior_under_known_rules(noise):
    p, wrong = np.array([0.05, 0.2]), np.array([0.3, 0.1])
    net = pbn.PBN.from_rules({"A": "B", "B": "A | B"}, perturbation=p.tolist(), noise=noise)
    readings, P = np.array([0, 1, 0]), pbn.transition_matrix(net)
    errors = pbn.state_bits(readings[:, None] ^ np.arange(4), 2)
    exact = np.einsum("a,b,c,ab,bc->abc", *np.where(errors, wrong, 1 - wrong).prod(axis=2), P, P)

    counts = np.zeros((1, 2, 4, 2), np.int32)
    for x, y in enumerate([0, 3, 1, 3]):
        counts[0, 0, x, y & 1] = counts[0, 1, x, y >> 1] = 1_000
    rules = Rules(np.full((1, 2), 3), counts, np.array([1_000, 0]))
    p, wrong = p[::-1].copy(), wrong[::-1].copy()
    slip, instead = (p, 0 * p) if noise == "after" else (1e-9 * p, p)
    chances = np.where(np.arange(-SURE, SURE + 1) > 0, 1 - slip[:, None], slip[:, None])
    path = Record(readings.copy(), np.array([0, 0, -1]), np.arange(4, dtype=np.uint32)[None])
    contexts, rng, seen = np.full(3, UNDEALT), np.random.default_rng(0), np.zeros((4, 4, 4))
    for _ in range(20_000):
        draw_path(np.arange(3), readings, *path, contexts, rules, 0.0, chances, instead, wrong, rng)
        seen[tuple(path.states)] += 1
    np.testing.assert_allclose(seen / seen.sum(), exact / exact.sum(), atol=0.025)


@pytest.mark.parametrize("noise", ["instead", "after"])
@pytest.mark.parametrize(("n_contexts", "wrong"), [(1, 0.0), (1, 0.04), (3, 0.02)])
def test_the_network_and_both_rates_are_recovered(noise, n_contexts, wrong):
    net = pbn.random_pbn(7, n_contexts, 2, 0.03, rng=1, noise=noise)
    data = misread(pbn.simulate(net, 2_500, rng=0), wrong)
    draws = rule_sampling.draw_networks(record_of(data), data.genes, np.random.default_rng(0))
    drawn = draws.networks[-8:]
    assert {one.noise for one in drawn} == {noise}
    assert np.mean([one.perturbations for one in drawn]) == pytest.approx(0.03, abs=0.005)
    assert draws.misreading == pytest.approx(wrong, abs=0.008)  # one draw
    mean = np.mean([pbn.transition_matrix(one) for one in drawn], axis=0)
    assert np.minimum(mean, pbn.transition_matrix(net)).sum(axis=1).mean() > 0.85


@pytest.mark.parametrize("events", [[30, 33, 27, 31], [4, 60, 15, 0]])
def test_rates_are_drawn_from_their_posterior_given_the_mean(events):
    events, n_steps, rng = np.array(events), 3_000, np.random.default_rng(0)
    shapes, mean = rule_sampling.SHAPES, (events.sum() + 1) / (4 * n_steps + 21)
    # Weigh draws from the prior by their likelihood, gene by gene.
    rates = rng.gamma(shapes[:, None, None], mean / shapes[:, None, None], (len(shapes), 50_000, 1))
    weights = poisson.pmf(events, rates * n_steps) + 1e-300
    means = (weights * rates).sum(axis=1) / weights.sum(axis=1)
    exact = np.average(means, axis=0, weights=weights.mean(axis=1).prod(axis=1))
    drawn = [rule_sampling.draw_rates(events, n_steps, shapes, rng) for _ in range(3_000)]
    np.testing.assert_allclose(np.mean(drawn, axis=0), exact, rtol=0.06)


def test_a_drawn_path_has_as_few_wrong_states_as_one_from_the_exact_posterior():
    net, wrong = pbn.wnt5a_network(), 0.05
    course = pbn.simulate(net, 1_500, rng=0)
    record, P = record_of(misread(course, wrong)), pbn.transition_matrix(net)
    seen = (wrong / (1 - wrong)) ** np.bitwise_count(record.states[:, None] ^ np.arange(1024))
    forward, backward = seen.copy(), np.ones_like(seen)
    for t in range(1, len(seen)):
        forward[t] *= forward[t - 1] @ P / forward[t - 1].sum()
        backward[-1 - t] = P @ (seen[-t] * backward[-t]) / (seen[-t] @ backward[-t])
    posterior = forward * backward
    expected = 1 - posterior[np.arange(len(seen)), course.indices] / posterior.sum(axis=1)

    rng = np.random.default_rng(0)
    paths = [Sampler(record, net.genes, 1, "instead", rng).path.states for _ in range(8)]
    # It also has the rules to learn. One state at a time, it makes 1.3 times as many errors.
    assert np.mean(paths != course.indices) < 1.2 * expected.mean()
