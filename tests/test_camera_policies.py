"""Real LeRobot networks, fed by real Genesis cameras."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from checkpoints import CAMERAS, IMAGE_SIZE, RECIPES, save_checkpoint
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors

from pytest_rollout import Job, PickPlace, SetupError, Shift, open_policy
from pytest_rollout.demo.scripted import Expert
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.genesis_cameras import Cameras, add_cameras
from pytest_rollout.scenes.genesis_layout import lay_out

pytestmark = pytest.mark.simulator
SCENE = PickPlace(pick="lemon", camera_size=(72, 128), shadows=False, max_seconds=0.9)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    saved = {}

    def get(name):
        if name not in saved:
            saved[name] = save_checkpoint(tmp_path_factory.mktemp(name), name)
        return saved[name]

    return get


@pytest.fixture
def frames(monkeypatch):
    """Every frame that is drawn, as (camera, state, pixels)."""
    drawn, render = [], Cameras.render

    def watched(self, scene, state, offset, camera):
        drawn.append((camera, state, render(self, scene, state, offset, camera)))
        return drawn[-1][2]

    monkeypatch.setattr(Cameras, "render", watched)
    return drawn


class Watcher(Expert):
    """Looks through both cameras before each chunk of nine actions."""

    def chunk(self, context):
        assert all(context.observation[camera].dtype == np.uint8 for camera in CAMERAS)
        context.memory.setdefault("plan", super().chunk(context))
        return context.memory["plan"][context.step :][:9]


def lerobots_own_actions(folder, kind, cameras, episode):
    policy = get_policy_class(kind).from_pretrained(folder, strict=True)
    preprocess, postprocess = make_pre_post_processors(policy.config, folder)
    torch.manual_seed(episode.seed)
    for state in episode.states[1:-1]:
        drawn = {c: cameras.render(SCENE, state, np.zeros(3), c) for c in ("world", "wrist")}
        pixels = {
            camera: cv2.resize(frame, IMAGE_SIZE[::-1], interpolation=cv2.INTER_AREA)
            for camera, frame in drawn.items()
        }
        batch = preprocess_observation({"agent_pos": state[:9].copy(), "pixels": pixels})
        with torch.inference_mode():
            batch = preprocess(batch | {"task": [episode.scene.instruction]})
            yield postprocess(policy.select_action(batch))[0].numpy()


@pytest.mark.parametrize(
    ("name", "frames_per_episode"),
    [("act", 3 * 2), ("ensembled", 9 * 2), ("diffusion", 5 * 2), ("smolvla", 3 * 2), ("vqbet", 9)],
)
def test_actions_equal_those_of_select_action_fed_every_frame(
    engine, checkpoint, frames, name, frames_per_episode
):
    policy = open_policy(checkpoint(name))
    scenes = {1000: SCENE, 1001: replace(SCENE, pick="plum")}
    episodes = list(engine.run([Job(scene, policy, seed) for seed, scene in scenes.items()]))
    assert len(frames) == 2 * frames_per_episode
    cameras = engine._batches[SCENE.world_key]._world._cameras
    for episode in episodes:
        expected = lerobots_own_actions(checkpoint(name), RECIPES[name][0], cameras, episode)
        np.testing.assert_array_equal(episode.actions, list(expected))


@pytest.mark.parametrize("name", ["ensembled", "diffusion", "smolvla"])
def test_batched_inference_gives_each_episode_its_own_noise_and_state(engine, checkpoint, name):
    """A GPU's way of running the network, tried on the CPU."""
    policy = open_policy(checkpoint(name))
    jobs = [Job(replace(SCENE, max_seconds=0.5), policy, seed) for seed in (1000, 1001)]
    alone = [episode.actions for episode in engine.run(jobs)]
    policy._inference.batched = True
    np.testing.assert_allclose([episode.actions for episode in engine.run(jobs)], alone, atol=1e-4)


def test_frames_are_those_of_a_lone_scene_that_steps_by_itself(engine, frames):
    scene = replace(SCENE, shadows=True, max_seconds=1.9)
    *_, episode = engine.run([Job(scene, Watcher(), seed) for seed in (1001, 1000)])

    lone = lay_out(scene)
    cameras = add_cameras(lone, scene)
    lone.sim.build()
    lone.arm.set_dofs_kp(franka.STIFFNESS)
    lone.arm.set_dofs_kv(franka.DAMPING)
    lone.arm.set_dofs_force_range(np.negative(franka.FORCE_LIMITS), franka.FORCE_LIMITS)
    lone.sim.rigid_solver.set_qpos(episode.states[0].copy())
    lone.sim.rigid_solver.get_links_pos()  # As a slot does, so that the first step rounds alike.
    compared = 0
    for action, steps in [(franka.HOME, 80), *((action, 10) for action in episode.actions)]:
        lone.arm.control_dofs_position(action)
        for _ in range(steps):
            lone.sim.step()
        state = lone.sim.rigid_solver.get_qpos().numpy()
        for camera, _, pixels in (frame for frame in frames if np.array_equal(frame[1], state)):
            np.testing.assert_array_equal(pixels, cameras[camera].render()[0])
            compared += 1
    assert compared == 6
    lone.sim.destroy()


def test_a_shift_changes_its_own_factor_and_leaves_no_trace(engine, frames):
    scene = replace(SCENE, max_seconds=0.5)
    shifts = [Shift(), Shift(camera=(0.05, 0.1)), Shift(fov=10, colour=-0.3), Shift()]
    episodes = [next(engine.run([Job(scene.shifted(s), Watcher(), 1000)])) for s in shifts]
    assert len({episode.trajectory for episode in episodes}) == 1
    world, wrist = ([pixels for name, _, pixels in frames if name == c] for c in ("world", "wrist"))
    assert [np.array_equal(frame, world[0]) for frame in world] == [True, False, False, True]
    assert [np.array_equal(frame, wrist[0]) for frame in wrist] == [True, True, False, True]
    assert world[0][..., 0].mean() > world[2][..., 0].mean()


def test_a_blank_frame_is_a_broken_set_up(engine, monkeypatch):
    monkeypatch.setattr(Cameras, "render", lambda *_: np.zeros((72, 128, 3), np.uint8))
    with pytest.raises(SetupError, match=r"first frame of observation\.images\.world is blank"):
        list(engine.run([Job(SCENE, Watcher(), 1000)]))
