"""The side of the plugin that decides. One decision gives the exit code, the text and the XML."""

import shutil
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_rollout.engine.device import CPU_SLOTS
from pytest_rollout.errors import collect_into
from pytest_rollout.gates.outlook import what_ship_takes
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.plugin import outcome
from pytest_rollout.plugin.crashes import Crashes
from pytest_rollout.plugin.early_stop import EarlyStop
from pytest_rollout.plugin.filming import Filming, Parcel
from pytest_rollout.plugin.next_look import next_look
from pytest_rollout.plugin.options import xml_path
from pytest_rollout.plugin.progress import Progress
from pytest_rollout.plugin.recorder import BindingLock, Recorder
from pytest_rollout.plugin.settings import Settings, typed_options
from pytest_rollout.records import store
from pytest_rollout.records.lock import Lock
from pytest_rollout.records.paths import short
from pytest_rollout.records.protocol import Plan, Task
from pytest_rollout.report import junit
from pytest_rollout.report.page import HTML_FILE, write_report
from pytest_rollout.report.publish import XML_FILE, Outcome
from pytest_rollout.text import count, some

COLOURS: dict[Verdict | None, str] = {
    Verdict.SHIP: "green",
    Verdict.HOLD: "red",
    Verdict.INVALID: "red",
}


class Controller:
    """Its public methods that are not hooks are what runners call, through `link`."""

    def __init__(self, config: pytest.Config) -> None:
        self.first_episode = sys.maxsize
        self.hand_size = 1
        self.capacity = CPU_SLOTS
        self._config = config
        self._xml = xml_path(config)
        self._announced = False
        self._progress: Progress | None = None
        self._outcome: Outcome | None = None
        self._crashes: Crashes | None = None
        problems: list[str] = []
        self._settings = Settings()
        with collect_into(problems):
            self._settings = Settings.of(config)
        self._recorder = Recorder(self._settings, config.rootpath)
        with collect_into(problems):
            self._recorder.read_earlier_runs()
        self._recorder.problems += problems
        self._recorder.runtime["options"] = typed_options(config)
        config.add_cleanup(self._recorder.release)
        self._filming = Filming(config, self._settings)
        self._early_stop = EarlyStop(lambda: self._recorder.run)

    def briefing(self) -> dict[str, Any]:
        """All that comes from the controller's disk, which a remote worker does not share."""
        return {
            "settings": self._settings.model_dump(mode="json"),
            **self._recorder.earlier_progress(),
        }

    def announce(
        self,
        tasks: list[Any],
        plan: dict[str, Any],
        locks: list[Any],
        problems: list[str],
        blind_spots: list[str],
        first_episode: int,
        episodes: int,
    ) -> bool:
        """Collection is over. Returns whether episodes should run."""
        recorder = self._recorder
        if not self._announced:
            self._announced = True
            self.first_episode = first_episode
            if self._xml:  # Even one with no verdict in it would read as green after a crash.
                self._xml.unlink(missing_ok=True)
            recorder.problems += problems
            with collect_into(recorder.problems):
                bound = [BindingLock(**each | {"lock": Lock(**each["lock"])}) for each in locks]
                recorder.begin(Plan(**plan), [Task(**task) for task in tasks], bound)
            self.hand_size = sum(len(task.arms) for task in recorder.tasks.values()) or 1
            self._start_progress(episodes)
            recorder.gaps += blind_spots
            if self._config.pluginmanager.has_plugin("dsession"):
                self._crashes = Crashes(self._config, first_episode, recorder.problems)
                self._config.pluginmanager.register(self._crashes)
        return not recorder.problems

    def note_scene(self, key: tuple[str, str], stages: list[str], scene: Parcel | None) -> None:
        self._recorder.note_stages(key[0], stages)
        if scene is not None:
            self._filming.scenes[key] = scene

    def freeze(self, tasks: list[Any], notices: list[str], runtime: Any, capacity: int) -> None:
        is_first = self._recorder.runtime["device"] == "unknown"
        self._recorder.runtime |= runtime
        self._recorder.notices += notices
        self._recorder.freeze([Task(**task) for task in tasks])
        self.capacity = max(capacity, 1)
        if self._progress and is_first:
            self._progress.say(
                f"running on {runtime['device']}, {count(capacity, 'episode')} at a time"
            )
            if needs := what_ship_takes(self._recorder.protocol):
                self._progress.say(f"to ship, {some(needs, '; ')}")

    def status(self, suspects_known: int) -> tuple[bool, bool, list[int]]:
        """Whether the run is broken or settled, and any further items to simulate alone."""
        suspects = self._crashes.suspects[suspects_known:] if self._crashes else []
        return bool(self._recorder.problems), self._early_stop.is_settled, suspects

    def notice(self, text: str) -> None:
        self._recorder.notices.append(text)

    def problem(self, text: str) -> None:
        self._recorder.problems.append(text)

    def stage(self, stage: str) -> None:
        if self._progress:
            self._progress.stage(stage)

    def ended(self, episodes: int) -> None:
        if self._progress:
            self._progress.ended(episodes)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._progress and (report.when == "call" or not report.passed):
            self._progress.make_way()
        if (seed := vars(report).pop("rollout_seed", None)) and seed[:2] in self._filming.scenes:
            self._filming.items[seed].append(report.nodeid)
        if carried := outcome.take_episode(report):
            self._recorder.add(carried)
            if self._recorder.plan.stop_early:
                self._early_stop.episode_arrived()

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return outcome.STATUSES.get(getattr(report, "rollout_status", ""))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if self._progress:
            self._progress.stop()
            self._progress = None
        yield  # pytest writes its XML here.
        if self._announced:
            self._conclude(session)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield  # The verdict comes last, under any tracebacks and warnings.
        if self._outcome:
            results, conclusion = self._outcome.results, self._outcome.conclusion
            colour = COLOURS.get(self._outcome.decision.verdict, "yellow")
            terminalreporter.write_sep("=", "rollout")
            for line in results:
                terminalreporter.write_line(line)
            terminalreporter.write_line(conclusion[0], bold=True, **{colour: True})
            for line in conclusion[1:]:
                terminalreporter.write_line(line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        """Only now has pytest printed its last line, and fixed its exit code."""
        result, folder = self._outcome, self._recorder.folder
        if not result or not folder or result.run.problems or self._settings.video == "none":
            return
        if result.exit_code in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
            return
        try:
            self._filming.draw(result.run, folder.path, self._recorder.kept, self._say)
            if self._filming.clips:
                if self._xml and self._xml.exists():
                    junit.attach(self._xml, self._filming.attachments())
                    self._keep_xml(self._xml)
                for line in write_report(result.run, result.decision, folder.path):
                    self._say(line)
        except (Exception, KeyboardInterrupt) as error:
            self._say(f"The videos are incomplete; the verdict stands: {outcome.first_line(error)}")

    def _say(self, line: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            with suppress(OSError):  # As when the output goes to `head`.
                reporter.write_line(line)
                reporter.flush()

    def _conclude(self, session: pytest.Session) -> None:
        result = self._outcome = self._recorder.finish(int(session.exitstatus))
        session.exitstatus = result.exit_code
        folder = self._recorder.folder
        if folder and result.decision.verdict is Verdict.COLLECT_MORE:
            arguments = self._config.invocation_params.args
            result.conclusion.extend(next_look(result.run, short(folder.path), arguments))
        if folder:
            result.conclusion.append(f"Record: {short(folder.path / store.RUN_FILE)}")
        if folder and (folder.path / HTML_FILE).exists():
            result.conclusion.append(f"Report: {short(folder.path / HTML_FILE)}")
        if self._xml and self._xml.exists():
            self._add_verdict(self._xml, result)

    def _add_verdict(self, xml: Path, result: Outcome) -> None:
        # pytest has written its tree, which for a large suite is too big to keep beside ours.
        for plugin in self._config.pluginmanager.get_plugins():
            getattr(plugin, "node_reporters_ordered", []).clear()
        strict = self._config.getini("junit_family") == "xunit2"
        try:
            junit.add_verdict(xml, result.decision, result.results + result.conclusion, strict)
        except BaseException:
            xml.unlink()  # Without its gate case it would read as all green.
            raise
        self._keep_xml(xml)

    def _keep_xml(self, xml: Path) -> None:
        if self._settings.shard and (folder := self._recorder.folder):
            with suppress(shutil.SameFileError):
                shutil.copyfile(xml, folder.path / XML_FILE)

    def _start_progress(self, episodes: int) -> None:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter and self._config.get_verbosity() >= -1:
            # Rounds go back and forth between files, and pytest would name the file each time.
            if self._config.get_verbosity() == 0:
                reporter.showfspath = False
            self._progress = Progress(episodes)
