"""The summary that ends a run: the counts, the flips, and then the verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.pairs import Pairs, differing
from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.stats.binomial import wilson
from pytest_rollout.text import count, seed_list, some

ARMS: tuple[Arm, ...] = get_args(Arm)
MOST_LINES = 8


def rate(episodes: Episodes) -> str:
    if not len(episodes):
        return "-"
    low, high = wilson(episodes.successes, len(episodes))
    share = episodes.successes / len(episodes)
    return f"{episodes.successes}/{len(episodes)} {share:.0%} [{low * 100:.0f}, {high * 100:.0f}]"


def results(run: Run) -> list[str]:
    """What was measured. Empty after a set-up error, when no episode counts."""
    if run.problems or not len(run.episodes):
        return []
    tasks = [task for task in run.protocol.tasks if any(len(run.of(task, arm)) for arm in ARMS)]
    arms = [arm for arm in ARMS if arm in run.episodes["arm"]]
    heading = ["successes, rate, [95% Wilson]", *arms]
    rates = [row for task in tasks for row in _rates(run, task, arms)]
    return [
        *_table([[arm, _policies(tasks, arm)] for arm in arms]),
        "",
        *_table([heading, *rates]),
        "",
        *(_endings(run.episodes.take(run.episodes["arm"] == arm), arm) for arm in arms),
        *_flips(run, tasks),
        *_repeats(run, tasks),
        "",
    ]


def conclusion(decision: Decision) -> list[str]:
    first, *rest = decision.reasons
    return [f"{decision.verdict or 'No verdict'}: {first}", *rest]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _rates(run: Run, task: Task, arms: Sequence[Arm]) -> Iterator[list[str]]:
    episodes = [run.of(task, arm) for arm in arms]
    support = task.policies.get("candidate", {}).get("support", "reference")
    yield [task.label + ("" if support == "reference" else f" {support}"), *map(rate, episodes)]
    variants = sorted({variant for each in episodes for variant in each["variant"] if variant})
    for variant in variants if len(variants) > 1 else ():
        yield [f"  {variant}", *(rate(each.take(each["variant"] == variant)) for each in episodes)]


def _policies(tasks: Sequence[Task], arm: Arm) -> str:
    return some(list(dict.fromkeys(_policy(t.policies[arm]) for t in tasks if arm in t.policies)))


def _policy(policy: Mapping[str, Any]) -> str:
    details = [f"{policy['fps']:g} FPS"]
    if "weights" in policy:
        details = [policy["type"], f"weights {policy['weights'][:8]}", *details]
    if "stored_in" in policy:
        details.append(f"from {policy['stored_in']}")
    return f"{policy['name']} ({', '.join(details)})"


def _endings(episodes: Episodes, arm: Arm) -> str:
    endings = Counter(episodes["ending"])
    parts = [f"{number} {ending}" for ending, number in endings.most_common()]
    rejected = endings["success"] - episodes.successes
    note = f"; the test's body rejected {rejected} of the successes" if rejected else ""
    return f"Endings, {arm}: {', '.join(parts)}{note}"


def _flips(run: Run, tasks: Sequence[Task]) -> list[str]:
    pairs = {t.label: Pairs.of(run.of(t, "baseline"), run.of(t, "candidate")) for t in tasks}
    lines = [
        *(f"Broke in {name}: {seed_list(p.broke, 8)}" for name, p in pairs.items() if p.broke),
        *(f"Fixed in {name}: {seed_list(p.fixed, 4)}" for name, p in pairs.items() if p.fixed),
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


def _repeats(run: Run, tasks: Sequence[Task]) -> Iterator[str]:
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
