import numpy as np
import pandas as pd
import pytest

import pbnlib as pbn
from pbnlib.inference.rule_search import settle


@pytest.mark.parametrize("seed", range(5))
def test_the_attractors_are_exactly_those_prescribed(seed):
    points = sorted(np.random.default_rng(seed).choice(256, 2, replace=False))
    genes = list("ABCDEFGH")
    net = pbn.network_with_attractors(pbn.state_bits(points, 8), genes, max_transient=9, rng=seed)
    ends = pbn.simulate(net, 9, start=pbn.state_bits(range(256), 8), n_trajectories=256)
    assert [a.states for a in pbn.attractors(net)] == [(x,) for x in points]
    assert set(ends.indices[9::10]) == set(points)


def test_fixed_points_that_differ_in_one_gene_are_impossible():
    with pytest.raises(ValueError, match="determine 'C'"):
        pbn.network_with_attractors([[0, 0, 0], [0, 0, 1]], list("ABC"), 2)


def test_inference_recovers_the_frequencies_of_two_profiles():
    profiles = pd.DataFrame([[1, 1, 0, 0, 1]] * 3 + [[0, 0, 1, 1, 0]], columns=list("ABCDE"))
    mass = pbn.steady_state(pbn.infer_from_attractors(profiles, 3, n_candidates=20, rng=0))
    assert mass[[0b11001, 0b00110]] == pytest.approx([0.75, 0.25], abs=0.1)


def sampled(seed, n_samples=200):
    """Snapshots of a known six-gene PBN, and its steady state."""
    points = pbn.state_bits([0b110010, 0b001101, 0b100111], 6)
    parts = [pbn.network_with_attractors(points, list("ABCDEF"), rng=(seed, c)) for c in range(3)]
    truth = pbn.steady_state(pbn.PBN.from_rules([net.rules() for net in parts], None, 1, 0.01))
    states = np.random.default_rng(seed).choice(64, n_samples, p=truth)
    return pd.DataFrame(pbn.state_bits(states, 6), columns=list("ABCDEF")), truth


@pytest.mark.parametrize("seed", range(3))
def test_annealing_comes_closer_than_the_greedy_choice_to_a_known_steady_state(seed):
    profiles, truth = sampled(seed)
    greedy, annealed = (
        pbn.steady_state(pbn.infer_from_attractors(profiles, 3, 3, 0.01, 6, 4, seed, n_moves=moves))
        for moves in (0, 5_000)
    )
    assert np.abs(annealed - truth).sum() / 2 < min(0.2, np.abs(greedy - truth).sum() / 2)


@pytest.mark.parametrize("n_inputs", [2, 3])
def test_annealing_keeps_every_promise_about_the_contexts(n_inputs):
    profiles, _ = sampled(0)
    shared = profiles.drop_duplicates().tail(1)
    net = pbn.infer_from_attractors(
        profiles, 4, n_inputs, 0.02, 4, 3, 0, n_moves=3_000, shared=shared.iloc[:, ::-1]
    )
    for c, context in enumerate(net.contexts):
        found = {a.states for a in pbn.attractors(net.context(c))}
        assert (pbn.state_index(shared)[0],) in found and len(found) <= 3
        assert found <= {(x,) for x in pbn.state_index(profiles)}
        for gene, [(rule, _)] in zip(net.genes, context, strict=True):
            assert gene not in rule.inputs and len(rule.inputs) <= n_inputs


@pytest.mark.parametrize("p", [1e-3, 0.05, 0.6])
def test_the_searchs_own_solver_agrees_with_a_dense_one(p):
    net = pbn.random_pbn(5, 3, 2, perturbation=0, rng=0).replace(weights=[1 / 3] * 3)
    nexts = np.column_stack([pbn.transition_matrix(net.context(c)).argmax(1) for c in range(3)])
    matrix = pbn.transition_matrix(net.replace(perturbation=p, switching=1, noise="instead"))
    mass = np.full(32, 1 / 32)
    settle(nexts, p, mass, 1e-9)
    assert mass == pytest.approx(np.linalg.matrix_power(matrix, 2**20)[0], abs=1e-7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shared": [[1] * 10]}, "observed profiles"),
        ({"shared": [[1, 0]]}, "a column a gene"),
        ({"shared": pd.DataFrame([[0] * 10], columns=list("ABCDEFGHIJ"))}, "unknown gene"),
        ({"n_moves": -1}, "n_moves"),
        ({"perturbation": 0}, "above 0"),
        ({"n_inputs": 10}, "more genes"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        pbn.infer_from_attractors(pbn.melanoma_profiles(), **options)


@pytest.mark.parametrize("variant", [0, 1, 20])
def test_melanoma_contexts_rest_on_observed_profiles(variant):
    net, observed = pbn.melanoma_pbn(variant), pbn.state_index(pbn.melanoma_profiles())
    found = [a.states for c in range(10) for a in pbn.attractors(net.context(c))]
    assert all(len(states) == 1 and states[0] in observed for states in found)
