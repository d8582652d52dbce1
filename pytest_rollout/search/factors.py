"""What a search can change, by name, and how a change is put into words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes.shift import LIMITS

Change = Mapping[str, float]
"""The value of each factor that is not at its reference."""
RATIOS = ("friction", "mass")
CAMERA = ("camera_x", "camera_y", "camera_z")
POSE = ("x", "y", "yaw_degrees")
MOST_METRES = 0.5
NAMES = "friction, mass, camera_x, camera_y, camera_z, OBJECT_x, OBJECT_y and OBJECT_yaw_degrees"


@dataclass(frozen=True)
class Factor:
    name: str
    limits: tuple[float, float]
    unit: str
    reference: float = 0.0
    moves: str | None = None
    """The object whose start it changes."""

    @classmethod
    def named(cls, name: str) -> Self:
        if name in RATIOS:
            return cls(name, LIMITS[name], "times the reference", reference=1.0)
        if name in CAMERA:
            return cls(name, (-MOST_METRES, MOST_METRES), "metres")
        match = re.fullmatch(rf"(\w+?)_({'|'.join(POSE)})", name, re.ASCII)
        if not match or match[1] == "camera":
            raise SetupError(f"A search cannot change {name!r}. It can change {NAMES}.")
        if match[2] == "yaw_degrees":
            return cls(name, (-180, 180), "degrees", moves=match[1])
        return cls(name, (-MOST_METRES, MOST_METRES), "metres", moves=match[1])

    def check(self, value: object) -> float:
        low, high = self.limits
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not low <= value <= high
        ):
            raise SetupError(
                f"{self.name} cannot be {value!r}. Give from {low:g} to {high:g} {self.unit}."
            )
        return float(value)

    def amount(self, value: float) -> str:
        if self.name == "friction":
            return f"{value:.2f}" if round(value, 2) == value else f"{value:g}"
        if self.name == "mass":
            return f"{value:g}x"
        number, unit = (value, "degrees") if self.unit == "degrees" else (value * 1000, "mm")
        return f"{number:+g} {unit}" if value else f"0 {unit}"

    def in_words(self, value: float) -> str:
        return f"{self.name.removesuffix('_degrees')} {self.amount(value)}"


def in_words(change: Change) -> str:
    """Such as "friction 0.55 and banana_x +20 mm"."""
    parts = [Factor.named(name).in_words(value) for name, value in change.items()]
    return " and ".join(parts) or "the reference"
