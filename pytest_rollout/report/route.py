"""A release and a routing budget, as people read them."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from pytest_rollout.records.protocol import FIRST_SEED, MAX_SEEDS
from pytest_rollout.records.release import Budget, HeldOut, Release, Route, Strategy
from pytest_rollout.records.sweep import FRESH_SEEDS
from pytest_rollout.report.document import Section
from pytest_rollout.text import count, percent, points, some

FRESH_BLOCK = 10_000
STRATEGIES: dict[Strategy, str] = {
    "random": "a random candidate",
    "incumbent": "the incumbent",
    "best_single": "the best single candidate",
    "routed": "routed, always to the leader",
    "abstaining": "routed with abstention (this release)",
    "oracle": "oracle (sees the answers)",
}


def release_sections(release: Release) -> list[Section]:
    routes = sorted(release.routes, key=lambda route: not route.switches)
    level = release.budget.alpha / (release.budget.candidates - 1)
    return [
        Section("Routed release", [*_answer(release), *(f"Notice: {n}" for n in release.notices)]),
        Section(
            "Routes",
            rows=[["task", "incumbent", "leader", "lead", "p", "decision"], *map(_route, routes)],
            notes=[
                f"p is the chance of such a lead by luck. A task switches at {level:.2g} or less.",
                *_reversals(release),
            ],
        ),
        Section(
            "Held out",
            [f"Chosen on half of the episodes and scored on the rest, {release.splits} times."],
            [
                ["strategy", "rate", "gain", "95% interval", "damaged tasks", "worst task"],
                *([label, *_held_out(release.held_out[key])] for key, label in STRATEGIES.items()),
            ],
            ["A damaged task is 5 pp and two standard errors below its incumbent."],
        ),
        budget_section(release.budget),
    ]


def evaluation_line(release: Release, path: Path) -> str:
    """The seeds that chose the routes would flatter them, so the command starts above those."""
    last = max((route.seeds[1] for route in release.routes if route.seeds), default=FIRST_SEED)
    first = (last // FRESH_BLOCK + 1) * FRESH_BLOCK
    fresh = [f"--rollout-first-seed={first}"] if 0 <= first <= FRESH_SEEDS - MAX_SEEDS else []
    return f"Evaluate it: {shlex.join(['pytest', f'--rollout-policy={path}', *fresh])}"


def inputs_section(release: Release) -> Section:
    rows = [[each["path"], each["sha256"]] for each in release.inputs]
    return Section("Inputs", rows=[["file", "SHA-256"], *rows])


def budget_section(budget: Budget) -> Section:
    lines = [
        f"With {budget.candidates} candidates, {count(budget.episodes, 'episode')} of each on a "
        f"task, and two candidates disagreeing on {budget.discordance:.0%} of them:",
        f"A task switches on an observed lead of about {_about(budget.threshold)}."
        if budget.threshold
        else "No lead can switch a task.",
        f"A true advantage of about {_about(budget.detectable)} switches it 4 times in 5."
        if budget.detectable
        else "No true advantage switches it 4 times in 5.",
        f"Among equal candidates, luck switches up to {percent(budget.alpha)} of tasks: "
        f"{round(budget.false_switches, 3):g} false switches in {count(budget.tasks, 'task')}.",
    ]
    rows = [
        [points(target.advantage), f"{target.episodes:,}", f"{target.extra_episodes:,}"]
        for target in budget.targets
    ]
    return Section("Budget", lines, [["to detect", "episodes of each", "more in all"], *rows])


def _answer(release: Release) -> Iterator[str]:
    switched, tasks = [route for route in release.routes if route.switches], len(release.routes)
    if switched:
        moves = some([f"{route.task} to {route.candidate}" for route in switched])
        yield f"SWITCH {len(switched)} of {count(tasks, 'task')}: {moves}."
        if len(switched) <= release.budget.false_switches:
            yield "Equal candidates could give that many switches by chance."
    else:
        least = release.budget.detectable
        missed = f"an advantage below {_about(least)}" if least else "any advantage"
        yield f"KEEP the incumbent on every task. This budget could have missed {missed}."
    own = release.held_out["abstaining"]
    yield f"Held-out gain: {points(own.gain, True)} (95% interval {_interval(own)})."
    yield f"In-sample gain, which is optimistic: {points(release.optimistic_gain, True)}."


def _route(route: Route) -> list[str]:
    def scored(name: str) -> str:
        return f"{name} {route.successes[name]}/{route.episodes[name]}"

    if route.leader == route.incumbent:
        return [route.task, scored(route.incumbent), "-", "-", "-", "keep"]
    decision = "SWITCH" + (", but reverses" if route.reversals else "")
    lead = [scored(route.leader), points(route.advantage, True), f"{route.p_value:.2g}"]
    return [route.task, scored(route.incumbent), *lead, decision if route.switches else "keep"]


def _reversals(release: Release) -> Iterator[str]:
    for route in release.routes:
        if route.reversals:
            where = [f"{block} ({points(route.blocks[block], True)})" for block in route.reversals]
            yield f"The switch of {route.task} reverses in {some(where)}. Check it there first."


def _held_out(scored: HeldOut) -> list[str]:
    worst = f"{scored.worst_task} {points(scored.worst_change, True)}"
    return [
        f"{scored.rate:.1%}",
        points(scored.gain, True),
        _interval(scored),
        f"{scored.damaged_tasks:.2f}",
        worst if scored.worst_change or scored.gain else "-",
    ]


def _interval(scored: HeldOut) -> str:
    return " to ".join(f"{end * 100:+.1f}" for end in scored.interval)


def _about(fraction: float) -> str:
    return f"{fraction * 100:.2g} pp" if fraction < 0.1 else f"{fraction * 100:.0f} pp"
