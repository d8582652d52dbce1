"""A task's fixtures, as the engine and the protocol need them."""

import os
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from pytest_rollout.errors import SetupError
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.policies.base import Policy
from pytest_rollout.policies.sources import open_policy
from pytest_rollout.records.protocol import Arm, Setting, Task
from pytest_rollout.scenes.base import Scene


class Policies:
    """Opens each source once, however often pytest sets up the fixture that gives it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opened: dict[str, Policy] = {}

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

    def matches(self, other: "Binding") -> bool:
        return self.scene == other.scene and all(
            policy is other.policies[arm] or _record(policy) == _record(other.policies[arm])
            for arm, policy in self.policies.items()
        )

    def frozen(self) -> Task:
        """The task with all that its fixtures decide filled in."""
        scene, interface = self.scene, self.scene.interface
        described = to_jsonable_python(scene.describe(), serialize_unknown=True)
        setting = Setting(
            simulator=scene.simulator,
            scene=described,
            instruction=interface.instruction,
            observation={key: list(names) for key, names in interface.vectors.items()},
            action=list(interface.action),
            timing={"control_hz": interface.control_hz, "settle_steps": interface.settle_steps},
        )
        policies = {arm: _record(policy) for arm, policy in self.policies.items()}
        return self.task.model_copy(update={"setting": setting, "policies": policies})

    def notices(self) -> list[str]:
        seeds = self.task.seed_range
        return [text for p in self.policies.values() for text in p.notices(self.scene, seeds)]


def _record(policy: Policy) -> dict[str, Any]:
    return {"name": policy.name, **policy.describe(), "fps": policy.fps}
