"""A condition: a departure from the reference scene that keeps its starts."""

from dataclasses import dataclass, fields

import numpy as np

from pytest_rollout.errors import SetupError

Span = tuple[float, float]
LIMITS: dict[str, Span] = {
    "friction": (0.01, 10),
    "mass": (0.01, 100),
    "camera": (0, 0.5),
    "fov": (-40, 100),
    "colour": (-1, 1),
}


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A (low, high) range is drawn from anew for each seed."""

    friction: float | Span = 1.0
    """A ratio on every surface."""
    mass: float | Span = 1.0
    """A ratio on each object."""
    camera: float | Span = 0.0
    """Metres that the world camera moves along each axis, in either direction."""
    fov: float = 0.0
    """Degrees added to each camera's vertical field of view."""
    colour: float = 0.0
    """Added to the table's red, green and blue, each of which runs from 0 to 1."""

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            value = getattr(self, name)
            shapes = [()] if name in ("fov", "colour") else [(), (2,)]
            is_well_formed = np.shape(value) in shapes and np.asarray(value).dtype.kind in "if"
            if not is_well_formed or not least <= self.span(name)[0] <= self.span(name)[1] <= most:
                kind = "a number" if len(shapes) == 1 else "a number or a (low, high) range"
                raise SetupError(f"Shift({name}={value!r}) must be {kind} from {least} to {most}.")
            if np.shape(value):
                object.__setattr__(self, name, self.span(name))

    def span(self, name: str) -> Span:
        low, high = np.broadcast_to(getattr(self, name), 2).tolist()
        return float(low), float(high)

    @property
    def changed(self) -> dict[str, Span]:
        return {f.name: s for f in fields(self) if (s := self.span(f.name)) != (f.default,) * 2}
