"""The plugin that `rollout sweep` adds to the pytest that it starts."""

import json
import os
import time
import traceback
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from pytest_rollout.engine.device import describe_runtime
from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError, collect_into, refuse
from pytest_rollout.gates.selection import LOOKS, is_clearly_worse, ranking
from pytest_rollout.plugin import RUNNER
from pytest_rollout.plugin.progress import Progress
from pytest_rollout.plugin.recorder import RESULTS
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Suite, case_of, is_episode, uses_given_policy
from pytest_rollout.plugin.sweeper import ForgetfulEngine, Sweeper
from pytest_rollout.plugin.watchdog import Watchdog
from pytest_rollout.policies.base import Policy
from pytest_rollout.records.folder import RunFolder
from pytest_rollout.records.paths import short
from pytest_rollout.records.sweep import FRESH_SEEDS, Entrant, Request, Sweep
from pytest_rollout.report import sweep as report
from pytest_rollout.text import some

NOT_FOR_SWEEPS = ("policy", "baseline", "resume", "repeat", "shard", "stop_early", "ledger")
ONE_ARM = {"baseline": None, "baseline_is_a_run": False, "repeat": False}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("rollout").addoption("--rollout-sweep", help="What `rollout sweep` runs")


def pytest_configure(config: pytest.Config) -> None:
    request = Request.model_validate_json(Path(config.getoption("rollout_sweep")).read_bytes())
    config.pluginmanager.register(SweepRunner(config, request), RUNNER)


class SweepRunner:
    """Stands in for the runner."""

    _sweeper: Sweeper
    _progress: Progress

    def __init__(self, config: pytest.Config, request: Request) -> None:
        self._config, self._request = config, request
        self._sweep = Sweep(request.training_run, problems=["The sweep has not finished."])
        self._folder: Path | None = None
        self._next_save = 0.0
        problems = [
            f"--rollout-{name.replace('_', '-')} has no meaning in a sweep. Leave it out."
            for name in NOT_FOR_SWEEPS
            if config.getoption(f"rollout_{name}")
        ]
        self._settings = Settings()
        with collect_into(problems):
            self._settings = Settings.of(config).model_copy(update=ONE_ARM)
        self.suite = Suite(self._settings, {})
        self.suite.problems += problems

    def configured(self, arm: str) -> Policy:
        return self._sweeper.policy

    def episode(
        self, item: pytest.Item, scene: object, policy: object, baseline: object
    ) -> Episode:
        return self._sweeper.probe.give(scene, policy)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        sweep = self._sweep
        with ExitStack() as cleanup, warnings.catch_warnings():
            # pytest shows these, though users can do nothing about Genesis's use of its compiler.
            warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"genesis\.")
            try:
                self._begin(session, cleanup)
                self._run()
            except (SetupError, OSError) as error:
                if "traceback is above" in str(error):
                    traceback.print_exception(error.__cause__)
                is_disk = isinstance(error, OSError)
                sweep.problems = [f"A file stopped the sweep: {error}" if is_disk else str(error)]
                with suppress(OSError):
                    self._save()
        folder = str(short(self._folder)) if self._folder and sweep.entrants else None
        answer = {"summary": report.summary(sweep) | {"folder": folder}, "text": report.text(sweep)}
        self._request.answer.write_text(json.dumps(answer))
        return True

    def _begin(self, session: pytest.Session, cleanup: ExitStack) -> None:
        episodes = self.suite.in_rounds(list(filter(is_episode, session.items)))
        items = [i for i in episodes if case_of(i).arm == "candidate" and uses_given_policy(i)]
        self._sweep.alpha = self.suite.plan().alpha
        if session.testsfailed:
            self.suite.problems.append("A test file failed to load. Fix the error above.")
        elif not episodes:
            self.suite.problems.append("No rollout test was selected. Name the suite's folder.")
        elif not items:
            self.suite.problems.append(
                "The suite's own `policy` fixture ignores the checkpoints. Let it take the "
                "plugin's `policy` as an argument."
            )
        refuse("Cannot sweep", self.suite.problems)
        self._folder = self._claim_folder(cleanup)
        self._progress = Progress(0)
        cleanup.callback(self._progress.stop)
        watchdog = Watchdog(self._settings.timeout)
        cleanup.callback(watchdog.close)
        engine = ForgetfulEngine(
            self._settings.device,
            self._settings.batch,
            on_stage=self._progress.stage,
            on_step=watchdog.feed,
            on_notice=self._sweep.notices.append,
        )
        self._sweeper = Sweeper(self._settings, self.suite, engine, watchdog, items)

    def _claim_folder(self, cleanup: ExitStack) -> Path:
        out = self._request.out
        folder = (
            RunFolder(out) if out else RunFolder.new(self._config.rootpath / RESULTS / "sweeps")
        )
        cleanup.callback(folder.release)
        if taken := [name for name in report.FILES if os.path.lexists(folder.path / name)]:
            raise SetupError(
                f"{folder.path} already holds {some(taken)}, and a sweep is never overwritten. "
                "Give --out another folder."
            )
        return folder.path

    def _run(self) -> None:
        from pytest_rollout.report.curve import draw_curve

        sweep = self._sweep
        # The last is the likeliest leader, and the sooner one is known the more can be dropped.
        for step, path in sorted(self._request.checkpoints.items(), reverse=True):
            entrant = Entrant(step, str(path))
            with self._sweeper.turn_of(entrant.path):
                self._describe(entrant)
                self._select(entrant)
            self._progress.say(f"step {step}: {report.in_words(entrant.selection)}")
            sweep.entrants.insert(0, entrant)
            if time.monotonic() > self._next_save:
                self._save()
        finalists = ranking(sweep.entrants)[:2]
        if self._request.confirm and finalists[0].selection.successes:
            for entrant in finalists:
                self._confirm(entrant)
        sweep.problems = []
        self._save()
        assert self._folder
        draw_curve(sweep, self._folder / report.CURVE_FILE)

    def _select(self, entrant: Entrant) -> None:
        leaders = ranking(self._sweep.entrants)[:1] if self._request.drop_early else []
        looks, rivals = list(LOOKS), len(self._request.checkpoints) - 1
        for share in self._sweeper.play(entrant.selection):
            if leaders and looks and share >= looks[0]:
                looks = [look for look in looks if look > share]
                leader, alpha = leaders[0], self._sweep.alpha
                if is_clearly_worse(entrant.selection, leader.selection, rivals, alpha):
                    entrant.dropped_for = leader.step
                    return

    def _confirm(self, entrant: Entrant) -> None:
        with self._sweeper.turn_of(entrant.path):
            if self._sweeper.policy.describe() != entrant.policy:
                raise SetupError(f"{entrant.path} changed on disk during the sweep. Sweep a copy.")
            list(self._sweeper.play(entrant.fresh, FRESH_SEEDS))
        self._progress.say(f"step {entrant.step} on fresh seeds: {report.in_words(entrant.fresh)}")

    def _describe(self, entrant: Entrant) -> None:
        sweep, sweeper = self._sweep, self._sweeper
        entrant.policy = sweeper.policy.describe()
        sweep.tasks = list(sweeper.tasks.values())
        sweep.runtime = describe_runtime(sweeper.engine.device)
        notices = [n for bound in sweeper.bindings.values() for n in bound.notices()]
        notices = [notice.removeprefix(f"{sweeper.policy.name}: ") for notice in notices]
        left_out = [t.label for t in self.suite.tasks.values() if t.key not in sweeper.tasks]
        if left_out := left_out + sorted(path.name for path in self.suite.skipped_files):
            notices.append(f"Skipped, not selected, or with a policy of its own: {some(left_out)}.")
        sweep.notices[:] = dict.fromkeys([*sweep.notices, *notices])

    def _save(self) -> None:
        if self._folder and self._sweep.entrants:
            began = time.monotonic()
            report.write_tables(self._sweep, self._folder)
            # The files grow with each checkpoint, so saving gets only a share of the time.
            self._next_save = began + 10 * (time.monotonic() - began)
