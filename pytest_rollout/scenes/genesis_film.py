"""Draws a tabletop's stored states for videos, in a twin that no episode runs in."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import genesis as gs
import numpy as np

from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.genesis_cameras import FOV, UP, WORLD_POSITION, WORLD_TARGET, add_cameras
from pytest_rollout.scenes.genesis_layout import destroy_with, lay_out, start_genesis
from pytest_rollout.scenes.tabletop import Tabletop

THIRD_PERSON = {"pos": (0.35, -1.0, 1.20), "lookat": (0.35, 0.0, 0.80), "fov": FOV}

_built: dict[Hashable, "GenesisFilm"] = {}


class GenesisFilm:
    def __init__(self, scene: Tabletop) -> None:
        if gs.backend is None:
            start_genesis("cpu")
        layout = self._layout = lay_out(scene)
        self._sim = layout.sim
        destroy_with(self, self._sim)
        self._cameras = add_cameras(layout, scene) | {
            "third person": self._sim.add_camera(res=scene.camera_size[::-1], **THIRD_PERSON)
        }
        self._sim.build()
        self._solver = self._sim.rigid_solver
        self._links = [entity.base_link_idx for entity in layout.objects.values()]
        self._masses = self._solver.get_links_mass(self._links).clone()
        self._inertias = self._solver.get_links_inertia(self._links).clone()

    @classmethod
    def of(cls, scene: Tabletop, height: int, shadows: bool) -> "GenesisFilm":
        """Built once for each look. Panels keep the shape of the policy's frames."""
        size = height, round(height * scene.camera_size[1] / scene.camera_size[0])
        shadows &= scene.shadows
        look = scene.world_key, size, shadows, scene.shift.fov, scene.shift.colour
        if look not in _built:
            _built[look] = cls(replace(scene, camera_size=size, shadows=shadows))
        return _built[look]

    def load(self, scene: Tabletop, seed: int) -> None:
        self._scene = scene
        _, self._dynamics = scene.start(seed)
        position = WORLD_POSITION + self._dynamics.camera_offset
        self._cameras["world"].set_pose(pos=position, lookat=WORLD_TARGET, up=UP)

    def panels(self, state: Array) -> Mapping[str, Array]:
        self._solver.set_qpos(np.array(state))
        # Without a step, Genesis would draw the last state again.
        self._sim.visualizer.update(force=True)
        return {name: camera.render()[0] for name, camera in self._cameras.items()}

    def is_solved(self, state: Array) -> bool:
        return self._scene.is_solved(self._layout.bodies(state))

    def hold(self, state: Array, action: Array, steps: int) -> Array:
        self._sim.reset()
        self._layout.set_gains()
        self._solver.set_geoms_friction_ratio([self._dynamics.friction] * self._solver.n_geoms)
        ratios = self._masses.new_tensor(self._dynamics.masses)
        self._solver.set_links_mass(self._masses * ratios, self._links)
        self._solver.set_links_inertia(self._inertias * ratios[..., None, None], self._links)
        self._solver.set_qpos(np.array(state))
        self._layout.arm.control_dofs_position(np.array(action))
        states = []
        for _ in range(steps):
            self._sim.step(update_visualizer=False)
            states.append(np.array(self._solver.get_qpos().cpu().numpy()))
        return np.array(states)
