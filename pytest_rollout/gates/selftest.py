"""Measures the installed gates on simulated policies whose true rates are known."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_rollout.gates.floor import Floor
from pytest_rollout.gates.look import Look
from pytest_rollout.gates.paired import Flips, paired
from pytest_rollout.gates.stream import RetrainPairs
from pytest_rollout.gates.table import FEWEST_ROUNDS_TO_SHIP, Gates
from pytest_rollout.gates.unpaired import Unpaired
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.protocol import REFERENCE, Plan
from pytest_rollout.stats import retrain
from pytest_rollout.stats.search import Numbers
from pytest_rollout.stats.unpaired import Counts

SIGMA = 0.033
RETRAINS = 8


class Promise(NamedTuple):
    name: str
    measured: float
    limit: float
    is_ceiling: bool
    runs: int

    @property
    def is_kept(self) -> bool:
        """Allows for the simulation's own error, of three standard errors."""
        excess = (self.measured - self.limit) * (1 if self.is_ceiling else -1)
        return excess <= 3 * math.sqrt(self.limit * (1 - self.limit) / self.runs)


class Simulation:
    """Users who follow every COLLECT-MORE. Each method gives one final verdict for each run."""

    def __init__(self, runs: int, seed: int) -> None:
        self.runs = runs
        self._rng = np.random.default_rng(seed)

    def pairs(self, plan: Plan, seeds: int, breaking: Numbers, fixing: Numbers) -> Numbers:
        return self._follow(self.pair_gates(plan, seeds, breaking, fixing))

    def pair_gates(
        self, plan: Plan, seeds: int, breaking: Numbers, fixing: Numbers
    ) -> Iterator[Gates]:
        chances = np.stack(np.broadcast_arrays(breaking, fixing, 1 - np.add(breaking, fixing)), -1)
        tasks = chances.shape[-2]
        seen = np.zeros((self.runs, tasks, 3), int)
        for rounds, added, multiple, is_last in _looks(plan, seeds):
            seen = seen + self._rng.multinomial(added, chances, (self.runs, tasks))
            by_task = Flips(np.full(tasks, rounds), seen[..., 0], seen[..., 1])
            pooled = Flips(*(each.sum(-1) for each in by_task))
            look = Look(plan, tasks * seeds * multiple, multiple)
            gate = paired(REFERENCE, [""] * tasks, look, by_task, pooled)
            has_enough = tasks == 1 or rounds >= min(seeds, FEWEST_ROUNDS_TO_SHIP)
            yield Gates([], [gate], is_last, has_enough_rounds=has_enough)

    def unpaired(self, plan: Plan, seeds: int, old: Numbers, new: Numbers) -> Numbers:
        def gates() -> Iterator[Gates]:
            seen = np.zeros((2, self.runs, len(old)), int)
            for rounds, added, multiple, is_last in _looks(plan, seeds):
                seen = seen + self._rng.binomial(added, np.array([old, new])[:, None], seen.shape)
                arms = (Counts(each, np.full(len(old), rounds)) for each in seen)
                look = Look(plan, rounds, multiple)
                yield Gates([], [Unpaired(REFERENCE, [""] * len(old), look, *arms)], is_last)

        return self._follow(gates())

    def floor(self, plan: Plan, seeds: int, floor: float, rate: float) -> Numbers:
        def gates() -> Iterator[Gates]:
            seen = np.zeros(self.runs, int)
            for rounds, added, multiple, is_last in _looks(plan, seeds):
                seen = seen + self._rng.binomial(added, rate, self.runs)
                look = Look(plan, seeds * multiple, multiple)
                yield Gates([Floor("", floor, look, seen, rounds)], [], is_last)

        return self._follow(gates())

    def best_of(self, checkpoints: int, seeds: int) -> Numbers:
        """The best of several checkpoints that are all as good as the baseline."""
        old = self._rng.binomial(seeds, 0.6, (self.runs, 1))
        broke = self._rng.binomial(old, 0.4, (self.runs, checkpoints))
        fixed = self._rng.binomial(seeds - old, 0.6, (self.runs, checkpoints))
        best = np.arange(self.runs), (fixed - broke).argmax(-1)
        by_task = Flips(np.array([seeds]), broke[best][:, None], fixed[best][:, None])
        look = Look(Plan(margin=0, looks=1, best_of=checkpoints), seeds)
        gate = paired(REFERENCE, [""], look, by_task, Flips(seeds, broke[best], fixed[best]))
        return Gates([], [gate], True).verdict

    def recipe(self, discordance: float, seeds: int) -> Numbers:
        """Two retrains of one recipe, judged with a calibration that has its own error."""
        difference = self._rng.normal(0, SIGMA * math.sqrt(2), (self.runs, 1))
        breaking = np.clip((discordance - difference) / 2, 0, None)
        plan = Plan(margin=0, calibration=self._calibration(discordance, seeds))
        return self.pairs(plan, seeds, breaking, np.clip(breaking + difference, 0, None))

    def retrain_stream(self, pairs: int) -> Numbers:
        seen = RetrainPairs(Plan(margin=0), self._calibration(0.2, 500))
        verdicts = np.full(self.runs, Verdict.COLLECT_MORE)
        for _ in range(pairs):
            seen.add(self._rng.normal(0, math.hypot(SIGMA * math.sqrt(2), 0.02), self.runs), 0.02)
            verdicts = np.where(verdicts == Verdict.COLLECT_MORE, seen.verdict, verdicts)
        return verdicts

    def _calibration(self, discordance: float, seeds: int) -> Calibration:
        """With an array in place of each figure, so that every run has measured its own."""
        floor = math.sqrt(discordance / (2 * seeds))
        rates = self._rng.normal(0, math.hypot(SIGMA, floor), (self.runs, RETRAINS))
        spread = rates.std(-1, ddof=1)
        return Calibration.model_construct(
            name="simulated",
            sigma=retrain.beyond_floor(spread, floor),
            spread=spread,
            spread_interval=retrain.sigma_interval(spread, RETRAINS - 1),
            df=RETRAINS - 1,
            floor=floor,
        )

    def _follow(self, looks: Iterator[Gates]) -> Numbers:
        verdicts = np.full(self.runs, Verdict.COLLECT_MORE)
        for gates in looks:
            verdicts = np.where(verdicts == Verdict.COLLECT_MORE, gates.verdict, verdicts)
        return verdicts


def _looks(plan: Plan, seeds: int) -> Iterator[tuple[int, int, int, bool]]:
    """(rounds, rounds added, multiple, whether it is the last) for each look."""
    stops = range(1, seeds + 1) if plan.stop_early else [seeds * m for m in plan.multiples]
    for before, rounds in zip([0, *stops], stops, strict=False):
        yield rounds, rounds - before, max(1, rounds // seeds), rounds == stops[-1]


def promises(runs: int, seed: int) -> Iterator[Promise]:
    simulate = Simulation(runs, seed)
    plans = {"default plan": Plan(), "one look": Plan(looks=1), "early stop": Plan(stop_early=True)}
    uneven, rates = np.linspace(0, 0.3, 10), np.linspace(0.15, 0.98, 10)

    def false_ships(name: str, *verdicts: Numbers) -> Promise:
        worst = max((each == Verdict.SHIP).mean() for each in verdicts)
        return Promise(f"false SHIP, {name}", worst, 0.05, True, runs)

    for name, plan in plans.items():
        strict = plan.model_copy(update={"margin": 0.0})
        at_margin = (
            simulate.pairs(plan, 50, [0.1 + fixing], [fixing]) for fixing in (0, 0.03, 0.2)
        )
        equal = (simulate.pairs(strict, 50, [flips], [flips]) for flips in (0.05, 0.3))
        yield false_ships(f"paired, {name}", *at_margin, *equal)
        yield false_ships(
            f"10 unlike tasks, {name}", simulate.pairs(plan, 20, uneven + 0.1, uneven)
        )
        yield false_ships(
            f"floor, {name}", *(simulate.floor(plan, 50, p, p) for p in (0.5, 0.7, 0.9))
        )
        for tasks in (1, 10, 50):
            held = simulate.pairs(plan, 20, [0.16] * tasks, 0.16) == Verdict.HOLD
            yield Promise(f"false HOLD, {tasks} equal tasks, {name}", held.mean(), 0.07, True, runs)
    for name in ("default plan", "one look"):
        plan, strict = plans[name], plans[name].model_copy(update={"margin": 0.0})
        at_margin = (
            simulate.unpaired(plan, n, [p], [p - 0.1]) for n in (20, 100) for p in (0.5, 0.9, 1)
        )
        equal = (simulate.unpaired(strict, n, [p], [p]) for n in (10, 50) for p in (0.5, 0.9))
        yield false_ships(f"unpaired, {name}", *at_margin, *equal)
        yield false_ships(
            f"10 unlike unpaired tasks, {name}",
            simulate.unpaired(plan, 20, rates, rates - 0.1),
            simulate.unpaired(strict, 20, rates, rates),
        )
    yield false_ships("best of 8", simulate.best_of(8, 200))
    yield false_ships("recipe", simulate.recipe(0.14, 500), simulate.recipe(0.48, 500))
    yield false_ships("stream of 40 retrain pairs", simulate.retrain_stream(40))

    shipped = simulate.pairs(Plan(), 20, [0.05] * 10, 0.05) == Verdict.SHIP
    yield Promise("SHIP, 10 equal tasks of 20 seeds", shipped.mean(), 0.95, False, runs)
    held = simulate.pairs(Plan(), 5, [0.8] + [0.16] * 39, [0] + [0.16] * 39) == Verdict.HOLD
    yield Promise("HOLD, 1 of 40 tasks collapsed", held.mean(), 0.95, False, runs)
    for name, plan in plans.items():
        covered = np.ones(runs, bool)
        for gates in simulate.pair_gates(plan, 50, [0.1], [0.2]):
            low, high = gates.comparisons[0].interval
            covered &= (low <= 0.1) & (high >= 0.1)
        yield Promise(
            f"interval holds the truth at every look, {name}", covered.mean(), 0.88, False, runs
        )
