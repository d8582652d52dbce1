"""Runs searches and saved cases in the runner's engine, apart from all that a gate counts."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile

import pytest

from pytest_rollout.engine.device import default_slots
from pytest_rollout.engine.engine import Engine
from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import SetupError
from pytest_rollout.plugin import link, outcome
from pytest_rollout.plugin.binding import Policies
from pytest_rollout.plugin.probe import Probe, explained, unsolved
from pytest_rollout.plugin.queue import Queue
from pytest_rollout.plugin.runner import Runner
from pytest_rollout.plugin.search import Found, run_search, showing_progress
from pytest_rollout.plugin.search_summary import BROKEN, FOUND
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.trials import Replay, Search, id_without, trial_of
from pytest_rollout.policies.base import Policy
from pytest_rollout.records.cases import CASES_FILE
from pytest_rollout.records.protocol import MAX_SEEDS
from pytest_rollout.scenes.base import Scene, as_scene
from pytest_rollout.search.changed_scene import changed
from pytest_rollout.search.lab import Lab

RESULT = pytest.StashKey[Found | SetupError]()


class Missed(AssertionError):
    """The test's body passed, so there is no traceback worth showing."""


class FullRunner(Runner):
    """The runner, which shares its built scenes and loaded policies with the trials."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self._trials = TrialRunner(
            config, self._engine, self._policies, lambda: self._watchdog.watching()
        )
        config.pluginmanager.register(self._trials)

    def episode(
        self, item: pytest.Item, scene: object, policy: object, baseline: object
    ) -> Episode:
        if trial_of(item):
            return self._trials.episode(item, scene, policy)
        return super().episode(item, scene, policy, baseline)


@dataclass(eq=False)
class TrialRunner:
    config: pytest.Config
    engine: Engine
    policies: Policies
    watching: Callable[[], AbstractContextManager[None]]
    probe: Probe = field(default_factory=Probe)
    queue: Queue = field(init=False)

    def episode(self, item: pytest.Item, scene: object, policy: object) -> Episode:
        if self.probe.is_on:
            return self.probe.give(scene, policy)
        if isinstance(trial_of(item), Replay):
            item.stash[outcome.EPISODE] = self._replay(item, *self._prepare(scene, policy))
            return item.stash[outcome.EPISODE]
        if isinstance(result := item.stash[RESULT], SetupError):
            raise result
        return result.episode

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not any(map(trial_of, session.items)):  # Its hooks would only slow every test down.
            self.config.pluginmanager.unregister(self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if isinstance(search := trial_of(item), Search) and not item.config.option.setuponly:
            try:
                with explained(item):
                    self._search(item, search)
            except SetupError as error:
                item.stash[RESULT] = error

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """The scene's rule must hold too, and a search's failure begins with what it found."""
        __tracebackhide__ = True
        if self.probe.is_on or not trial_of(item):
            return (yield)
        found = item.stash.get(RESULT, None)
        if isinstance(found, Found) and found.has_failed:
            try:
                yield
            except AssertionError as error:
                error.args = ("\n".join([*found.lines, str(error)]),)
                raise
            raise Missed("\n".join(found.lines))
        yield
        if (episode := item.stash.get(outcome.EPISODE, None)) and not episode.success:
            raise Missed(f"The saved case still fails: {unsolved(episode)}.")
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.probe.is_on or not trial_of(item) or call.when == "teardown":
            return report
        error, is_body = call.excinfo, call.when == "call"
        expected = (pytest.skip.Exception, *([AssertionError] if is_body else []))
        if error and not error.errisinstance(expected):
            problem = vars(report)[BROKEN] = outcome.problem(item, error)
            link.call(self.config, "problem", text=problem)
            if report.failed and isinstance(error.value, SetupError) and "above" not in problem:
                report.longrepr = problem
        elif is_body and isinstance(found := item.stash.get(RESULT, None), Found):
            vars(report)[FOUND] = found.lines
        if error and report.failed and isinstance(error.value, Missed):
            report.longrepr = str(error.value)
        return report

    @cached_property
    def _settings(self) -> Settings:
        # With no gate in the run, the controller reports no bad option.
        return Settings.of(self.config)

    def _prepare(self, scene: object, policy: object) -> tuple[Scene, Policy]:
        self._settings  # noqa: B018 (It refuses a bad option.)
        pair = as_scene(scene), self.policies.open(policy, "candidate")
        # A world keeps the size that it was built with, and a gate may need it next.
        self.engine.prepare({pair: MAX_SEEDS})
        return pair

    def _search(self, item: pytest.Item, search: Search) -> None:
        if not (fixtures := self.probe.fixtures(item, keep=item.parent)):
            return
        controller = link.controller(self.config)
        is_quiet = not controller or controller.first_episode > len(item.session.items)
        with showing_progress(self.config, is_quiet) as say:
            scene, policy = self._prepare(*fixtures)

            def simulate(jobs: Sequence[Job]) -> list[Episode]:
                say(f"searching, {len(lab.trials)} episodes so far")
                return [self._simulate(job, jobs[index:]) for index, job in enumerate(jobs)]

            slots = self.engine.slots or default_slots(scene, self.engine.device)
            judge = partial(self.probe.miss, item, keep=item.parent)
            ranges = search.ranges.starting_at(self._settings.first_seed)
            lab = Lab(ranges, scene, policy, slots, simulate, judge)
            item.stash[RESULT] = run_search(item, lab, self._settings, say)

    def _replay(self, item: pytest.Item, scene: Scene, policy: Policy) -> Episode:
        if not hasattr(self, "queue"):
            self.queue = Queue(item.session)
        test = _test_of(item)
        job, start = _job(item, scene, policy)
        replays = takewhile(_test_of, self.queue.after(item))
        upcoming = (_job(other, scene, policy)[0] for other in replays if _test_of(other) == test)
        self.engine.prepare({(job.scene, policy): MAX_SEEDS})
        episode = self._simulate(job, upcoming)
        if start and episode.start != start:
            raise SetupError(
                f"{item.name} no longer starts as it did when it was saved, so the scene has "
                f"changed. Delete it from {CASES_FILE}, or only its `start` to keep the seed."
            )
        return episode

    def _simulate(self, job: Job, upcoming: Sequence[Job] | Iterator[Job]) -> Episode:
        counting, self.engine.on_ended = self.engine.on_ended, lambda episodes: None
        try:
            with self.watching():
                return self.engine.episode(job, upcoming)
        finally:
            self.engine.on_ended = counting


def _test_of(item: pytest.Item) -> str | None:
    replay = trial_of(item)
    return id_without(item, replay.id) if isinstance(replay, Replay) else None


def _job(item: pytest.Item, scene: Scene, policy: Policy) -> tuple[Job, str | None]:
    """With the hash of the start that it was saved with."""
    replay = trial_of(item)
    assert isinstance(replay, Replay)
    case = replay.cases[id_without(item, replay.id)]
    scene = scene.shifted(replay.shift) if replay.shift else scene
    return Job(changed(scene, case.change), policy, case.seed), case.start
