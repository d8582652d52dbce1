"""Turns whatever a user gives as a policy into a Policy."""

import os
import pkgutil
import re
from importlib import import_module
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Policy
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.lerobot_policy import LeRobotPolicy


def open_policy(source: object, dataset: str | None = None, fps: float | None = None) -> Policy:
    """Open a checkpoint, a training run, `org/name@revision`, `module:factory` or `demo:NAME`."""
    if isinstance(source, Policy):
        source.fps = source.fps or fps
        return source
    if not isinstance(source, str | os.PathLike):
        raise SetupError(
            f"A {type(source).__name__} is not a policy. Give a checkpoint's path or a Policy."
        )
    name = os.fspath(source)
    if name.startswith("demo:"):
        policy: Policy = import_module("pytest_rollout.demo").demo_policy(name[5:], fps)
        return policy
    if re.fullmatch(r"[\w.]+:[\w.]+", name) and not Path(name).exists():
        try:
            factory = pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as error:
            raise SetupError(
                f"Cannot import the policy {name}: {error}. Install its module, or put its folder "
                "on pytest's `pythonpath`."
            ) from error
        return open_policy(factory(), dataset, fps)
    return LeRobotPolicy(Checkpoint.find(name), dataset, fps)
