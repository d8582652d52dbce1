"""Any Gymnasium environment as a scene."""

import math
import os
import pkgutil
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.fingerprint import fingerprint
from pytest_rollout.scenes.base import STATE, Array, Interface, Scene, World
from pytest_rollout.scenes.gym_shortcuts import take_shortcuts
from pytest_rollout.scenes.gym_world import Environment, GymWorld, Moment, is_image

LEROBOT_NAMES = {"agent_pos": "state", "pixels": "images"}


@dataclass(frozen=True, kw_only=True)
class SteppedScene(Scene):
    """A scene whose environment takes one action a step and says by itself when it is solved."""

    max_seconds: float = math.inf
    """By default, the environment's own limit."""
    dwell_seconds: float = 0.0
    gains_from_batching = False

    def __post_init__(self) -> None:
        """Making an environment is slow, so its limits are checked when it is first needed."""

    @abstractmethod
    def make(self) -> Environment: ...

    @cached_property
    def probe(self) -> Any:
        """An environment to learn the interface from, which then serves the first slot."""
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo's default needs a window.
        return self.make()

    @property
    def time_limit(self) -> float:
        limit = min(self.max_seconds, (self.probe.max_steps or math.inf) / self.probe.fps)
        if limit == math.inf:
            raise SetupError("The environment has no step limit. Give the scene max_seconds.")
        return float(limit)

    @cached_property
    def interface(self) -> Interface:
        seen = self.probe.reset(0).observation
        names = self.probe.names
        return Interface(
            vectors={
                k: names.get(k) or numbered(v.size) for k, v in seen.items() if not is_image(v)
            },
            cameras={k: (v.shape[0], v.shape[1]) for k, v in seen.items() if is_image(v)},
            action=self.probe.action_names,
            control_hz=self.probe.fps,
            instruction=self.probe.instruction,
            holds_actions=False,
        )

    def build(self, slots: int, device: str) -> World:
        return GymWorld([self.probe, *(self.make() for _ in range(slots - 1))])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"max_seconds": self.time_limit}


@dataclass(frozen=True)
class GymScene(SteppedScene):
    env: str | Callable[..., Any]
    """An id for `gymnasium.make`, or a function that makes the environment."""
    kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    success: str = "is_success"
    """The key in a step's `info` that says so, or "terminated"."""
    fps: float | None = None
    """By default, the environment's `render_fps`."""
    instruction: str = ""

    def make(self) -> Environment:
        with needs_extra("lerobot"):
            import gymnasium

        if callable(self.env):
            return GymEnvironment(self.env(**self.kwargs), self)
        package, slash, _ = self.env.partition("/")
        try:
            # Packages such as gym_pusht register their environments when imported.
            if slash and ":" not in package and self.env not in gymnasium.registry:
                pkgutil.resolve_name(package)
            return GymEnvironment(gymnasium.make(self.env, **self.kwargs), self)
        except (ImportError, gymnasium.error.Error) as error:
            raise SetupError(
                f"Cannot make {self.env}: {error}. Is its package installed?"
            ) from error

    @cached_property
    def simulator(self) -> str:
        package = type(self.probe.env.unwrapped).__module__.partition(".")[0]
        names = packages_distributions().get(package, [])
        return ", ".join(f"{name} {version(name)}" for name in names) or "unknown"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "env": fingerprint(self.env) if callable(self.env) else self.env
        }


class GymEnvironment:
    def __init__(self, env: Any, scene: GymScene) -> None:
        take_shortcuts(env)
        self.env = env
        self.fps = scene.fps or env.metadata.get("render_fps")
        if not self.fps:
            raise SetupError("The environment does not state its rate. Give GymScene its fps.")
        if env.action_space.shape is None:
            raise SetupError(
                f"Actions must be one array. Wrap the environment's {env.action_space}."
            )
        self.max_steps = env.spec and env.spec.max_episode_steps
        self.names: dict[str, tuple[str, ...]] = {}
        self.action_names = numbered(math.prod(env.action_space.shape))
        self.instruction = scene.instruction
        self._success = scene.success

    def reset(self, seed: int) -> Moment:
        observation, info = self.env.reset(seed=seed)
        return Moment(dict(_features(observation)), bool(info.get(self._success)))

    def step(self, action: Array) -> Moment:
        space = self.env.action_space
        exact = np.rint(action) if np.issubdtype(space.dtype, np.integer) else action
        shaped = exact.astype(space.dtype).reshape(space.shape)[()]
        observation, reward, terminated, truncated, info = self.env.step(shaped)
        signals = {**info, "terminated": terminated}
        if (solved := signals.get(self._success)) not in (True, False):
            raise SetupError(
                f"The environment gives no success signal: {self._success!r} is {solved!r}. "
                f"Set GymScene's `success` to one of: {', '.join(signals)}."
            )
        features = dict(_features(observation))
        return Moment(features, bool(solved), bool(terminated or truncated), float(reward))


def numbered(size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size)))


def _features(observation: Any, name: str = "observation") -> Iterator[tuple[str, Array]]:
    """Flatten an observation, under the names that LeRobot gives its parts."""
    if isinstance(observation, Mapping):
        for key, part in observation.items():
            yield from _features(part, f"{name}.{LEROBOT_NAMES.get(key, key)}")
    elif is_image(value := np.asarray(observation)):
        yield "observation.image" if name in ("observation", "observation.images") else name, value
    else:
        yield STATE if name == "observation" else name, value.ravel()
