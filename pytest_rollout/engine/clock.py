"""How policy steps map onto control steps and seconds."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Self

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes.base import Scene

UNKNOWN_FPS = (
    "The policy's FPS is unknown, and a guess would change how fast the robot moves. "
    "Give its training dataset with --rollout-dataset, or the rate with --rollout-fps."
)


def _exact(number: float) -> Fraction:
    # In floats, 0.28 s at 25 FPS is just above 7 checks, and would round up to 8.
    return Fraction(number).limit_denominator(1_000_000)


@dataclass(frozen=True)
class Clock:
    fps: float
    control_steps_per_action: Fraction
    dwell_checks: int
    max_steps: int

    @classmethod
    def of(cls, scene: Scene, fps: float | None) -> Self:
        hz = scene.interface.control_hz
        if fps is None:
            raise SetupError(UNKNOWN_FPS)
        if not 0 < fps <= hz:
            raise SetupError(
                f"A policy cannot act at {fps:g} FPS in a scene controlled at {hz:g} Hz. "
                f"The FPS must be above 0 and at most {hz:g}."
            )
        if fps != hz and not scene.interface.holds_actions:
            raise SetupError(
                f"The policy acts at {fps:g} FPS, but this environment takes one action for each "
                f"of its steps, at {hz:g} FPS. Use the environment that the policy was trained in."
            )
        return cls._at(fps, hz, scene.dwell_seconds, scene.time_limit)

    @classmethod
    @lru_cache(typed=True)
    def _at(cls, fps: float, hz: float, dwell_seconds: float, time_limit: float) -> Self:
        rate = _exact(fps)
        return cls(
            fps=fps,
            control_steps_per_action=_exact(hz) / rate,
            dwell_checks=max(1, math.ceil(_exact(dwell_seconds) * rate)),
            max_steps=math.ceil(_exact(time_limit) * rate),
        )

    def hold(self, step: int) -> int:
        """Control steps for which action number `step` is held: 3, 3, 4 in turn at 30 FPS."""
        numerator, denominator = self.control_steps_per_action.as_integer_ratio()
        return (step + 1) * numerator // denominator - step * numerator // denominator
