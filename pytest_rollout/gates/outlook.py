"""Looking ahead: what SHIP will take, and whether more seeds are likely to settle a run."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pytest_rollout.gates.floor import Floor
from pytest_rollout.gates.look import Look
from pytest_rollout.gates.paired import Flips, paired
from pytest_rollout.gates.table import Gates
from pytest_rollout.gates.tally import distinct_starts
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import REFERENCE, Protocol, Task
from pytest_rollout.text import count, percent

DRAWS = 400
MOST_TASK_DRAWS = 200_000
TOO_SMALL = "it needs more seeds: this suite is too small ever"


def chance_to_settle(gates: Gates) -> float:
    """Simulates the next look, with each rate as uncertain as this look leaves it."""
    tasks = sum(len(gate.tasks) for gate in gates.comparisons) + 1
    draws = int(np.clip(MOST_TASK_DRAWS // tasks, 20, DRAWS))
    verdicts = gates.doubled(np.random.default_rng(0), draws).verdict
    return float(np.isin(verdicts, [Verdict.SHIP, Verdict.HOLD]).mean())


def what_ship_takes(protocol: Protocol) -> list[str]:
    gated = [task for task in protocol.tasks if task.is_gated]
    by_condition = defaultdict(list)
    for task in gated:
        by_condition[task.condition].append(task)

    def look(tasks: list[Task]) -> Look:
        return Look(protocol.plan, distinct_starts(tasks), tasks[0].seeds // tasks[0].first_look)

    floors = {(task.min_rate, look([task])) for task in gated if task.min_rate}
    floors |= {
        (rate, look(tasks)) for tasks in by_condition.values() if (rate := protocol.plan.min_rate)
    }
    compared = ([task for task in tasks if task.paired] for tasks in by_condition.values())
    needs = [_floor_needs(rate, each) for rate, each in floors]
    needs += [_comparison_needs(look(tasks)) for tasks in compared if tasks]
    return sorted(set(needs))


def _looks(look: Look) -> Iterator[Look]:
    while look.multiple <= look.plan.multiples[-1]:
        yield look
        look = look.next


def _floor_needs(rate: float, look: Look) -> str:
    for each in _looks(look):
        needed = Floor("", rate, each, 0, each.planned).needed
        if needed <= each.planned:
            later = "" if each is look else f", so {look.planned} seeds are too few for this look"
            return f"a floor of {percent(rate)} needs {needed} of {each.planned}{later}"
    return f"{TOO_SMALL} to show a floor of {percent(rate)}, even at the last look"


def _comparison_needs(look: Look) -> str:
    for each in _looks(look):
        pairs = each.planned
        net = np.arange(-pairs, pairs + 1)
        pooled = Flips(pairs, np.maximum(-net, 0), np.maximum(net, 0))
        gate = paired(
            REFERENCE, [""], each, Flips(*(np.expand_dims(c, -1) for c in pooled)), pooled
        )
        if (passing := net[gate.passes]).size:
            least = int(passing[0])
            bar = (
                f"{least} or more fixed if none break"
                if least > 0
                else f"at most {-least} broken if none are fixed"
            )
            later = "" if each is look else f", so {look.planned} pairs are too few for this look"
            return f"the comparison needs, of {count(pairs, 'pair')}, {bar}{later}"
    return f"{TOO_SMALL} to show any candidate to be good enough, even at the last look"
