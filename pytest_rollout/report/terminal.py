"""The summary that ends a run: the counts, the flips, and then the verdict."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.pairs import Pairs, differing
from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.stats.sequential import rate_interval
from pytest_rollout.stats.wilson import wilson
from pytest_rollout.text import (
    count,
    number_list,
    points,
    rate_with_interval,
    seed_list,
    some,
    table,
)

ARMS: tuple[Arm, ...] = get_args(Arm)
MOST_LINES = 8


def results(run: Run, decision: Decision) -> list[str]:
    """What was measured. After a set-up error no episode counts, so none is shown."""
    notices = [f"Notice: {notice}" for notice in run.notices]
    if run.problems or not len(run.episodes):
        return notices
    tasks = [task for task in run.protocol.tasks if any(len(run.of(task, arm)) for arm in ARMS)]
    arms = [arm for arm in ARMS if any(len(run.of(task, arm)) for task in tasks)]
    judged = {task["task"]: task for task in judged_tasks(decision)}
    kind = "95% sequential" if run.protocol.plan.stop_early else "95% Wilson"
    heading = [f"successes, rate, [{kind}]", *arms, "this task" if judged else ""]
    rates = [row for task in tasks for row in _rates(run, task, arms, judged.get(task.label))]
    return [
        *([*run.source.reading, ""] if run.source else []),
        *table([[arm, policy_names(tasks, arm)] for arm in arms]),
        "",
        *table([heading, *rates]),
        "",
        *(
            endings_line(run.episodes.take(run.episodes["arm"] == arm), arm)
            for arm in (arms if "ending" in run.episodes.columns else ())
        ),
        *([] if run.unpaired else _flips(run, tasks)),
        *repeat_lines(run, tasks),
        *notices,
        "",
        *(question_lines(run) if decision.gates else []),
    ]


def judged_tasks(decision: Decision) -> list[dict[str, Any]]:
    """A lone task is judged by the pooled test, so its own "OK" would say nothing."""
    tasks = (gate.get("tasks", []) for gate in decision.gates)
    return [task for own in tasks for task in own if len(own) > 1 or task["label"] != "OK"]


def conclusion(decision: Decision) -> list[str]:
    first, *rest = decision.reasons
    if decision.chance_to_settle is not None:
        chance = min(max(round(decision.chance_to_settle * 20) * 5, 5), 95)
        rest.append(f"Twice the seeds have about a {chance}% chance of settling it.")
    return [f"{decision.verdict or 'No verdict'}: {first}", *rest]


def question_lines(run: Run) -> Iterator[str]:
    plan = run.protocol.plan
    if plan.calibration:
        noise = f"{points(plan.calibration.sigma)} ({plan.calibration.name})"
        yield f"Question: is this training recipe good enough, given retraining noise of {noise}?"
    else:
        yield "Question: is this checkpoint good enough? A retrain of its recipe may differ."
    if plan.best_of > 1:
        yield f"It was the best of {plan.best_of}, so it must pass at alpha {plan.ship_alpha:.2g}."
    planned = max(task.seeds for task in run.protocol.tasks if task.is_gated)
    if run.stopped_after and run.stopped_after < planned:
        yield f"Stopped early, after {run.stopped_after} of {planned} seeds for each task."


def _rates(
    run: Run, task: Task, arms: Sequence[Arm], judged: Mapping[str, Any] | None
) -> Iterator[list[str]]:
    def rate(episodes: Episodes) -> str:
        counts = episodes.successes, len(episodes)
        is_sequential = run.protocol.plan.stop_early and len(episodes)
        interval = rate_interval(*counts, task.seeds) if is_sequential else wilson(*counts)
        return rate_with_interval(*counts, interval)

    episodes = [run.of(task, arm) for arm in arms]
    support = task.policies.get("candidate", {}).get("support", "reference")
    name = task.label + ("" if support == "reference" else f" {support}")
    yield [name, *map(rate, episodes), task_label(judged) if judged else ""]
    variants = sorted({variant for each in episodes for variant in set(each["variant"]) if variant})
    for variant in variants if len(variants) > 1 else ():
        parts = (each.take(each["variant"] == variant) for each in episodes)
        yield [f"  {variant}", *map(rate, parts), ""]


def task_label(judged: Mapping[str, Any]) -> str:
    drop = math.ceil(judged["largest_drop"] * 100)
    if judged["label"] != "OK":
        return str(judged["label"])
    return f"OK, down at most {drop} pp" if drop > 0 else "OK, no drop"


def policy_names(tasks: Sequence[Task], arm: Arm) -> str:
    return some(list(dict.fromkeys(_policy(t.policies[arm]) for t in tasks if arm in t.policies)))


def _policy(policy: Mapping[str, Any]) -> str:
    if "fps" not in policy:  # Another tool evaluated it.
        return str(policy["name"])
    details = [f"{policy['fps']:g} FPS"]
    if "weights" in policy:
        details = [policy["type"], f"weights {policy['weights'][:8]}", *details]
    if "stored_in" in policy:
        details.append(f"from {policy['stored_in']}")
    return f"{policy['name']} ({', '.join(details)})"


def endings_line(episodes: Episodes, arm: Arm) -> str:
    endings = Counter(episodes["ending"])
    parts = [f"{number} {ending or 'unknown'}" for ending, number in endings.most_common()]
    rejected = endings["success"] - episodes.successes
    note = f"; the test's body rejected {rejected} of the successes" if rejected > 0 else ""
    return f"Endings, {arm}: {', '.join(parts)}{note}"


def _flips(run: Run, tasks: Sequence[Task]) -> list[str]:
    pairs = {t.label: Pairs.of(run.of(t, "baseline"), run.of(t, "candidate")) for t in tasks}
    noun = "position" if run.source and run.source.seeds == "none" else "seed"
    lines = [
        *(f"Broke in {t}: {number_list(noun, p.broke, 8)}" for t, p in pairs.items() if p.broke),
        *(f"Fixed in {t}: {number_list(noun, p.fixed, 4)}" for t, p in pairs.items() if p.fixed),
    ]
    if any(map(len, pairs.values())) and not any(p.broke for p in pairs.values()):
        lines.insert(0, "No seed broke.")
    shifts = [_against_reference(run, t, each) for t in tasks if (each := run.reference(t))]
    return [line for part in (lines, shifts) for line in some(part, "\n", MOST_LINES).splitlines()]


def _against_reference(run: Run, task: Task, reference: Task) -> str:
    pairs = Pairs.of(run.of(reference, "candidate"), run.of(task, "candidate"))
    flips = {"broke": pairs.broke, "fixed": pairs.fixed}
    found = "; ".join(f"{verb} {seed_list(seeds)}" for verb, seeds in flips.items() if seeds)
    return f"Against the reference, {task.label}: {found or 'no flips'}"


def repeat_lines(run: Run, tasks: Sequence[Task]) -> Iterator[str]:
    if not len(run.repeats):
        return
    both = {t.label: (run.of(t, "candidate"), run.repeated.of(t, "candidate")) for t in tasks}
    flips = {name: seeds for name in both if (seeds := differing(*both[name], "success"))}
    moved = sum(len(differing(*pair, "trajectory")) for pair in both.values())
    yield (
        f"Repeated {count(len(run.repeats), 'seed')}: {sum(map(len, flips.values()))} flipped, "
        f"and {moved} took another trajectory."
    )
    yield from (f"Flipped on its own in {name}: {seed_list(s)}" for name, s in flips.items())
