"""Finds the locks that bind a run, and writes them for `rollout lock`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.plugin.binding import Binding
from pytest_rollout.plugin.rehearsal import Rehearsal
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Suite, case_of, is_episode
from pytest_rollout.records.lock import LOCK_FILE, Lock
from pytest_rollout.records.protocol import Task
from pytest_rollout.text import count


def binding_locks(config: pytest.Config, suite: Suite) -> Iterator[dict[str, Any]]:
    """Each lock that has a say in this run, as plain data for the controller."""
    governed: dict[Path, list[Task]] = {path: [] for path in suite.locks}
    for task in suite.tasks.values():
        if path := _nearest_lock(config, config.rootpath / task.file):
            governed.setdefault(path, []).append(task)
    for path, tasks in sorted(governed.items()):
        lock = Lock.read(path)
        # Where a locked test has been deleted, only the paths asked for show that it was wanted.
        files = {path.parent / task.file for task in lock.tasks if task.gate}
        is_asked_for = any(f.is_relative_to(asked) for f in files for asked in _asked(config))
        if tasks or is_asked_for:
            yield {
                "path": os.path.relpath(path, config.rootpath),
                "lock": lock.model_dump(mode="json"),
                "keys": [task.key for task in tasks],
                "expects_all": is_asked_for or any(task.is_gated for task in tasks),
            }


def _nearest_lock(config: pytest.Config, file: Path) -> Path | None:
    folders = (folder for folder in file.parents if folder.is_relative_to(config.rootpath))
    return next((f / LOCK_FILE for f in folders if (f / LOCK_FILE).exists()), None)


def _asked(config: pytest.Config) -> list[Path]:
    here = config.invocation_params.dir
    return [Path(os.path.normpath(here / argument.partition("::")[0])) for argument in config.args]


class LockWriter:
    """Stands in for the runner. It needs each task's scene, and no policy."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tasks: list[Task] = []
        self.suite = Suite(Settings.of(config), {})

    def configured(self, arm: str) -> None:
        return None

    def episode(self, item: pytest.Item, scene: object, policy: object, baseline: object) -> None:
        self._tasks.append(Binding.of(self.suite.task_of(item), case_of(item), scene, {}).frozen())
        pytest.skip("rehearsal")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        episodes = list(filter(is_episode, session.items))
        if session.testsfailed or not episodes:
            return None if session.testsfailed else self._fail("There is no rollout test to lock.")
        rehearsal = Rehearsal()
        rehearsal.run(self.suite, episodes, episodes[0])
        try:
            if rehearsal.error:
                raise SetupError(f"A fixture failed: {rehearsal.error}")
            print(self._write())
        except SetupError as error:
            self._fail(str(error))
        return True

    def _write(self) -> str:
        done = {task.key for task in self._tasks}
        left_out = [task.label for task in self.suite.tasks.values() if task.key not in done]
        refuse("Cannot lock", [*self.suite.problems, *(f"{t} did not run." for t in left_out)])
        (folder, *others) = _asked(self._config)
        if others or not folder.is_dir():
            raise SetupError("A lock covers one whole folder. Give `rollout lock` that folder.")
        root = self._config.rootpath
        tasks = [
            task.model_copy(update={"file": (root / task.file).relative_to(folder).as_posix()})
            for task in self._tasks
        ]
        Lock(plan=self.suite.plan(), tasks=tasks).write(folder / LOCK_FILE)
        path = os.path.relpath(folder / LOCK_FILE)
        return f"Locked {count(len(tasks), 'task')} in {path}. Commit it."

    def _fail(self, message: str) -> bool:
        pytest.exit(message, Verdict.INVALID.exit_code)
