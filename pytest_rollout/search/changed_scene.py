"""A scene with exact changes to what its seeds draw."""

import math
from collections.abc import Mapping
from dataclasses import fields, make_dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import Array, Scene
from pytest_rollout.scenes.tabletop import Dynamics, Placement, Tabletop
from pytest_rollout.search.factors import CAMERA, POSE, RATIOS, Change, Factor

JOLT = 0.003
"""Metres. An object that settles this far from where it should was set down on or in another."""


def changed(scene: Scene, change: Change) -> Scene:
    """Still an instance of the scene's own class, as policies and tests' bodies expect."""
    ratios: dict[str, Any] = {name: change[name] for name in RATIOS if name in change}
    offsets = {name: value for name, value in change.items() if name not in ratios}
    if taken := ratios.keys() & scene.shift_applied.changed:
        raise SetupError(f"The scene already shifts {min(taken)}. Search a scene that does not.")
    if ratios:
        scene = scene.shifted(replace(scene.shift_applied, **ratios))
    if not offsets:
        return scene
    if not isinstance(scene, Tabletop):
        raise SetupError(f"Only a Tabletop can change {min(offsets)}. Leave that range out.")
    for factor in map(Factor.named, offsets):
        if factor.moves and factor.moves not in scene.objects:
            raise SetupError(
                f"{factor.name} names no object of the scene. It has: {', '.join(scene.objects)}."
            )
    kind: type = type(scene)
    moved: Scene = _with_offsets(kind)(**_fields(scene, kind), start_offsets=(*offsets.items(),))
    return moved


def was_jolted(episode: Episode, reference: Episode) -> bool:
    """Whether a changed start was an impossible one, with objects that overlap or fall."""
    return not (_settling(episode) - _settling(reference) <= JOLT).all()


def _settling(episode: Episode) -> Array:
    """How far each object moved between being set down and the policy's first look."""
    drawn, settled = episode.states[:2, len(franka.JOINTS) :].reshape(2, -1, 7)[..., :3]
    return np.asarray(np.linalg.norm(settled - drawn, axis=1))


class _Offsets:
    start_offsets: tuple[tuple[str, float], ...]

    def describe(self) -> dict[str, Any]:
        """As a shift of the scene that it came from, so that a release gives it the same route."""
        kind = type(self).__bases__[1]
        described: dict[str, Any] = kind(**_fields(self, kind)).describe()
        return described | {"shift": described["shift"] | dict(self.start_offsets)}

    def start(self, seed: int) -> tuple[Mapping[str, Placement], Dynamics]:
        placements, dynamics = super().start(seed)  # type: ignore[misc]
        offsets, moved = dict(self.start_offsets), {}
        for name, (x, y, yaw) in placements.items():
            dx, dy, turn = (offsets.get(f"{name}_{part}", 0.0) for part in POSE)
            if name == "camera":
                dx = dy = 0.0
            moved[name] = Placement(x + dx, y + dy, yaw + math.radians(turn))
        camera = dynamics.camera_offset + [offsets.get(name, 0.0) for name in CAMERA]
        return moved, dynamics._replace(camera_offset=camera)


def _fields(scene: object, kind: type) -> dict[str, Any]:
    return {field.name: getattr(scene, field.name) for field in fields(kind) if field.init}


@cache
def _with_offsets(kind: type) -> type:
    field = ("start_offsets", tuple)
    return make_dataclass(kind.__name__, [field], bases=(_Offsets, kind), frozen=True, kw_only=True)
