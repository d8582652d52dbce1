"""Puts a tabletop's floor, table, arm and objects into a Genesis scene, for physics or cameras."""

import importlib
import importlib.util
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import genesis as gs
import numpy as np
import torch

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.genesis_render_cache import reuse_render_passes
from pytest_rollout.scenes.shapes import DENSITY, Shape
from pytest_rollout.scenes.tabletop import CONTROL_HZ, Bodies, Body, Tabletop


@dataclass(frozen=True)
class Layout:
    sim: Any
    arm: Any
    objects: dict[str, Any]

    def set_gains(self) -> None:
        self.arm.set_dofs_kp(franka.STIFFNESS)
        self.arm.set_dofs_kv(franka.DAMPING)
        self.arm.set_dofs_force_range(np.negative(franka.FORCE_LIMITS), franka.FORCE_LIMITS)

    @cached_property
    def vertices(self) -> dict[str, Array]:
        """Of each object's collision shape, in its own frame."""
        place = gs.utils.geom.transform_by_trans_quat
        return {
            name: np.concatenate([place(g.init_verts, g.init_pos, g.init_quat) for g in body.geoms])
            for name, body in self.objects.items()
        }

    def bodies(self, state: Array) -> Bodies:
        poses = state[len(franka.JOINTS) :].reshape(-1, 7)
        return {
            name: Body(pose[:3], pose[3:], vertices)
            for (name, vertices), pose in zip(self.vertices.items(), poses, strict=True)
        }


def start_genesis(device: str) -> None:
    # LeRobot loads triton, which crashes the process if Mesa's LLVM was loaded before it.
    if importlib.util.find_spec("triton"):
        importlib.import_module("triton")
    reuse_render_passes()
    # gs.gpu would fall back to the CPU without an error.
    backend = gs.cpu if device == "cpu" else gs.amdgpu if torch.version.hip else gs.cuda
    if gs.backend is None:
        gs.init(backend=backend, logging_level="error", use_deterministic_algorithms=True)
    elif gs.backend != backend:
        raise SetupError(
            f"Genesis already runs on {gs.backend.name}, but this run uses {device}. "
            "Remove the gs.init() call, or choose that device with --rollout-device."
        )


def lay_out(scene: Tabletop) -> Layout:
    """Not yet built, so that cameras can still be added."""
    sim = gs.Scene(
        sim_options=gs.options.SimOptions(dt=1 / CONTROL_HZ, substeps=2),
        rigid_options=gs.options.RigidOptions(
            constraint_solver=gs.constraint_solver.Newton,
            friction_cone=gs.friction_cone.elliptic,
            batch_links_info=True,  # Each slot has its own masses.
        ),
        vis_options=gs.options.VisOptions(shadow=scene.shadows),
        show_viewer=False,
    )
    sim.add_entity(gs.morphs.Plane())
    table_z = franka.TABLE_TOP - franka.TABLE_SIZE[2] / 2
    colour = np.clip(np.add(franka.TABLE_COLOUR, scene.shift.colour), 0, 1)
    sim.add_entity(
        gs.morphs.Box(size=franka.TABLE_SIZE, pos=(*franka.TABLE_CENTRE, table_z), fixed=True),
        surface=gs.surfaces.Default(color=tuple(colour.tolist())),
    )
    arm = sim.add_entity(gs.morphs.MJCF(file=franka.MODEL, pos=franka.BASE))
    objects = {
        name: _add_object(sim, shape, place)
        for place, (name, shape) in enumerate(scene.objects.items())
    }
    scenery = [sim.add_entity(gs.morphs.MJCF(file=mjcf)) for mjcf in scene.scenery]
    if any(entity.n_qs != 7 for entity in objects.values()) or any(e.n_qs for e in scenery):
        raise SetupError("Each object must be one free body, and scenery must have no joints.")
    return Layout(sim, arm, objects)


def destroy_with(owner: object, sim: Any) -> None:
    """Left to the garbage collector, a scene can lose its renderer before it has freed it."""
    weakref.finalize(owner, sim.destroy)


def _add_object(sim: Any, shape: Shape, place: int) -> Any:
    # Without `align`, qpos is the pose of the model's own frame. In a slot with no episode the
    # objects fall from far up, since a step without contacts costs half as much.
    where = {"pos": (2 + place, 0, 1e4), "align": False}
    if isinstance(shape, Path):
        material = gs.materials.Rigid(rho=DENSITY, friction=1.0)
        return sim.add_entity(gs.morphs.Mesh(file=shape, **where), material)
    return sim.add_entity(gs.morphs.MJCF(file=shape, **where))
