"""The side of the plugin that simulates: the only process, or each xdist worker."""

import math
import re
from collections import Counter
from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import compress
from operator import is_not
from typing import Any

import pytest

from pytest_rollout.engine.device import describe_runtime
from pytest_rollout.engine.diagnosis import stage_names
from pytest_rollout.engine.engine import Engine
from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.plugin import link, outcome
from pytest_rollout.plugin.binding import Binding, Policies
from pytest_rollout.plugin.blind_spots import blind_spots
from pytest_rollout.plugin.filming import parcel
from pytest_rollout.plugin.locks import binding_locks
from pytest_rollout.plugin.queue import Queue
from pytest_rollout.plugin.rehearsal import Rehearsal
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Case, Suite, case_of, is_episode
from pytest_rollout.plugin.watchdog import Watchdog
from pytest_rollout.policies.base import Policy
from pytest_rollout.records.protocol import FIRST_SEED, Arm, Task, is_in_shard
from pytest_rollout.scenes.base import Scene

NOT_A_RUN = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Genesis warns about its own use of its compiler, which users can do nothing about.
        config.addinivalue_line("filterwarnings", r"ignore::DeprecationWarning:genesis\..*")
        briefing = link.call(config, "briefing")
        self._settings = Settings(**briefing["settings"])
        self.suite = Suite(self._settings, briefing["seeds"])
        self._kept = set(briefing["done"])
        self._policies = Policies(self._settings)
        self._engine = Engine(
            self._settings.device,
            self._settings.batch,
            on_stage=lambda stage: link.call(config, "stage", stage=stage),
            on_ended=lambda episodes: link.call(config, "ended", episodes=episodes),
            on_notice=lambda text: link.call(config, "notice", text=text),
            on_step=lambda: self._watchdog.feed(),
        )
        self._rehearsal = Rehearsal()
        self._bindings: dict[tuple[str, str], Binding] = {}
        self._bound: dict[tuple[str, str], tuple[object, ...]] = {}
        """The fixtures that each task had last, which need no second check."""
        self._selected: list[pytest.Item] = []
        self._suspects: list[pytest.Item] = []
        self._round = 0
        self._rehearsed = False
        self._settled = False
        self._broken = False

    def configured(self, arm: Arm) -> Policy:
        source = self._settings.policy if arm == "candidate" else self._settings.baseline
        policy = self._policies.open(source, arm)
        # A rehearsal audits it later, with its scenes, so that one message has every problem.
        if not self._rehearsal.is_on:
            self._engine.audit(policy, [])
        return policy

    def episode(
        self, item: pytest.Item, scene: object, policy: object, baseline: object
    ) -> Episode:
        case, task = case_of(item), self.suite.task_of(item)
        fixtures = scene, policy, baseline
        if task.key not in self._bound or any(map(is_not, fixtures, self._bound[task.key])):
            self._bind(task, case, *fixtures)
            self._bound[task.key] = fixtures
        if self._rehearsal.is_on:
            pytest.skip("rehearsal")
        if case.seed > self._round:
            self._round = case.seed
            self._engine.forget_before(case.seed)
        with self._watchdog.watching():
            upcoming = () if item in self._suspects else self._upcoming(item)
            job = self._bindings[task.key].job(case)
            item.stash[outcome.EPISODE] = self._engine.episode(job, upcoming)
        return item.stash[outcome.EPISODE]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        items[:] = self.suite.in_rounds(items)
        if shard := self._settings.shard:
            # Ordinary tests go with the first seed.
            seeds = [case_of(item).seed if is_episode(item) else FIRST_SEED for item in items]
            items[:] = compress(items, (is_in_shard(seed, shard) for seed in seeds))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = list(filter(is_episode, session.items))
        self._watchdog = Watchdog(0 if self._config.option.usepdb else self._settings.timeout)
        self._config.add_cleanup(self._watchdog.close)
        if worker := getattr(self._config, "workerinput", None):
            self._engine.gpu_turn = int(re.sub(r"\D", "", worker["workerid"]) or 0)
        tasks = [task.model_dump(mode="json") for task in self.suite.tasks.values()]
        gaps = list(blind_spots(session, self.suite))
        locks: list[dict[str, Any]] = []
        plan: dict[str, Any] = {}
        with collect_into(self.suite.problems):
            plan = self.suite.plan().model_dump(mode="json")
            locks += binding_locks(self._config, self.suite)
        is_a_run = not any(map(self._config.getoption, NOT_A_RUN))
        self._broken = True
        if is_a_run and (tasks or locks or gaps or self.suite.problems):
            self._broken = not link.call(
                self._config,
                "announce",
                tasks=tasks,
                plan=plan,
                locks=locks,
                problems=self.suite.problems,
                blind_spots=gaps,
                first_episode=len(session.items) - len(self._selected),
                episodes=sum(not self._is_kept(item) for item in self._selected),
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if is_episode(item) and not self._rehearsed and not self._broken:
            self._rehearsed = True
            self._rehearsal.run(self.suite, self._selected, item)
            try:
                if not self._rehearsal.error:
                    self._freeze(list(self._bindings.values()))
            except Exception as error:
                self._rehearsal.error = error

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._rehearsal.is_on or not is_episode(item):
            return
        if self._rehearsal.error and not self._broken:
            raise self._rehearsal.error  # Here pytest can report it, with its traceback.
        broken, self._settled, new = link.call(
            self._config, "status", suspects_known=len(self._suspects)
        )
        self._broken |= broken
        self._suspects += [item.session.items[index] for index in new]
        if self._reason_to_skip(item):
            pytest.skip()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        item.stash[outcome.IN_BODY] = True
        try:
            return (yield)
        finally:
            del item.stash[outcome.IN_BODY]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not is_episode(item) or call.when == "teardown" or self._rehearsal.is_on:
            return report
        if call.when == "setup" and not case_of(item).repeat:
            vars(report)["rollout_seed"] = (*self.suite.task_of(item).key, case_of(item).seed)
        error = call.excinfo
        if error and error.errisinstance(pytest.skip.Exception):
            if call.when == "setup" and (status := self._reason_to_skip(item)):
                outcome.mark_skipped(report, status)
        elif error and not (call.when == "call" and error.errisinstance(AssertionError)):
            self._broken = True
            link.call(self._config, "problem", text=outcome.problem(item, error))
            if error.errisinstance(SetupError):
                outcome.mark_skipped(report, "not run")
        elif call.when == "call":
            outcome.score(item, self.suite.task_of(item), report, error and error.value)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        for policy in {
            each for bound in self._bindings.values() for each in bound.policies.values()
        }:
            if not self._broken and policy.has_changed():
                text = f"{policy.name} changed on disk during the run. Evaluate a copy of it."
                link.call(self._config, "problem", text=text)

    def _bind(
        self, task: Task, case: Case, scene: object, policy: object, baseline: object
    ) -> None:
        policies: dict[Arm, Policy] = {"candidate": self._policies.open(policy, "candidate")}
        if case.sampling.live_baseline:
            policies["baseline"] = self._policies.open(baseline, "baseline")
        given = Binding.of(task, case, scene, policies)
        binding = self._bindings.setdefault(task.key, given)
        if binding is given:
            if not self._rehearsal.is_on:  # Its first seed was skipped, and so was its rehearsal.
                self._freeze([binding])
        elif not binding.matches(given):
            raise SetupError(
                f"The scene or a policy of {task.label} changed from one seed to another. "
                "Make them the same for every seed, or parametrize the test."
            )

    def _freeze(self, bindings: list[Binding]) -> None:
        workload: Counter[tuple[Scene, Policy]] = Counter()
        for binding in bindings:
            for arm, policy in binding.policies.items():
                workload[binding.scene, policy] += self._share(binding.task, arm)
        if len(self._bindings) == len(self.suite.tasks):
            self._policies.refuse_ignored(self._config, self.suite.tasks.values())
        self._engine.prepare(workload, is_certain=not self.suite.plan().stop_early)
        for binding in bindings:
            scene = binding.scene
            is_filmed = scene.can_be_drawn and self._settings.video != "none"
            link.call(
                self._config,
                "note_scene",
                key=binding.task.key,
                stages=stage_names(scene),
                scene=parcel(scene, self._config) if is_filmed else None,
            )
        link.call(
            self._config,
            "freeze",
            tasks=[binding.frozen().model_dump(mode="json") for binding in bindings],
            notices=[notice for binding in bindings for notice in binding.notices()],
            runtime=describe_runtime(self._engine.device),
            capacity=self._engine.capacity,
        )

    def _share(self, task: Task, arm: Arm) -> int:
        """About how many of its episodes this process will simulate."""
        workers: int = getattr(self._config, "workerinput", {}).get("workercount", 1)
        return math.ceil(self._episodes[task.key, arm] / workers)

    @cached_property
    def _episodes(self) -> Counter[tuple[tuple[str, str], Arm]]:
        missing = (item for item in self._selected if not self._is_kept(item))
        return Counter((self.suite.task_of(item).key, case_of(item).arm) for item in missing)

    @cached_property
    def _queue(self) -> Queue:
        return Queue(self._selected[0].session)

    def _upcoming(self, current: pytest.Item) -> Iterator[Job]:
        for item in filter(is_episode, self._queue.after(current)):
            binding = self._bindings.get(self.suite.task_of(item).key)
            if binding and item not in self._suspects and not self._reason_to_skip(item):
                yield binding.job(case_of(item))

    def _reason_to_skip(self, item: pytest.Item) -> str | None:
        if self._broken:
            return "not run"
        if self._is_kept(item):
            return "kept"
        return "not needed" if self._settled and self.suite.task_of(item).is_gated else None

    def _is_kept(self, item: pytest.Item) -> bool:
        case = case_of(item)
        if case.repeat or not self._kept:
            return False
        return (*self.suite.task_of(item).key, case.arm, case.seed) in self._kept
