"""A test's ranges, as a grid of values around the reference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from pytest_rollout.errors import SetupError
from pytest_rollout.records.protocol import FIRST_SEED
from pytest_rollout.search.factors import NAMES, Change, Factor

USUAL_STEPS = 20
MOST_STEPS = 99
"""Hypothesis mixes larger numbers from any imported source file into what it draws."""
MOST_FACTORS = 12
SIZES = {"seeds": (8, 64), "examples": (48, 2000)}
"""The default and the largest value."""


class Point(NamedTuple):
    """A start, and how many steps from the reference each factor is."""

    seed: int
    steps: tuple[int, ...]

    @property
    def changed(self) -> list[int]:
        return [axis for axis, step in enumerate(self.steps) if step]

    def at(self, axis: int, step: int) -> "Point":
        return Point(self.seed, (*self.steps[:axis], step, *self.steps[axis + 1 :]))

    def line(self, axis: int) -> list["Point"]:
        """Every point that is nearer the reference in one factor, from the reference outwards."""
        step = self.steps[axis]
        return [self.at(axis, nearer) for nearer in range(0, step, 1 if step > 0 else -1)]

    def is_within(self, other: "Point") -> bool:
        pairs = zip(self.steps, other.steps, strict=True)
        return self.seed == other.seed and all(min(0, b) <= a <= max(0, b) for a, b in pairs)


@dataclass(frozen=True)
class Axis:
    factor: Factor
    below: tuple[float, ...]
    above: tuple[float, ...]
    """Like `below`, from the reference outwards."""

    @classmethod
    def of(cls, name: str, span: object) -> Self:
        factor = Factor.named(name)
        if not isinstance(span, tuple | list) or len(span) not in (2, 3):
            raise SetupError(f"{name}={span!r} is no range. Give (low, high) or (low, high, step).")
        low, high = map(factor.check, span[:2])
        step = span[2] if span[2:] else None
        if low > high or low == high == factor.reference:
            raise SetupError(f"{name}={span!r} holds no change. Give (low, high), in that order.")
        reference = factor.reference
        ends = min(low, reference), max(high, reference)
        least = max(abs(end - reference) for end in ends) / (MOST_STEPS - 1)
        if step is not None and not (isinstance(step, int | float) and least <= step < math.inf):
            raise SetupError(f"The step of {name} is {step!r}. Give at least {least * 1.1:.2g}.")
        return cls(factor, *(_ladder(reference, end, step) for end in ends))

    def value(self, step: int) -> float:
        side = self.above if step > 0 else self.below
        return side[abs(step) - 1] if step else self.factor.reference

    @property
    def ends(self) -> tuple[float, float]:
        return self.value(-len(self.below)), self.value(len(self.above))


@dataclass(frozen=True)
class Ranges:
    axes: tuple[Axis, ...]
    seeds: range
    examples: int

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the keywords of a `rollout_search` marker."""
        sizes = {name: given.get(name, usual) for name, (usual, _) in SIZES.items()}
        for name, (_, most) in SIZES.items():
            if type(sizes[name]) is not int or not 1 <= sizes[name] <= most:
                raise SetupError(f"A search takes from 1 to {most} {name}, not {sizes[name]!r}.")
        axes = tuple(Axis.of(name, span) for name, span in given.items() if name not in SIZES)
        if not 1 <= len(axes) <= MOST_FACTORS:
            raise SetupError(
                f"Give a search from 1 to {MOST_FACTORS} ranges, as in friction=(0.2, 1). "
                f"It can change {NAMES}."
            )
        return cls(axes, range(FIRST_SEED, FIRST_SEED + sizes["seeds"]), sizes["examples"])

    def starting_at(self, first_seed: int) -> Self:
        return replace(self, seeds=range(first_seed, first_seed + len(self.seeds)))

    def reference(self, seed: int) -> Point:
        return Point(seed, (0,) * len(self.axes))

    def change(self, point: Point) -> Change:
        return {
            self.axes[axis].factor.name: self.axes[axis].value(point.steps[axis])
            for axis in point.changed
        }


def _ladder(reference: float, end: float, step: float | None) -> tuple[float, ...]:
    """The multiples of a step that lie on the way to `end`, and `end` itself."""
    if end == reference:
        return ()
    step = step or _round_step(abs(end - reference) / USUAL_STEPS)
    low, high = sorted((reference, end))
    multiples = (round(n * step, 9) for n in range(math.floor(low / step), math.ceil(high / step)))
    between = sorted({value for value in multiples if low < value < high}, reverse=end < reference)
    return (*between, end)


def _round_step(least: float) -> float:
    """The next 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least := max(least, 1e-6)))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))
