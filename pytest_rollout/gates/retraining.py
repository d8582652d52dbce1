"""Measuring retraining noise, and deciding where a measurement may be used."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from pytest_rollout.errors import refuse
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.protocol import MAX_BEST_OF, REFERENCE, Plan, Task
from pytest_rollout.records.reuse import side_by_side
from pytest_rollout.records.run import Run
from pytest_rollout.stats import retrain
from pytest_rollout.text import percent, points, some

FEWEST_RETRAINS = 3
FLOOR_RATIO = 2.0
MOSTLY_FLOOR = 0.75


def calibrate(name: str, runs: Mapping[str, Run]) -> Calibration:
    """From runs of several trainings of one recipe, on the same suite."""
    if len(runs) < FEWEST_RETRAINS:
        refuse("Cannot calibrate", [f"Give at least {FEWEST_RETRAINS} runs; about 8 is usual."])
    outcomes = side_by_side(runs)
    pooled = np.hstack(list(outcomes.values()))
    spread, floor = map(float, retrain.spread_and_floor(pooled))
    rates = pooled.mean(axis=1)
    per_task = {t: retrain.beyond_floor(*retrain.spread_and_floor(o)) for t, o in outcomes.items()}
    return Calibration(
        name=name,
        sigma=float(retrain.beyond_floor(spread, floor)),
        spread=spread,
        spread_interval=retrain.sigma_interval(spread, len(runs) - 1),
        df=len(runs) - 1,
        floor=floor,
        episodes=pooled.shape[1],
        rates=(rates.min(), rates.max()),
        tasks=tuple((task, float(sigma)) for task, sigma in per_task.items()),
    )


def unfitness(calibration: Calibration) -> Iterator[str]:
    if calibration.suite and not calibration.sigma:
        yield "its spread is below its own sampling floor, so it would understate the noise"


def task_misfits(calibration: Calibration, tasks: list[Task]) -> Iterator[str]:
    """Why a calibration cannot be used on these tasks. Known before any episode."""
    yield from unfitness(calibration)
    compared = [task for task in tasks if task.is_gated and task.paired]
    if not compared:
        yield "the run has no baseline to compare with"
    elif any(task.condition != REFERENCE for task in compared):
        yield "it was not measured under shifted conditions"
    elif calibration.suite:
        if others := [t.label for t in compared if _plain(calibration.suite) not in _plain(t)]:
            yield f"it is from {calibration.suite}, and these tasks are not: {some(others)}"
    elif (names := {task.label for task in compared}) != dict(calibration.tasks).keys():
        yield f"its tasks are {some(list(dict(calibration.tasks)))}, not {some(sorted(names))}"


def rate_misfits(calibration: Calibration, baseline: float, candidate: float) -> Iterator[str]:
    """Noise in points depends on the rate: near 0% or 100% there is little room for it."""
    if calibration.rates is None:
        return
    low, high = calibration.rates
    slack = max(0.10, 2 * calibration.spread)
    roomiest = min(max(0.5, low), high)
    has_more_room = candidate * (1 - candidate) > FLOOR_RATIO**2 * roomiest * (1 - roomiest)
    if has_more_room or not low - slack <= baseline <= high + slack:
        yield (
            f"it was measured at success rates of {percent(low)} to {percent(high)}, and this "
            f"baseline has {percent(baseline)} and this candidate {percent(candidate)}"
        )


def misfit_message(calibration: Calibration, misfits: list[str]) -> str:
    return (
        f"The calibration {calibration.name} does not apply: {'; '.join(misfits)}. "
        "Measure one for this suite with `rollout calibrate`."
    )


def noise_ratio(a: Calibration, b: Calibration) -> tuple[float, tuple[float, float]]:
    """How many times noisier `a` is than `b`, refused where that number would mislead."""
    reasons = []
    for each in (a, b):
        if each.episodes is None:
            reasons.append(f"{each.name} does not record how many episodes it had.")
        if not each.spread_includes_floor:
            reasons.append(f"It is unknown whether {each.name} includes its sampling floor.")
        if (each.floor or 0) ** 2 >= MOSTLY_FLOOR * each.spread**2:
            reasons.append(f"{each.name} is mostly sampling floor, so it measures little else.")
    if a.episodes and b.episodes and a.episodes != b.episodes:
        reasons.append(f"They were measured on {a.episodes} and on {b.episodes} episodes.")
    if a.floor and b.floor and abs(math.log(a.floor / b.floor)) > math.log(FLOOR_RATIO):
        reasons.append(
            f"Their sampling floors are too unlike: {points(a.floor)}, {points(b.floor)}."
        )
    ratio = a.spread / b.spread if b.spread else math.inf
    low, high = retrain.ratio_interval(ratio, a.df, b.df)
    if low <= 1 <= high:
        reasons.append(f"They may be equal: the ratio's 95% interval is {low:.2f} to {high:.2f}.")
    refuse(f"Cannot say how much noisier {a.name} is than {b.name}", reasons)
    return ratio, (low, high)


def picked_from(history: Path, plan: Plan) -> tuple[Plan, str]:
    """The plan for the best of the runs in a folder, and a notice of how much that flatters it."""
    from pytest_rollout.readers import read  # Few runs have a history, and all import this.

    runs = read(history)
    inflation = retrain.selection_inflation(np.hstack(list(side_by_side(runs).values())))
    return plan.model_copy(update={"best_of": max(plan.best_of, len(runs))}), (
        f"Picking the best of these {len(runs)} checkpoints inflates its rate by about "
        f"{points(inflation)}. That estimate tends to be low, and the gate does not use it."
    )


def allowing_for_picking(plan: Plan, tasks: Iterable[Task]) -> tuple[Plan, list[str]]:
    """The plan for a candidate that says it was picked on these seeds, or why none will do."""
    policies = (task.policies.get("candidate", {}) for task in tasks if task.is_gated)
    rivals = max([plan.best_of, *(policy.get("picked_from", 1) for policy in policies)])
    if rivals <= MAX_BEST_OF:
        return plan.model_copy(update={"best_of": rivals}), []
    return plan, [
        "These seeds chose the candidate from so many that they cannot also ship it. "
        "Give --rollout-first-seed for fresh ones."
    ]


def _plain(subject: str | Task) -> str:
    text = subject if isinstance(subject, str) else f"{subject.name} {subject.setting}"
    return re.sub("[^a-z0-9]", "", text.lower())
