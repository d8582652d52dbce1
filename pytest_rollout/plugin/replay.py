"""The plugin that `rollout replay` adds to the pytest that it starts, to get the suite's scenes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.plugin import RUNNER
from pytest_rollout.plugin.binding import Binding
from pytest_rollout.plugin.outcome import first_line
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Suite, case_of, is_episode
from pytest_rollout.records.protocol import Task, differences
from pytest_rollout.records.store import read_run
from pytest_rollout.records.videos import ReplayRequest, video_path
from pytest_rollout.report.clips import draw_stored
from pytest_rollout.report.video import FULL
from pytest_rollout.scenes.base import Scene
from pytest_rollout.text import some


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("rollout").addoption("--rollout-replay", help="What `rollout replay` runs")


def pytest_configure(config: pytest.Config) -> None:
    request = ReplayRequest.model_validate_json(
        Path(config.getoption("rollout_replay")).read_bytes()
    )
    config.pluginmanager.register(Replayer(request), RUNNER)


class Replayer:
    """Stands in for the runner. It sets up no fixture but `scene`, so no policy is loaded."""

    def __init__(self, request: ReplayRequest) -> None:
        self.suite = Suite(Settings(seeds=1), {})
        self._request = request
        self._run = read_run(request.folder)

    def configured(self, arm: str) -> None:
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("a test file failed to load")
        videos: list[dict[str, Any]] = []
        problems: list[str] = []
        with collect_into(problems):
            for task in self._run.protocol.tasks:
                if task.label in self._request.tasks:
                    videos.append(self._draw(session, task))
        self._request.answer.write_text(json.dumps({"videos": videos, "problems": problems}))
        return True

    def _draw(self, session: pytest.Session, task: Task) -> dict[str, Any]:
        folder, seed = self._request.folder, self._request.seed
        quality = replace(FULL, height=self._request.height or FULL.height)
        try:
            with self._scene(session, task) as scene:
                missing = draw_stored(self._run, folder, task, seed, scene, quality)
        except SetupError:
            raise
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise SetupError(f"{task.label} could not be drawn. {cause}") from error
        path = video_path(folder, task.label, seed)
        return {"task": task.label, "seed": seed, "path": str(path), "arms_left_out": missing}

    @contextmanager
    def _scene(self, session: pytest.Session, task: Task) -> Iterator[Scene]:
        items: Iterator[Any] = filter(is_episode, session.items)
        item = next((i for i in items if _address(self.suite.task_of(i)) == _address(task)), None)
        if item is None:
            raise SetupError(f"{task.file} no longer has {task.label}. {self._remedy}")
        item.fixturenames = ["scene"]
        try:
            # Private: the public hook would also apply skip marks, which are about running it.
            session._setupstate.setup(item)
            bound = Binding.of(task, case_of(item), item.funcargs["scene"], {})
            before, now = (_looks(each) for each in (task, bound.frozen()))
            if changes := list(differences(before, now)):
                raise SetupError(
                    f"The scene of {task.label} is no longer the run's, so a video would not show "
                    f"what was scored: {some(changes, '; ', 3)}. {self._remedy}"
                )
            yield bound.scene
        finally:
            session._setupstate.teardown_exact(None)

    @property
    def _remedy(self) -> str:
        code = self._run.protocol.runtime.get("code", "unknown")
        revision = "" if code == "unknown" else f" ({code})"
        return f"Check out the suite as it was for the run{revision}, and give it the same options."


def _address(task: Task) -> tuple[str, str, str]:
    """A task's name has its file in it only when another file has a test of that name."""
    return task.file, task.name.removeprefix(f"{task.file}::"), task.condition


def _looks(task: Task) -> dict[str, Any]:
    # States mean the same to another version of the simulator.
    return task.setting.model_dump(exclude={"simulator"}) if task.setting else {}
