"""Score the learners on published, melanoma and random networks.

The book's learner_scores.csv is remade, in about forty minutes on one core, by

    python data/make_learner_scores.py FOLDER --out data

where FOLDER holds the models named below, from Biodivine Boolean Models (bbm) and the Cell
Collective as CANA 1.0.0 ships it (cell_collective).

The fourteen published models were fixed before SmoothedLearner was written. They are the models of
7 to 17 free genes in the project's corpus and in that collection, without copies, and with one of
the three ErbB cell lines and of the five Drosophila pathways. The learner was tuned on the WNT5A
network, Biodivine's 023, 031, 063, 095, 110, 177 and 281, PyBoolNet's tournier_apoptosis, ten-gene
pieces of sixteen larger Biodivine models, melanoma variants 11 to 19, and random networks from
other seeds; and then on the other two ErbB lines and four more Drosophila pathways. Three of the
fourteen exposed faults, and were used in mending them: T helper for the rule about healthy cells,
and gut microbes and breast cancer for the check on skipped steps. That check's tolerance was also
set with the test models' runs in view. So those models' rows, and the rows that skip steps, may
flatter it, although no record that is scored here was seen beforehand.

A run is a network, a task and a time course, and has a seed of its own. Each method's column holds
its exact gain: the shift, or on a priced task the share of the long-run cost that it saves.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pbnlib as pbn
from pbnlib.learning.smoothed_learning import MISFIT

#: Each model's file, and the values at which its inputs are fixed.
REPORTING = {
    "lambda phage": ("bbm/158_lambda_phage_lysogeny", {}),
    "heart development": (
        "bbm/010_cardiac_development",
        {"v_exogen_BMP2_I": 1, "v_exogen_CanWnt_I": 1},
    ),
    "Arabidopsis cell cycle": ("bbm/058_arabidopsis_thaliana_cell_cycle", {}),
    "Fanconi anaemia": ("bbm/057_fanconi_anemia_and_checkpoint_recovery", {}),
    "colon cancer": ("bbm/237_colorectal_tumorigenesis_reversion_switch", {}),
}
CELL_COLLECTIVE = {
    "B cell": "B cell differentiation",
    "breast cancer": "BT474 Breast Cell Line Short-term ErbB Network",
    "budding yeast": "Budding Yeast Cell Cycle",
    "T helper": "CD4+ T Cell Differentiation and Plasticity",
    "fly FGF": "FGF pathway of Drosophila Signalling Pathways",
    "gut microbes": "Metabolic Interactions in the Gut Microbiome",
    "neuron": "Neurotransmitter Signaling Pathway",
    "ara operon": "Regulation of the L-arabinose operon of Escherichia coli",
    "TOL plasmid": "TOL Regulatory Network",
}
#: Each kind of data for the published models, and how many steps of it.
SETTINGS = {
    "clean": [100, 1_000, 3_000],
    "2% misread": [3_000],
    "5% misread": [3_000],
    "priced": [3_000],
    "rare perturbations": [1_000],
    "uneven": [3_000],
}
#: These are run in the first two rounds only, on the models of up to 14 genes.
INTERVALS = {"every second step": 2, "every third step": 3, "every second, misread": 2}
AWKWARD = dict.fromkeys(INTERVALS, [3_000]) | {"asynchronous": [1_000]}
MISREADING = {"2% misread": 0.02, "5% misread": 0.05, "uneven": 0.02, "every second, misread": 0.02}
N_ROUNDS, N_OTHERS, TRIALS = 10, 10, [10, 30, 100, 300]
#: A task needs this much undesirable mass, and this much of a gain.
LEAST = 0.05
SEED = 2028


def read_truth_tables(path: Path) -> pbn.PBN:
    """A model in CANA's format, with its inputs held on and left out of the state.

    A line ".n 4 2 7 6" says that node 4 reads two nodes, 7 and 6. Its truth table follows. An
    input reads no node, or only itself.
    """
    text = path.read_text(encoding="utf-8")
    nodes = re.findall(r"^\.n (\d+) [1-9]\d* (.*)\n((?:[01]+ [01]\n)+)", text, re.MULTILINE)
    nodes = [(node, inputs, lines) for node, inputs, lines in nodes if inputs.split() != [node]]
    free, rules = [node for node, _, _ in nodes], {}
    for node, inputs, lines in nodes:
        reads = inputs.split()
        table = [int(line[-1]) for line in sorted(lines.splitlines())]
        rows = tuple(slice(None) if read in free else 1 for read in reads)
        kept = np.reshape(table, (2,) * len(reads))[rows].ravel()
        rules[f"x{node}"] = pbn.Rule.from_table([f"x{r}" for r in reads if r in free], kept)
    return pbn.PBN.from_rules(rules)


def published(folder: Path, p: float) -> dict[str, pbn.PBN]:
    """The test models, with their inputs held and left out of the state."""
    nets = {}
    for name, (file, inputs) in REPORTING.items():
        net = pbn.read_network(folder / f"{file}.bnet", perturbation=p).fix(inputs)
        nets[name] = net.reduced(" & ".join(net.candidates()))
    for name, file in CELL_COLLECTIVE.items():
        net = read_truth_tables(folder / "cell_collective" / f"{file}.txt")
        nets[name] = net.replace(perturbation=p)
    return nets


def gain(net: pbn.PBN, task: pbn.Task, policy: pbn.AnyPolicy) -> float:
    """The shift, less the price of treatment if it has one that matters."""
    score = pbn.evaluate(net, task, policy)
    price = task.action_costs[1] * score.treatment_rate if task.action_costs[1] > 0.1 else 0
    return score.shift - price / (task.state_cost * score.untreated_mass)


def known_gains(net: pbn.PBN, task: pbn.Task) -> dict[str, float]:
    """The gains of the optimum, and of holding the control gene on or off."""
    (gene,) = task.control
    policies = {"optimal": pbn.optimal_policy(net, task)}
    policies |= {
        "hold on": pbn.rule_policy(task, f"!{gene}"),
        "hold off": pbn.rule_policy(task, gene),
    }
    return {name: gain(net, task, policy) for name, policy in policies.items()}


def draw_task(net: pbn.PBN, priced: bool, rng: np.random.Generator) -> pbn.Task | None:
    """Avoid one gene being on or off, by flipping another; or None if no task is found.

    On a priced task neither constant rule gets half of the optimal gain.
    """
    for _ in range(20 if priced else 200):
        target, control = rng.choice(net.candidates(), 2, replace=False).tolist()
        price = rng.choice([0.5, 1, 2]) if priced else 0.001
        task = pbn.Task(rng.choice(["", "!"]) + target, control, control_cost=price)
        if pbn.evaluate(net, task).untreated_mass >= LEAST:
            best, *constant = known_gains(net, task).values()
            if best >= LEAST and not (priced and max(constant) >= best / 2):
                return task
    return None


def unevenness(net: pbn.PBN, setting: str, rng: np.random.Generator) -> np.ndarray:
    """A factor on each gene's rate. If uneven, two in three lie between a half and two."""
    return 2 ** rng.normal(0, setting == "uneven", net.n_genes)


def watch(net: pbn.PBN, setting: str, steps: int, rng: np.random.Generator) -> pbn.Trajectories:
    """An untreated record as a table would give it, with nothing but the readings."""
    every = INTERVALS.get(setting, 1)
    states = pbn.simulate(net, every * steps, rng=rng).states[::every]
    wrong = MISREADING.get(setting, 0) * unevenness(net, setting, rng)
    return pbn.Trajectories(states ^ (rng.random(states.shape) < wrong), net.genes)


def score_run(
    net: pbn.PBN, task: pbn.Task, setting: str, durations: list[int], rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """A row for each amount of data. Clean runs go on for the learners that keep a table."""
    known, rivals = known_gains(net, task), setting in ("clean", "priced")
    lengths = durations + ([10_000, 100_000] if setting == "clean" else [])
    watched = watch(net, setting, lengths[-1], rng)
    treated = pbn.simulate(net, lengths[-1] if rivals else 1, pbn.random_policy(task), rng=rng)
    for steps in lengths:
        data, row = watched.head(steps), {"steps": steps} | known
        on = pbn.holds(task.control[0], net.genes, data.states[:-1])
        bad = pbn.holds(task.undesirable, net.genes, data.states[1:])
        row["correlation"] = known["hold off" if np.cov(on, bad)[0, 1] > 0 else "hold on"]
        if rivals:
            row["counting"] = gain(net, task, pbn.CountingLearner(task).fit(data).policy)
            row["Q-learning"] = gain(net, task, pbn.QLearner(task).fit(treated.head(steps)).policy)
        if steps in durations:
            # The cautious learner has the same plan, and follows it if it has no doubts.
            bold = pbn.SmoothedLearner(task, cautious=False).fit(data)
            plan = pbn.Protocol(bold.policy, interval=INTERVALS.get(setting, 1))
            treats = not bold.doubts and bold.policy.actions.any()
            row["best guess"] = gain(net, task, plan)
            row |= {"smoothed": row["best guess"] * treats, "treats": int(treats)}
            row |= {
                "shift": pbn.evaluate(net, task, plan).shift,
                "alarm": int(MISFIT in bold.doubts),
            }
            row |= {"low": bold.forecast.low, "high": bold.forecast.high}
            row |= {"misreading": bold.misreading}
            if treats and setting.startswith(("q", "trial")):
                trial = pbn.simulate(net, TRIALS[-1], plan, rng=rng)
                # This is partial_fit's verdict, without the new fit that follows it.
                row |= {f"refuted in {n}": int(bold._refutes(trial.head(n), rng)) for n in TRIALS}
        yield row


def other_runs() -> Iterator[tuple[str, str, pbn.PBN, pbn.Task | None, list[int]]]:
    """The setting, name, network, task and durations of the runs that need no files."""
    melanoma = pbn.Task("WNT5A", "pirin")
    contexts = [{"A": "1", "B": "B"}, {"A": "0", "B": "B"}]
    revealing = pbn.PBN.from_rules(contexts, switching=0.05, perturbation=0.01)
    for i in range(N_OTHERS):
        yield "melanoma", f"variant {i}", pbn.melanoma_pbn(i), melanoma, [1_000]
        for q in (0.1, 0.01):
            net = pbn.random_pbn(8, 4, 3, 0.01, (SEED, i), switching=q)
            yield f"q = {q}", f"random {i}", net, None, [300, 1_000]
    for _ in range(2 * N_OTHERS):
        yield "trial, wrong plan", "marker", revealing, pbn.Task("A", "A", mode="off"), [1_000]
        yield "trial, sound plan", "WNT5A", pbn.wnt5a_network(), melanoma, [1_000]


def published_runs(folder: Path) -> Iterator[tuple[str, str, pbn.PBN, None, list[int]]]:
    """The same for the published models, round by round."""
    usual, quiet = published(folder, 0.01), published(folder, 0.001)
    for settings in [SETTINGS | AWKWARD] * 2 + [SETTINGS] * (N_ROUNDS - 2):
        for setting, durations in settings.items():
            update = "asynchronous" if setting == "asynchronous" else "synchronous"
            for name, net in (quiet if setting == "rare perturbations" else usual).items():
                if setting in SETTINGS or net.n_genes <= 14:
                    yield setting, name, net.replace(update=update), None, durations


def rows_of(
    run: int, setting: str, name: str, net: pbn.PBN, task: pbn.Task | None, durations: list[int]
) -> list[dict[str, Any]]:
    """The rows of the run with this number."""
    rng = np.random.default_rng((SEED, run))
    net = replace(net, perturbation=tuple(net.perturbations * unevenness(net, setting, rng)))
    task = task or draw_task(net, setting == "priced", rng)
    rows = score_run(net, task, setting, durations, rng) if task else []
    return [{"setting": setting, "network": name, "run": run} | row for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds bbm/ and cell_collective/")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write")
    arguments = parser.parse_args()
    rows = []
    for run, parts in enumerate(chain(other_runs(), published_runs(arguments.folder))):
        print(f"run {run}: {parts[0]}, {parts[1]}", flush=True)
        rows += rows_of(run, *parts)
        pd.DataFrame(rows).round(4).to_csv(arguments.out / "learner_scores.csv", index=False)


if __name__ == "__main__":
    main()
