"""Infer a network's rules, their weights and its noise from time courses."""

from itertools import chain, combinations
from math import comb, log
from typing import NamedTuple

import numpy as np

from .. import checks
from ..checks import InputError
from ..model.network import PBN
from ..model.rules import Rule
from ..model.states import state_bits, state_index
from ..model.trajectories import Trajectories
from ..running import kernel

MAX_INPUTS = 6
MAX_ROUNDS = 8
MAX_INPUT_SETS = 5 * 10**6

#: The most additions in one search: input sets x distinct transitions x genes.
MAX_WORK = 10**11


class _Transitions(NamedTuple):
    """The distinct pairs of states, and how much each counts."""

    before: np.ndarray
    after: np.ndarray
    counts: np.ndarray


class _Predictor(NamedTuple):
    """A truth table, and the transitions that it gets right."""

    inputs: np.ndarray
    table: np.ndarray
    right: np.ndarray


class _Mixture(NamedTuple):
    """One gene's weighted predictors, whose output is reversed with probability ``flip``."""

    predictors: list[_Predictor]
    weights: np.ndarray
    flip: float
    penalty: float
    score: float

    def chance(self, flip: float) -> np.ndarray:
        """The probability of the gene's observed next value in each transition."""
        right = self.weights @ np.array([predictor.right for predictor in self.predictors])
        return flip + (1 - 2 * flip) * right


def infer_from_time_courses(
    data: Trajectories, max_inputs: int = 3, max_rules: int = 3, noise: str | None = None
) -> PBN:
    """Fit a network of one context, in which each gene has one or more weighted rules.

    A gene's first rule is a best-fit predictor: of all truth tables on all sets of inputs of one
    size, it makes the fewest errors. Rules are then added and refitted greedily, each as the best
    fit to the transitions that the others explain badly. Weights and noise maximise the likelihood.
    An input or a rule is taken only if it gains more log-likelihood than it takes to describe.
    Treatments are applied before fitting. Genes draw their rules independently, so shared contexts
    are not recovered. This is the best fit alone; :func:`rank_from_time_courses` shows how far to
    trust it.

    Parameters
    ----------
    max_inputs, max_rules
        The most inputs of a rule, and the most rules of a gene.
    noise
        ``"instead"`` estimates one perturbation probability, and ``"after"`` one for each gene.
        By default both are fitted, and the better is returned.

    Examples
    --------
    >>> net = pbn.PBN.from_rules({"A": "!B", "B": "A & C", "C": "A"}, perturbation=0.05)
    >>> found = pbn.infer_from_time_courses(pbn.simulate(net, 5000, rng=0))
    >>> found.rules(), round(found.perturbation, 2)
    ({'A': '!B', 'B': 'A & C', 'C': 'A'}, 0.05)
    """
    if not isinstance(data, Trajectories) or not data.n_steps:
        raise InputError("inference needs Trajectories with at least one transition")
    if data.update != "synchronous":
        raise InputError(
            "inference assumes that all genes update at once; these data are asynchronous"
        )
    max_inputs = checks.count(max_inputs, "max_inputs", most=MAX_INPUTS)
    max_rules = checks.count(max_rules, "max_rules", 1, most=10)
    if noise is not None:
        checks.one_of(noise, ("instead", "after"), "noise")
    before, after, which = data.distinct_transitions()
    seen = _Transitions(before, after, np.bincount(which).astype(float))
    sets = _input_sets(len(data.genes), max_inputs, len(seen.counts))
    mixtures = _fit_rules(seen, sets, max_rules)
    if noise != "after":
        others, p, score = _fit_instead(seen, sets, max_rules)
        extra_parameters = (len(data.genes) - 1) * log(data.n_steps) / 2
        if noise == "instead" or score > sum(m.score for m in mixtures) - extra_parameters:
            return _network(data.genes, others, p, "instead")
    return _network(data.genes, mixtures, [m.flip for m in mixtures], "after")


def _input_sets(n_genes: int, max_inputs: int, n_transitions: int) -> list[np.ndarray]:
    """For each size from 0, an array with a row for each set of genes."""
    sizes = range(min(max_inputs, n_genes) + 1)
    n_sets = sum(comb(n_genes, size) for size in sizes)
    if n_sets > MAX_INPUT_SETS or n_sets * n_transitions * n_genes > MAX_WORK:
        raise InputError(
            f"trying {n_sets:,} sets of inputs on {n_transitions:,} transitions of {n_genes} genes "
            "would take too long; lower max_inputs, or use fewer genes"
        )
    checks.require_memory(40 * n_transitions * n_genes, "this inference", "Use less data.")
    members = (chain.from_iterable(combinations(range(n_genes), size)) for size in sizes)
    return [
        np.fromiter(flat, np.int32).reshape(comb(n_genes, size), size)
        for size, flat in enumerate(members)
    ]


def _fit_rules(seen: _Transitions, sets: list[np.ndarray], max_rules: int) -> list[_Mixture]:
    """Give each gene one predictor, then add, replace and drop predictors while that pays."""
    found: dict[int, _Mixture] = {}
    active = list(range(seen.after.shape[1]))
    for _ in range(MAX_ROUNDS):
        improved = set()
        for slot in range(max_rules):
            genes = [g for g in active if g not in found or slot <= len(found[g].predictors)]
            if not genes:
                break
            weights = np.column_stack([seen.counts * _stakes(found.get(g), slot) for g in genes])
            votes = np.ascontiguousarray(np.where(seen.after[:, genes], weights, -weights))
            best = [candidates[_best_sets(seen.before, votes, candidates)] for candidates in sets]
            for i, gene in enumerate(genes):
                old = found[gene].predictors if gene in found else []
                rest = old[:slot] + old[slot + 1 :]
                new = (_predictor(seen, gene, inputs[i], votes[:, i]) for inputs in best)
                trials = [[*rest[:slot], one, *rest[slot:]] for one in new] + [rest]
                trial = max((_mixture(seen, t) for t in trials if t), key=lambda m: m.score)
                if not old or trial.score > found[gene].score + 1e-3:
                    found[gene] = trial
                    improved.add(gene)
        active = [g for g in sorted(improved) if len(found[g].predictors) > 1]
    return list(found.values())


def _stakes(mixture: _Mixture | None, slot: int) -> np.ndarray | float:
    """What each transition's log-likelihood gains if the predictor in this slot gets it right."""
    if mixture is None:
        return 1.0
    chance = mixture.chance(mixture.flip)
    if slot == len(mixture.predictors):
        return 1 / chance  # the slope, for a new predictor of small weight
    share = (1 - 2 * mixture.flip) * mixture.weights[slot]
    return np.log1p(share / (chance - share * mixture.predictors[slot].right))


@kernel()
def _best_sets(before: np.ndarray, votes: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """For each column of votes, the first set whose majorities have the largest total margin."""
    n_targets = votes.shape[1]
    best, winners = np.full(n_targets, -1.0), np.zeros(n_targets, np.int64)
    tally = np.empty((2 ** sets.shape[1], n_targets))
    for s in range(len(sets)):
        tally[:] = 0
        for row in range(len(before)):
            cell = 0
            for position in range(sets.shape[1]):
                cell = 2 * cell + before[row, sets[s, position]]
            for target in range(n_targets):
                tally[cell, target] += votes[row, target]
        for target in range(n_targets):
            margin = 0.0
            for cell in range(len(tally)):
                margin += abs(tally[cell, target])
            if margin > best[target] * (1 + 1e-9):  # so that rounding decides no tie
                best[target], winners[target] = margin, s
    return winners


def _predictor(seen: _Transitions, gene: int, inputs: np.ndarray, votes: np.ndarray) -> _Predictor:
    cells = state_index(seen.before[:, inputs]) if len(inputs) else np.zeros(len(votes), int)
    tally = np.bincount(cells, votes, 2 ** len(inputs))
    usual = seen.counts @ seen.after[:, gene] > seen.counts.sum() * (0.5 + 1e-9)
    table = np.where(np.abs(tally) > 1e-9, tally > 0, usual)
    return _Predictor(inputs, table, table[cells] == seen.after[:, gene])


def _mixture(seen: _Transitions, predictors: list[_Predictor]) -> _Mixture:
    k, n_genes = len(predictors), seen.after.shape[1]
    patterns = state_index(np.column_stack([predictor.right for predictor in predictors]))
    right = state_bits(np.arange(2**k), k).astype(float)
    weights, flip, likelihood = _weigh(right, np.bincount(patterns, seen.counts, 2**k))
    # The length of a description, in nats: the inputs, the truth table, and each free weight.
    penalty = sum(log(comb(n_genes, len(p.inputs))) + len(p.table) * log(2) for p in predictors)
    penalty += (k - 1) * log(1 + seen.counts.sum()) / 2
    return _Mixture(predictors, weights, flip, penalty, likelihood - penalty)


@kernel()
def _weigh(right: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Expectation-maximisation of the weights and the flip; also the log-likelihood.

    ``right`` has a row for each pattern of right and wrong predictors. Half a count is added to
    every outcome, so that no estimate is 0.
    """
    k, total = right.shape[1], counts.sum()
    weights, flip, likelihood = np.full(k, 1 / k), 0.1, 0.0
    for _ in range(300):
        shares, flips, likelihood = np.full(k, 0.5), 0.5, 0.0
        for pattern in range(len(counts)):
            joint = weights * (flip + (1 - 2 * flip) * right[pattern])
            likelihood += counts[pattern] * np.log(joint.sum())
            joint *= counts[pattern] / joint.sum()
            shares += joint
            flips += (joint * (1 - right[pattern])).sum()
        change = np.abs(shares / shares.sum() - weights).sum() + abs(flips / (total + 1) - flip)
        weights, flip = shares / shares.sum(), flips / (total + 1)
        if change < 1e-8:
            break
    return weights, flip, likelihood


def _fit_instead(
    seen: _Transitions, sets: list[np.ndarray], max_rules: int
) -> tuple[list[_Mixture], float, float]:
    """Fit the rules to the steps in which they probably acted. Returns them, p and the score."""
    mixtures = _fit_rules(seen, sets, 1)
    for n_rules in (1, max_rules, max_rules):
        _, acted, _ = _perturbation(seen, sum(np.log(m.chance(m.flip)) for m in mixtures))
        weighted = _Transitions(seen.before, seen.after, seen.counts * acted)
        mixtures = _fit_rules(weighted, sets, n_rules)
    p, score = _score_instead(seen, mixtures)
    # A rule that mimics perturbations makes them look like its own work, so try without each.
    for gene in range(len(mixtures)):
        for slot in reversed(range(len(mixtures[gene].predictors))):
            if rest := [x for i, x in enumerate(mixtures[gene].predictors) if i != slot]:
                trial = [*mixtures[:gene], _mixture(weighted, rest), *mixtures[gene + 1 :]]
                trial_p, trial_score = _score_instead(seen, trial)
                if trial_score > score:
                    mixtures, p, score = trial, trial_p, trial_score
    return mixtures, p, score


def _score_instead(seen: _Transitions, mixtures: list[_Mixture]) -> tuple[float, float]:
    with np.errstate(divide="ignore"):
        p, _, likelihood = _perturbation(seen, sum(np.log(m.chance(0)) for m in mixtures))
    return p, likelihood - sum(m.penalty for m in mixtures)


def _perturbation(
    seen: _Transitions, by_rules: np.ndarray | int
) -> tuple[float, np.ndarray, float]:
    """From each step's log-probability under the rules: p, whether they acted, log-likelihood."""
    n = seen.after.shape[1]
    flips, p = (seen.before != seen.after).sum(axis=1), 0.1 / n
    for _ in range(100):
        calm = by_rules + n * log(1 - p)
        marked = np.where(flips > 0, flips * log(p) + (n - flips) * log(1 - p), -np.inf)
        total = np.logaddexp(calm, marked)
        acted = np.exp(calm - np.where(flips > 0, total, 0)) * (flips > 0) + (flips == 0)
        old, p = p, (seen.counts @ ((1 - acted) * flips) + 0.5) / (n * seen.counts.sum() + 1)
        if abs(p - old) < 1e-7 * p:
            break
    return float(p), acted, float((seen.counts * total).sum())


def _network(
    genes: tuple[str, ...], mixtures: list[_Mixture], p: float | list[float], noise: str
) -> PBN:
    rules = {}
    for gene, mixture in zip(genes, mixtures, strict=True):
        found = [Rule.from_table([genes[i] for i in x.inputs], x.table) for x in mixture.predictors]
        rules[gene] = list(zip(found, mixture.weights.tolist(), strict=True))
    return PBN.from_rules(rules, perturbation=p, noise=noise)
