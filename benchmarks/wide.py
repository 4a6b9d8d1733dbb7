"""Time the public functions as a notebook calls them, on inputs of many shapes.

wide.py [WORD ...] runs only the rows of the two main tables whose names hold one of the words.
"""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_time

import pbnlib as pbn

TASK = pbn.Task("x1", "x2")


def duration(seconds):
    value, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return f"{float(f'{value:.2g}'):g} {unit}"


def show(*cells):
    print("|", " | ".join(c if isinstance(c, str) else duration(c) for c in cells), "|")


def seconds(work):
    return best_time(work, seconds=0.3)[0]


def wanted(rows):
    words = sys.argv[1:] or [""]
    return [row for row in rows.items() if any(word in row[0] for word in words)]


def exact_solvers():
    random = partial(pbn.random_pbn, perturbation=0.01, rng=7)
    cases = {
        "melanoma PBN, 10 genes": (pbn.melanoma_pbn(), pbn.Task("WNT5A", "pirin")),
        "16 genes, 4 contexts": (random(16), TASK),
        "16 genes, 1 context": (random(16, 1), TASK),
        "16 genes, 1 context, p = 10⁻⁴": (random(16, 1, perturbation=1e-4), TASK),
        "16 genes, q = 0.001": (random(16, switching=0.001), TASK),
        "16 genes, one knocked out": (random(16).knock_out("x9"), TASK),
        "16 genes, 1 context, asynchronous": (random(16, 1, update="asynchronous"), TASK),
        "14 genes, two rules a gene": (random(14, 1, n_rules=2), TASK),
        "16 genes, three control genes": (random(16), pbn.Task("x1", ["x2", "x3", "x4"])),
    }
    show("Network", "`steady_state`", "`optimal_policy`", "`mfpt_policy`", "`evaluate`")
    show(*["---"] * 5)
    for name, (net, task) in wanted(cases):
        works = [
            pbn.steady_state,
            *(partial(f, task=task) for f in (pbn.optimal_policy, pbn.mfpt_policy)),
        ]
        works.append(partial(pbn.evaluate, task=task, policy=pbn.optimal_policy(net, task)))
        show(name, *(seconds(lambda work=work, net=net: work(net.replace())) for work in works))


def published_models():
    """The largest models in the folder that PBNLIB_CORPUS names, at p = 0.1 / n and inputs on."""
    paths = sorted(Path(os.environ["PBNLIB_CORPUS"]).glob("models/bbm/*.bnet"))
    nets = sorted(((pbn.read_network(p), p) for p in paths), key=lambda pair: pair[0].n_genes)
    show("Model", "Genes", "`simulate`, 10⁵ steps", "`steady_state`")
    show(*["---"] * 4)
    for net, path in [pair for pair in nets if pair[0].n_genes <= 20][-3:] + nets[-3:]:
        noisy = partial(net.replace, perturbation=0.1 / net.n_genes)
        walk = seconds(lambda noisy=noisy: pbn.simulate(noisy(), 10**5))
        solve = partial(pbn.steady_state, start=dict.fromkeys(net.inputs, 1) or None)
        exact = seconds(lambda f=solve, noisy=noisy: f(noisy())) if net.n_genes <= 20 else ""
        show(path.stem[4:].replace("_", " "), str(net.n_genes), walk, exact)


def new_process(code):
    return lambda: subprocess.run(
        [sys.executable, "-c", f"import pbnlib as pbn; {code}"], check=True
    )


def first_run():
    """The README's example in a new process, with nothing compiled."""
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"NUMBA_CACHE_DIR": empty}
        subprocess.check_output([sys.executable, "-c", code], env=environment)


def other_calls(folder):
    net, wide = (pbn.random_pbn(n, perturbation=0.01, rng=7) for n in (10, 16))
    hidden, tlgl = net.replace(switching=0.05), pbn.tlgl_network(0.001)
    stimulated = tlgl.fix(dict.fromkeys(tlgl.inputs, 0) | {"Stimuli": 1})
    long, short = (
        pbn.simulate(net, 10**6, rng=0),
        pbn.simulate(net, 10, rng=0, n_trajectories=10**4),
    )
    treated = pbn.simulate(net, 10**6, pbn.random_policy(TASK), rng=0)
    sixteen, switching = pbn.simulate(wide, 10**4, rng=0), pbn.simulate(hidden, 10**4, rng=0)
    long.to_frame().to_csv(folder / "long.csv")
    levels = np.random.default_rng(0).normal(size=(100, 10_000))
    huge, turns = (
        pbn.random_pbn(1000, 1, 2, rng=7),
        pbn.random_pbn(20, 1, rng=7, update="asynchronous"),
    )
    replicates = pbn.simulate(net, 10, rng=0, n_trajectories=20)
    over_time = partial(pbn.probabilities_over_time, conditions="Apoptosis", duration=50, rng=0)
    plan = pbn.Protocol(pbn.rule_policy(TASK, "x1 & x3"), interval=3, delay=1, misreading=0.1)
    fourteen = pbn.random_pbn(14, 2, perturbation=0.01, rng=7, update="asynchronous")
    return {
        "The README's example, the first time": first_run,
        "`import pbnlib` in a new process": new_process(""),
        "Import and first `optimal_policy` in a new process": new_process(
            "pbn.optimal_policy(pbn.wnt5a_network(), pbn.Task('WNT5A', 'pirin'))"
        ),
        "`random_pbn`, 10 genes": lambda: pbn.random_pbn(10),
        "`transition_matrix`, 10 genes": lambda: pbn.transition_matrix(net.replace()),
        "`simulate`, 10,000 time courses of 10 steps": lambda: pbn.simulate(
            net, 10, n_trajectories=10**4
        ),
        "`simulate`, T-LGL (60 genes), 10⁶ steps": lambda: pbn.simulate(tlgl.replace(), 10**6),
        "`estimate_mass`, T-LGL": lambda: pbn.estimate_mass(
            stimulated.replace(perturbation=0.01), "Apoptosis", rng=0
        ),
        "`probabilities_over_time`, T-LGL, 50 steps": lambda: over_time(tlgl.replace()),
        "The same, asynchronous": lambda: over_time(tlgl.replace(update="asynchronous")),
        "`estimate_ranking`, T-LGL, all genes at time 50": lambda: pbn.estimate_ranking(
            stimulated, "!Apoptosis", modes="off", horizon=50, rng=0
        ),
        "`fixed_points`, T-LGL": lambda: pbn.fixed_points(tlgl),
        "`fixed_points`, 1,000 genes": lambda: pbn.fixed_points(huge),
        "`simulate`, 1,000 genes, asynchronous, 10⁴ steps of a protocol": lambda: pbn.simulate(
            huge.replace(update="asynchronous"), 10**4, plan
        ),
        "`evaluate`, a protocol": lambda: pbn.evaluate(net.replace(), TASK, plan),
        "`evaluate`, a protocol, 14 genes, asynchronous": lambda: pbn.evaluate(
            fourteen.replace(), TASK, plan
        ),
        "`net.reduced`, 1,000 genes": lambda: huge.knock_out("x2", "x3").reduced("x1"),
        "`attractors`, 20 genes, asynchronous": lambda: pbn.attractors(turns.replace()),
        "`marker_policy`": lambda: pbn.marker_policy(net.replace(), TASK.replace(control_cost=0.5)),
        "`CountingLearner`, 10⁶ steps": lambda: pbn.CountingLearner(TASK).fit(treated).policy,
        "`rank_from_time_courses`, 20 replicates": lambda: pbn.rank_from_time_courses(
            replicates, "x1", rng=0
        ),
        "`QLearner`, 10⁶ steps": lambda: pbn.QLearner(TASK).fit(treated).policy,
        "`MFPTLearner`, 10⁶ steps": lambda: pbn.MFPTLearner(TASK).fit(long).policy,
        "`MFPTLearner`, 10,000 short time courses": lambda: pbn.MFPTLearner(TASK).fit(short).policy,
        "`SmoothedLearner`, 10⁴ steps": lambda: (
            pbn.SmoothedLearner(TASK).fit(long.head(10**4)).policy
        ),
        "`SmoothedLearner`, 10⁴ steps, 16 genes": lambda: (
            pbn.SmoothedLearner(TASK).fit(sixteen).policy
        ),
        "`least_mass_policy`, 16 genes": lambda: pbn.least_mass_policy(wide.replace(), TASK),
        "`greedy_policy`, 16 genes": lambda: pbn.greedy_policy(wide.replace(), TASK),
        "`rank_controls`, all genes and pairs of 10": lambda: pbn.rank_controls(
            net.replace(), "x1", sizes=(1, 2)
        ),
        "`estimate_parameters`, 10⁴ steps": lambda: pbn.estimate_parameters(hidden, switching),
        "`infer_from_time_courses`, 10⁵ steps": lambda: pbn.infer_from_time_courses(short),
        "`infer_from_attractors`, melanoma": lambda: pbn.infer_from_attractors(
            pbn.melanoma_profiles(), rng=0
        ),
        "`binarize`, 10,000 genes in 100 samples": lambda: pbn.binarize(levels),
        "`read_trajectories`, a CSV of 10⁶ rows": lambda: pbn.read_trajectories(
            folder / "long.csv"
        ),
    }


def main():
    exact_solvers()
    print()
    if "PBNLIB_CORPUS" in os.environ and not sys.argv[1:]:
        published_models()
        print()
    show("Call", "Time")
    show("---", "---")
    with tempfile.TemporaryDirectory() as folder:
        for name, work in wanted(other_calls(Path(folder))):
            show(name, seconds(work))


if __name__ == "__main__":
    main()
