"""How far each arm's failures got, and how they failed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_rollout.records.protocol import REFERENCE, Arm, Task
from pytest_rollout.records.stages import stages_of
from pytest_rollout.report.page.subject import Subject
from pytest_rollout.text import some

HEADINGS = {"stage": "Last stage reached", "category": "Category", "ending": "Ending"}
REJECTED = "rejected by the test's body"
UNKNOWN = {"stage": "not derived", "category": "not derived", "ending": "not recorded"}


class Breakdown(NamedTuple):
    heading: str
    rows: dict[str, dict[Arm, int]]


class Group(NamedTuple):
    """Tasks that can be counted together: one condition, the same stages and the same arms."""

    name: str
    failures: dict[Arm, int]
    episodes: dict[Arm, int]
    breakdowns: list[Breakdown]

    @property
    def largest_share(self) -> float:
        """Of an arm's episodes in any one row, which is the scale of the bars."""
        rows = (row for each in self.breakdowns for row in each.rows.values())
        return max(number / self.episodes[arm] for row in rows for arm, number in row.items())


def groups(subject: Subject) -> Iterator[Group]:
    alike = defaultdict(list)
    for task in subject.tasks:
        arms = tuple(arm for arm in subject.arms if len(subject.run.of(task, arm)))
        alike[task.condition, stages_of(subject.run.protocol, task), arms].append(task)
    for (condition, stages, arms), tasks in alike.items():
        counts = {c: {arm: _count(subject, tasks, arm, c) for arm in arms} for c in HEADINGS}
        known = [column for column in HEADINGS if any(map(any, counts[column].values()))]
        columns = [column for column in known if column != "ending"] or known
        if columns:
            name = some([task.name for task in tasks], most=3)
            yield Group(
                name if condition == REFERENCE else f"{name} ({condition})",
                {arm: counts["ending"][arm].total() for arm in arms},
                {arm: sum(len(subject.run.of(task, arm)) for task in tasks) for arm in arms},
                [_breakdown(c, counts[c], stages if c == "stage" else ()) for c in columns],
            )


def _count(subject: Subject, tasks: Sequence[Task], arm: Arm, column: str) -> Counter[str | None]:
    counts: Counter[str | None] = Counter()
    for episodes in (subject.run.of(task, arm) for task in tasks):
        failed = ~episodes["success"]
        values = episodes[column][failed]
        if column != "stage":
            values[episodes["ending"][failed] == "success"] = REJECTED
        counts.update(values.tolist())
    return counts


def _breakdown(
    column: str, counts: dict[Arm, Counter[str | None]], order: Sequence[str]
) -> Breakdown:
    commonest = [value for value, _ in sum(counts.values(), Counter()).most_common()]
    rows = {
        value or UNKNOWN[column]: {arm: each[value] for arm, each in counts.items()}
        for value in (*order, *commonest)
    }
    return Breakdown(HEADINGS[column], rows)
