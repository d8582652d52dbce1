"""Spares well-known environments work that no observation needs. Every pixel stays the same.

These reach into the environments' private parts, so each is for the releases that it was read
against. The observed frames are still drawn at every step, since they are part of a trajectory.
"""

from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions
from types import SimpleNamespace
from typing import Any

import numpy as np

from pytest_rollout.scenes.base import Array


class _UndrawnPhysics:
    """MuJoCo's physics, whose frames are drawn only when they are copied."""

    def __init__(self, physics: Any) -> None:
        self._physics = physics

    def __getattr__(self, name: str) -> Any:
        return getattr(self._physics, name)

    def render(self, **view: Any) -> Any:
        return SimpleNamespace(copy=lambda: self._physics.render(**view).copy())


def _draw_only_the_observed_camera(env: Any) -> None:
    """ALOHA draws three cameras at each step, copies one into its observation, and drops two."""
    task = env._env.task
    observe = task.get_observation
    task.get_observation = lambda physics: observe(_UndrawnPhysics(physics))


def _shrink_the_screen_in_place(env: Any) -> None:
    """PushT spends half of each step on a strided copy of its screen, before shrinking it."""
    env._get_img = partial(_shrunk_screen, env._get_img)


def _shrunk_screen(
    original: Callable[..., Array], screen: Any, width: int, height: int, render_action: bool
) -> Array:
    import cv2

    if render_action:
        return original(screen, width, height, render_action)
    shape = screen.get_height(), screen.get_width(), screen.get_bytesize()
    pixels = np.frombuffer(screen.get_buffer(), np.uint8).reshape(shape)
    rgb = [shift // 8 for shift in screen.get_shifts()[:3]]
    return np.take(cv2.resize(pixels, (width, height)), rgb, axis=-1)


SHORTCUTS = {
    "gym_aloha.env.AlohaEnv": ("gym-aloha", {"0.1.5"}, _draw_only_the_observed_camera),
    "gym_pusht.envs.pusht.PushTEnv": ("gym-pusht", {"0.1.8"}, _shrink_the_screen_in_place),
}


def take_shortcuts(env: Any) -> None:
    """A subclass may use what its parent drops, so it is left as it is."""
    inner = getattr(env, "unwrapped", env)
    if known := SHORTCUTS.get(f"{type(inner).__module__}.{type(inner).__qualname__}"):
        package, releases, shortcut = known
        if any(found.version in releases for found in distributions(name=package)):
            shortcut(inner)
