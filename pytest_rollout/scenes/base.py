"""The contract between the engine and anything that can be simulated."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError

Array = NDArray[Any]
Observation = dict[str, Array]
"""Arrays under LeRobot's feature names."""

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
ACTION = "action"


@dataclass(frozen=True)
class Interface:
    """What a scene shows to a policy, and what it takes from it."""

    vectors: Mapping[str, tuple[str, ...]]
    """The name of each element of each observed vector, by feature name."""
    action: tuple[str, ...]
    control_hz: float
    instruction: str = ""
    settle_steps: int = 0
    """Control steps between the reset and the first observation."""


class World(Protocol):
    """A built simulator, holding independent copies of a scene in numbered slots."""

    def reset(self, slot: int, scene: Any, seed: int) -> None:
        """Put the start that `scene` draws for `seed` into a slot, leaving no trace of its past."""

    def clear(self, slot: int) -> None:
        """Make a slot harmless and cheap until its next reset."""

    def command(self, slot: int, action: Array) -> None:
        """Hold an action until the next one."""

    def step(self) -> Sequence[int]:
        """Advance all slots by one control step, and return those whose physics diverged."""

    def state(self, slot: int) -> Array:
        """A copy of the slot's whole configuration."""

    def observe(self, slot: int) -> Observation: ...

    def is_solved(self, slot: int) -> bool:
        """Whether the success rule holds at this instant."""

    def measure(self, slot: int) -> dict[str, float]:
        """Figures about the episode so far, for a test's body to put limits on."""


@dataclass(frozen=True, kw_only=True)
class Scene(ABC):
    """A cheap, hashable description of a task. Nothing is built until an episode needs it."""

    max_seconds: float = 15.0
    dwell_seconds: float = 0.4
    can_use_gpu: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 0 <= self.dwell_seconds < self.max_seconds < np.inf:
            raise SetupError(
                f"No episode can succeed with dwell_seconds={self.dwell_seconds} and "
                f"max_seconds={self.max_seconds}. Give a finite limit that is above the dwell."
            )

    @property
    @abstractmethod
    def interface(self) -> Interface: ...

    @abstractmethod
    def build(self, slots: int, device: str) -> World: ...

    @property
    def simulator(self) -> str:
        """The simulator's name and version."""
        return "unknown"

    @property
    def world_key(self) -> Hashable:
        """Scenes with equal keys share one built world, and so one batch."""
        return self

    def describe(self) -> dict[str, Any]:
        return {"type": type(self).__name__, **asdict(self)}


def as_scene(value: object) -> Scene:
    """Check what a `scene` fixture gave."""
    name = type(value).__name__
    if not isinstance(value, Scene):
        raise SetupError(f"The scene fixture gave a {name}. It must give a scene, as PickPlace().")
    # Equal scenes share their episodes, so all that tells two apart must be a field.
    if "__dataclass_fields__" not in vars(type(value)):
        raise SetupError(f"Decorate {name} with @dataclass(frozen=True, kw_only=True).")
    for field in fields(value):
        if not isinstance(getattr(value, field.name), Hashable):
            raise SetupError(f"{name}.{field.name} can change. Use a tuple, a number or text.")
        if getattr(type(value), field.name, field.default) is not field.default:
            raise SetupError(f"{name}.{field.name} has no effect without a type annotation.")
    return value
