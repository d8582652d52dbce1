"""Scenes and policies that users bring."""

import math
import random
import threading
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
import trimesh
from checkpoints import save_checkpoint
from lerobot.envs.configs import PushtEnvConfig
from toy import Line

from pytest_rollout import (
    CoursePickPlace,
    Engine,
    GymScene,
    Job,
    LeRobotScene,
    PickPlace,
    SetupError,
    open_policy,
)
from pytest_rollout.scenes.base import STATE, as_scene

simulator = pytest.mark.simulator


def run(scene, policy, seeds, fps=None, slots=None):
    policy = open_policy(policy, fps=fps)
    return list(Engine("cpu", slots).run([Job(scene, policy, seed) for seed in seeds]))


class Counting:
    def __init__(self):
        self.calls = 100

    def reset(self):
        self.calls -= 100

    def __call__(self, observation):
        self.calls += 1
        return [self.calls]


def counting_closure():
    calls = []
    return lambda observation: calls.append(0) or [len(calls)]


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("policy", [Counting(), Counting().__call__, counting_closure()])
def test_each_episode_has_its_own_copy_of_a_stateful_callable(policy, slots):
    for episode in run(Line(), policy, range(3), fps=10, slots=slots):
        assert episode.actions.ravel().tolist() == list(range(1, 11))


def test_global_random_draws_depend_on_the_seed_alone():
    def noisy(observation):
        return [1 + random.random() + np.random.random()]

    before = random.getstate()
    together = run(Line(), noisy, range(3), fps=10)
    assert together[2].trajectory == run(Line(), noisy, [2], fps=10)[0].trajectory
    assert len({episode.actions[0, 0] for episode in together}) == 3
    assert len(set(together[0].actions[:, 0])) == 10
    assert random.getstate() == before


def test_a_callable_that_cannot_be_copied_is_told_what_to_do():
    policy = Counting()
    policy.connection = threading.Lock()
    with pytest.raises(SetupError, match=r"Subclass pytest_rollout\.Policy"):
        run(Line(), policy, [0], fps=10)


def test_a_scene_whose_settings_would_be_lost_is_refused():
    class Undecorated(Line):
        pass

    @dataclass(frozen=True, kw_only=True)
    class Unannotated(Line):
        max_seconds = 5

    for scene, cause in [(Undecorated(), "Decorate"), (Unannotated(), "without a type annotation")]:
        with pytest.raises(SetupError, match=cause):
            as_scene(scene)


def test_several_fruits_take_turns():
    scene = PickPlace(pick=["banana", "lemon", "plum"])
    picks = [scene.for_seed(seed).pick for seed in range(1000, 1030)]
    assert [picks.count(fruit) for fruit in scene.pick] == [10, 10, 10]
    assert scene.for_seed(1000) == PickPlace(pick=picks[0])


def test_any_gymnasium_environment_is_a_scene():
    scene = GymScene("MountainCar-v0", success="terminated")
    pumped = run(scene, lambda seen: [2 * (seen[STATE][1] >= 0)], range(3), fps=30, slots=2)
    assert [episode.success for episode in pumped] == [True] * 3
    (idle,) = run(scene, lambda seen: [1], [0], fps=30)
    assert (idle.ending, idle.steps, idle.start) == ("timeout", 200, pumped[0].start)


def test_an_environment_that_ends_without_success_ends_the_episode():
    class NeverSolved(gymnasium.Wrapper):
        def step(self, action):
            return *super().step(action)[:4], {"is_success": False}

    scene = GymScene(lambda: NeverSolved(gymnasium.make("CartPole-v1")))
    (fallen,) = run(scene, lambda seen: [0], [0], fps=50)
    assert (fallen.ending, fallen.steps < 20) == ("timeout", True)


@pytest.mark.parametrize(
    ("scene", "fps", "cause"),
    [
        (GymScene("MountainCar-v0"), 30, "no success signal: 'is_success' is None"),
        (GymScene("MountainCar-v0"), 10, "one action for each of its steps, at 30 FPS"),
        (GymScene("gym_absent/Task-v0"), 10, "Is its package installed"),
    ],
)
def test_a_gymnasium_scene_that_cannot_be_scored_is_refused(scene, fps, cause):
    with pytest.raises(SetupError, match=cause):
        run(scene, lambda seen: [1], [0], fps=fps)


@simulator
def test_pusht_gives_the_episodes_of_a_plain_gymnasium_loop(tmp_path):
    model = save_checkpoint(tmp_path, "act", {"observation.image": (96, 96)}, (256, 256), 100)
    scenes = [
        GymScene("gym_pusht/PushT-v0", {"obs_type": "pixels_agent_pos"}, max_seconds=2),
        LeRobotScene(PushtEnvConfig(episode_length=20)),
    ]
    by_id, by_config = (run(scene, model, range(3), slots=n) for n, scene in enumerate(scenes, 1))
    env = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    for one, other in zip(by_id, by_config, strict=True):
        np.testing.assert_allclose(one.actions, other.actions, atol=1e-3)
        env.reset(seed=one.seed)
        rewards = [env.step(action)[1] for action in one.actions]
        assert (one.ending, one.steps) == ("timeout", 20)
        assert one.measures["sum_reward"] == pytest.approx(sum(rewards))
    assert len({episode.start for episode in by_config}) == 3


@simulator
def test_aloha_runs_and_a_reused_environment_repeats(project):
    project.isolated = True
    project.suite(
        """
        from lerobot.envs.configs import AlohaEnvConfig

        @pytest.fixture(scope="session", params=["id", "config"])
        def scene(request):
            if request.param == "config":
                return LeRobotScene(AlohaEnvConfig(episode_length=3))
            options = {"obs_type": "pixels_agent_pos"}
            return GymScene("gym_aloha/AlohaInsertion-v0", options, max_seconds=0.06)

        @pytest.fixture(scope="session")
        def policy():
            def hold(seen):
                assert seen["observation.images.top"].shape == (480, 640, 3)
                return seen["observation.state"]
            return hold

        @pytest.mark.rollout(seeds=2, gate=False)
        def test_insertion(episode):
            assert episode.success
        """,
        header="import pytest\nfrom pytest_rollout import GymScene, LeRobotScene\n",
    )
    done = project.run("--rollout-fps=50", "--rollout-repeat")
    assert (done.code, [episode["steps"] for episode in done.episodes]) == (0, [3] * 4)
    assert "Repeated 4 seeds: 0 flipped, and 0 took another trajectory." in done.text


@pytest.fixture
def meshes(tmp_path):
    """Stand-ins with the sizes of the YCB objects."""
    sizes = {
        "011_banana": (0.198, 0.069, 0.036),
        "014_lemon": (0.060, 0.059, 0.053),
        "018_plum": (0.056, 0.053, 0.053),
        "024_bowl": (0.161, 0.161, 0.055),
    }
    for name, size in sizes.items():
        (tmp_path / name).mkdir()
        trimesh.creation.box(size).export(tmp_path / name / "textured.obj")
    return tmp_path


def test_the_course_preset_makes_the_courses_draws(meshes):
    scene = CoursePickPlace(meshes=meshes, pick="014_lemon")
    start, _ = scene.start(1003)
    assert start == CoursePickPlace(meshes=meshes, pick="plum").start(1003)[0]
    draws = np.random.default_rng(1003).uniform(-1, 1, (4, 3))
    room = (
        math.hypot(0.13, 0.14) - math.hypot(0.198, 0.069) / 2 - math.hypot(0.056, 0.053) / 2
    ) / 2
    x, y = np.array([0.31, 0.22]) + draws[0, :2] * (room - 0.01)
    assert start["banana"] == pytest.approx((max(x, 0.3), y, math.radians(35 + 30 * draws[0, 2])))
    assert start["bowl"] == pytest.approx((0.5, -0.1, math.radians(30 * draws[3, 2])))
    assert scene.instruction == "pick the lemon and place it in the bowl"
    assert list(scene.interface.vectors) == [STATE]
    assert str(meshes) not in str(scene.describe())
    with pytest.raises(SetupError, match=r"011_banana/textured\.obj is missing"):
        CoursePickPlace(meshes=meshes / "elsewhere")


@simulator
def test_the_course_preset_rests_its_meshes_on_the_table(meshes):
    scene = CoursePickPlace(meshes=meshes, max_seconds=0.5)
    (episode,) = run(scene, lambda seen: seen[STATE], [1000], fps=30)
    heights = episode.states[-1, 9:].reshape(4, 7)[:, 2] - 0.75
    assert heights == pytest.approx([0.018, 0.0265, 0.0265, 0.0275], abs=0.001)
