"""Marker rules against exhaustive search, simple rules and DQN, on the models in PBNLIB_CORPUS.

Run ``python benchmarks/markers.py [tuning] [small] [speed] [laboratory] [dqn]``; by default all but
the first. Tasks are drawn by the rules below, which take no account of any method's result. In
every model the inputs are set by a coin, and a gene is perturbed with probability 0.1 / n.
"""

import argparse
import os
import time
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd

import pbnlib as pbn
from pbnlib.control.estimation import Experiment, Sampling
from pbnlib.control.pricing import Pricing
from pbnlib.model.policies import IDEAL

PRICE = 0.5  # of a drug for a step, where an undesirable step costs 5
TUNING = ["007", "023", "031", "063", "095", "110", "158", "177", "184", "281"]
REPORTING = ["melanoma", "p53net_DNAdsb1", "tournier_apoptosis", "xiao_wnt5a", "058"]
LARGE = {
    "070": "MAPK signalling",
    "014": "T-LGL leukaemia",
    "051": "Colitis-associated cancer",
    "012": "T-cell receptor",
    "083": "Prostate cancer",
    "002": "Fibroblast signalling",
}
LABORATORY = {"interval": 2, "delay": 1, "misreading": 0.05}
PROTOCOLS = [LABORATORY, {"delay": 2}, {"interval": 4, "misreading": 0.1}]


def margin(values):
    return 1.96 * np.std(values, ddof=1) / np.sqrt(len(values))


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    show(*names)
    show(*["---"] * len(names))


def model(number):
    (path,) = Path(os.environ["PBNLIB_CORPUS"]).glob(f"models/*/{number}*.bnet")
    seed = int(number) if number.isdigit() else 0
    net, rng = pbn.read_network(path), np.random.default_rng(seed)
    net = net.fix({gene: int(rng.integers(2)) for gene in net.inputs})
    name = LARGE.get(number, path.stem.lstrip("0123456789_").replace("_", " "))
    return name, net.replace(perturbation=0.1 / net.n_genes), rng


def long_run_cost(net, task, policy):
    """For a task with one drug."""
    score = pbn.evaluate(net, task, policy)
    return task.state_cost * score.undesirable_mass + PRICE * score.treatment_rate


def small_tasks(net, rng):
    """A task for each mode: the first, in a random order, whose optimum in an ideal laboratory
    saves a tenth of an untreated cost that is itself at least 2% of the largest possible.
    """
    pairs = rng.permutation(list(permutations(net.candidates(), 2)))[:60].tolist()
    for mode in ("flip", "off", "on"):
        for target, drug in pairs:
            task = pbn.Task(target, drug, control_cost=PRICE, mode=mode)
            untreated = long_run_cost(small := net.reduced(task), task, None)
            best = long_run_cost(small, task, pbn.optimal_policy(small, task))
            if untreated > 0.1 and best < 0.9 * untreated:
                yield small, task
                break


def least_cost(net, task, n_markers, protocol):
    """The best of all tables that really read so many genes."""
    tables = np.array(list(product([0, 1], repeat=2**n_markers))).reshape(-1, *[2] * n_markers)
    tables = [t.ravel() for t in tables if all(np.diff(t, axis=i).any() for i in range(t.ndim))]
    policies = (
        pbn.Protocol(pbn.Policy(table, genes, task.control, task.mode), **protocol)
        for genes in combinations(net.candidates(), n_markers)
        for table in tables
    )
    return min((long_run_cost(net, task, policy) for policy in policies), default=np.inf)


def against_exhaustive_search(numbers):
    """The protocols take turns, so that each meets every mode, and the schemes by model."""
    rows = []
    for i, number in enumerate(numbers):
        name, net, rng = model(number)
        net = net.replace(update=["synchronous", "asynchronous"][net.n_genes < 8 and i % 2])
        for j, (small, task) in enumerate(small_tasks(net, rng)):
            protocol = PROTOCOLS[(i + j) % len(PROTOCOLS)]
            least = [least_cost(small, task, k, protocol) for k in range(3)]
            found = long_run_cost(small, task, pbn.marker_policy(small, task, 2, **protocol))
            untreated = long_run_cost(small, task, None)
            rows.append([name, task.mode, protocol, untreated, least[0], min(least), found])
    header("Model", "Mode", "Protocol", "Untreated", "Best constant", "Exhaustive", "Search")
    for row in rows:
        show(*row[:3], *(f"{cost:.3f}" for cost in row[3:]))
    *baselines, best, found = np.array([row[3:] for row in rows]).T
    header("Gain over", "Tasks with any", "Share kept", "Worst")
    for name, base in zip(["no treatment", "the best constant"], baselines, strict=True):
        some = base - best > 0.01 * base
        kept = (base - found)[some] / (base - best)[some]
        show(name, some.sum(), f"{kept.mean():.1%} ± {margin(kept):.1%}", f"{kept.min():.0%}")


def large_task(net, rng):
    """The target is the gene with most ancestors among those on for 20% to 80% of steps 20 to 60,
    or failing that for more. The drugs inhibit the four genes whose knock-outs lower that most.
    """

    def shares(net, genes):
        named = {gene: gene for gene in genes}
        course = pbn.probabilities_over_time(net, named, 60, start="uniform", n_cells=2048, rng=0)
        return course.iloc[20:].mean()

    untreated = shares(net, net.candidates())
    active = rng.permutation(untreated.index[untreated >= 0.2]).tolist()
    target = max(active, key=lambda gene: (untreated[gene] <= 0.8, net.reduced(gene).n_genes))
    small = net.reduced(target)
    others = [gene for gene in small.candidates() if gene != target]
    drugs = sorted(others, key=lambda gene: shares(small.knock_out(gene), [target])[target])[:4]
    return pbn.Task(target, drugs, control_cost=PRICE, mode="off")


def timed(work, *args, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*args, **options)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def speed():
    _, net, rng = model("002")
    task = large_task(net, rng)
    header(
        "Cost", "Laboratory", "Genes that matter", "Time", "CPU", "Untreated", "Constant", "Rule"
    )
    for (name, start), protocol in product(
        {"long run": None, "discounted": "uniform"}.items(), [{}, LABORATORY]
    ):
        rule, wall, cpu = timed(pbn.marker_policy, net, task, start=start, **protocol)
        costs = (f"{cost:.3g}" for cost in (*rule.costs.cost.iloc[:2], rule.cost))
        size = net.reduced(task).n_genes
        show(name, protocol or "ideal", size, f"{wall:.0f} s", f"{cpu:.0f} s", *costs)


def discounted_costs(net, task, policies, rng):
    """Each policy's discounted cost from uniform starts, on the same 4,096 fresh cells."""
    pricing = Pricing(net, task, "uniform", IDEAL, 1)
    cells = Experiment(pricing.question, Sampling(n_cells=4096), rng, pricing.constant(0))
    return {name: pricing.cost(cells.run(policy)) for name, policy in policies.items()}


def in_the_laboratory(number):
    """The rule found for the laboratory, and its rivals, all under its protocol."""
    name, net, rng = model(number)
    task = large_task(net, rng)
    search = {"start": "uniform", "effort": 0.5}
    ideal = pbn.marker_policy(net, task, **search)
    # The obvious rule gives drugs when the target is on; it gets the best choice of drugs.
    small, drugs = net.reduced(task), pbn.state_bits(task.actions[1:], len(task.control))
    obvious = [
        pbn.rule_policy(task, dict.fromkeys(np.array(task.control)[on == 1], task.undesirable))
        for on in drugs
    ]
    tried = {rule: pbn.Protocol(rule, **LABORATORY) for rule in obvious}
    tried = {rule: cost.mean() for rule, cost in discounted_costs(small, task, tried, rng).items()}
    constant = pbn.marker_policy(net, task, 0, **search, **LABORATORY)
    policies = {
        "none": pbn.rule_policy(task, "0"),
        "constant": constant,
        "obvious": pbn.Protocol(min(tried, key=tried.get), **LABORATORY),
        "ideal_rule": pbn.Protocol(ideal, **LABORATORY),
        "search": pbn.marker_policy(net, task, **search, **LABORATORY),
        "ideal_laboratory": ideal,
    }
    costs = discounted_costs(small, task, policies, rng)
    facts = {"model": name, "genes": net.n_genes, "reduced": small.n_genes}
    means = {key: cost.mean() for key, cost in costs.items()}
    return facts | means | {"margin": max(map(margin, costs.values()))}


def train(net, task, seconds):
    """Double DQN on the reduced network, aiming a quarter above this CPU time."""
    from pbnlib.deep import PBNControlEnv, Settings, train_dqn

    scaled = task.replace(state_cost=1, control_cost=PRICE / task.state_cost)
    env = PBNControlEnv(net, scaled, max_steps=50)

    def run(steps):
        settings = Settings(steps=steps, discount=task.discount, double=True, target_every=64)
        return timed(train_dqn, env, settings, rng=0, progress=False)

    run(640)
    a_step = run(4500)[2] / 4000  # the first 500 steps make no updates
    agent, _, cpu = run(int(1.25 * seconds / a_step))
    return env.policy(agent), cpu


def against_dqn():
    """Discounted cost from uniform starts, on the same 4,096 fresh cells for every policy."""
    header(
        "Model", "Genes (that matter)", "None", "Constant", "Rule", "DQN", "DQN less rule", "CPU"
    )
    rows = []
    for number in LARGE:
        name, net, rng = model(number)
        task = large_task(net, rng)
        small = net.reduced(task)
        rule, _, cpu = timed(pbn.marker_policy, net, task, start="uniform", effort=0.2)
        dqn, dqn_cpu = train(small, task, 10 * cpu)
        policies = {"none": pbn.rule_policy(task, "0"), "constant": rule.rules[0], "rule": rule}
        cells = discounted_costs(small, task, policies | {"DQN": dqn}, rng)
        costs, lead = (
            {key: cost.mean() for key, cost in cells.items()},
            cells["DQN"] - cells["rule"],
        )
        show(
            name,
            f"{net.n_genes} ({small.n_genes})",
            *(f"{cost:.2f}" for cost in costs.values()),
            f"{lead.mean():.2f} ± {margin(lead):.2f}",
            f"{cpu:.1f} s; {dqn_cpu:.0f} s",
        )
        facts = {"model": name, "genes": net.n_genes, "reduced": small.n_genes}
        rows.append(facts | costs | {"margin": margin(lead)})
    return pd.DataFrame(rows).round(2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["small", "speed", "laboratory", "dqn"])
    parser.add_argument("--out", type=Path, help="the folder for the two tables of scores")
    arguments = parser.parse_args()
    pbn.marker_policy(pbn.three_gene_pbn(), pbn.Task("A", "C"), effort=0.01)  # compiles the kernels
    for part, numbers in {"tuning": TUNING, "small": REPORTING}.items():
        if part in arguments.parts:
            against_exhaustive_search(numbers)
    if "speed" in arguments.parts:
        speed()
    tables = {}
    if "laboratory" in arguments.parts:
        tables["protocol_scores.csv"] = pd.DataFrame(map(in_the_laboratory, LARGE)).round(2)
        print(tables["protocol_scores.csv"].to_string())
    if "dqn" in arguments.parts:
        tables["marker_scores.csv"] = against_dqn()
    for name, table in tables.items() if arguments.out else ():
        table.to_csv(arguments.out / name, index=False)


if __name__ == "__main__":
    main()
