"""Tells a robotics team whether a policy checkpoint may ship.

Names load on first use, because pytest imports this package in every run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_rollout.api import compare as compare
    from pytest_rollout.api import read as read
    from pytest_rollout.api import summarise as summarise
    from pytest_rollout.engine.engine import Engine as Engine
    from pytest_rollout.engine.episode import Episode as Episode
    from pytest_rollout.engine.slot import Job as Job
    from pytest_rollout.errors import SetupError as SetupError
    from pytest_rollout.policies.base import Context as Context
    from pytest_rollout.policies.base import Policy as Policy
    from pytest_rollout.policies.sources import open_policy as open_policy
    from pytest_rollout.scenes import shapes as shapes
    from pytest_rollout.scenes.course import CoursePickPlace as CoursePickPlace
    from pytest_rollout.scenes.gym_scene import GymScene as GymScene
    from pytest_rollout.scenes.lerobot_scene import LeRobotScene as LeRobotScene
    from pytest_rollout.scenes.pick_place import PickPlace as PickPlace
    from pytest_rollout.scenes.shift import Shift as Shift
    from pytest_rollout.scenes.tabletop import Placement as Placement
    from pytest_rollout.scenes.tabletop import Tabletop as Tabletop
    from pytest_rollout.stats.wilson import wilson as wilson

_HOMES = {
    "Context": "policies.base",
    "CoursePickPlace": "scenes.course",
    "Engine": "engine.engine",
    "Episode": "engine.episode",
    "GymScene": "scenes.gym_scene",
    "Job": "engine.slot",
    "LeRobotScene": "scenes.lerobot_scene",
    "PickPlace": "scenes.pick_place",
    "Placement": "scenes.tabletop",
    "Policy": "policies.base",
    "SetupError": "errors",
    "Shift": "scenes.shift",
    "Tabletop": "scenes.tabletop",
    "compare": "api",
    "read": "api",
    "summarise": "api",
    "open_policy": "policies.sources",
    "wilson": "stats.wilson",
}


def __getattr__(name: str) -> Any:
    if name == "shapes":
        return import_module(f"{__name__}.scenes.shapes")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
