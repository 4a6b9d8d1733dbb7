"""Asynchronous simulation beside MaBoSS, with the same cells and threads, and as genes grow."""

import json
import os
import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np
from timing import CLOCK, PEER_PYTHON, best_time

N_CELLS, DURATION, THREADS = 10_000, 50, os.cpu_count()


def peer(rules, watched):
    """MaBoSS at its default rates, from a uniform start. It reports each unit of time's mean."""
    size = next(size for size in (64, 128, 256, 512, 1024) if len(rules) <= size)
    cmaboss = import_module("cmaboss" if size == 64 else f"cmaboss_{size}n")
    network = "\n".join(f"Node {g} {{ logic = {rule or g}; }}" for g, rule in rules.items())
    settings = {"time_tick": 1, "max_time": DURATION, "sample_count": N_CELLS}
    settings |= {"thread_count": THREADS, "statdist_traj_count": 0}
    settings |= {f"{gene}.is_internal": int(gene not in watched) for gene in rules}
    config = "\n".join(f"{name} = {value};" for name, value in settings.items())
    model, times = cmaboss.MaBoSSSim(network_str=network, config_str=config), []
    while len(times) < 3 and sum(times) < 10:
        began = CLOCK()
        shares, _, names, *_ = model.run().get_nodes_probtraj()
        times.append(CLOCK() - began)
    return min(times), dict(zip(names, shares.T.tolist(), strict=True))


def beside_maboss():
    from population import published, title

    import pbnlib as pbn

    header = ["Model", "Genes", "MaBoSS", "pbnlib", "Speed-up", "Largest difference"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for path in published():
        net = pbn.read_network(path, update="asynchronous")
        if net.n_genes < 50:
            continue
        net = net.rename({gene: f"g{i}" for i, gene in enumerate(net.genes)})
        watched = list(net.genes[:3])

        def work(net=net, watched=watched):
            return pbn.probabilities_over_time(
                net.replace(), watched, DURATION, n_cells=N_CELLS, rng=0
            )

        ours, table = best_time(work, 0.5)
        job = json.dumps([net.rules(), watched]).encode()
        answer = subprocess.check_output([PEER_PYTHON, __file__, "peer"], input=job)
        theirs, curves = json.loads(answer)
        # The mean of a unit's two ends stands for its mean, once the curves have stopped bending.
        means = table.rolling(2).mean()[1:]
        gap = max(np.abs(means[g].to_numpy() - curves.get(g, 0))[2:].max() for g in watched)
        assert gap < 0.03, (path.name, gap)
        cells = [f"{theirs:.2g} s", f"{ours * 1000:.0f} ms", f"{theirs / ours:.0f}×"]
        print(f"| {title(path)} | {net.n_genes} | {' | '.join(cells)} | {gap:.3f} |", flush=True)


def growth():
    import pbnlib as pbn

    print("\n| Genes | 1,024 cells, 20 steps | An update |\n" + "|---" * 3 + "|")
    for n_genes in (15, 50, 150, 500, 1500, 5000):
        net = pbn.random_pbn(n_genes, 1, 3, 0, rng=1).replace(update="asynchronous")
        work = partial(pbn.probabilities_over_time, net, "x1", 20, n_cells=1024, rng=0)
        seconds = best_time(work, 0.5)[0]
        each = seconds / (1024 * 20 * n_genes)
        print(f"| {n_genes:,} | {seconds * 1000:,.1f} ms | {each * 1e9:.1f} ns |")


if __name__ == "__main__":
    if sys.argv[1:] == ["peer"]:
        print(json.dumps(peer(*json.load(sys.stdin))))
    else:
        beside_maboss()
        growth()
