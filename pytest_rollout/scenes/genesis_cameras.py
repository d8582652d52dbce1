"""Draws any state of a tabletop, in a one-environment twin of the scene.

A camera in the batched scene either differs from a lone scene's or draws every slot at once.
"""

from collections.abc import Hashable
from typing import Any

import genesis as gs
import numpy as np
import torch

from pytest_rollout.randomness import borrowed_streams
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.genesis_layout import Layout, destroy_with, lay_out
from pytest_rollout.scenes.tabletop import Tabletop

FOV = 42.0
WORLD_POSITION = (0.95, -0.40, 1.75)
WORLD_TARGET = (*franka.TABLE_CENTRE, franka.TABLE_TOP)
WRIST_OFFSET = (0.05, 0.0, -0.03)
HALF_TURN_ABOUT_X = (0.0, 1.0, 0.0, 0.0)
UP = (0.0, 0.0, 1.0)


def add_cameras(layout: Layout, scene: Tabletop) -> dict[str, Any]:
    lens = {"res": scene.camera_size[::-1], "fov": FOV + scene.shift.fov}
    world = layout.sim.add_camera(pos=WORLD_POSITION, lookat=WORLD_TARGET, **lens)
    # A held object is closer than the usual near plane.
    wrist = layout.sim.add_camera(near=0.01, **lens)
    offset = gs.utils.geom.trans_quat_to_T(np.array(WRIST_OFFSET), np.array(HALF_TURN_ABOUT_X))
    wrist.attach(layout.arm.get_link("hand"), offset)
    return {"world": world, "wrist": wrist}


class Cameras:
    def __init__(self) -> None:
        self._twins: dict[Hashable, tuple[Any, dict[str, Any]]] = {}
        self._posed: tuple[Any, bytes] | None = None

    def render(self, scene: Tabletop, state: Array, world_offset: Array, camera: str) -> Array:
        # A frame is drawn when a policy reads it, so this runs inside the policy's own settings.
        full_precision = torch.autocast(gs.device.type, enabled=False)
        with torch.inference_mode(False), torch.no_grad(), full_precision, borrowed_streams():
            return self._render(scene, state, world_offset, camera)

    def _render(self, scene: Tabletop, state: Array, world_offset: Array, camera: str) -> Array:
        sim, cameras = self._twin(scene)
        # The shadow map is half the cost of a frame. Cameras share it until the twin is moved.
        if self._posed != (sim, state.tobytes()):
            self._posed = None
            sim.rigid_solver.set_qpos(state)
            # The twin never steps, and Genesis would otherwise draw the last state again.
            sim.visualizer.update(force=True)
            self._posed = sim, state.tobytes()
        position = WORLD_POSITION + world_offset
        cameras["world"].set_pose(pos=position, lookat=WORLD_TARGET, up=UP)
        return np.ascontiguousarray(cameras[camera].render()[0])

    def _twin(self, scene: Tabletop) -> tuple[Any, dict[str, Any]]:
        looks = scene.camera_size, scene.shadows, scene.shift.fov, scene.shift.colour
        if looks not in self._twins:
            layout = lay_out(scene)
            destroy_with(self, layout.sim)
            cameras = add_cameras(layout, scene)
            layout.sim.build()
            self._twins[looks] = layout.sim, cameras
        return self._twins[looks]
