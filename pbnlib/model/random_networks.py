"""Networks drawn at random."""

from __future__ import annotations

import numpy as np

from .. import checks
from ..checks import InputError
from .network import PBN, Written
from .rules import Rule


def random_pbn(
    n_genes: int = 10,
    n_contexts: int = 4,
    n_inputs: int = 3,
    perturbation: float = 0.0,
    rng: checks.Seed = None,
    *,
    switching: float = 1.0,
    noise: str | None = None,
    bias: float = 0.5,
    n_rules: int = 1,
    update: str = "synchronous",
) -> PBN:
    """Draw a network with genes ``x1``, ``x2``, ... and contexts of equal weight.

    Each rule reads ``n_inputs`` distinct genes, drawn uniformly, and each entry of its truth table
    is 1 with probability ``bias``. A gene has ``n_rules`` equally likely rules in each context.
    ``perturbation``, ``switching``, ``noise`` and ``update`` are as in :meth:`PBN.from_rules`.

    Examples
    --------
    >>> pbn.random_pbn(n_genes=10, n_contexts=4, n_inputs=3, perturbation=0.01, rng=0)
    PBN(10 genes, 4 contexts, q = 1, p = 0.01, noise 'instead')
    """
    n_genes = checks.count(n_genes, "n_genes", 1)
    n_contexts = checks.count(n_contexts, "n_contexts", 1)
    n_rules = checks.count(n_rules, "n_rules", 1)
    n_inputs = checks.count(n_inputs, "n_inputs")
    if n_inputs > min(n_genes, 12):
        raise InputError(f"n_inputs is {n_inputs}, but can be at most n_genes and at most 12")
    bias = checks.number(bias, "bias", 1)
    generator = np.random.default_rng(rng)
    genes = [f"x{i + 1}" for i in range(n_genes)]

    def draw() -> tuple[Rule, float]:
        inputs = [genes[i] for i in generator.choice(n_genes, n_inputs, replace=False)]
        return Rule.from_table(inputs, generator.random(2**n_inputs) < bias), 1 / n_rules

    def choices() -> Written:
        return [draw() for _ in range(n_rules)] if n_rules > 1 else draw()[0]

    contexts = [{gene: choices() for gene in genes} for _ in range(n_contexts)]
    return PBN.from_rules(contexts, None, switching, perturbation, noise, update)
