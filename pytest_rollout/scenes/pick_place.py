"""The reference task: put one of three fruits into a bowl."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes import shapes
from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.pick_trace import STAGES, PickTrace
from pytest_rollout.scenes.stages import Category
from pytest_rollout.scenes.tabletop import Bodies, Placement, Tabletop

FRUITS = ("banana", "lemon", "plum")
SHAPES = {"banana": shapes.BANANA, "lemon": shapes.LEMON, "plum": shapes.PLUM, "bowl": shapes.BOWL}
HOMES = {
    "banana": Placement(0.31, 0.22, math.radians(35)),
    "lemon": Placement(0.34, -0.08),
    "plum": Placement(0.44, 0.08),
    "bowl": Placement(0.50, -0.10),
}
RADII = {"banana": 0.10, "lemon": 0.03, "plum": 0.03, "bowl": 0.085}
BANANA_CORE = ((-0.081, -0.03, 0.03, 0.081), (0.025, -0.008, -0.008, 0.025))
"""The x and the y of the bends in the middle line of `shapes.BANANA`."""
FINGER_ROOM = 0.035
MAX_SPREAD = 0.12
"""Beyond this, an object could start at the table's edge or out of the arm's reach."""


@dataclass(frozen=True, kw_only=True)
class PickPlace(Tabletop):
    """Solved while the fruit is over the bowl's middle and reaches below its rim.

    Release is not part of the rule: a body can ask for `episode.measures["released"]`.
    """

    pick: str | tuple[str, ...] = "banana"
    """One fruit, or several that the seeds take in turn."""
    place: str = "bowl"
    spread: float = 0.10
    """How far each object may start from its home, along x and along y, in metres."""
    yaw_spread_degrees: float = 40.0
    tolerance: float = 0.06
    rim_margin: float = 0.01
    stages = STAGES
    trace_type = PickTrace

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.pick, str):
            object.__setattr__(self, "pick", tuple(self.pick))
        if not self.picks or not set(self.picks) <= set(FRUITS):
            raise SetupError(f"Cannot pick {self.pick!r}. Choose from: {', '.join(FRUITS)}.")
        if self.place != "bowl":
            raise SetupError(f"Cannot place into {self.place!r}. The only target is 'bowl'.")
        if not 0 <= self.spread <= MAX_SPREAD:
            raise SetupError(f"spread={self.spread} must be from 0 to {MAX_SPREAD} metres.")
        if not self.tolerance > 0:
            raise SetupError(f"tolerance={self.tolerance} can never be met. Give it in metres.")

    @property
    def picks(self) -> tuple[str, ...]:
        return (self.pick,) if isinstance(self.pick, str) else self.pick

    @cached_property
    def variants(self) -> Sequence[Self]:
        return [replace(self, pick=pick) for pick in self.picks]

    @property
    def fruit(self) -> str:
        return " or ".join(self.picks)

    @property
    def variant_name(self) -> str:
        return self.fruit

    @property
    def objects(self) -> Mapping[str, shapes.Shape]:
        return SHAPES

    @property
    def instruction(self) -> str:
        return f"pick the {self.fruit} and place it in the {self.place}"

    def draw_start(self, rng: np.random.Generator) -> Mapping[str, Placement]:
        reach = np.array([self.spread, self.spread, math.radians(self.yaw_spread_degrees)])
        while True:
            start = {
                name: Placement(*(home + rng.uniform(-reach, reach)))
                for name, home in HOMES.items()
            }
            if all(
                math.dist(start[a][:2], start[b][:2]) > RADII[a] + RADII[b] + FINGER_ROOM
                for a, b in combinations(start, 2)
            ):
                return start

    def is_solved(self, bodies: Bodies) -> bool:
        fruit, bowl = bodies[self.fruit], bodies[self.place]
        distance = math.dist(fruit.position[:2], bowl.position[:2])
        if distance >= self.tolerance:
            return False
        low, high = bowl.bounds
        rim_radius = (high - low)[:2].min() / 2
        return bool(distance < rim_radius and fruit.bounds[0][2] < high[2] - self.rim_margin)

    @property
    def environment_names(self) -> tuple[str, ...]:
        return ("fruit_x", "fruit_y", "fruit_z", "fruit_yaw", "bowl_x", "bowl_y", "is_banana")

    def environment_state(self, bodies: Bodies) -> Array:
        fruit, bowl = bodies[self.fruit], bodies[self.place]
        is_banana = self.pick == "banana"
        # A round fruit's yaw says nothing about how to grasp it, and jumps when it rolls.
        yaw = fruit.yaw if is_banana else 0.0
        return np.array([*fruit.position, yaw, *bowl.position[:2], is_banana], np.float32)

    @cached_property
    def fruit_core(self) -> Array:
        """Points along the middle of the fruit, in its own frame."""
        if self.fruit != "banana":
            return np.zeros((1, 3))
        x = np.linspace(BANANA_CORE[0][0], BANANA_CORE[0][-1], 15)
        return np.column_stack([x, np.interp(x, *BANANA_CORE), np.zeros_like(x)])

    def failure_category(self, trace: PickTrace) -> Category:
        return super().failure_category(trace) or trace.category()

    def start_position(self, trace: PickTrace) -> Array:
        return trace.position(self.fruit)[0, :2]

    def measure(self, start: Bodies, end: Bodies, touching: frozenset[str]) -> dict[str, float]:
        others = start.keys() - {self.fruit}
        return {
            "released": float(self.fruit not in touching),
            "others_moved": max(math.dist(start[n].position, end[n].position) for n in others),
        }
