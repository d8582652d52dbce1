"""Turns jobs into episodes, building each world once and keeping its slots full."""

import atexit
import gc
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from pytest_rollout.engine.batch import Batch
from pytest_rollout.engine.clock import UNKNOWN_FPS, Clock
from pytest_rollout.engine.device import choose_device, default_slots, is_out_of_memory, take_gpu
from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import collect_into, refuse
from pytest_rollout.policies.base import Policy
from pytest_rollout.scenes.base import Scene


@dataclass
class Engine:
    device: str = "auto"
    slots: int | None = None
    on_stage: Callable[[str], None] = lambda stage: None
    on_ended: Callable[[int], None] = lambda episodes: None
    on_step: Callable[[], None] = lambda: None
    on_notice: Callable[[str], None] = lambda text: None
    gpu_turn: int | None = None
    """Engines in several processes take the machine's GPUs in turn."""
    _batches: dict[Hashable, Batch] = field(default_factory=dict, init=False)
    _slots: dict[Hashable, int] = field(default_factory=dict, init=False)
    _loaded: set[Policy] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        # torch reads this when it is imported. Its waiting threads would otherwise spin, on the
        # cores that the renderer or another process needs.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    def run(self, jobs: Sequence[Job]) -> Iterator[Episode]:
        """Each job's episode, in order."""
        self.prepare(Counter((job.scene, job.policy) for job in jobs), is_certain=True)
        for index, job in enumerate(jobs):
            yield self.episode(job, (jobs[later] for later in range(index, len(jobs))))
            del self._batches[job.scene.world_key].finished[job]

    def prepare(
        self, workload: Mapping[tuple[Scene, Policy], int], is_certain: bool = False
    ) -> None:
        """Audit the policies of a workload, counted in episodes, and size the batches for it.

        Work that may be cut short gets small batches, since all that is in them is then wasted.
        """
        self.on_stage("auditing and loading the policies")
        uses_gpu = any(scene.can_use_gpu or policy.can_use_gpu for scene, policy in workload)
        if uses_gpu and self.device != "cpu" and self.gpu_turn is not None:
            take_gpu(self.gpu_turn)
        self.device = choose_device(self.device, uses_gpu)
        scenes: dict[Policy, list[Scene]] = {}
        episodes: Counter[Hashable] = Counter()
        most: dict[Hashable, int] = {}
        for (scene, policy), number in workload.items():
            scenes.setdefault(policy, []).append(scene)
            episodes[scene.world_key] += number
            certain = episodes[scene.world_key] if is_certain else 0
            most[scene.world_key] = self.slots or default_slots(scene, self.device, certain)
        for policy in scenes:
            self.audit(policy, scenes[policy])
        for key, number in episodes.items():
            self._slots.setdefault(key, min(most[key], number) or 1)

    def audit(self, policy: Policy, scenes: Sequence[Scene]) -> None:
        """Load a policy, or refuse it with every problem at once. Starts no simulator."""
        problems = []
        for scene in scenes:
            problems += policy.problems(scene)
            with collect_into(problems):
                Clock.of(scene, policy.fps)
        if policy.fps is None:
            problems.append(UNKNOWN_FPS)
        if policy not in self._loaded:
            with collect_into(problems), _starting_up():
                policy.load(choose_device(self.device, policy.can_use_gpu))
                self._loaded.add(policy)
        refuse(f"Cannot evaluate {policy.name}", problems)

    @property
    def capacity(self) -> int:
        """The slots of all worlds together."""
        return sum(self._slots.values())

    def episode(self, job: Job, upcoming: Iterable[Job]) -> Episode:
        """Simulate until `job` has ended. The other slots get a start on the `upcoming` jobs."""
        key = job.scene.world_key
        while True:
            try:
                return self._simulate(job, upcoming)
            except Exception as error:
                if not is_out_of_memory(error) or self.slots or self._slots[key] == 1:
                    raise
            self._slots[key] //= 2
            self.on_notice(f"Memory ran out, so the batch shrank to {self._slots[key]} episodes.")
            self._batches.pop(key, None)
            gc.unfreeze()
            gc.collect()

    def _simulate(self, job: Job, upcoming: Iterable[Job]) -> Episode:
        key = job.scene.world_key
        batch = self._batches.get(key) or self._build(job.scene)
        waiting = chain([job], (other for other in upcoming if other.scene.world_key == key))
        try:
            while job not in batch.finished:
                self.on_step()
                batch.fill(waiting)
                if ended := batch.advance():
                    self.on_ended(ended)
        except BaseException:
            # Episodes caught in mid-step could not go on as they would have alone.
            batch.abandon()
            raise
        return batch.finished[job]

    def forget_before(self, seed: int) -> None:
        """Free the episodes of earlier rounds."""
        for batch in self._batches.values():
            for job in [job for job in batch.finished if job.seed < seed]:
                del batch.finished[job]

    def _build(self, scene: Scene) -> Batch:
        self.on_stage("building the scene (the first time, kernels compile for about 2 minutes)")
        self.on_step()
        slots, rows = self._slots[scene.world_key], self.slots or default_slots(scene, self.device)
        with _starting_up():
            batch = Batch(scene.build(slots, self.device), slots, rows, self.on_step)
        self._batches[scene.world_key] = batch
        self.on_stage("simulating")
        return batch


@contextmanager
def _starting_up() -> Iterator[None]:
    """torch and Genesis make millions of lasting objects, which the collector would keep scanning.

    Leaving them out of its work saves several seconds at each end of a run.
    """
    # Freezing puts young objects before old ones, and finalizers run in that order. A Genesis
    # scene whose renderer is freed first fails to free itself, so all its parts are aged first.
    gc.collect(1)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        # Extension modules complain at exit about objects that were never collected.
        atexit.unregister(gc.unfreeze)
        atexit.register(gc.unfreeze)
        if was_enabled:
            gc.enable()
