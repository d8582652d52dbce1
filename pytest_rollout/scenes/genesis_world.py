"""A tabletop in Genesis: one batched scene, with one environment for each slot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import genesis as gs
import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE, IMAGES, STATE, Array, Observation
from pytest_rollout.scenes.genesis_cameras import Cameras
from pytest_rollout.scenes.genesis_layout import destroy_with, lay_out, start_genesis
from pytest_rollout.scenes.tabletop import (
    POLICY_CAMERAS,
    Dynamics,
    Placement,
    Tabletop,
)

DROP_HEIGHT = 0.002
JOINTS = len(franka.JOINTS)


@dataclass(frozen=True)
class Occupant:
    scene: Tabletop
    dynamics: Dynamics
    start: Array


class GenesisWorld:
    def __init__(self, scene: Tabletop, slots: int, device: str) -> None:
        start_genesis(device)
        layout = lay_out(scene)
        self._sim, self._arm, self._objects = layout.sim, layout.arm, layout.objects
        destroy_with(self, self._sim)
        self._sim.build(n_envs=slots)
        self._solver = self._sim.rigid_solver
        layout.set_gains()
        self._arm.set_qpos(franka.HOME)
        self._sim.reset(self._sim.get_state())

        self._vertices, self._bodies = layout.vertices, layout.bodies
        self._targets = np.array([franka.HOME] * slots, np.float32)
        self._targets_changed = True
        self._peak_force = np.zeros(slots)
        self._qpos: Array | None = None
        self._contacts: Any = None
        self._occupants: dict[int, Occupant] = {}
        self._unwritten: set[int] = set()
        self._cameras = Cameras()
        self._links = [entity.base_link_idx for entity in self._objects.values()]
        self._masses = self._solver.get_links_mass(self._links, envs_idx=[0])
        self._inertias = self._solver.get_links_inertia(self._links, envs_idx=[0])

    def reset(self, slot: int, scene: Tabletop, seed: int) -> None:
        self.clear(slot)
        start, dynamics = scene.start(seed)
        poses = [self._resting_pose(name, start[name]) for name in self._objects]
        self._occupants[slot] = Occupant(scene, dynamics, np.concatenate([franka.HOME, *poses]))

    def clear(self, slot: int) -> None:
        self._occupants.pop(slot, None)
        self._unwritten.add(slot)
        self.command(slot, np.array(franka.HOME))
        self._peak_force[slot] = 0

    def command(self, slot: int, action: Array) -> None:
        self._targets[slot] = action
        self._targets_changed = True

    def step(self) -> Sequence[int]:
        if self._unwritten:
            self._write_resets()
        if self._targets_changed:
            self._arm.control_dofs_position(self._targets)
            self._targets_changed = False
        self._sim.step(update_visualizer=False)
        self._qpos = self._contacts = None
        forces = self._solver.get_links_net_contact_force(copy=False).cpu().numpy()
        force = np.linalg.norm(forces[:, self._arm.link_start : self._arm.link_end], axis=-1)
        np.maximum(self._peak_force, force.max(axis=-1), out=self._peak_force)
        diverged: list[int] = self._sim.get_error_envs_mask().nonzero().flatten().tolist()
        if diverged:
            self._refuse_overflow()
        return diverged

    def state(self, slot: int) -> Array:
        if slot in self._unwritten:
            self._last_contacts()  # After the write, Genesis has none to give for any slot.
            self._write_resets()
        # One transfer serves every slot, which matters on a GPU.
        if self._qpos is None:
            self._qpos = self._solver.get_qpos().cpu().numpy()
        return np.array(self._qpos[slot])

    def observe(self, slot: int) -> Observation:
        occupant, state = self._occupants[slot], self.state(slot)
        scene, offset = occupant.scene, occupant.dynamics.camera_offset
        vectors = {STATE: state[:JOINTS].copy()}
        if ENVIRONMENT_STATE in scene.interface.vectors:
            vectors[ENVIRONMENT_STATE] = scene.environment_state(self._bodies(state))
        render = partial(self._cameras.render, scene, state, offset)
        return Observation({**vectors, **{IMAGES + c: partial(render, c) for c in POLICY_CAMERAS}})

    def is_solved(self, slot: int) -> bool:
        return self._occupants[slot].scene.is_solved(self._bodies(self.state(slot)))

    def is_over(self, slot: int) -> bool:
        return False

    def measure(self, slot: int) -> dict[str, float]:
        contacts = self._last_contacts()
        valid = contacts["valid_mask"][slot]
        links = {
            link for side in ("link_a", "link_b") for link in contacts[side][slot][valid].tolist()
        }
        touching = frozenset(n for n, body in self._objects.items() if body.base_link_idx in links)
        occupant = self._occupants[slot]
        start, end = self._bodies(occupant.start), self._bodies(self.state(slot))
        own = occupant.scene.measure(start, end, touching)
        return {"peak_force": float(self._peak_force[slot]), **own}

    def _last_contacts(self) -> Any:
        self._contacts = self._contacts or self._arm.get_contacts()
        return self._contacts

    def _write_resets(self) -> None:
        """All at once: after 32 writes in one step, Genesis treats every slot as changed."""
        cleared = sorted(self._unwritten)
        self._unwritten.clear()
        self._qpos = None
        self._sim.reset(envs_idx=cleared)
        if slots := [slot for slot in cleared if slot in self._occupants]:
            occupants = [self._occupants[slot] for slot in slots]
            self._set_dynamics(slots, [occupant.dynamics for occupant in occupants])
            self._solver.set_qpos(np.array([each.start for each in occupants]), envs_idx=slots)
        # Otherwise the next step would compute every slot's link poses in another kernel, which
        # rounds differently. Reading them brings only these slots up to date.
        self._solver.get_links_pos()

    def _set_dynamics(self, slots: list[int], dynamics: Sequence[Dynamics]) -> None:
        # A contact takes the larger of its two frictions, so every surface has to be scaled.
        frictions = np.array([[each.friction] * self._solver.n_geoms for each in dynamics])
        self._solver.set_geoms_friction_ratio(frictions, envs_idx=slots)
        # Always from the values as built, so that no rounding carries over between episodes.
        ratios = self._masses.new_tensor([each.masses for each in dynamics])
        self._solver.set_links_mass(self._masses * ratios, self._links, slots)
        self._solver.set_links_inertia(self._inertias * ratios[..., None, None], self._links, slots)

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

    def _resting_pose(self, name: str, placement: Placement) -> list[float]:
        x, y, yaw = placement
        z = franka.TABLE_TOP - self._vertices[name][:, 2].min() + DROP_HEIGHT
        return [x, y, z, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]
