"""Puts the shards of one run together again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_rollout.errors import refuse
from pytest_rollout.records.protocol import Task, differences
from pytest_rollout.records.run import Run, in_rounds, row_key
from pytest_rollout.text import some

Shards = Sequence[tuple[str, Run]]


def merge(shards: Shards) -> Run:
    runs = [run for _, run in shards]
    # A shard with fewer seeds than there are shards knows nothing of a task's setting.
    tasks = {task.key: task for task in runs[0].protocol.tasks}
    tasks |= {task.key: task for run in runs for task in run.protocol.tasks if task.setting}
    refuse("Cannot merge", [*_misnumbered(shards), *_foreign(shards, tasks)])

    protocol = runs[0].protocol.model_copy(update={"tasks": list(tasks.values()), "shard": None})
    episodes, repeats = (
        in_rounds(protocol, {row_key(row): row for each in tables for row in each.rows()})
        for tables in ([run.episodes for run in runs], [run.repeats for run in runs])
    )
    return replace(
        runs[0],
        protocol=protocol,
        episodes=episodes,
        repeats=repeats,
        problems=list(dict.fromkeys(text for run in runs for text in run.problems)),
        gaps=list(dict.fromkeys(text for run in runs for text in run.gaps)),
        notices=list(dict.fromkeys(text for run in runs for text in run.notices)),
        seconds=sum(run.seconds for run in runs),
    )


def _misnumbered(shards: Shards) -> Iterator[str]:
    numbers = [run.protocol.shard for _, run in shards if run.protocol.shard]
    yield from (f"{name} is not a shard." for name, run in shards if not run.protocol.shard)
    totals = sorted({total for _, total in numbers})
    if len(totals) > 1:
        yield f"The shards are of runs cut into {' and '.join(map(str, totals))} parts."
    elif totals:
        seen = Counter(index for index, _ in numbers)
        for index in range(1, totals[0] + 1):
            if seen[index] != 1:
                state = "is there more than once" if seen[index] else "is missing"
                yield f"Shard {index}/{totals[0]} {state}. Give each shard's folder once."


def _foreign(shards: Shards, tasks: Mapping[tuple[str, str], Task]) -> Iterator[str]:
    plan = shards[0][1].protocol.plan
    for name, run in shards:
        own = {task.key: task for task in run.protocol.tasks}
        found = list(differences(plan.model_dump(), run.protocol.plan.model_dump(), "plan"))
        found += [f"it lacks {task.label}" for key, task in tasks.items() if key not in own]
        for key, task in own.items():
            if key not in tasks:
                found.append(f"only it has {task.label}")
            else:
                is_known = task.setting is not None
                found += differences(tasks[key].identity(is_known), task.identity(is_known))
        if found:
            yield f"{name} is from another run: {some(found, '; ', 3)}. Run that shard again."
