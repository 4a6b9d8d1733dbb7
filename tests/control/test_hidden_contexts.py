from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pbnlib as pbn
from pbnlib import FilterController, context_beliefs, log_likelihood

TASK = pbn.Task("A", "C")


def chance_of_step(net, context, x, y):
    """Add up every choice of rules and every set of marks that turns x into y."""
    total, p = 0.0, net.mark_probabilities
    for choice in product(*net.contexts[context]):
        output = np.array([pbn.holds(str(rule), net.genes, [x])[0] for rule, _ in choice])
        for marks in map(np.array, product([0, 1], repeat=net.n_genes)):
            source = x if net.noise == "instead" and marks.any() else output
            if np.array_equal(source ^ marks, y):
                total += np.prod([w for _, w in choice]) * np.where(marks, p, 1 - p).prod()
    return total


def brute_force(net, task, states, actions):
    """The probability of one time course together with each last context, over all paths."""
    twins = pbn.state_bits(task.twins(net.genes)[actions, pbn.state_index(states[:-1])], 3)
    contexts, q, r = range(net.n_contexts), net.switching, net.weights
    steps = [
        [chance_of_step(net, c, x, y) for c in contexts]
        for x, y in zip(twins, states[1:], strict=True)
    ]
    joint = np.zeros(net.n_contexts)
    for path in product(contexts, repeat=len(states)):
        chance = r[path[0]]
        for old, new, step in zip(path[:-1], path[1:], steps, strict=True):
            chance *= ((1 - q) * (old == new) + q * r[new]) * step[new]
        joint[path[-1]] += chance
    return joint


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    noise=st.sampled_from(["instead", "after"]),
    mode=st.sampled_from(["flip", "off", "on"]),
    n_rules=st.sampled_from([1, 2]),
    q=st.sampled_from([0, 0.3, 1]),
    p=st.sampled_from([0, 0.2, (0.3, 0, 0.1), (1, 0.2, 0.1)]),
)
def test_filter_and_likelihood_match_brute_force(seed, noise, mode, n_rules, q, p):
    net = pbn.random_pbn(3, 3, 2, p, seed, switching=q, noise=noise, n_rules=n_rules)
    net, task = net.replace(weights=(0.5, 0.3, 0.2)), pbn.Task("x1", ["x3", "x2"], mode=mode)
    data = pbn.simulate(net, 3, pbn.random_policy(task), seed, n_trajectories=2)
    states, actions = data.states.reshape(2, 4, 3), data.actions.reshape(2, 3)
    joint = np.array([brute_force(net, task, states[i], actions[i]) for i in range(2)])
    beliefs = joint / joint.sum(axis=1, keepdims=True)

    shuffled = data.reordered(["x2", "x3", "x1"])
    assert log_likelihood(net, shuffled) == pytest.approx(np.log(joint.sum(axis=1)).sum())
    assert np.allclose(context_beliefs(net, data)[[2, 5]], beliefs)
    watcher = pbn.ContextFilter(net, 2)
    for t in range(3):
        watcher.update(states[:, t], states[:, t + 1], task, actions[:, t])
    assert np.allclose(watcher.beliefs, beliefs)


def test_many_cells_match_the_transition_matrices():
    net = pbn.random_pbn(5, 2, 3, 0.1, rng=0, switching=0.5)
    cells = pbn.Simulator(net, 333, rng=0)
    x, y = cells.states, cells.step(pbn.Task("x1", "x2"), 0)
    steps = pbn.state_index(x), pbn.state_index(y)
    chances = np.array([pbn.transition_matrix(net.context(c))[steps] for c in range(2)])
    assert np.allclose(pbn.ContextFilter(net, 333).update(x, y), (chances / chances.sum(0)).T)


def test_a_large_network_does_not_underflow():
    net = pbn.random_pbn(400, 2, 1, 0.001, rng=0, switching=0.1)
    data = pbn.Trajectories([np.zeros(400), np.ones(400)], net.genes)
    assert log_likelihood(net, data) == pytest.approx(400 * np.log(0.001))


def test_an_impossible_step_is_named_and_changes_nothing():
    net = pbn.PBN.from_rules([{"A": "!A"}, {"A": "1"}], switching=0.1, perturbation=0.1)
    with pytest.raises(ValueError, match="transition 1 of time course 1 is impossible"):
        pbn.estimate_parameters(net, pbn.Trajectories([[[0], [1]], [[1], [0], [0]]], ["A"]))
    watcher = pbn.ContextFilter(net, 2)
    with pytest.raises(ValueError, match="impossible"):
        watcher.update([[1], [0]], [[1], [0]])
    assert (watcher.beliefs == 0.5).all()


@pytest.mark.parametrize("use", [pbn.estimate_parameters, pbn.log_likelihood, pbn.context_beliefs])
def test_asynchronous_data_are_not_read_as_steps_of_a_synchronous_network(use):
    net = pbn.three_gene_pbn(switching=0.1).replace(noise="after")
    data = pbn.simulate(net.replace(update="asynchronous"), 50, rng=0)
    with pytest.raises(ValueError, match="synchronous update only"):
        use(net, data)


def test_bad_input_is_refused():
    net = pbn.three_gene_pbn(switching=0.1)
    with pytest.raises(ValueError, match="a row a cell"):
        pbn.ContextFilter(net, 2).update([0, 0, 0], [0, 0, 1])
    with pytest.raises(ValueError, match="need the task"):
        pbn.ContextFilter(net).update([0, 0, 0], [0, 0, 1], actions=1)
    with pytest.raises(ValueError, match="Trajectories"):
        pbn.estimate_parameters(net, np.zeros((5, 3)))
    with pytest.raises(ValueError, match="at least one transition"):
        pbn.estimate_parameters(net, pbn.Trajectories([[0, 0, 0]], net.genes))
    with pytest.raises(ValueError, match="same genes"):
        pbn.estimate_parameters(net, pbn.Trajectories([[0], [1]], ["A"]))
    with pytest.raises(ValueError, match="each of 2 contexts"):
        FilterController(net, TASK).act([0, 0, 0], [1.0])
    with pytest.raises(pbn.TooLargeError):
        pbn.ContextFilter(net, 10**12)


@pytest.mark.parametrize(("noise", "q", "n_rules"), [("instead", 0.05, 1), ("after", 1, 2)])
def test_parameters_are_recovered(noise, q, n_rules):
    rules = pbn.random_pbn(6, 3, 2, rng=1, noise=noise, n_rules=n_rules)
    truth = rules.replace(perturbation=0.02, switching=q, weights=(0.5, 0.3, 0.2))
    data = pbn.simulate(truth, 20_000, pbn.random_policy(pbn.Task("x1", "x2")), rng=0)
    fitted = pbn.estimate_parameters(rules, data)
    assert fitted.perturbation == pytest.approx(0.02, rel=0.1)
    assert fitted.switching == pytest.approx(q, rel=0.15)
    assert fitted.weights == pytest.approx(truth.weights, abs=0.06)
    assert log_likelihood(fitted, data) >= log_likelihood(truth, data)


def test_one_context_has_the_closed_form_estimate():
    net = pbn.PBN.from_rules({"A": "A", "B": "B", "C": "C"}, perturbation=0.1).knock_out("C")
    data = pbn.simulate(net, 2_000, rng=0, start=[0, 0, 0])
    flips = (data.states[1:, :2] != data.states[:-1, :2]).mean()
    assert pbn.estimate_parameters(net, data).perturbation == pytest.approx(flips, rel=1e-4)


def test_a_certain_controller_acts_as_the_optimum():
    net, task = pbn.random_pbn(4, 3, 2, 0.01, 0, switching=0.05), pbn.Task("x1", ["x2", "x3"])
    states, beliefs = pbn.state_bits(np.arange(48) % 16, 4), np.repeat(np.eye(3), 16, axis=0)
    actions = FilterController(net, task).act(states, beliefs)
    assert np.array_equal(actions, pbn.optimal_policy(net, task).actions)


@pytest.mark.parametrize("q", [1, 0.05])
def test_a_controller_that_expects_no_memory_gets_its_exact_score(q):
    net, task = pbn.random_pbn(5, 3, 2, 0.05, 2, switching=q), pbn.Task("x1", "x2")
    exact = pbn.evaluate(net, task, pbn.optimal_policy(net.collapsed(), task))
    score = FilterController(net.collapsed(), task).score(
        net, 400, burn_in=100, rng=0, n_cells=2000
    )
    width = np.ptp(score.shift_interval)
    assert abs(score.shift - exact.shift) <= width + 1e-8
    assert width < 0.06
    assert score.treatment_rate == pytest.approx(exact.treatment_rate, abs=0.02)


def test_the_score_matches_plain_counting():
    net, task = pbn.random_pbn(5, 3, 2, 0.05, 2, switching=0.05), pbn.Task("x1", "x2")
    controller, cells = FilterController(net, task), pbn.Simulator(net, 1_000, rng=1)
    counted = np.mean([cells.states[:, 0] for _ in controller.steer(cells, 500)][100:], axis=0)
    score = controller.score(n_steps=400, burn_in=100, rng=0)
    assert abs(score.undesirable_mass - counted.mean()) < 4 * counted.std() / np.sqrt(1_000)
    assert score.mass_interval[0] < score.undesirable_mass < score.mass_interval[1]


def test_a_treated_input_is_read_but_not_changed():
    net = pbn.PBN.from_rules([{"D": None, "A": "D"}, {"D": None, "A": "!D"}], switching=0.1)
    task = pbn.Task("A", "D", mode="on")
    assert pbn.ContextFilter(net).update([0, 0], [0, 1], task, 1).tolist() == [[1, 0]]
    data = pbn.Trajectories([[0, 0], [0, 1]], net.genes, [1], "D", "on")
    assert pbn.context_beliefs(net, data).tolist() == [[1, 0]]
