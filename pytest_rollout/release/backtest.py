"""What the gate would have said about a team's past evaluations. Rates are fractions."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations
from typing import Any, TypeVar

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.retraining import FEWEST_RETRAINS, calibrate
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.release.lineage import Lineage, Pair, Past
from pytest_rollout.release.rerun import Rerun
from pytest_rollout.stats.retrain import selection_inflation
from pytest_rollout.stats.wilson import wilson
from pytest_rollout.text import some

MOST_EVALUATIONS = 2000
MOST_PAIRS = 300
"""For each study. Pairs grow as the square of the evaluations, so more than this are sampled."""
SHARES = (1 / 2, 1 / 4, 1 / 8)
BETTER_OF_TWO = {"best_of": 2}
Item = TypeVar("Item")


@dataclass(frozen=True)
class FalseShips:
    ships: int
    pairs: int
    interval: tuple[float, float]


@dataclass(frozen=True)
class Curse:
    """A pool from which the best was picked."""

    kind: str
    size: int
    winner: str
    rate: float
    inflation: float | None
    comparisons: int
    ships: int
    corrected_ships: int


@dataclass(frozen=True)
class Difference:
    worse: str
    better: str
    difference: float
    episodes: int
    resolved_from: int | None
    """The fewest episodes of the better one, among those tried, from which it stayed resolved."""


@dataclass(frozen=True)
class Backtest:
    evaluations: int
    alpha: float
    retrains: list[int]
    """The size of each group of replicates."""
    false_ships: FalseShips | None
    false_ships_allowing_for_noise: FalseShips | None
    curses: list[Curse]
    differences: list[Difference]
    across_simulators: int
    left_out: dict[str, str]
    refusals: dict[str, int]
    notices: list[str]


def backtest(lineage: Lineage, rerun: Rerun, calibration: Calibration | None) -> Backtest:
    if len(lineage.evaluations) > MOST_EVALUATIONS:
        raise SetupError(f"A backtest takes at most {MOST_EVALUATIONS} evaluations. Give fewer.")
    notices: list[str] = []

    def sampled(items: list[Item], what: str) -> list[Item]:
        if len(items) <= MOST_PAIRS:
            return items
        notices.append(f"Of {len(items):,} {what}, {MOST_PAIRS} were drawn at random.")
        return random.Random(0).sample(items, MOST_PAIRS)

    groups = lineage.replicates
    twins = sampled([(p, g) for g in groups for p in permutations(g, 2)], "pairs of retrains")
    plain = {pair: rerun.judge("retrains", *pair) for pair, _ in twins}
    noisy = {
        pair: rerun.judge("retrains, allowing for noise", *pair, calibration=noise)
        for pair, group in twins
        if plain[pair] and (noise := calibration or _noise_of_the_others(group, pair, rerun))
    }
    pools = [("retrains", group, sampled(group, "baselines")) for group in groups]
    pools += [("checkpoints", steps, steps[-1:]) for steps in lineage.checkpoints]
    curses = [_curse(kind, pool, olds, rerun) for kind, pool, olds in pools if len(pool) > 2]
    rivals = sampled(lineage.rivals, "pairs of different trainings")
    differences = [found for pair in rivals for found in _difference(pair, rerun)]
    if not rerun.entries:
        reasons = [*rerun.refusals, *(f"{name}: {why}" for name, why in lineage.left_out.items())]
        raise SetupError(
            "No two evaluations can be compared. Give several of the same tasks, from one "
            f"simulator version. {some(reasons, ' ', 3)}"
        )
    return Backtest(
        evaluations=len(lineage.evaluations),
        alpha=rerun.alpha,
        retrains=[len(group) for group in groups],
        false_ships=_false_ships(plain),
        false_ships_allowing_for_noise=_false_ships(noisy),
        curses=curses,
        differences=differences,
        across_simulators=lineage.across_simulators,
        left_out=lineage.left_out,
        refusals=dict(rerun.refusals.most_common()),
        notices=notices,
    )


def _noise_of_the_others(group: Sequence[Past], pair: Pair, rerun: Rerun) -> Calibration | None:
    """A pair that helped to measure the noise would excuse its own difference."""
    others = {past.name: past.run for past in group if past not in pair}
    try:
        return (
            calibrate("from the other retrains", others) if len(others) >= FEWEST_RETRAINS else None
        )
    except SetupError as error:
        rerun.refusals[str(error)] += 1
        return None


def _false_ships(decisions: dict[Pair, Any]) -> FalseShips | None:
    ships = {pair: each.verdict is Verdict.SHIP for pair, each in decisions.items() if each}
    if not ships:
        return None
    # Pairs share their retrains, so they say no more than one observation for each retrain.
    worth = min(len(ships), len({past for pair in ships for past in pair}))
    interval = wilson(sum(ships.values()) / len(ships) * worth, worth)
    return FalseShips(sum(ships.values()), len(ships), interval)


def _curse(kind: str, pool: Sequence[Past], baselines: Sequence[Past], rerun: Rerun) -> Curse:
    """The best of the rest against each baseline, judged as if it had no rivals and as it had."""
    first, second = sorted(pool, key=lambda past: -past.rate)[:2]
    verdicts = []
    for baseline in baselines:
        pair = baseline, second if baseline is first else first
        plain = rerun.judge(f"best of {kind}", *pair)
        fair = plain and rerun.judge(f"best of {kind}, corrected", *pair, best_of=len(pool) - 1)
        if plain and fair:
            verdicts.append((plain.verdict is Verdict.SHIP, fair.verdict is Verdict.SHIP))
    ships, corrected = (sum(each[side] for each in verdicts) for side in (0, 1))
    inflation = _inflation(pool)
    return Curse(
        kind, len(pool), first.name, first.rate, inflation, len(verdicts), ships, corrected
    )


def _inflation(pool: Sequence[Past]) -> float | None:
    """Unknown unless all ran the same number of episodes, in an order that means something."""
    tasks = pool[0].run.protocol.tasks
    rows = [[past.run.of(task, "candidate")["success"] for task in tasks] for past in pool]
    if _are_counts(pool) or len({tuple(map(len, row)) for row in rows}) > 1:
        return None
    return selection_inflation(np.array([np.hstack(row) for row in rows]))


def _difference(pair: Pair, rerun: Rerun) -> Iterator[Difference]:
    worse, better = sorted(pair, key=lambda past: past.rate)
    if decision := rerun.judge("difference", worse, better, **BETTER_OF_TWO):
        gate, resolved_from = decision.gates[0], None
        episodes = _episodes(gate)
        if gate["within_margin"]:
            resolved_from = episodes
            with suppress(SetupError):  # Too few episodes to judge have not resolved it either.
                for share in () if _are_counts(pair) else SHARES:
                    fewer = rerun.decide(worse, better, share, BETTER_OF_TWO)[1].gates[0]
                    if not fewer["within_margin"]:
                        break
                    resolved_from = _episodes(fewer)
        yield Difference(worse.name, better.name, gate["difference"], episodes, resolved_from)


def _episodes(gate: dict[str, Any]) -> int:
    return int(gate["pairs"] if "pairs" in gate else gate["episodes"])


def _are_counts(evaluations: Sequence[Past]) -> bool:
    return any(past.run.source and past.run.source.is_counts for past in evaluations)
