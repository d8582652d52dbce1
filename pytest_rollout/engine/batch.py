"""Keeps the slots of one world busy with episodes of any scene and policy that fit in it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job, Slot
from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Policy
from pytest_rollout.scenes.base import World
from pytest_rollout.text import seed_list


class Batch:
    def __init__(self, world: World, slots: int, rows: int, on_plan: Callable[[], None]) -> None:
        """A policy plans for up to `rows` episodes in one call, so that no call seems to hang."""
        self.finished: dict[Job, Episode] = {}
        self._world = world
        self._slots = slots
        self._rows = rows
        self._on_plan = on_plan
        self._free = list(reversed(range(slots)))
        self._busy: dict[int, Slot] = {}
        self._running: set[Job] = set()

    def fill(self, jobs: Iterator[Job]) -> None:
        """Start jobs in the free slots, passing over those that were started before."""
        started = []
        while self._free and (job := next(jobs, None)):
            if job not in self._running and job not in self.finished:
                index = self._free.pop()
                with _blaming("the scene", [job]):
                    self._busy[index] = Slot(self._world, index, job)
                self._running.add(job)
                started.append(self._busy[index])
        for slot in started:  # Only now, so that a world can make all its resets at once.
            slot.note_start()

    def advance(self) -> int:
        """Take one control step. Returns how many episodes ended."""
        due = [slot for slot in self._busy.values() if slot.wait == 0]
        for slot in due:
            with _blaming("the scene", [slot.job]):
                slot.check()
        self._plan([slot for slot in due if slot.needs_plan])
        for slot in due:
            if slot.ending is None:
                slot.act()
        ended = self._retire()
        if not self._busy:
            return ended
        with _blaming("the simulator", self._running):
            diverged = self._world.step()
        for index in diverged:
            if index in self._busy:
                self._busy[index].diverge()
            else:
                self._world.clear(index)
        for slot in self._busy.values():
            slot.wait -= 1
        # A diverged slot must be cleared before the next step, or it stops the whole world.
        return ended + self._retire()

    def abandon(self) -> None:
        for index in range(self._slots):
            self._world.clear(index)
        self._free = list(reversed(range(self._slots)))
        self._busy.clear()
        self._running.clear()

    def _plan(self, slots: list[Slot]) -> None:
        asking: defaultdict[Policy, list[Slot]] = defaultdict(list)
        for slot in slots:
            asking[slot.job.policy].append(slot)
        for policy, group in asking.items():
            for first in range(0, len(group), self._rows):
                self._on_plan()
                _ask(policy, group[first : first + self._rows])

    def _retire(self) -> int:
        ended = [index for index, slot in self._busy.items() if slot.ending]
        for index in ended:
            slot = self._busy.pop(index)
            self._running.remove(slot.job)
            self.finished[slot.job] = slot.episode()
            self._world.clear(index)
            self._free.append(index)
        return len(ended)


def _ask(policy: Policy, slots: list[Slot]) -> None:
    with _blaming(policy.name, (slot.job for slot in slots)):
        plans = policy.plan([slot.context for slot in slots])
    if plans is None or len(plans) != len(slots):
        raise SetupError(f"{policy.name}.plan() must return one plan for each context.")
    for slot, plan in zip(slots, plans, strict=True):
        slot.accept(plan)


@contextmanager
def _blaming(culprit: str, jobs: Iterable[Job]) -> Iterator[None]:
    """The test that is waiting on the batch need not be the one whose episode raised."""
    try:
        yield
    except Exception as error:
        error.add_note(f"(in {culprit}, on {seed_list(sorted({job.seed for job in jobs}))})")
        raise
