"""Successes, episodes and Wilson intervals, overall and for each task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.records.source import UNNAMED
from pytest_rollout.stats.wilson import wilson
from pytest_rollout.text import rate_with_interval, table


@dataclass(frozen=True)
class Rate:
    successes: int
    episodes: int
    wilson: tuple[float, float]
    """The two-sided 95% interval."""

    @classmethod
    def of(cls, *parts: Episodes) -> "Rate":
        successes, episodes = sum(part.successes for part in parts), sum(map(len, parts))
        return cls(successes, episodes, wilson(successes, episodes))

    def __str__(self) -> str:
        return rate_with_interval(self.successes, self.episodes, self.wilson)


@dataclass(frozen=True)
class Summary(Rate):
    name: str = ""
    tasks: dict[str, Rate] = field(default_factory=dict)
    reading: list[str] = field(default_factory=list, repr=False)
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """With any of these, the counts cannot be relied on."""


def summaries(runs: Mapping[str, Run]) -> Iterator[Summary]:
    """A run with a baseline gives one for each arm."""
    for name, run in runs.items():
        notices = run.gaps + run.notices
        if run.stopped_after:
            notices.append("It stopped early, which makes Wilson's intervals too narrow.")
        reading = list(run.source.reading) if run.source else []
        for arm, suffix in (("candidate", ""), ("baseline", " (baseline)")):
            tasks = {t.label: each for t in run.protocol.tasks if len(each := run.of(t, arm))}  # type: ignore[arg-type]
            if tasks or not suffix:
                yield Summary(
                    **vars(Rate.of(*tasks.values())),
                    name=name + suffix,
                    tasks={task: Rate.of(each) for task, each in tasks.items()},
                    reading=reading,
                    notices=notices,
                    problems=run.problems,
                )


def summary_lines(found: Sequence[Summary]) -> Iterator[str]:
    yield from dict.fromkeys(f"INVALID: {text}" for each in found for text in each.problems)
    rows = [["", "successes, rate, [95% Wilson]"]]
    for each in found:
        rows.append([each.name, str(each)])
        rows += [[f"  {task}", str(rate)] for task, rate in each.tasks.items() if task != UNNAMED]
    yield from table(rows)
    yield ""
    yield from dict.fromkeys(line for each in found for line in each.reading)
    yield from dict.fromkeys(f"Notice: {text}" for each in found for text in each.notices)
