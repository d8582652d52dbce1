"""How far an episode got and how it failed, derived by rule from its states."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

START = "start"
"""The stage of an episode that reached none of its scene's."""


class Category(StrEnum):
    NO_MOTION = "no motion"
    MISSED_APPROACH = "missed approach"
    PUSHED_AWAY = "pushed away"
    FAILED_GRASP = "failed grasp"
    DROPPED = "dropped"
    NO_RELEASE = "no release"
    RELEASED_OUTSIDE = "released outside"
    NO_DWELL = "no dwell"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Trace:
    """An episode as arrays, with one row for the settled start and one after each action."""

    scene: Any
    states: NDArray[Any]
    solved: NDArray[Any]
    """Whether the scene's rule held."""
    ending: str
    fps: float


Stages = Mapping[str, Callable[[Any], Any]]
"""In order, each stage's name and its rule. A rule turns a trace into one bool, or one a row."""


def last_stage(stages: Stages, trace: Trace) -> str | None:
    """The last stage whose rule held at any time."""
    reached = (str(name) for name in reversed(list(stages)) if np.any(stages[name](trace)))
    return next(reached, START) if stages else None
