"""Tells a robotics team whether a policy checkpoint may ship.

Names load on first use, because pytest imports this package in every run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_rollout.engine.engine import Engine as Engine
    from pytest_rollout.engine.episode import Episode as Episode
    from pytest_rollout.engine.slot import Job as Job
    from pytest_rollout.errors import SetupError as SetupError
    from pytest_rollout.policies.base import Context as Context
    from pytest_rollout.policies.base import Policy as Policy
    from pytest_rollout.policies.sources import open_policy as open_policy
    from pytest_rollout.scenes.pick_place import PickPlace as PickPlace
    from pytest_rollout.stats.binomial import wilson as wilson

_HOMES = {
    "Context": "policies.base",
    "Engine": "engine.engine",
    "Episode": "engine.episode",
    "Job": "engine.slot",
    "PickPlace": "scenes.pick_place",
    "Policy": "policies.base",
    "SetupError": "errors",
    "open_policy": "policies.sources",
    "wilson": "stats.binomial",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
