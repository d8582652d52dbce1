"""What a report is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from pytest_rollout.gates.decision import Decision
from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Run

ARMS: tuple[Arm, ...] = ("baseline", "candidate")


@dataclass(frozen=True)
class Subject:
    run: Run
    decision: Decision
    folders: Mapping[Arm, Path | None] = field(default_factory=dict)
    """The run folder of each arm that has one. Without a baseline's, the candidate's has both."""
    versions: Mapping[str, Run] = field(default_factory=dict)
    """All that the file holds, if it holds several."""
    command: Sequence[str] = ()
    """What writes this report again, if it is not just of one run's folder."""
    exit_code: int = 0
    """The run's own, which is not 0 under a SHIP when another test failed."""

    @classmethod
    def stored(cls, run: Run, decision: Decision, folder: Path) -> Self:
        return cls(run, decision, {"candidate": folder.resolve()}, exit_code=run.exit_code)

    @cached_property
    def tasks(self) -> list[Task]:
        """Those with episodes, the gated ones first. After a set-up error no episode counts."""
        tasks = [] if self.run.problems else self.run.protocol.tasks
        tasks = sorted(tasks, key=lambda task: not task.gate)
        return [task for task in tasks if any(len(self.run.of(task, arm)) for arm in ARMS)]

    @cached_property
    def arms(self) -> list[Arm]:
        return [arm for arm in ARMS if any(len(self.run.of(task, arm)) for task in self.tasks)]

    @property
    def has_order(self) -> bool:
        """Episodes that were made up from totals cannot be shown one by one."""
        return not (self.run.source and self.run.source.is_counts)

    @property
    def unit(self) -> str:
        """What an episode's number is."""
        return "position" if self.run.source and self.run.source.seeds == "none" else "seed"

    def breaks_its_rule(self, task: Task) -> bool:
        """Every seed of a test with no gate must succeed. Other tools' tasks have no such rule."""
        is_strict = task.must_always_pass and not self.run.source
        return is_strict and not self.run.of(task, "candidate")["success"].all()

    def home(self, arm: Arm) -> tuple[Path | None, Arm]:
        """The folder that holds an arm's episodes, and the arm's name there."""
        if "baseline" in self.folders:
            return self.folders.get(arm), "candidate"
        return self.folders.get("candidate"), arm
