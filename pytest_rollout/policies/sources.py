"""Turns whatever a user gives as a policy into a Policy."""

import inspect
import os
import pkgutil
import re
from functools import partial
from importlib import import_module
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Policy
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.function import FunctionPolicy
from pytest_rollout.policies.lerobot_policy import LeRobotPolicy
from pytest_rollout.policies.routed import RoutedPolicy


def open_policy(source: object, dataset: str | None = None, fps: float | None = None) -> Policy:
    """Open a checkpoint, training run, release, `org/name@revision`, `module:factory` or demo."""
    if isinstance(source, Policy):
        source.fps = source.fps or fps
        return source
    if callable(source):
        return FunctionPolicy(source, fps)
    if not isinstance(source, str | os.PathLike):
        raise SetupError(
            f"A {type(source).__name__} is not a policy. Give a checkpoint, a callable or a Policy."
        )
    name = os.fspath(source)
    if name.startswith("demo:"):
        policy: Policy = import_module("pytest_rollout.demo").demo_policy(name[5:], fps)
        return policy
    if re.fullmatch(r"[\w.]+:[\w.]+", name) and not Path(name).exists():
        return open_policy(call_factory(name), dataset, fps)
    if name.endswith(".json") and not Path(name).is_dir():
        opener = partial(open_policy, dataset=dataset, fps=fps)
        return RoutedPolicy(Path(name).expanduser(), opener)
    return LeRobotPolicy(Checkpoint.find(name), dataset, fps)


def call_factory(name: str) -> object:
    """Import `module:factory` and call it."""
    try:
        factory = pkgutil.resolve_name(name)
        inspect.signature(factory).bind()
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(
            f"Cannot import {name}: {error}. Install its module, or put its folder on the path "
            "(`pythonpath` in pytest's configuration)."
        ) from error
    except TypeError as error:
        raise SetupError(f"{name} must be a factory that takes no arguments: {error}.") from error
    try:
        return factory()
    except (OSError, ImportError) as error:
        raise SetupError(f"{name} could not load what it needs: {error}") from error
