import numpy as np
import pytest
from learning_cases import misread

import pbnlib as pbn
from pbnlib.learning import smoothed_learning as doubts

TASK = pbn.Task("x1", control="x2")
WNT5A = pbn.Task("WNT5A", control="pirin")


def gap(net, task, learner):
    best = pbn.evaluate(net, task, pbn.optimal_policy(net, task))
    return best.shift - pbn.evaluate(net, task, learner.policy).shift


@pytest.mark.parametrize(
    ("rules", "mode", "treated"),
    [(True, "flip", False), (True, ["off", "on", "flip"], True), (False, "on", False)],
)
def test_plentiful_data_give_the_exact_q_factors(rules, mode, treated):
    net = pbn.random_pbn(5, 1 if rules else 2, 5, 0.03, rng=1)
    task = pbn.Task("x1", ["x2", "x4", "x5"], control_cost=0.2, mode=mode, max_treatments=2)
    data = pbn.simulate(net, 50_000, pbn.random_policy(task) if treated else None, rng=0)
    learner = pbn.SmoothedLearner(task, rules).fit(data)
    exact = pbn.control_problem(net, task).q_factors(pbn.optimal_policy(net, task).values)
    assert np.std(learner.q - exact) < 0.05 * np.std(exact)
    assert abs(gap(net, task, learner)) < 0.02 and learner.uses_rules == rules


def test_a_small_mixture_is_only_approximated_but_its_plan_is_near_the_best():
    net = pbn.random_pbn(5, 2, 3, 0.03, rng=1)
    learner = pbn.SmoothedLearner(TASK).fit(pbn.simulate(net, 10_000, rng=0))
    assert abs(gap(net, TASK, learner)) < 0.05


def test_it_beats_q_learning_with_ten_times_the_data():
    nets = [pbn.random_pbn(10, 4, 3, 0.01, rng=seed) for seed in range(3)]
    ours = pbn.compare_learners(nets, TASK, {"ours": pbn.SmoothedLearner}, [1_000])
    theirs = pbn.compare_learners(nets, TASK, {"Q": pbn.QLearner}, [10_000])
    assert ours.gap.mean() < theirs.gap.mean() / 2


@pytest.mark.parametrize("wrong", [0.02, 0.05])
def test_misread_data_give_the_rate_and_a_good_plan(wrong):
    net = pbn.wnt5a_network()
    learner = pbn.SmoothedLearner(WNT5A).fit(misread(pbn.simulate(net, 3_000, rng=0), wrong))
    assert learner.misreading == pytest.approx(wrong, rel=0.15)
    assert gap(net, WNT5A, learner) < 0.05


def test_wrong_readings_of_a_mixture_pass_the_check():
    net = pbn.random_pbn(8, 4, 3, 0.01, rng=0)
    data = misread(pbn.simulate(net, 4_000, rng=0), 0.05)
    learner = pbn.SmoothedLearner(TASK, cautious=False).fit(data)
    assert doubts.MISFIT not in learner.doubts and gap(net, TASK, learner) < 0.02


@pytest.mark.parametrize("noise", ["instead", "after"])
def test_each_gene_has_its_own_noise_and_wrong_readings(noise):
    p, wrong = [0.04, 0.005] * 5, np.repeat([0.005, 0.04], 5)
    net = pbn.wnt5a_network(noise=noise).replace(perturbation=p)
    learner = pbn.SmoothedLearner(WNT5A).fit(misread(pbn.simulate(net, 3_000, rng=0), wrong))
    drawn = np.mean([one.perturbations for one in learner.networks], axis=0)
    assert drawn[::2].min() > 0.025 > drawn[1::2].max()
    assert learner.misreading == pytest.approx(wrong.mean(), rel=0.2)
    shift = pbn.evaluate(net, WNT5A, learner.policy).shift
    assert not learner.waits and learner.forecast.low < shift < learner.forecast.high


#: Seven genes of Martinez-Sanchez et al. (2015), doi:10.1371/journal.pcbi.1004324, inputs on.
T_CELL = {
    "IL4": "!IL21 & !IFNG",
    "IL21": "!(IL4 | IFNG | IL9 | IL2 | IL10)",
    "IFNG": "!(IL4 | IL21 | IL9 | IL10)",
    "IL9": "IL4 & !IL21 & !IFNG & (TGFB | IL2 & IL10)",
    "IL2": "!(IL21 | IFNG | IL10)",
    "IL10": "1",
    "TGFB": "1",
}


def test_a_healthy_cell_is_kept_out_of_a_trap_that_no_draw_foresees():
    net, task = pbn.PBN.from_rules(T_CELL, perturbation=0.01), pbn.Task("!IL9", "IL10")
    shifts = []
    for seed in range(10):
        learner = pbn.SmoothedLearner(task).fit(pbn.simulate(net, 3_000, rng=seed))
        unrestricted = pbn.Policy(learner.q.argmin(axis=1), net.genes, task.control)
        shifts.append([pbn.evaluate(net, task, p).shift for p in (unrestricted, learner.policy)])
    worst_unrestricted, worst = np.min(shifts, axis=0)
    assert worst_unrestricted < -5 and worst > -0.02


def test_many_short_courses_serve_as_well_as_a_long_one():
    net = pbn.random_pbn(8, 2, 3, 0.01, rng=0)
    learner = pbn.SmoothedLearner(TASK).fit(pbn.simulate(net, 1, rng=0, n_trajectories=500))
    assert not learner.waits and gap(net, TASK, learner) < 0.02


def test_batches_add_up_and_full_forgetting_starts_afresh():
    data = pbn.simulate(pbn.random_pbn(6, 2, 3, 0.05, rng=0), 200, rng=0, n_trajectories=2)
    first, second = data.head(200), data.window(200, 400)
    for forgetting, equivalent in ((0, data), (1, second)):
        learner = pbn.SmoothedLearner(TASK).fit(first).partial_fit(second, forgetting)
        np.testing.assert_array_equal(learner.q, pbn.SmoothedLearner(TASK).fit(equivalent).q)


def test_forgetting_follows_a_reversed_rule():
    before, after = (
        pbn.PBN.from_rules({"x1": rule, "x2": "x2"}, perturbation=0.2) for rule in ("x2", "!x2")
    )
    old, new = pbn.simulate(before, 2_000, rng=0), pbn.simulate(after, 1_000, rng=1)
    for forgets in (False, True):
        learner = pbn.SmoothedLearner(TASK).fit(old)
        assert learner.policy.actions.tolist() == [0, 1, 0, 1]
        learner.partial_fit(new, 0.99 * forgets)
        assert learner.policy.actions.tolist() == ([1, 0, 1, 0] if forgets else [0, 0, 0, 0])
        assert (doubts.MISFIT in learner.doubts) != forgets


@pytest.mark.parametrize("rules", [True, False])
def test_no_transition_means_no_treatment(rules):
    data = pbn.Trajectories([[0, 1]], ["x1", "x2"])
    policy = pbn.SmoothedLearner(TASK, rules).fit(data).policy
    assert not policy.actions.any() and not policy.estimated.any()


@pytest.mark.parametrize("n_steps", [1, 5, 300])
@pytest.mark.parametrize("changes", [{"state_cost": 0}, {"undesirable": "x1 | !x1"}])
def test_ties_go_to_no_treatment(n_steps, changes):
    data = pbn.simulate(pbn.random_pbn(4, 2, 2, 0.1, rng=0), n_steps, rng=0)
    learner = pbn.SmoothedLearner(TASK.replace(control_cost=0, **changes)).fit(data)
    assert not learner.policy.actions.any()


def test_the_unit_of_cost_does_not_matter():
    data = pbn.simulate(pbn.random_pbn(7, 2, 3, 0.02, rng=0), 600, rng=0)
    policies = [
        pbn.SmoothedLearner(TASK.replace(state_cost=5 * unit, control_cost=0.1 * unit)).fit(data)
        for unit in (1e-12, 1, 1e12)
    ]
    assert policies[1].policy.actions.any()
    for learner in policies:
        np.testing.assert_array_equal(learner.policy.actions, policies[1].policy.actions)


def test_it_prints_its_settings():
    learner = pbn.SmoothedLearner(TASK, cautious=False)
    assert repr(learner) == f"SmoothedLearner({TASK!r}, rules=True, cautious=False)"


def test_waiting_shows_in_the_policy_the_forecast_and_the_doubts():
    data = pbn.simulate(pbn.wnt5a_network(), 30, rng=0)
    learner = pbn.SmoothedLearner(WNT5A).fit(data)
    assert learner.waits and learner.doubts and learner.policy.share_unestimated == 1
    assert not learner.policy.actions.any() and not any(vars(learner.forecast).values())
    bold = pbn.SmoothedLearner(WNT5A, cautious=False).fit(data)
    assert bold.policy.actions.any() and not bold.waits


def test_the_forecast_is_the_median_and_range_of_the_shifts_in_its_networks():
    learner = pbn.SmoothedLearner(WNT5A).fit(pbn.simulate(pbn.wnt5a_network(), 1_000, rng=0))
    shifts = sorted(pbn.evaluate(net, WNT5A, learner.policy).shift for net in learner.networks)
    assert list(vars(learner.forecast).values()) == pytest.approx([shifts[i] for i in (9, 0, 18)])


def test_intervals_cover_the_exact_shift_and_narrow_with_data():
    covered, widths = [], {200: [], 2_000: []}
    for seed in range(10):
        net = pbn.random_pbn(7, 2, 3, 0.01, rng=seed)
        for n_steps, found in widths.items():
            data = pbn.simulate(net, n_steps, rng=0)
            learner = pbn.SmoothedLearner(TASK, cautious=False).fit(data)
            low, high = learner.forecast.low, learner.forecast.high
            covered.append(low <= pbn.evaluate(net, TASK, learner.policy).shift <= high)
            found.append(high - low)
    assert np.mean(covered) >= 0.75
    assert np.median(widths[2_000]) < np.median(widths[200]) / 2


@pytest.mark.parametrize("switching", [1, 0.1, 0.01])
def test_persistent_contexts_are_noticed(switching):
    data = pbn.simulate(pbn.random_pbn(7, 4, 3, 0.01, rng=0, switching=switching), 3_000, rng=0)
    learner, persists = pbn.SmoothedLearner(TASK).fit(data), switching < 1
    assert (doubts.MISFIT in learner.doubts) == learner.waits == persists
    assert np.isnan(pbn.SmoothedLearner(TASK, cautious=False).fit(data).forecast.low) == persists


def test_contexts_that_the_state_reveals_make_it_wait():
    contexts = [
        {"A": "A", "B": "0", "C": "0"},
        {"A": "A | B", "B": "1", "C": "1"},
        {"A": "B", "B": "!(A & B)", "C": "1"},
    ]
    net = pbn.PBN.from_rules(contexts, [0.7, 0.2, 0.1], 0.05, 0.01, "after")
    learner = pbn.SmoothedLearner(pbn.Task("A & B", ["C", "A"]))
    for seed in range(4):
        assert learner.fit(pbn.simulate(net, 2_000, rng=seed)).waits
        assert doubts.MISFIT in learner.doubts


def test_a_trial_withdraws_a_plan_that_watching_got_wrong():
    contexts, task = [{"A": "1", "B": "B"}, {"A": "0", "B": "B"}], pbn.Task("A", "A", mode="off")
    net = pbn.PBN.from_rules(contexts, switching=0.05, perturbation=0.01)
    watched = pbn.simulate(net, 2_000, rng=0)
    learner = pbn.SmoothedLearner(task, cautious=False).fit(watched)
    assert pbn.evaluate(net, task, learner.policy).shift < 0.2
    learner.partial_fit(pbn.simulate(net, 300, learner.policy, rng=1))
    assert doubts.REFUTED in learner.doubts
    learner.cautious = True
    assert learner.partial_fit(watched.head(10)).waits and not learner.policy.actions.any()
    assert doubts.REFUTED not in learner.fit(watched.head(100)).doubts


def test_a_sound_plan_survives_its_trials_and_other_treatment_is_no_trial():
    net = pbn.wnt5a_network()
    learner = pbn.SmoothedLearner(WNT5A).fit(pbn.simulate(net, 1_000, rng=0))
    learner.partial_fit(pbn.simulate(net, 300, learner.policy, rng=1))
    learner.partial_fit(pbn.simulate(net, 10, learner.policy, rng=2, n_trajectories=20).head(195))
    learner.partial_fit(pbn.simulate(net, 300, pbn.rule_policy(WNT5A, "pirin"), rng=3))
    assert not learner.doubts and gap(net, WNT5A, learner) < 0.02


PUBLISHED = [pbn.wnt5a_network(), pbn.cell_cycle_network(0.01).fix({"CycD": 1})]


@pytest.mark.parametrize("net", PUBLISHED)
def test_asynchronous_data_that_do_not_say_so_make_it_wait(net):
    data = pbn.simulate(net.replace(update="asynchronous"), 3_000, rng=0)
    learner = pbn.SmoothedLearner(pbn.Task(net.genes[1], net.genes[2], mode="off"))
    assert learner.fit(pbn.Trajectories(data.states, data.genes)).waits
    assert doubts.MISFIT in learner.doubts


@pytest.mark.parametrize(("every", "wrong"), [(2, 0), (3, 0), (2, 0.02)])
@pytest.mark.parametrize("net", PUBLISHED)
def test_samples_that_skip_steps_make_it_wait_or_be_right(net, every, wrong):
    states, task = pbn.simulate(net, 1_500 * every, rng=0).states, pbn.Task(*net.genes[1:3])
    data = misread(pbn.Trajectories(states[::every], net.genes), wrong)
    learner = pbn.SmoothedLearner(task).fit(data)
    shift = pbn.evaluate(net, task, pbn.Protocol(learner.policy, interval=every)).shift
    assert learner.forecast.low - 1e-6 <= shift <= learner.forecast.high + 1e-6
    assert doubts.MISFIT in learner.doubts or wrong


@pytest.mark.parametrize("every", [1, 2, 3])
def test_skipped_steps_are_noticed_where_no_flip_spreads(every):
    rules = {"A": "A & !B"} | dict(zip("BCDEFGH", "0101010", strict=True))
    net, task = pbn.PBN.from_rules(rules, perturbation=0.01), pbn.Task("!A", "B")
    states = pbn.simulate(net, 3_000 * every, rng=0).states[::every]
    learner = pbn.SmoothedLearner(task).fit(pbn.Trajectories(states, net.genes))
    assert learner.doubts == (doubts.MISFIT,) * (every > 1)


@pytest.mark.parametrize("start", [{"I": 1}, {"I": 0.5}])
@pytest.mark.parametrize("wrong", [0, 0.02])
def test_a_control_gene_that_never_changed_is_left_alone(start, wrong):
    net = pbn.PBN.from_rules({"A": "B & I", "B": "B", "I": None}, perturbation=0.02)
    courses = pbn.simulate(net, 10, n_trajectories=20, rng=0, start=start).states
    courses = courses ^ (np.random.default_rng(0).random(courses.shape) < wrong)
    data = pbn.Trajectories(courses.reshape(20, 11, 3), net.genes)
    learner = pbn.SmoothedLearner(pbn.Task("A", "I")).fit(data)
    assert not learner.policy.actions.any()
    assert doubts.NEVER_VARIED in learner.doubts


@pytest.mark.parametrize("noise", ["instead", "after"])
def test_a_fixed_input_is_not_expected_to_flip(noise):
    net = pbn.cell_cycle_network().fix({"CycD": 1}).replace(perturbation=0.01, noise=noise)
    task = pbn.Task("CycB", control="Rb")
    learner = pbn.SmoothedLearner(task).fit(pbn.simulate(net, 10_000, rng=0))
    shift = pbn.evaluate(net, task, learner.policy).shift
    assert shift > 0.1 and abs(learner.forecast.shift - shift) < 0.05


def test_too_many_genes_are_refused():
    data = pbn.Trajectories(np.zeros((2, 40), int), [f"x{i}" for i in range(40)])
    with pytest.raises(pbn.TooLargeError, match="40 genes"):
        pbn.SmoothedLearner(TASK).fit(data)


@pytest.mark.slow
def test_sixteen_genes_are_learned_from_a_sliver_of_their_states():
    net = pbn.random_pbn(16, 4, 3, 0.01, rng=0)
    learner = pbn.SmoothedLearner(TASK).fit(pbn.simulate(net, 3_000, rng=0))
    best = pbn.evaluate(net, TASK, pbn.optimal_policy(net, TASK)).shift
    assert gap(net, TASK, learner) < 0.1 * best
