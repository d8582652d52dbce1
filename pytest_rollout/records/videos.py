"""Where a run keeps its videos, and which of them a replay means."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.records.paths import short, slug
from pytest_rollout.records.protocol import Frozen, Task
from pytest_rollout.records.run import Run
from pytest_rollout.text import seed_list, some

VIDEO_FOLDER = "videos"


class ReplayRequest(Frozen):
    """What `rollout replay` asks of the pytest that it starts."""

    folder: Path
    tasks: list[str]
    seed: int
    height: int | None
    answer: Path


def video_path(folder: Path, task_label: str, seed: int) -> Path:
    """One clip for each seed of a task, with every arm that ran it."""
    return folder / VIDEO_FOLDER / f"{slug(task_label, task_label)}-seed{seed}.mp4"


def episode_command(verb: str, folder: Path, task: Task, seed: int, *more: str) -> str:
    """A `rollout` command that takes a run's folder, a seed and a task."""
    words = ["rollout", verb, str(short(folder)), "--seed", str(seed), "--task", task.label]
    return shlex.join([*words, *more])


def video_line(path: Path, arms_left_out: Sequence[str]) -> str:
    return str(short(path)) + "".join(f" (the {arm} has no states)" for arm in arms_left_out)


def tasks_to_replay(run: Run, seed: int, name: str | None) -> list[Task]:
    """Those that `name` fits. Without one, those in which an arm missed the seed, or else all."""
    tasks = run.protocol.tasks
    if name is not None:
        tasks = [t for t in tasks if t.label == name] or [t for t in tasks if name in t.label]
    if name is not None and not tasks:
        known = some([task.label for task in run.protocol.tasks], most=12)
        raise SetupError(f"The run has no task {name!r}. Choose from: {known}.")
    arms = [(task, run.of(task, arm)) for task in tasks for arm in task.arms]
    ran = {task.key: task for task, episodes in arms if seed in episodes["seed"]}
    if not ran:
        seeds = sorted({each for _, episodes in arms for each in episodes["seed"].tolist()})
        known = f"Choose from {seed_list(seeds)}" if seeds else "It has no episodes"
        raise SetupError(f"The run has no seed {seed}{f' in {name}' if name else ''}. {known}.")
    missed = {task.key: task for task, each in arms if seed in each["seed"][~each["success"]]}
    return list((missed if missed and name is None else ran).values())
