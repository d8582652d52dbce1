"""Draws a run's videos once its verdict is out. Nothing that goes wrong here changes it."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from _pytest.junitxml import mangle_test_address

from pytest_rollout.errors import SetupError
from pytest_rollout.plugin.outcome import first_line
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.records.paths import short
from pytest_rollout.records.protocol import Task
from pytest_rollout.records.run import Run, row_key
from pytest_rollout.records.videos import episode_command, video_line, video_path
from pytest_rollout.scenes.base import Scene
from pytest_rollout.text import count, some

DEFAULT_CLIPS = 3
Parcel = Scene | tuple[list[str], bytes] | str
"""A scene, or a worker's import path and its pickled scene, or why that could not be pickled."""


def parcel(scene: Scene, config: pytest.Config) -> Parcel:
    if not hasattr(config, "workerinput"):
        return scene
    import cloudpickle

    with ExitStack() as stack:
        # The controller has imported no test file, and under some import modes it cannot.
        for name in {cls.__module__ for cls in type(scene).__mro__ if issubclass(cls, Scene)}:
            if name in sys.modules and not name.startswith("pytest_rollout."):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            return list(map(str, sys.path)), cloudpickle.dumps(scene)
        except Exception as error:
            return f"The scene could not be sent from its xdist worker: {first_line(error)}."


def _opened(parcel: Parcel) -> Scene:
    if isinstance(parcel, str):
        raise SetupError(parcel)
    if isinstance(parcel, Scene):
        return parcel
    import cloudpickle

    sys.path.extend(entry for entry in parcel[0] if entry not in sys.path)
    scene: Scene = cloudpickle.loads(parcel[1])
    return scene


class Filming:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.scenes: dict[tuple[str, str], Parcel] = {}
        """Of the tasks that can be drawn."""
        self.items: defaultdict[tuple[str, str, int], list[str]] = defaultdict(list)
        """The ids of the test items of each task, condition and seed."""
        self.clips: dict[tuple[str, str, int], Path] = {}
        self._config = config
        self._settings = settings

    def draw(
        self,
        run: Run,
        folder: Path,
        kept: set[tuple[str, str, str, int]],
        say: Callable[[str], None],
    ) -> None:
        """`kept` are the episodes of the run that this one resumes, whose clips are still right."""
        tasks = [task for task in run.protocol.tasks if task.key in self.scenes]
        others = [task.label for task in run.protocol.tasks if task.setting and task not in tasks]
        if others and "video" in self._settings.model_fields_set:
            say(f"No video of {some(others)}: only a Genesis scene can be drawn from its states.")
        if not tasks:
            return
        from pytest_rollout.report import clips
        from pytest_rollout.report.video import PREVIEW

        for task, seed in self._chosen(run, tasks, folder, say):
            path, missing = video_path(folder, task.label, seed), []
            if not path.exists() or {*map(row_key, clips.episodes_of(run, task, seed))} - kept:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        scene = self.scenes[task.key] = _opened(self.scenes[task.key])
                        missing = clips.draw_stored(run, folder, task, seed, scene, PREVIEW)
                except (Exception, KeyboardInterrupt) as error:
                    say(f"No video, and the verdict stands: {first_line(error)}")
                    say(f"To try again: {episode_command('replay', folder, task, seed)}")
                    return
            self.clips[*task.key, seed] = path
            say(f"  {video_line(path, missing)}")

    def attachments(self) -> dict[tuple[str, str], str]:
        """The clip of each JUnit case, by its classname and name."""
        prefix = self._config.getoption("junitprefix")
        found = {}
        for key, path in self.clips.items():
            # Private: how pytest names the case of an item.
            for *classes, name in map(mangle_test_address, self.items[key]):
                classname = ".".join([prefix, *classes] if prefix else classes)
                found[classname, name] = str(short(path))
        return found

    def _chosen(
        self, run: Run, tasks: list[Task], folder: Path, say: Callable[[str], None]
    ) -> Iterator[tuple[Task, int]]:
        from pytest_rollout.report.clips import every_seed, most_telling

        is_all = self._settings.video == "all"
        chosen = every_seed(run, tasks) if is_all else most_telling(run, tasks)[:DEFAULT_CLIPS]
        if chosen:
            say(f"Drawing {count(len(chosen), 'small video')} (--rollout-video none skips them):")
            yield from chosen
            replay = episode_command("replay", folder, *chosen[0])
            say(f"For full quality, or another seed: {replay}")
