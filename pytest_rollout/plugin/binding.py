"""A task's fixtures, as the engine and the protocol need them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import pytest
from pydantic_core import to_jsonable_python

from pytest_rollout.engine.clock import Clock
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import SetupError
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.suite import Case
from pytest_rollout.policies.base import Policy, notices_of
from pytest_rollout.policies.sources import open_policy
from pytest_rollout.records.protocol import Arm, Setting, Task
from pytest_rollout.scenes.base import Scene, as_scene


class Policies:
    """Opens each source once, however often pytest sets up the fixture that gives it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opened: dict[object, Policy] = {}

    def refuse_ignored(self, config: pytest.Config, tasks: Iterable[Task]) -> None:
        """A verdict must not seem to be about a policy that no test has used."""
        uses_stored = self._settings.baseline_is_a_run and any(task.paired for task in tasks)
        for name in ("policy",) if uses_stored else ("policy", "baseline"):
            source = getattr(self._settings, name)
            if source and config.getoption(f"rollout_{name}") and source not in self._opened:
                raise SetupError(
                    f"No test uses --rollout-{name} {source}. Leave it out, or let the suite's own "
                    f"`{name}` fixture take the plugin's `{name}` as an argument."
                )

    def open(self, source: object, arm: Arm) -> Policy:
        if source is None:
            name = "policy" if arm == "candidate" else "baseline"
            raise SetupError(
                f"There is no {name}. Give --rollout-{name}, set rollout_{name} in "
                f"pyproject.toml, or return one from a `{name}` fixture."
            )
        options = self._settings.dataset, self._settings.fps
        if not isinstance(source, str | os.PathLike):
            return open_policy(source, *options)
        if (name := os.fspath(source)) not in self._opened:
            self._opened[name] = open_policy(name, *options)
        return self._opened[name]


@dataclass(frozen=True)
class Binding:
    task: Task
    scene: Scene
    policies: dict[Arm, Policy]

    @classmethod
    def of(cls, task: Task, case: Case, fixture: object, policies: dict[Arm, Policy]) -> Self:
        scene = as_scene(fixture)
        return cls(task, scene.shifted(case.shift) if case.shift else scene, policies)

    def job(self, case: Case) -> Job:
        return Job(self.scene, self.policies[case.arm], case.seed, case.repeat)

    def matches(self, other: Self) -> bool:
        return self.scene == other.scene and all(
            policy is other.policies[arm] or _identity(policy) == _identity(other.policies[arm])
            for arm, policy in self.policies.items()
        )

    def frozen(self) -> Task:
        """The task with all that its fixtures decide filled in."""
        scene, interface = self.scene, self.scene.interface
        setting = Setting(
            simulator=scene.simulator,
            scene=to_jsonable_python(scene.describe(), serialize_unknown=True),
            instruction=interface.instruction,
            observation=to_jsonable_python({**interface.vectors, **interface.cameras}),
            action=list(interface.action),
            timing={"control_hz": interface.control_hz, "settle_steps": interface.settle_steps},
        )
        policies = {arm: self._record(policy) for arm, policy in self.policies.items()}
        return self.task.model_copy(update={"setting": setting, "policies": policies})

    def notices(self) -> list[str]:
        return notices_of(self.scene, self.task.seed_range, *self.policies.values())

    def _record(self, policy: Policy) -> dict[str, Any]:
        clock = Clock.of(self.scene, policy.fps)
        return _identity(policy) | {
            **({} if "weights" in policy.describe() else {"state": policy.state_hash}),
            **({"picked_from": n} if (n := policy.picked_from(self.task.seed_range)) > 1 else {}),
            "dwell_checks": clock.dwell_checks,
            "max_steps": clock.max_steps,
            "support": policy.provenance.label(self.scene.shift_applied),
        }


def _identity(policy: Policy) -> dict[str, Any]:
    return {"name": policy.name, **policy.describe(), "fps": policy.fps}
