"""The RoboGenesis-101 course's scene, for checkpoints that were trained in it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rollout.errors import needs_extra, refuse
from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.pick_place import HOMES, PickPlace
from pytest_rollout.scenes.shapes import Shape
from pytest_rollout.scenes.tabletop import Placement

YCB = {"banana": "011_banana", "lemon": "014_lemon", "plum": "018_plum", "bowl": "024_bowl"}
CLEARANCE = 0.02
LONG_FRUIT = 0.10
REACH = ((0.30, -0.22), (0.50, 0.28))


@dataclass(frozen=True, kw_only=True)
class CoursePickPlace(PickPlace):
    """Has the course's draws and feature names. Its YCB meshes are not ours to ship."""

    meshes: str | Path
    """A folder that holds 011_banana/textured.obj and so on."""
    spread: float = 0.03
    yaw_spread_degrees: float = 30.0

    def __post_init__(self) -> None:
        plain = {ycb: name for name, ycb in YCB.items()}
        picks = tuple(plain.get(pick, pick) for pick in self.picks)
        object.__setattr__(self, "pick", picks[0] if len(picks) == 1 else picks)
        object.__setattr__(self, "place", plain.get(self.place, self.place))
        super().__post_init__()
        missing = [
            f"{mesh} is missing." for mesh in self.objects.values() if not Path(mesh).exists()
        ]
        refuse("Give `meshes` the course's folder of YCB objects", missing)

    @property
    def objects(self) -> Mapping[str, Shape]:
        folder = Path(self.meshes).expanduser().absolute()
        return {name: folder / ycb / "textured.obj" for name, ycb in YCB.items()}

    @property
    def environment_names(self) -> tuple[str, ...]:
        return ()

    def random_stream(self, seed: int) -> np.random.Generator:
        return np.random.default_rng(seed)

    def draw_start(self, rng: np.random.Generator) -> Mapping[str, Placement]:
        start = {}
        for name, home in HOMES.items():
            jitter = min(self.spread, self._room[name])
            x, y = np.clip(home[:2] + rng.uniform(-jitter, jitter, 2), *REACH)
            turn = rng.uniform(-self.yaw_spread_degrees, self.yaw_spread_degrees)
            start[name] = Placement(x, y, home.yaw + math.radians(turn))
        return start

    @cached_property
    def fruit_core(self) -> Array:
        import trimesh

        vertices = np.asarray(trimesh.load_mesh(self.objects[self.fruit]).vertices)
        longest = np.linalg.eigh(np.cov(vertices.T)).eigenvectors[:, -1]
        along = vertices @ longest
        # A round fruit is one slice, and a banana's slices follow its bend.
        slices = 1 if np.ptp(along) < LONG_FRUIT else 9
        parts = np.array_split(vertices[np.argsort(along)], min(slices, len(vertices) // 4))
        middles = np.array([(part.min(axis=0) + part.max(axis=0)) / 2 for part in parts])
        # A plain mesh has vertices only at its ends.
        return np.vstack([middles, *np.linspace(middles[:-1], middles[1:], 8)])

    @cached_property
    def _room(self) -> dict[str, float]:
        """Half of the gap from each object's home to its nearest neighbour."""
        with needs_extra("genesis"):
            import trimesh

        extents = {n: trimesh.load_mesh(mesh).extents for n, mesh in self.objects.items()}
        radii = {name: math.hypot(*extent[:2]) / 2 for name, extent in extents.items()}

        def gap(a: str, b: str) -> float:
            return math.dist(HOMES[a][:2], HOMES[b][:2]) - radii[a] - radii[b] - CLEARANCE

        return {a: max(0, min(gap(a, b) for b in HOMES if b != a) / 2) for a in HOMES}

    def describe(self) -> dict[str, Any]:
        # The meshes are known by their hashes, wherever they lie.
        return {key: value for key, value in super().describe().items() if key != "meshes"}
