"""A tabletop in Genesis: one batched scene, with one environment for each slot."""

import importlib
import importlib.util
import math
from collections.abc import Mapping, Sequence
from typing import Any

import genesis as gs
import numpy as np
import torch

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE, STATE, Array, Observation
from pytest_rollout.scenes.tabletop import Bodies, Body, Placement, Tabletop

DROP_HEIGHT = 0.002
JOINTS = len(franka.JOINTS)


def start_genesis(device: str) -> None:
    # LeRobot loads triton, which crashes the process if Mesa's LLVM was loaded before it.
    if importlib.util.find_spec("triton"):
        importlib.import_module("triton")
    # gs.gpu would fall back to the CPU without an error.
    backend = gs.cpu if device == "cpu" else gs.amdgpu if torch.version.hip else gs.cuda
    if gs.backend is None:
        gs.init(backend=backend, logging_level="error", use_deterministic_algorithms=True)
    elif gs.backend != backend:
        raise SetupError(
            f"Genesis already runs on {gs.backend.name}, but this run uses {device}. "
            "Remove the gs.init() call, or choose that device with --rollout-device."
        )


class GenesisWorld:
    def __init__(self, objects: Mapping[str, str], slots: int, device: str, hz: float) -> None:
        start_genesis(device)
        self._sim = gs.Scene(
            sim_options=gs.options.SimOptions(dt=1 / hz, substeps=2),
            rigid_options=gs.options.RigidOptions(
                constraint_solver=gs.constraint_solver.Newton,
                friction_cone=gs.friction_cone.elliptic,
            ),
            show_viewer=False,
        )
        self._sim.add_entity(gs.morphs.Plane())
        table_z = franka.TABLE_TOP - franka.TABLE_SIZE[2] / 2
        self._sim.add_entity(
            gs.morphs.Box(size=franka.TABLE_SIZE, pos=(*franka.TABLE_CENTRE, table_z), fixed=True),
            surface=gs.surfaces.Default(color=franka.TABLE_COLOUR),
        )
        self._arm = self._sim.add_entity(gs.morphs.MJCF(file=franka.MODEL, pos=franka.BASE))
        self._objects = {
            # Without `align`, qpos is the pose of the model's own frame. In a slot with no episode
            # the objects fall from far up, since a step without contacts costs half as much.
            name: self._sim.add_entity(gs.morphs.MJCF(file=mjcf, pos=(2 + n, 0, 1e4), align=False))
            for n, (name, mjcf) in enumerate(objects.items())
        }
        self._sim.build(n_envs=slots)
        self._solver = self._sim.rigid_solver
        self._arm.set_dofs_kp(franka.STIFFNESS)
        self._arm.set_dofs_kv(franka.DAMPING)
        self._arm.set_dofs_force_range(np.negative(franka.FORCE_LIMITS), franka.FORCE_LIMITS)
        self._arm.set_qpos(franka.HOME)
        self._sim.reset(self._sim.get_state())

        self._vertices = {name: _vertices(entity) for name, entity in self._objects.items()}
        self._targets = np.array([franka.HOME] * slots, np.float32)
        self._targets_changed = True
        self._peak_force = np.zeros(slots)
        self._qpos: Array | None = None
        self._scenes: dict[int, Tabletop] = {}
        self._starts: dict[int, Bodies] = {}

    def reset(self, slot: int, scene: Tabletop, seed: int) -> None:
        self.clear(slot)
        start = scene.start(seed)
        poses = [self._resting_pose(name, start[name]) for name in self._objects]
        self._solver.set_qpos(np.concatenate([franka.HOME, *poses])[None], envs_idx=[slot])
        self._scenes[slot] = scene
        self._starts[slot] = self._bodies(slot)

    def clear(self, slot: int) -> None:
        self._sim.reset(envs_idx=[slot])
        self.command(slot, np.array(franka.HOME))
        self._peak_force[slot] = 0
        self._qpos = None

    def command(self, slot: int, action: Array) -> None:
        self._targets[slot] = action
        self._targets_changed = True

    def step(self) -> Sequence[int]:
        if self._targets_changed:
            self._arm.control_dofs_position(self._targets)
            self._targets_changed = False
        self._sim.step(update_visualizer=False)
        self._qpos = None
        forces = self._solver.get_links_net_contact_force(copy=False).cpu().numpy()
        force = np.linalg.norm(forces[:, self._arm.link_start : self._arm.link_end], axis=-1)
        np.maximum(self._peak_force, force.max(axis=-1), out=self._peak_force)
        diverged: list[int] = self._sim.get_error_envs_mask().nonzero().flatten().tolist()
        if diverged:
            self._refuse_overflow()
        return diverged

    def state(self, slot: int) -> Array:
        # One transfer serves every slot, which matters on a GPU.
        if self._qpos is None:
            self._qpos = self._solver.get_qpos().cpu().numpy()
        return np.array(self._qpos[slot])

    def observe(self, slot: int) -> Observation:
        return {
            STATE: self.state(slot)[:JOINTS],
            ENVIRONMENT_STATE: self._scenes[slot].environment_state(self._bodies(slot)),
        }

    def is_solved(self, slot: int) -> bool:
        return self._scenes[slot].is_solved(self._bodies(slot))

    def measure(self, slot: int) -> dict[str, float]:
        # Asked of the whole batch, Genesis has no contacts to give after any one slot's reset.
        contacts = self._arm.get_contacts(envs_idx=[slot])
        valid = contacts["valid_mask"]
        links = {*contacts["link_a"][valid].tolist(), *contacts["link_b"][valid].tolist()}
        touching = frozenset(n for n, body in self._objects.items() if body.base_link_idx in links)
        return {
            "peak_force": float(self._peak_force[slot]),
            **self._scenes[slot].measure(self._starts[slot], self._bodies(slot), touching),
        }

    def _refuse_overflow(self) -> None:
        """Genesis flags a full contact buffer like a divergence, but it is no fault of a policy."""
        try:
            self._sim.sim.check_errno()
        except gs.GenesisException as error:
            if str(error).startswith("Exceeding max"):
                raise SetupError(
                    "The scene has more contacts than Genesis has room for. Use fewer or simpler "
                    f"objects. Genesis says: {error}"
                ) from error

    def _bodies(self, slot: int) -> Bodies:
        poses = self.state(slot)[JOINTS:].reshape(-1, 7)
        return {
            name: Body(pose[:3], pose[3:], vertices)
            for (name, vertices), pose in zip(self._vertices.items(), poses, strict=True)
        }

    def _resting_pose(self, name: str, placement: Placement) -> list[float]:
        x, y, yaw = placement
        z = franka.TABLE_TOP - self._vertices[name][:, 2].min() + DROP_HEIGHT
        return [x, y, z, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]


def _vertices(entity: Any) -> Array:
    return np.concatenate(
        [
            gs.utils.geom.transform_by_trans_quat(geom.init_verts, geom.init_pos, geom.init_quat)
            for geom in entity.geoms
        ]
    )
