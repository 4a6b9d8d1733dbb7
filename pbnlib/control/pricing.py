"""What rules cost under a protocol, on average over some networks, by either scorer."""

import math
from collections.abc import Sequence

import numpy as np

from .. import checks
from ..dynamics.blocks import CELLS
from ..dynamics.population import Population, treated
from ..dynamics.treatment import MAX_HISTORIES
from ..model.logic import parse_condition
from ..model.network import PBN
from ..model.policies import IDEAL, AnyPolicy, Policy, Timing
from ..model.problem import stubborn_genes
from ..model.protocol import Protocol
from ..model.starts import Start
from ..model.task import Task
from ..running import parallel_map
from .estimation import Experiment, Sampling, forgets_start, steps_until
from .outcomes import Outcome, Question
from .scoring import solve

OUT_OF_REACH = (
    "simulated cells take too long to forget where they began, so the long run is out of reach. "
    "Raise the perturbation, or pass start= to minimise the discounted cost from there."
)
#: Work is counted in updates times states for a solve, and in updates times genes for a block of
#: cells. Reported costs are exact up to the first limit, or the second if cells do not mix.
SOLVED, SOLVED_IF_NEED_BE, LONGEST_RUN = 2**16, 2**22, 2**30
_SNAPSHOTS = 8
_REPORTED_STEPS = 2**15  # shared among a report's blocks of cells, so longer runs get fewer


class Pricing:
    """The cost of a step in the long run, or with a start the discounted total, on one network."""

    def __init__(self, net: PBN, task: Task, start: Start, timing: Timing, n_options: int) -> None:
        """A rule chooses among at most ``n_options`` actions."""
        self.net, self.task, self.timing = net, task, timing
        discount = None if start is None else task.discount
        bad = parse_condition(task.undesirable, net.genes)
        self.question = Question(net, [bad], start, discount=discount, task=task)
        #: The length of the runs by which a search compares rules.
        self.n_steps = max(100, 8 * (timing.interval + timing.delay))
        if discount is not None:
            self.n_steps = steps_until(0.02, discount) + timing.delay
        #: The length that the cells need to mix, as far as that is known.
        self.mixing_steps = 8 * self.n_steps
        self.step_work = net.updates_per_step * (net.n_genes + 30)
        n_histories = n_options ** (1 + timing.n_pending)
        self.solve_work: float = net.n_states * net.updates_per_step
        if timing[:2] != IDEAL[:2]:
            fits = n_histories <= MAX_HISTORIES or not timing.delay
            self.solve_work = self.solve_work * timing.interval * n_histories if fits else math.inf

    def followed(self, policy: AnyPolicy) -> AnyPolicy:
        """The policy under the protocol."""
        return policy if self.timing == IDEAL else Protocol(policy, *self.timing)

    def constant(self, action: int) -> Policy:
        """The policy that always takes this action."""
        return Policy([action], (), self.task.control, self.task.mode)

    def solve(self, policy: AnyPolicy) -> Outcome:
        """The exact outcome."""
        return solve(self.question, self.followed(policy))

    def simulate(
        self, policies: Sequence[AnyPolicy], n_blocks: int, rng: np.random.Generator
    ) -> list[Outcome]:
        """Rough outcomes from short runs, all on the same new cells and under the same noise."""
        return self._try(policies, self._rough(n_blocks), rng)

    def report(
        self, policies: Sequence[AnyPolicy], n_blocks: int, rng: np.random.Generator
    ) -> list[Outcome]:
        """Outcomes to be trusted: exact, or from runs that are lengthened until the cells mix."""
        if self.solve_work <= SOLVED:
            return list(map(self.solve, policies))
        if self.question.discount is not None:
            return self._try(policies, Sampling(n_cells=n_blocks * CELLS), rng)
        solvable = self.solve_work <= SOLVED_IF_NEED_BE
        while True:
            n_cells = CELLS * max(1, _REPORTED_STEPS // self.mixing_steps)
            found = self._try(policies, Sampling(self.mixing_steps, n_cells), rng)
            if not any(outcome.trouble for outcome in found):
                return found
            if not self._double(LONGEST_RUN / (256 if solvable else 1)):
                return list(map(self.solve, policies)) if solvable else found

    def lengthen(self, most_work: float, rng: np.random.Generator) -> bool:
        """Double a search's runs until untreated cells roughly mix, and say whether they do."""
        if self.question.discount is not None:
            return True
        if self.solve_work > SOLVED_IF_NEED_BE:  # refuse now what the report would refuse
            forgets_start(self.question, self.task.control)
            p = self.net.perturbations
            if (p[p > 0] * LONGEST_RUN < self.step_work).any():
                raise checks.NotConvergedError(OUT_OF_REACH)
            while self._untreated(self.mixing_steps, 1.04, rng).trouble:
                if not self._double(LONGEST_RUN):
                    raise checks.NotConvergedError(OUT_OF_REACH)
        elif stubborn_genes(self.net, self.task.control):
            return False
        while self._untreated(self.n_steps, 1.5, rng).trouble:
            if 4 * self.n_steps * self.step_work > most_work:
                return False
            self.n_steps *= 2
        return True

    def visit(self, policy: AnyPolicy, n_blocks: int, rng: np.random.Generator) -> Population:
        """Cells at readings under the policy, each state as often as it counts in the cost."""
        n_snapshots = min(n_blocks, _SNAPSHOTS)
        shares = (np.arange(n_snapshots) + rng.random()) / n_snapshots
        times = self.n_steps * (1 + shares)
        if (discount := self.question.discount) is not None:
            times = np.log(1 - shares) / math.log(discount or 1e-300)
        cells, seen = self._experiment(self._rough(n_blocks // n_snapshots), rng).cells, []
        for time in times.astype(int) // self.timing.interval * self.timing.interval:
            cells.run(time - cells.time, self.followed(policy))
            seen.append(cells.copy())
        return Population.joined(seen, rng)

    def roll_out(self, cells: Population, action: int, policy: AnyPolicy) -> np.ndarray:
        """Each cell's cost if this action is chosen now, and the policy's from then on."""
        cells, drugs = cells.copy(), range(len(self.task.control))
        count = [*self.question.conditions, *map(treated, drugs)]
        discount = 1.0 if self.question.discount is None else self.question.discount
        interval, first = self.timing.interval, self.followed(self.constant(action))
        now = cells.run(interval, first, count=count, discount=discount)
        later = cells.run(self.n_steps, self.followed(policy), count=count, discount=discount)
        return self.prices @ (now.totals + discount**interval * later.totals)

    @property
    def prices(self) -> np.ndarray:
        """What the share of undesirable steps costs, and then each control gene's share."""
        task = self.task
        prices = np.append(task.state_cost, np.broadcast_to(task.control_cost, len(task.control)))
        return prices / (1 - (self.question.discount or 0))

    def cost(self, outcome: Outcome) -> np.ndarray:
        """The cost in each sample."""
        return self.prices @ np.vstack([outcome.masses, outcome.rates[1:]])

    def _try(
        self, policies: Sequence[AnyPolicy], sampling: Sampling, rng: np.random.Generator
    ) -> list[Outcome]:
        run, plans = self._experiment(sampling, rng).run, list(map(self.followed, policies))
        # A population shares out its blocks among the cores, so only single blocks need help.
        return parallel_map(run, plans) if sampling.n_cells == CELLS else list(map(run, plans))

    def _untreated(self, n_steps: int, max_r_hat: float, rng: np.random.Generator) -> Outcome:
        return self._experiment(Sampling(n_steps, CELLS, max_r_hat=max_r_hat), rng).run()

    def _double(self, most_work: float) -> bool:
        """Double ``mixing_steps`` if the work allows, and say whether it did."""
        allowed = 2 * self.mixing_steps * self.step_work <= most_work
        self.mixing_steps *= 2 if allowed else 1
        return allowed

    def _rough(self, n_blocks: int) -> Sampling:
        return Sampling(self.n_steps, n_blocks * CELLS, self.n_steps, np.inf, tested=False)

    def _experiment(self, sampling: Sampling, rng: np.random.Generator) -> Experiment:
        return Experiment(self.question, sampling, rng, self.constant(0))
