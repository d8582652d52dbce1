"""The contract between the engine and anything that can be simulated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.fingerprint import fingerprint
from pytest_rollout.scenes.shift import Shift
from pytest_rollout.scenes.stages import Category, Stages, Trace

Array = NDArray[Any]

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
ACTION = "action"
IMAGES = "observation.images."


class Observation(Mapping[str, Array]):
    """Arrays under LeRobot's feature names. Images are RGB uint8, (height, width, 3).

    A frame costs hundreds of physics steps, so it is given as a function and drawn on first use.
    """

    def __init__(self, values: Mapping[str, Array | Callable[[], Array]]) -> None:
        self.is_first = False
        self._values = dict(values)

    def __getitem__(self, key: str) -> Array:
        value = self._values[key]
        if callable(value):
            value = self._values[key] = value()
        # Later in an episode, a policy can drive its own camera up against a plain surface.
        if self.is_first and value.ndim == 3 and (value == value[0, 0]).all():
            raise SetupError(
                f"The first frame of {key} is blank, so the renderer or the camera is broken. "
                "Check the OpenGL driver, and where the camera points."
            )
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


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
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The (height, width) of each image, by feature name."""
    holds_actions: bool = True
    """False where repeating an action would change its meaning, so the FPS must be `control_hz`."""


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

    def is_over(self, slot: int) -> bool:
        """Whether the simulator has ended the episode by itself."""

    def measure(self, slot: int) -> dict[str, float]:
        """Figures about the episode so far, for a test's body to put limits on."""


class Film(Protocol):
    """Draws a scene's stored states, for videos."""

    def load(self, scene: Any, seed: int) -> None:
        """The states that follow are of this scene and seed."""

    def panels(self, state: Array) -> Mapping[str, Array]:
        """Each camera's RGB frame by name, from left to right, all of one height."""

    def is_solved(self, state: Array) -> bool: ...

    def hold(self, state: Array, action: Array, steps: int) -> Array:
        """The state after each further control step, with an action held."""


@dataclass(frozen=True, kw_only=True)
class Scene(ABC):
    """A cheap, hashable description of a task. Nothing is built until an episode needs it."""

    max_seconds: float = 15.0
    dwell_seconds: float = 0.4
    can_use_gpu: ClassVar[bool] = False
    gains_from_batching: ClassVar[bool] = True
    can_be_drawn: ClassVar[bool] = False
    """Whether it has a `film`."""
    trace_type: ClassVar[type[Trace]] = Trace
    stages: ClassVar[Stages] = {}
    """The steps on the way to success. They describe an episode, and never judge it."""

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
    def time_limit(self) -> float:
        return self.max_seconds

    @property
    def simulator(self) -> str:
        """The simulator's name and version."""
        return "unknown"

    @property
    def world_key(self) -> Hashable:
        """Scenes with equal keys share one built world, and so one batch."""
        return self

    @cached_property
    def variants(self) -> Sequence["Scene"]:
        """The scenes that seeds take in turn, such as one for each object to pick."""
        return [self]

    def for_seed(self, seed: int) -> "Scene":
        return self.variants[seed % len(self.variants)]

    @property
    def variant_name(self) -> str | None:
        return None

    @property
    def shift_applied(self) -> Shift:
        return Shift()

    def shifted(self, shift: Shift) -> Self:
        raise SetupError(f"{type(self).__name__} cannot be shifted. Remove the conditions.")

    def film(self, height: int, shadows: bool) -> Film:
        raise SetupError(f"{type(self).__name__} cannot be drawn from its states, so has no video.")

    def failure_category(self, trace: Any) -> Category | None:
        """How an episode failed the scene's rule, as far as rules can tell."""
        if trace.ending == "diverged":
            return Category.DIVERGED
        return Category.NO_DWELL if trace.solved.any() else None

    def start_position(self, trace: Any) -> Array | None:
        """Where the object that matters started, as (x, y), for a map of outcomes."""
        return None

    def describe(self) -> dict[str, Any]:
        """All that makes this scene what it is, and nothing that belongs to one machine."""
        described = {"type": type(self).__name__, **asdict(self)}
        own_classes = [cls for cls in type(self).__mro__ if _is_users(cls)]
        return described | ({"code": fingerprint(*own_classes)} if own_classes else {})


def _is_users(cls: type) -> bool:
    return issubclass(cls, Scene) and not cls.__module__.startswith("pytest_rollout.")


def as_scene(value: object) -> Scene:
    """Check what a `scene` fixture gave."""
    name = type(value).__name__
    if not isinstance(value, Scene):
        raise SetupError(f"The scene fixture gave a {name}. It must give a scene, as PickPlace().")
    # Equal scenes share their episodes, so all that tells two apart must be a field.
    if "__dataclass_fields__" not in vars(type(value)):
        raise SetupError(f"Decorate {name} with @dataclass(frozen=True, kw_only=True).")
    for each in fields(value):
        if each.hash is not False and not isinstance(getattr(value, each.name), Hashable):
            raise SetupError(f"{name}.{each.name} can change. Use a tuple, a number or text.")
        if getattr(type(value), each.name, each.default) is not each.default:
            raise SetupError(f"{name}.{each.name} has no effect without a type annotation.")
    return value
