"""Runs a suite's episodes on one checkpoint after another, in one engine."""

import gc
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from pytest_rollout.engine.engine import Engine
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.plugin.binding import Binding, Policies
from pytest_rollout.plugin.probe import Probe, explained
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Suite, case_of
from pytest_rollout.plugin.watchdog import Watchdog
from pytest_rollout.policies.base import Policy
from pytest_rollout.records.protocol import REFERENCE, Arm, Task, differences
from pytest_rollout.records.sweep import Attempt, Score
from pytest_rollout.scenes.base import Scene


class ForgetfulEngine(Engine):
    def forget_policies(self) -> None:
        """A training run's checkpoints need not fit in memory together."""
        self._loaded.clear()
        self.forget_before(sys.maxsize)
        gc.collect()


@dataclass
class Sweeper:
    settings: Settings
    suite: Suite
    engine: ForgetfulEngine
    watchdog: Watchdog
    items: Sequence[pytest.Item]
    """One for each episode of a checkpoint, in rounds."""
    probe: Probe = field(default_factory=Probe)
    tasks: dict[tuple[str, str], Task] = field(default_factory=dict)
    """Those that are not skipped, as the first checkpoint met them."""
    bindings: dict[tuple[str, str], Binding] = field(default_factory=dict)
    _source: str = ""
    _policies: Policies = field(init=False)
    _policy: Policy | None = None

    @property
    def policy(self) -> Policy:
        """The checkpoint whose turn it is."""
        self._policy = self._policy or self._policies.open(self._source, "candidate")
        return self._policy

    @contextmanager
    def turn_of(self, checkpoint: str) -> Iterator[None]:
        self._source, self._policies = checkpoint, Policies(self.settings)
        self._bind()
        yield
        if self.policy.has_changed():
            raise SetupError(f"{checkpoint} changed on disk during the sweep. Sweep a copy.")
        # pytest would otherwise keep the `policy` fixture for the next checkpoint.
        self.probe.fixtures(self.items[0], keep=None)
        self._policy, self.bindings = None, {}
        self.engine.forget_policies()

    def counts(self, task: Task) -> bool:
        """As in a gate, conditions are not pooled, and a test that only reports has no say."""
        has_say = task.gate or not any(each.gate for each in self.tasks.values())
        return has_say and task.condition == REFERENCE

    def play(self, score: Score, offset: int = 0) -> Iterator[float]:
        """Fill `score`, and give the share that is done after each whole round.

        With an `offset` to the seeds, only the tasks that count are run.
        """
        tasks = {key: task for key, task in self.tasks.items() if not offset or self.counts(task)}
        counting = {key for key, task in tasks.items() if self.counts(task)}
        turns = [(item, key) for item in self.items if (key := self._key(item)) in tasks]
        jobs = [self._job(key, case_of(item).seed + offset) for item, key in turns]
        keep = _common_parent(self.items)
        for index, ((item, key), job) in enumerate(zip(turns, jobs, strict=True)):
            with explained(item), self.watchdog.watching():
                episode = self.engine.episode(job, (jobs[i] for i in range(index, len(jobs))))
            miss = self.probe.miss(item, episode, keep)
            facts = episode.ending, episode.steps, episode.start, episode.trajectory
            attempt = Attempt(tasks[key].label, job.seed, miss is None, *facts, miss)
            (score.counted if key in counting else score.others).append(attempt)
            if index + 1 < len(jobs) and jobs[index + 1].seed > job.seed:
                self.engine.forget_before(job.seed + 1)
                yield (index + 1) / len(jobs)

    def _bind(self) -> None:
        sizes = Counter(map(self._key, self.items))
        firsts = {self._key(item): item for item in reversed(self.items)}
        workload: Counter[tuple[Scene, Policy]] = Counter()
        for key, size in sizes.items():
            item = firsts[key]
            if fixtures := self.probe.fixtures(item, item.session):
                policy = self._policies.open(fixtures[1], "candidate")
                policies: dict[Arm, Policy] = {"candidate": policy}
                task = self.suite.task_of(item)
                bound = self.bindings[key] = Binding.of(task, case_of(item), fixtures[0], policies)
                workload[bound.scene, policy] += size
        if not self.bindings:
            raise SetupError("Every rollout test was skipped. Run pytest -rs to see why.")
        gc.collect()  # Tracebacks hold the policy, and loading it would freeze them for good.
        with explained(self.items[0]):
            self.engine.prepare(workload)
        tasks = {
            k: b.frozen().model_copy(update={"policies": {}}) for k, b in self.bindings.items()
        }
        self.tasks = self.tasks or tasks
        before, now = (
            {t.label: t.identity() for t in each.values()} for each in (self.tasks, tasks)
        )
        refuse("The suite changed from one checkpoint to the next", differences(before, now))
        if not any(map(self.counts, tasks.values())):
            raise SetupError("Only shifted conditions were selected. Select the reference too.")

    def _key(self, item: pytest.Item) -> tuple[str, str]:
        return self.suite.task_of(item).key

    def _job(self, key: tuple[str, str], seed: int) -> Job:
        return Job(self.bindings[key].scene, self.bindings[key].policies["candidate"], seed)


def _common_parent(items: Sequence[pytest.Item]) -> object:
    parents = {item.parent for item in items}
    return parents.pop() if len(parents) == 1 else items[0].session
