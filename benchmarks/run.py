"""Run the benchmarks: run.py [PART ...], or all of them. Each prints Markdown tables.

The parts are peers, scale and every other script here but the helpers. Words after colons are a
part's arguments, as in scale:20 or peers:Steady. A row whose answers disagree stops the run.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import wide
from timing import PEER_PYTHON, best_time

import pbnlib as pbn

HERE = Path(__file__).parent
TASK = pbn.Task("x1", "x2")
SEEDS = (1, 2, 3)
HELPERS = {"run", "timing"}


def network(n_genes, seed):
    return pbn.random_pbn(n_genes, 4, 3, perturbation=0.01, rng=seed)


def ours(work, net):
    """Every run gets a fresh copy of the parsed rules, with no tables built."""
    return best_time(lambda: work(net.replace()), seconds=1)


def peer(work, python=PEER_PYTHON, **arrays):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "in.npz", **arrays)
        subprocess.run([python, HERE / "peers.py", work, folder], check=True)
        with np.load(Path(folder) / "out.npz") as out:
            print(f"  {work}: {out['method']}", file=sys.stderr)
            return float(out["seconds"]), out["answer"]


def dense_problem(net):
    moves = pbn.transition_matrix(net)[TASK.twins(net.genes)]
    costs = (moves @ (TASK.state_cost * pbn.holds("x1", net.genes))).T + TASK.action_costs
    return {"moves": moves, "costs": costs, "discount": TASK.discount}


def optimal_policy(seed, n_genes):
    net = network(n_genes, seed)
    mine, best = ours(lambda net: pbn.optimal_policy(net, TASK), net)
    theirs, values = peer("optimal_policy", **dense_problem(net), error=1e-8)
    np.testing.assert_allclose(best.values, values, rtol=0, atol=2e-8)
    return mine, theirs


def steady_state(seed):
    net = network(12, seed)
    mine, mass = ours(pbn.steady_state, net)
    theirs, answer = peer("steady_state", matrix=pbn.transition_matrix(net))
    np.testing.assert_allclose(mass, answer, rtol=0, atol=1e-10)
    return mine, theirs


def passage_times(seed):
    net = network(12, seed)
    mine, times = ours(lambda net: pbn.first_passage_times(net, "x1"), net)
    target = np.flatnonzero(pbn.holds("x1", net.genes))
    theirs, answer = peer("passage_times", matrix=pbn.transition_matrix(net), target=target)
    np.testing.assert_allclose(times, answer, rtol=1e-9, atol=1e-9)
    return mine, theirs


def simulation(seed, steps=10**6):
    net = network(10, seed)
    mine, data = ours(lambda net: pbn.simulate(net, steps, rng=0), net)
    theirs, path = peer("simulation", matrix=pbn.transition_matrix(net), steps=steps)
    shares = [np.bincount(states, minlength=1024) / steps for states in (data.indices, path)]
    assert np.abs(shares[0] - shares[1]).sum() / 2 < 0.03
    return mine, theirs


def large_simulation(seed, n=100, steps=10**4):
    """Without perturbation, which the peer's synchronous CPU code draws but does not apply."""
    rng, genes = np.random.default_rng(seed), np.array([f"x{i}" for i in range(n)])
    inputs = np.array([rng.choice(n, 3, replace=False) for _ in range(2 * n)])
    tables, start = rng.random((2 * n, 8)) < 0.5, rng.integers(2, size=n)
    rules = [(pbn.Rule.from_table(genes[i], t), 0.5) for i, t in zip(inputs, tables, strict=True)]
    net = pbn.PBN.from_rules({g: rules[2 * i : 2 * i + 2] for i, g in enumerate(genes)})
    mine, data = ours(lambda net: pbn.simulate(net, steps, rng=0, start=start), net)
    theirs, path = peer("large_simulation", inputs=inputs, tables=tables, start=start, steps=steps)
    # Every step of the peer's must be possible here, and about as likely as ours are.
    both = (pbn.Trajectories(path, net.genes), data)
    np.testing.assert_allclose(*(pbn.log_likelihood(net, d) / d.n_steps for d in both), rtol=0.05)
    return mine, theirs


def attractors(seed):
    net = pbn.random_pbn(20, 1, 3, rng=seed)
    mine, found = ours(pbn.attractors, net)
    with tempfile.TemporaryDirectory() as folder:
        pbn.write_network(net, path := Path(folder) / "net.bnet")
        theirs, *sizes = subprocess.check_output(["Rscript", HERE / "attractors.R", path]).split()
    # BoolNet leaves constant genes out of its states, so compare shares of the state space.
    shares = np.sort(np.array(sizes, float))
    np.testing.assert_allclose(sorted(a.basin_size / 2**20 for a in found), shares / shares.sum())
    return mine, float(theirs)


def q_learning(seed, steps=10**5):
    def learn(net):
        return pbn.QLearner(TASK).fit(pbn.simulate(net, steps, pbn.random_policy(TASK), 0)).policy

    net = network(10, seed)
    mine, policy = ours(learn, net)
    theirs, actions = peer("q_learning", **dense_problem(net), steps=steps)
    # Step sizes and exploration differ, so the check is that ours learns no worse a policy.
    shifts = [
        pbn.evaluate(net, TASK, p).shift for p in (policy, pbn.Policy(actions, net.genes, "x2"))
    ]
    assert shifts[0] > shifts[1] - 0.01
    return mine, theirs


ROWS = [
    ("Optimal policy, 10 genes", "QuantEcon", lambda seed: optimal_policy(seed, 10)),
    ("Optimal policy, 12 genes", "QuantEcon", lambda seed: optimal_policy(seed, 12)),
    ("Steady state, 12 genes", "deeptime", steady_state),
    ("Passage times, 12 genes", "deeptime", passage_times),
    ("Simulation, 10 genes, 10⁶ steps", "QuantEcon", simulation),
    ("Simulation, 100 genes, 10⁴ steps", "bang-gpu", large_simulation),
    ("Attractors, 20 genes", "BoolNet", attractors),
    ("Q-learning, 10⁵ steps", "pymdptoolbox", q_learning),
]


def speed_up(ratio):
    return f"{ratio:,.{1 if ratio < 20 else 0}f}×"


def peers(*words):
    print("| Work | Peer | Peer's time | pbnlib | Speed-up |\n" + "|---" * 5 + "|")
    for work, name, measure in ROWS:
        if all(word in work for word in words):
            mine, theirs = np.transpose([measure(seed) for seed in SEEDS])
            low, middle, high = map(speed_up, np.quantile(theirs / mine, [0, 0.5, 1]))
            spread = f"{middle} ({low[:-1]} to {high[:-1]})"
            wide.show(work, name, np.median(theirs), np.median(mine), spread)


def script(name, *arguments):
    subprocess.run([sys.executable, HERE / f"{name}.py", *map(str, arguments)], check=True)


def scale(*wanted):
    print("| Genes | Update | Optimal policy | Steady state | Peak memory |\n" + "|---" * 5 + "|")
    for update, sizes in (("synchronous", (16, 20, 24, 26)), ("asynchronous", (16, 20, 24))):
        for n_genes in sizes:
            if set(wanted) <= {str(n_genes), update}:
                script("scale", n_genes, update)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    os.environ["TQDM_DISABLE"] = "1"
    names = sorted({path.stem for path in HERE.glob("*.py")} - HELPERS)
    parts = {name: partial(script, name) for name in names} | {"peers": peers, "scale": scale}
    for argument in sys.argv[1:] or parts:
        part, *words = argument.split(":")
        if part not in parts:
            sys.exit(f"there is no part {part!r}; the parts are {', '.join(parts)}")
        print(f"\n## {part}\n")
        parts[part](*words)
