"""The side of the plugin that simulates: the only process, or each xdist worker."""

from collections import Counter
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from pytest_rollout.engine.engine import Engine
from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.plugin import link, outcome
from pytest_rollout.plugin.binding import Binding, Policies
from pytest_rollout.plugin.queue import Queue
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Case, Suite, case_of
from pytest_rollout.policies.base import Policy
from pytest_rollout.records.protocol import Arm
from pytest_rollout.scenes.base import Scene, as_scene

EPISODE = pytest.StashKey[Episode]()
OBJECTION = pytest.StashKey[str]()
IN_BODY = pytest.StashKey[bool]()


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Genesis warns about its own use of its compiler, which users can do nothing about.
        config.addinivalue_line("filterwarnings", r"ignore::DeprecationWarning:genesis\..*")
        self._settings = Settings()
        problems: list[str] = []
        earlier: dict[str, Any] = {"seeds": {}, "done": []}
        with collect_into(problems):
            self._settings = Settings.of(config)
            earlier = link.call(config, "earlier_run")
        self.suite = Suite(self._settings, earlier["seeds"])
        self.suite.problems += problems
        self._kept = set(earlier["done"])
        self._policies = Policies(self._settings)
        self._engine = Engine(
            self._settings.device,
            self._settings.batch,
            on_stage=lambda stage: link.call(config, "stage", stage=stage),
            on_ended=lambda episodes: link.call(config, "ended", episodes=episodes),
        )
        self._bindings: dict[tuple[str, str], Binding] = {}
        self._selected: list[pytest.Item] = []
        self._round = 0
        self._rehearsing = False
        self._rehearsed = False
        self._unraised: BaseException | None = None
        self._broken = False

    def configured(self, arm: Arm) -> Policy:
        source = self._settings.policy if arm == "candidate" else self._settings.baseline
        policy = self._policies.open(source, arm)
        # A rehearsal audits it later, with its scenes, so that one message has every problem.
        if not self._rehearsing:
            self._engine.audit(policy, [])
        return policy

    def episode(
        self, item: pytest.Item, scene: object, policy: object, baseline: object
    ) -> Episode:
        case, task = _case(item), self.suite.task_of(item)
        policies: dict[Arm, Policy] = {"candidate": self._policies.open(policy, "candidate")}
        if case.sampling.live_baseline:
            policies["baseline"] = self._policies.open(baseline, "baseline")
        given = Binding(task, as_scene(scene), policies)
        binding = self._bindings.setdefault(task.key, given)
        if self._rehearsing:
            pytest.skip("rehearsal")
        if binding is given:
            self._freeze([binding])
        elif not binding.matches(given):
            raise SetupError(
                f"The scene or a policy of {task.label} changed from one seed to another. "
                "Make them the same for every seed, or parametrize the test."
            )
        if case.seed > self._round:
            self._round = case.seed
            self._engine.forget_before(case.seed)
        job = Job(binding.scene, binding.policies[case.arm], case.seed)
        item.stash[EPISODE] = self._engine.episode(job, self._upcoming(item))
        return item.stash[EPISODE]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        items[:] = self.suite.in_rounds(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = [item for item in session.items if case_of(item)]
        option = self._config.option
        if (
            option.collectonly
            or option.setuponly
            or option.showfixtures
            or option.show_fixtures_per_test
        ):
            self._broken = True
            return
        tasks = [task.model_dump(mode="json") for task in self.suite.tasks.values()]
        self._broken = not link.call(
            self._config,
            "announce",
            tasks=tasks,
            problems=self.suite.problems,
            blind_spots=list(_blind_spots(session)),
            first_episode=len(session.items) - len(self._selected),
            episodes=sum(not self._is_kept(item) for item in self._selected),
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if case_of(item) and not self._rehearsed and not self._broken:
            self._rehearsed = True
            self._rehearse(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._rehearsing or not case_of(item):
            return
        if error := self._unraised:
            self._unraised = None
            raise error
        if self._broken or self._is_kept(item):
            pytest.skip()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        item.stash[IN_BODY] = True
        try:
            return (yield)
        finally:
            del item.stash[IN_BODY]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if case_of(item) and call.when != "teardown":
            self._interpret(item, call.excinfo, report)
        return report

    def _interpret(
        self, item: pytest.Item, error: pytest.ExceptionInfo[Any] | None, report: pytest.TestReport
    ) -> None:
        skipped = bool(error and error.errisinstance(pytest.skip.Exception))
        if self._rehearsing:
            if error and not skipped:
                self._unraised = error.value
        elif skipped:
            if self._broken:
                outcome.mark_skipped(report, "not run", "The set-up is broken; see rollout::gate.")
            elif self._is_kept(item):
                outcome.mark_skipped(report, "kept", "Kept from the run that this one resumes.")
        elif error and not (report.when == "call" and error.errisinstance(AssertionError)):
            self._broken = True
            link.call(self._config, "problem", text=outcome.problem(item, error))
            if error.errisinstance(SetupError):
                outcome.mark_skipped(report, "not run", "The set-up is broken; see rollout::gate.")
        elif report.when == "call":
            self._score(item, error, report)

    def _score(
        self, item: pytest.Item, error: pytest.ExceptionInfo[Any] | None, report: pytest.TestReport
    ) -> None:
        task = self.suite.task_of(item)
        if error:
            item.stash.setdefault(OBJECTION, outcome.first_line(error.value))
        elif report.failed:
            item.stash.setdefault(OBJECTION, "another plugin failed the test")
        objection = item.stash.get(OBJECTION, None)
        if IN_BODY in item.stash:
            # A subtest reports while the body is still running, and its failure does not raise.
            if error and objection and not task.must_always_pass:
                outcome.mark_missed(report, objection)
            return
        row = outcome.record(report, task, _case(item).arm, item.stash[EPISODE], objection)
        item.user_properties.extend(pair for pair in row.items() if pair[1] is not None)
        del item.stash[EPISODE]

    def _rehearse(self, first: pytest.Item) -> None:
        """Set up the fixtures of every task once, before anything is simulated.

        So a broken set-up is found before any episode counts, the protocol is whole from the
        start, and the first batch can already hold episodes of every task.
        """
        items = {self.suite.task_of(first).key: first}
        for item in self._selected:
            items.setdefault(self.suite.task_of(item).key, item)
        order = list(items.values())
        # pytest keeps the fixtures that the next item shares, so name one that is like `first`.
        like_first = (
            item for item in self._selected if item.parent is first.parent and item is not order[-1]
        )
        self._rehearsing = True
        try:
            for item, following in zip(order, [*order[1:], next(like_first, None)], strict=True):
                runtestprotocol(item, log=False, nextitem=following)
        finally:
            self._rehearsing = False
        if not self._unraised:
            try:
                self._freeze(list(self._bindings.values()))
            except Exception as error:
                self._unraised = error

    def _freeze(self, bindings: list[Binding]) -> None:
        workload: Counter[tuple[Scene, Policy]] = Counter()
        for binding in bindings:
            for arm, policy in binding.policies.items():
                workload[binding.scene, policy] += self._episodes[binding.task.key, arm]
        self._engine.prepare(workload)
        link.call(
            self._config,
            "freeze",
            tasks=[binding.frozen().model_dump(mode="json") for binding in bindings],
            notices=[notice for binding in bindings for notice in binding.notices()],
            device=self._engine.device,
            capacity=self._engine.capacity,
        )

    @cached_property
    def _episodes(self) -> Counter[tuple[tuple[str, str], Arm]]:
        return Counter((self.suite.task_of(item).key, _case(item).arm) for item in self._selected)

    @cached_property
    def _queue(self) -> Queue:
        return Queue(self._selected[0].session)

    def _upcoming(self, current: pytest.Item) -> Iterator[Job]:
        for item in self._queue.after(current):
            case = case_of(item)
            binding = case and self._bindings.get(self.suite.task_of(item).key)
            if case and binding and not self._is_kept(item):
                yield Job(binding.scene, binding.policies[case.arm], case.seed)

    def _is_kept(self, item: pytest.Item) -> bool:
        case = _case(item)
        return (
            bool(self._kept) and (*self.suite.task_of(item).key, case.arm, case.seed) in self._kept
        )


def _blind_spots(session: pytest.Session) -> Iterator[str]:
    """Ways in which whole tasks may have gone uncollected."""
    if session.testsfailed:
        yield "A test file failed to load, so tasks may be missing. Fix the error above."
    if session.config.getoption("lf", False) and session.config.cache.get("cache/lastfailed", {}):
        yield "--lf runs only part of the suite, so there is no verdict. Run it without --lf."


def _case(item: pytest.Item) -> Case:
    case = case_of(item)
    assert case
    return case
