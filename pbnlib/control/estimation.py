"""The simulated scorer: run many cells under a policy, and test whether they have mixed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import InputError
from ..dynamics import blocks
from ..dynamics.block_code import gene_rules
from ..dynamics.population import Population, treated
from ..model.logic import outputs
from ..model.network import PBN
from ..model.policies import IDEAL, AnyPolicy
from ..model.problem import stubborn_genes
from ..model.rules import Rule
from ..model.starts import Start, draw_cells, is_certain, is_stated, require_set_inputs
from ..model.task import Task
from .intervals import Evidence, keep_apart, split_r_hats, steps_a_draw
from .outcomes import Outcome, Question, SimulatedScore

_LEAST_MARKS = 20  # cells that were hardly perturbed agree because nothing has happened to them
_STRIDES = (1, 11, 61, 499, 4999, 49999)  # primes, so that a short cycle is not seen in one phase
_LEAST_LOOKS = 150  # at each gene in half a run


def estimate_mass(
    net: PBN,
    task: Task | str,
    policy: AnyPolicy | None = None,
    *,
    start: Start = None,
    horizon: int | None = None,
    n_steps: int | None = None,
    n_cells: int | None = None,
    n_chains: int | None = None,
    burn_in: int | None = None,
    max_r_hat: float = 1.05,
    rng: checks.Seed = None,
) -> SimulatedScore:
    """Estimate the score that :func:`evaluate` would solve for, with 95% intervals.

    The spread of independent chains gives the intervals. Where noise makes the start irrelevant,
    they begin far apart, from nearly all off to nearly all on. Memory does not grow with
    ``n_steps``. No simulation can account for a region that every chain misses, so take care when
    perturbations are very rare. The shift is NaN if the untreated chains have not mixed.

    Parameters
    ----------
    task, policy
        As in :func:`evaluate`.
    start
        As in :func:`steady_state`. The long run needs it if there are unset inputs, or too little
        noise for the chain to be sure to forget it.
    horizon
        Estimate the mass after this many steps, and not in the long run.
    n_steps, burn_in
        For the long run each chain takes ``burn_in`` steps (by default a quarter of ``n_steps``),
        and then ``n_steps`` that count (by default 20,000).
    n_cells, n_chains
        Two names for the number of cells, each of which is a chain.
        By default 512, or 32 for a function, which is asked at each step; 10,000 with a horizon.
    max_r_hat
        How far the chains may disagree about any gene, or about the undesirable set. 1.05 asks
        that each chain be worth about 20 independent draws; ``np.inf`` turns the checks off.

    Raises
    ------
    NotConvergedError
        If the chains disagree, or are too short to see each gene's perturbation 20 times. The
        message names the gene.

    Examples
    --------
    >>> net, task = pbn.three_gene_pbn(), pbn.Task("A", control="C")
    >>> estimate = pbn.estimate_mass(net, task, rng=0)
    >>> estimate.low < pbn.evaluate(net, task).undesirable_mass < estimate.high
    True
    """
    question, generator = Question.of(net, task, start, horizon), np.random.default_rng(rng)
    sampling = Sampling.named(
        n_steps=n_steps, n_cells=n_cells, n_chains=n_chains, burn_in=burn_in, max_r_hat=max_r_hat
    )
    found = estimate(question, sampling, generator, policy)
    if found.trouble:
        raise checks.NotConvergedError(found.trouble)
    untreated = found if policy is None else estimate(question, sampling, generator)
    return found.against(untreated)  # type: ignore[return-value]


@dataclass(frozen=True)
class Sampling:
    """How much to simulate, as in :func:`estimate_mass`."""

    n_steps: int = 0  # 0 stands for the default
    n_cells: int | None = None
    burn_in: int | None = None
    max_r_hat: float = 1.05
    #: A search, which only compares rules, leaves out the test of mixing.
    tested: bool = True

    NAMES = ("n_steps", "n_cells", "n_chains", "burn_in", "max_r_hat")

    @classmethod
    def named(cls, **settings: Any) -> Sampling:
        """From a user's arguments, after checking them."""
        for name in settings:
            checks.one_of(name, cls.NAMES, "a setting of the simulation")
        given = {name: value for name, value in settings.items() if value is not None}
        if "n_cells" in given and "n_chains" in given:
            raise InputError("n_cells and n_chains are the same thing; give one of them")
        for name, least in {"n_steps": 100, "n_cells": 4, "n_chains": 4, "burn_in": 0}.items():
            if name in given:
                given[name] = checks.count(given[name], name, least)
        if not given.get("max_r_hat", 2) > 1:
            raise InputError(f"max_r_hat must be above 1, got {given['max_r_hat']}")
        return cls(**{name.replace("chains", "cells"): value for name, value in given.items()})


class Experiment:
    """Simulated cells, on which any number of policies can be tried. All meet the same noise."""

    def __init__(
        self, question: Question, sampling: Sampling, rng: checks.Seed, policy: AnyPolicy | None
    ) -> None:
        """``policy`` stands for the others, which must have the same control genes or none."""
        self.question, self.sampling, net = question, sampling, question.net
        generator = np.random.default_rng(rng)
        self.long = question.horizon is None and question.discount is None
        if self.long:
            asked = policy and policy.as_rules(net.genes) is None and policy.lookup(net) is None
            n_cells = sampling.n_cells or (32 if asked else blocks.CELLS)
            forgets = forgets_start(question, policy.control if policy else (), sampling.max_r_hat)
            self.cells, self.kin = _families(question, n_cells, forgets, generator)
            certain = is_certain(net, question.start, net.unset_inputs)
            self.one_fate = forgets and self.kin == 2 and certain
        elif question.horizon is not None and (sampling.n_steps or sampling.burn_in is not None):
            raise InputError("n_steps and burn_in belong to the long run, not to a horizon")
        else:
            first = draw_cells(net, question.start, sampling.n_cells or 10_000, generator)
            self.cells = Population(net, *first, generator)

    def run(self, policy: AnyPolicy | None = None) -> Outcome:
        """The outcome of a policy, or of no treatment."""
        most = self.question.task.max_treatments if policy and self.question.task else None
        drugs = range(len(policy.control) if policy else 0)
        doses = [treated(*drugs), *map(treated, drugs)]
        doses += [] if most is None else [treated(*drugs, more_than=most)]
        follow = self._long_run if self.long else self._from_start
        found = follow(self.cells.copy(), policy, doses)
        if most is not None and found.rates[-1].any():
            raise InputError(f"the policy treats more genes at once than max_treatments = {most}")
        return found._replace(rates=found.rates[: 1 + len(drugs)])

    def _from_start(
        self, cells: Population, policy: AnyPolicy | None, doses: list[Rule]
    ) -> Outcome:
        """Follow the cells to the horizon, or until the discount has left next to nothing."""
        conditions, horizon = self.question.conditions, self.question.horizon or 0
        if (discount := self.question.discount) is None:
            totals = cells.run(horizon, policy, count=doses).totals
            masses = outputs(conditions, cells.net.genes, cells.states).astype(float)
            return Outcome(masses, totals / (horizon or 1), Evidence())
        n_steps = self.sampling.n_steps or steps_until(1e-5, discount)
        totals = cells.run(n_steps, policy, count=[*conditions, *doses], discount=discount).totals
        shares = np.minimum((1 - discount) * totals, 1)
        return Outcome(shares[: len(conditions)], shares[len(conditions) :], Evidence())

    def _long_run(self, cells: Population, policy: AnyPolicy | None, doses: list[Rule]) -> Outcome:
        """Run the cells in two halves. A family shares a long run, so its halves must all agree."""
        net, conditions, sampling = cells.net, self.question.conditions, self.sampling
        interval, delay, _, duration = policy.timing if policy else IDEAL
        length = math.ceil((sampling.n_steps or 20_000) / (2 * interval)) * interval  # of a half
        burn_in = length // 2 if sampling.burn_in is None else sampling.burn_in
        counted = [*conditions, *doses]
        cells.run(delay if duration is None else duration, policy)
        early = cells.run(burn_in, policy, count=counted if sampling.tested else ()).totals

        every = max(s for s in _STRIDES if s == 1 or s * _LEAST_LOOKS <= length)
        watched, looks = gene_rules(net.genes if sampling.tested else ()), length // every
        shares, genes = [], []  # by half, rule and cell
        for _ in range(2):
            seen = cells.run(length, policy, count=counted, record=watched, every=every)
            shares.append(seen.totals / length)
            genes.append(blocks.count_bits(seen.history, cells.n_cells) / looks)
        masses, rates = np.split(_by_family(shares, self.kin), [len(conditions)])
        n_steps = 2 * length * self.kin
        found = Outcome(masses.mean(axis=2), rates.mean(axis=2), Evidence(n_steps))
        if not sampling.tested:
            return found

        on = _by_family(genes, self.kin)
        r_hats = np.append(split_r_hats(on, looks), split_r_hats(masses, length))
        slowest = steps_a_draw(on.mean(axis=2), n_steps).max()
        # Cells that began far apart have shown how long a stay away from the usual states can be.
        usual = np.vstack([found.masses, found.rates]).repeat(self.kin, axis=1)
        evidence = Evidence(n_steps, slowest, np.abs(early - burn_in * usual).max(), self.one_fate)
        apart = self.kin == 2 and keep_apart(masses)
        trouble = _trouble(net, r_hats, apart, sampling.max_r_hat, 2 * length, cells.n_cells)
        return found._replace(evidence=evidence, r_hat=float(r_hats.max()), trouble=trouble)


def estimate(
    question: Question, sampling: Sampling, rng: checks.Seed, policy: AnyPolicy | None = None
) -> Outcome:
    """The simulated outcome of one policy, or of no treatment, on cells of its own."""
    if policy is not None:
        question.require_fit(policy)
    return Experiment(question, sampling, rng, policy).run(policy)


def steps_until(weight: float, discount: float) -> int:
    """The steps after which the discount has fallen to this weight."""
    return math.ceil(math.log(weight) / math.log(discount or 1e-300))


def forgets_start(question: Question, control: tuple[str, ...], max_r_hat: float = 1.05) -> bool:
    """Whether noise makes all of the start irrelevant but its inputs. If not, one is needed."""
    net = question.net
    remembered = dict(net.initial) if question.start is None else {}
    held = {g: int(remembered[g]) for g in net.unset_inputs if remembered.get(g) in (0, 1)}
    stuck = [f"{gene!r} is never perturbed" for gene in stubborn_genes(net, control, held)]
    stuck += ["the context never switches"] * (net.n_contexts > 1 and net.switching == 0)
    if not is_stated(net, question.start) and max_r_hat < np.inf:
        require_set_inputs(net)
        if stuck:
            raise InputError(
                f"{stuck[0]}, so the long run may depend on where it begins: pass start=, such as "
                "'uniform' or a dict of gene values, or add noise with "
                "net.replace(perturbation=0.001)"
            )
    return not stuck


def _families(
    question: Question, n_cells: int, forgets: bool, rng: np.random.Generator
) -> tuple[Population, int]:
    """Cells in families that share a long run, and the size of a family.

    Without noise a cell can be compared only with its own past. Where the start cannot matter, a
    family begins far apart, so that it can agree only by mixing.
    """
    net = question.net
    kin = 2 if net.perturbations.any() or not is_stated(net, question.start) else 1
    checks.require_memory(n_cells * 300 * net.n_genes, "these cells", "Use fewer.")
    founders = draw_cells(net, question.start, -(-n_cells // kin), rng)
    states, contexts = (part.repeat(kin, axis=0) for part in founders)
    if forgets and kin == 2:
        low = (np.arange(len(states) // 2) + 0.5) / len(states)
        densities = np.c_[low, 1 - low].reshape(-1, 1)
        free = ~np.isin(net.genes, net.fixed + net.unset_inputs)
        states[:, free] = rng.random((len(states), free.sum())) < densities
        contexts = rng.permutation(contexts)
    return Population(net, states, contexts, rng), kin


def _trouble(
    net: PBN, r_hats: np.ndarray, apart: bool, max_r_hat: float, n_steps: int, n_cells: int
) -> str:
    """The test of mixing: why the cells cannot be trusted, or nothing if they can."""
    if max_r_hat == np.inf:
        return ""
    advice, marks = f"Raise n_steps from {n_steps:,}", net.perturbations * n_cells * n_steps
    rare = np.flatnonzero((marks > 0) & (marks < _LEAST_MARKS))
    if rare.size:
        return (
            "the chains cannot mix in time: together they would perturb "
            f"{net.genes[rare[0]]!r} about {marks[rare[0]]:.2g} times, and {_LEAST_MARKS} are "
            f"needed. {advice}."
        )
    advice += ", raise the perturbation, or ask about a horizon=."
    if not r_hats.max() <= max_r_hat:
        slowest = r_hats.argmax()
        name = repr(net.genes[slowest]) if slowest < net.n_genes else "the undesirable set"
        return (
            f"the chains have not mixed: they disagree about {name} (R-hat {r_hats.max():.2f}, "
            f"above {max_r_hat:g}). {advice}"
        )
    return f"the chains have not mixed: a few stay apart from the rest. {advice}" if apart else ""


def _by_family(halves: list[np.ndarray], kin: int) -> np.ndarray:
    """Shares by half, rule and cell, regrouped by rule, family and half of a cell's run."""
    split = np.reshape(halves, (2, len(halves[0]), -1, kin))
    return split.transpose(1, 2, 0, 3).reshape(len(halves[0]), -1, 2 * kin)
