"""Print the size of each model format, and the CPU time and Python memory to read it.

Then the CPU time to read tables of measurements, beside pandas.

Usage: python benchmarks/formats.py
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import pbnlib as pbn
from pbnlib.model import rules

MODELS = {
    **{f"{n:,} genes": pbn.random_pbn(n, 1, 3, perturbation=0, rng=0) for n in (300, 3000)},
    **{f"{k:,} terms": pbn.PBN.from_rules({"A": "|".join(["A&!A"] * k)}) for k in (1000, 10_000)},
    **{f"{k:,} deep": pbn.PBN.from_rules({"A": "(!A|" * k + "A" + ")" * k}) for k in (900, 9000)},
}

RNG, SHAPE = np.random.default_rng(0), (60, 6000)
KINDS = {
    "0 and 1": RNG.integers(2, size=SHAPE),
    "counts": RNG.negative_binomial(2, 0.01, SHAPE),
    "levels": RNG.lognormal(size=SHAPE).round(4),
}
WIDE = {kind: pd.DataFrame(values).add_prefix("g") for kind, values in KINDS.items()}
CELLS = pbn.simulate(pbn.wnt5a_network(), 99, n_trajectories=10_000, rng=0)
TABLES = {
    **{f"6,000 genes in columns, {k}": table.rename_axis("time") for k, table in WIDE.items()},
    **{f"6,000 genes in rows, {k}": table.T.rename_axis("gene") for k, table in WIDE.items()},
    "a million rows": CELLS.to_frame(),
}


def seconds_to_read(path, read=pbn.read_network, **options):
    rules._parse.cache_clear()
    start = time.process_time()
    read(path, **options)
    return time.process_time() - start


with tempfile.TemporaryDirectory() as folder:
    for label, net in MODELS.items():
        for extension in (".bnet", ".json", ".sbml"):
            path = Path(folder, "model" + extension)
            pbn.write_network(net, path)
            seconds = seconds_to_read(path)
            tracemalloc.start()
            seconds_to_read(path)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            size = path.stat().st_size
            print(f"{label} {extension}: {size / 1e3:.1f} kB, {seconds:.3f} s, {peak / 1e6:.1f} MB")
    for label, table in TABLES.items():
        table.to_csv(path := Path(folder, "table.csv"))
        peer = min(seconds_to_read(path, pd.read_csv) for _ in range(3))
        ours = min(
            seconds_to_read(path, pbn.read_trajectories, binarize="two-means") for _ in range(3)
        )
        print(f"{label}: {ours:.3f} s, and pandas.read_csv {peer:.3f} s")
