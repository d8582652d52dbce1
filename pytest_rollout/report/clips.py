"""Which seeds of a stored run deserve a video, and drawing one from the run's folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.pairs import Pairs
from pytest_rollout.records.folder import STATES_FILE
from pytest_rollout.records.protocol import Task
from pytest_rollout.records.run import Run
from pytest_rollout.records.states import stored_entries, unpack
from pytest_rollout.records.videos import video_path
from pytest_rollout.report.video import Quality, Take, draw_clip
from pytest_rollout.scenes.base import Scene

Clip = tuple[int, int]
"""A task's place among those given, and a seed."""


def most_telling(run: Run, tasks: Sequence[Task]) -> list[tuple[Task, int]]:
    """Seeds that broke, then the candidate's other failures and the fixed seeds by turns."""
    broke, failed, fixed = [], [], []
    # A task with a say in the verdict goes before one that only reports.
    tasks = sorted(tasks, key=lambda task: not task.gate)
    for place, task in enumerate(tasks):
        candidate = run.of(task, "candidate")
        pairs = Pairs.of(run.of(task, "baseline"), candidate)
        misses = set(candidate["seed"][~candidate["success"]].tolist()) - set(pairs.broke)
        broke.append([(place, seed) for seed in pairs.broke])
        failed.append([(place, seed) for seed in sorted(misses)])
        fixed.append([(place, seed) for seed in pairs.fixed])
    clips = chain(_by_turns(broke), _by_turns([_by_turns(failed), _by_turns(fixed)]))
    return [(tasks[place], seed) for place, seed in clips]


def every_seed(run: Run, tasks: Sequence[Task]) -> list[tuple[Task, int]]:
    return [
        (task, seed)
        for task in tasks
        for seed in sorted(
            {seed for arm in task.arms for seed in run.of(task, arm)["seed"].tolist()}
        )
    ]


def episodes_of(run: Run, task: Task, seed: int) -> list[dict[str, Any]]:
    """The rows of a clip, from top to bottom."""
    arms = (run.of(task, arm) for arm in reversed(task.arms))
    return [row for arm in arms for row in arm.take(arm["seed"] == seed).rows()]


def draw_stored(
    run: Run, folder: Path, task: Task, seed: int, scene: Scene, quality: Quality
) -> list[str]:
    """Draw a seed to its `video_path`. Returns the arms that lack states, and were left out."""
    rows = episodes_of(run, task, seed)
    takes = [_take(task, entry.row, entry.states) for entry in stored_entries(folder, rows)]
    if not takes:
        raise SetupError(
            f"{folder / STATES_FILE} does not have the states of seed {seed}. Restore that file "
            "or, if the run was cut short, finish it with --rollout-resume."
        )
    draw_clip(video_path(folder, task.label, seed), scene, seed, takes, quality)
    return [row["arm"] for row in rows if all(take.name != row["arm"] for take in takes)]


def _take(task: Task, row: Mapping[str, Any], member: str) -> Take:
    states, last_action = unpack(member)
    miss = None
    if row["ending"] == "success" and not row["success"]:
        miss = "rejected by the test's body"
    elif row["category"] and row["category"] != row["ending"]:
        miss = f"{row['ending'].replace('_', ' ')}: {row['category']} (by rule)"
    fps = task.policies[row["arm"]]["fps"]
    return Take(states, fps, row["ending"], last_action, row["arm"], miss)


def _by_turns(queues: Iterable[Iterable[Clip]]) -> Iterator[Clip]:
    return filter(None, chain.from_iterable(zip_longest(*queues)))
