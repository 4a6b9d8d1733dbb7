import subprocess
import sys

import brute_force as slow
import numpy as np
import pytest
from brute_force import draw_model, draw_task, seeds
from hypothesis import given, settings

import pbnlib as pbn


@settings(max_examples=100)
@given(seeds)
@pytest.mark.parametrize("kind", [{}, {"ps": [1e-5], "qs": [1.0, 1e-5]}])
def test_optimal_policy_matches_brute_force(kind, seed):
    model = draw_model(seed, **kind)
    net, task = model.network(), draw_task(model, seed)
    actions, q = slow.q_factors(model, task)
    best, mdp = pbn.optimal_policy(net, task), pbn.control_problem(net, task)
    np.testing.assert_allclose(best.values, q.min(axis=1), atol=2e-8)
    np.testing.assert_allclose(mdp.q_factors(best.values), q, atol=2e-8)
    np.testing.assert_allclose(pbn.policy_iteration(mdp).values, q.min(axis=1), atol=2e-6)
    for chosen, row in zip(best.actions, q, strict=True):
        assert chosen in {slow.first_best(actions, row, m) for m in (1e-12, 1e-9, 1e-8, 1e-7)}


@settings(max_examples=150)
@given(seeds)
def test_mfpt_policy_matches_brute_force(seed):
    model = draw_model(seed, qs=[1.0, 0.3])
    task, matrix, bad = draw_task(model, seed), model.matrix(), model.first_gene_on()
    size = len(model.states)
    ahead = {
        side: 1 + (matrix * np.where(matrix > 0, slow.hitting_times(matrix, bad != side), 0)).sum(1)
        for side in (False, True)
    }
    mass = (np.repeat(model.weights, size) if model.layers > 1 else np.ones(size)) @ slow.limit(
        matrix
    )
    got = pbn.mfpt_policy(model.network(), task, start="uniform").actions
    actions = task.actions.tolist()
    for x in range(size):
        shares = (
            np.where(mass[x::size] > 1e-30, mass[x::size], 0) if model.layers > 1 else np.ones(1)
        )
        shares = shares if shares.any() else np.array(model.weights)
        times = [ahead[bad[x]][model.twins(task, u)[x::size]][shares > 0] for u in actions]
        means = np.minimum([np.average(t, weights=shares[shares > 0]) for t in times], 1e300)
        losses = means if bad[x] else -means
        assert got[x] == slow.first_best(actions, losses, 1e-10 * abs(losses.min()))


def test_general_cost():
    model = draw_model(5, n=3, ps=[0.05], qs=[1.0])
    task = pbn.Task("g0", ["g1", "g2"], discount=0.8)
    g = np.random.default_rng(0).random((8, 4, 8))
    moves, values = np.array([model.under(task, [u] * 8) for u in range(4)]), np.zeros(8)
    for _ in range(200):
        values = np.einsum("uxy,xuy->xu", moves, g + 0.8 * values).min(axis=1)
    for cost in (g, lambda x, u, y: g[x, u, y]):
        np.testing.assert_allclose(pbn.optimal_policy(model.network(), task, cost).values, values)


def test_an_infinite_cost_forbids_only_the_actions_that_may_incur_it():
    model = draw_model(5, n=3, ps=[0.0], qs=[1.0])
    task = pbn.Task("g0", ["g1", "g2"], discount=0.8)
    moves = np.array([model.under(task, [u] * 8) for u in range(4)])
    g = np.random.default_rng(0).random((8, 4, 8))
    g[::2, 1:] = g[moves.swapaxes(0, 1) == 0] = np.inf
    values = np.zeros(8)
    for _ in range(200):
        values = np.einsum("uxy,xuy->xu", moves, np.minimum(g, 1e9) + 0.8 * values).min(axis=1)
    policy = pbn.optimal_policy(model.network(), task, g)
    np.testing.assert_allclose(policy.values, values)
    assert policy.actions[1::2].any() and not policy.actions[::2].any()
    g[2] = np.inf
    for cost, cause in ((g, "forbidden in state 2"), (-g, "finite"), (np.nan, "finite")):
        with pytest.raises(ValueError, match=cause):
            pbn.control_problem(model.network(), task, cost)


@pytest.mark.parametrize("solve", [pbn.optimal_policy, pbn.mfpt_policy])
@pytest.mark.parametrize(("undesirable", "mass", "shift"), [("0", 0, np.nan), ("1", 1, 0)])
def test_an_empty_or_full_undesirable_set_needs_no_treatment(solve, undesirable, mass, shift):
    net, task = pbn.three_gene_pbn(), pbn.Task(undesirable, "C")
    score = pbn.evaluate(net, task, solve(net, task))
    got = [score.undesirable_mass, score.shift, score.treatment_rate]
    np.testing.assert_allclose(got, [mass, shift, 0], atol=1e-12)


def test_a_gene_that_nothing_reads_is_never_treated_even_for_free():
    net = pbn.PBN.from_rules({"A": "B", "B": "A", "idle": "A"}, perturbation=0.01)
    task = pbn.Task("A", "idle", control_cost=0)
    assert not pbn.optimal_policy(net, task).actions.any()
    assert not pbn.mfpt_policy(net, task).actions.any()


def test_the_threshold_is_a_number_of_steps():
    net, task = pbn.three_gene_pbn(), pbn.Task("A", "C")
    times = slow.hitting_times(pbn.transition_matrix(net), np.arange(8) < 4)
    gain = times[0b110] - times[0b111]
    assert pbn.mfpt_policy(net, task, threshold=gain - 0.01).actions[0b110] == 1
    assert pbn.mfpt_policy(net, task, threshold=gain + 0.01).actions[0b110] == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_24_genes_fit_in_4_gib():
    script = """
import pathlib, re, numpy as np, pbnlib as pbn
net = pbn.random_pbn(24, 4, perturbation=0.01, rng=0)
best, mass = pbn.optimal_policy(net, pbn.Task("x1", "x2")), pbn.steady_state(net)
seen = pbn.simulate(net, 300_000, rng=0).states[:, 0].mean()
assert best.actions.any() and abs(mass[2**23:].sum() - seen) < 0.01
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 4 * 2**20
