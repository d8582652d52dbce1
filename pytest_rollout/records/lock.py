"""`rollout.lock`: the part of a suite's protocol that no run may change, on any machine."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.records.protocol import Frozen, Plan, Task, differences

LOCK_FILE = "rollout.lock"


class Lock(Frozen):
    format: Literal["pytest-rollout.lock/1"] = "pytest-rollout.lock/1"
    plan: Plan
    tasks: list[Task]
    """With no policies, and with each file relative to the lock."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise SetupError(
                f"{path} is damaged or from a newer version ({first_complaint(error)}). Restore "
                "it, upgrade pytest-rollout, or write it again with `rollout lock`."
            ) from error

    def write(self, path: Path) -> None:
        text = self.model_dump_json(
            indent=1, exclude={"tasks": {"__all__": {"policies", "source", "first_seed"}}}
        )
        path.write_text(text + "\n", encoding="utf-8")

    def entry(self, task: Task) -> Task | None:
        return next((locked for locked in self.tasks if locked.key == task.key), None)

    def departures(self, plan: Plan, tasks: Sequence[Task]) -> Iterator[str]:
        """The fields in which a run contradicts the lock."""
        # Either may be chosen before a run, and neither makes a false SHIP any likelier.
        free = {"stop_early", "best_of"}
        before, after = (each.model_dump(exclude=free) for each in (self.plan, plan))
        yield from differences(before, after, "plan")
        for task in tasks:
            locked = self.entry(task)
            if locked is None:
                yield f"{task.label} is not in the lock"
                continue
            fixed = {"gate", "min_rate", "body", *(["setting"] if task.setting else [])}
            before, after = (_flat(each.model_dump(include=fixed)) for each in (locked, task))
            yield from (f"{task.label}: {change}" for change in differences(before, after))
            allowed = [locked.seeds * multiple for multiple in plan.multiples]
            if task.is_gated and task.seeds > locked.seeds and task.seeds not in allowed:
                yield f"{task.label}: seeds is {task.seeds}, and the plan allows only {allowed}"

    def shortfalls(self, tasks: Sequence[Task]) -> Iterator[str]:
        """Where a run does less than the lock demands. It may run, but it cannot ship."""
        found = {task.key: task for task in tasks}
        for locked in (task for task in self.tasks if task.gate):
            task = found.get(locked.key)
            if task is None:
                yield f"{locked.label} is missing"
            elif task.first_look < locked.seeds:
                yield f"{task.label}: seeds is {task.first_look}, and the lock has {locked.seeds}"
            elif locked.paired and not task.paired:
                yield f"{task.label}: paired is false, and the lock demands a baseline"

    def at_its_look(self, task: Task) -> Task:
        """More seeds than the lock's are a later look of its plan, not the first of a new one."""
        locked = self.entry(task)
        if locked and task.is_gated and task.first_look > locked.seeds:
            return task.model_copy(update={"first_look": locked.seeds})
        return task


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    setting = fields.pop("setting", None) or {}
    return {**fields, **setting}
