import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pbnlib as pbn
from pbnlib import checks

NET, TASK = pbn.three_gene_pbn(), pbn.Task("A", "C")


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_labelled_values_are_matched_by_name(labelled):
    state = labelled({"C": 1, "B": 0, "A": 0})
    p = labelled({"C": 0.3, "B": 0.2, "A": 0.1})
    frozen = pbn.PBN.from_rules(dict.fromkeys("ABC"))
    assert NET.replace(perturbation=p).perturbation == (0.1, 0.2, 0.3)
    assert pbn.Task("A", ["B", "C"], control_cost=labelled({"C": 9, "B": 1})).control_cost == (1, 9)
    assert pbn.simulate(NET, 0, start=state).states.tolist() == [[0, 0, 1]]
    assert pbn.steady_state(frozen, start=state)[0b001] == 1
    assert pbn.holds("C", NET.genes, pd.DataFrame([state])).tolist() == [True]


def test_probabilities_that_rounding_left_outside_their_range_are_clipped():
    low, high = 1 - 0.9 - 0.1, 1 + 2e-16
    assert low < 0 < 1 < high
    net = NET.replace(perturbation=[low, high, 0], weights=[low, high], switching=high)
    assert (net.perturbation, net.weights, net.switching) == ((0, 1, 0), (0, 1), 1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        NET.replace(perturbation=-1e-9)


GIB = 2**30


@pytest.mark.parametrize(
    "own, files",
    [
        (
            "0::/pod/box",
            {
                "pod/box/memory.max": "max",
                "pod/memory.max": 2 * GIB,
                "pod/memory.current": 2 * GIB,
                "pod/memory.stat": f"anon 7\ninactive_file {GIB // 4}\nactive_file {GIB // 4}",
            },
        ),
        (
            "5:cpu,cpuacct:/\n4:memory:/seen/only/by/the/host\n0::/",
            {
                "memory/memory.limit_in_bytes": 2 * GIB,
                "memory/memory.usage_in_bytes": 2 * GIB,
                "memory/memory.stat": f"inactive_file 7\ntotal_inactive_file 0\n"
                f"total_active_file {GIB // 2}",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_memory_guard_sees_a_containers_limit(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n", "utf-8")
    monkeypatch.setattr(checks, "_CGROUPS", tmp_path)
    monkeypatch.setattr(checks, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(pbn.TooLargeError, match="0.5 GiB is free"):
        pbn.steady_state(pbn.random_pbn(25, rng=0))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_the_memory_guard_sees_ulimit():
    script = """
import resource, psutil, pbnlib as pbn
net, solve = pbn.random_pbn(25, rng=0), pbn.steady_state
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**29] * 2)
solve(net)
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True).stderr.decode()
    assert "TooLargeError" in error and "0.5 GiB is free" in error


def test_a_frame_of_mixed_types_is_read_by_name():
    frame = pd.DataFrame({"B": [True, False], "A": pd.array([0, 1], "Int64")})
    assert pbn.Trajectories(frame, ["A", "B"]).states.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: pbn.Task("A", {"B", "C"}), "not a set"),
        (lambda: pbn.Task("A", None), "by name"),
        (lambda: pbn.Task("A", "B", state_cost=[1, 2]), "state_cost must be a number"),
        (lambda: pbn.Task("A", "B", discount=1 - 1e-10), "0 to 0.99999"),
        (lambda: pbn.optimal_policy(TASK, NET), "must be a PBN, got a Task"),
        (lambda: pbn.evaluate(NET, pbn.optimal_policy(NET, TASK)), "must be a Task, got a Policy"),
        (lambda: pbn.steady_state("model.bnet"), "must be a PBN, got a str"),
        (lambda: NET.replace(genes=("C", "B", "A")), "a setting must be one of"),
        (lambda: NET.replace(weights={0: 0.3, 1: 0.7}), "as numbers"),
        (lambda: pbn.PBN({"A": "A"}, perturbation=0.1), "use PBN.from_rules"),
        (lambda: pbn.PBN([{"A": "A"}, {"A": "1"}], [0.5, 0.5]), "use PBN.from_rules"),
        (lambda: pbn.state_bits(5, 70), "states of 70 genes have no number"),
        (lambda: NET.context(2), "0 to 1"),
        (lambda: NET.knock_out(["A", "B"]), "by name"),
        (lambda: pbn.PBN.from_rules({"A": "A", "B": "A &"}), "for gene 'B', unexpected end"),
        (lambda: pbn.state_labels([9], 3), "0 to 7"),
        (
            lambda: pbn.Trajectories(pbn.simulate(NET, 3, n_trajectories=2).to_frame(), NET.genes),
            "read_trajectories separates replicates",
        ),
        (
            lambda: pbn.compare_learners(
                NET, TASK, {"m": pbn.MFPTLearner(pbn.Task("B", "C"))}, [9]
            ),
            "another undesirable set",
        ),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_one_prohibitive_cost_does_not_hide_the_other_treatment():
    task = pbn.Task("A", ["B", "C"], control_cost=[0.001, 1e13])
    data = pbn.simulate(NET, 50_000, pbn.random_policy(task), rng=0)
    learned = pbn.QLearner(task).fit(data).policy
    assert np.array_equal(learned.actions, pbn.optimal_policy(NET, task).actions)


def test_a_policy_says_how_little_data_it_has():
    learner = pbn.SmoothedLearner(TASK).fit(pbn.simulate(NET, 1, rng=0))
    assert repr(learner.policy).endswith("0 of 8 states; no estimate in 100%; 88% never visited)")
    learner.partial_fit(pbn.simulate(NET, 10, rng=0), forgetting=1)
    assert learner.policy.visits.sum() == 10


@pytest.mark.parametrize(
    "typed",
    ["pbn.PBN.from_rules({'A': 'A +'})", "pbn.Task('A and', 'B')", "pbn.melanoma_pbn(0, 1.5)"],
)
def test_jupyter_shows_the_typed_line_and_the_message_only(typed):
    script = (
        f"import IPython; IPython.InteractiveShell().run_cell({'import pbnlib as pbn; ' + typed!r})"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").splitlines()
    assert len(shown) == 2 and shown[0].endswith(typed) and shown[1].split(":")[0].endswith("Error")


def test_the_optional_parts_load_on_first_use():
    code = "import pbnlib as pbn; pbn.cells; pbn.deep.Settings"
    subprocess.run([sys.executable, "-c", code], check=True)
