"""What makes a run faster must leave no other trace."""

import gc
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from lerobot.envs.configs import PushtEnvConfig
from toy import Line, perfect

from pytest_rollout import Engine, GymScene, Job, LeRobotScene, PickPlace, Policy, open_policy

simulator = pytest.mark.simulator


def test_starting_up_keeps_an_owner_finalized_before_its_parts():
    finalized = []

    class Finalized:
        def __del__(self):
            finalized.append(self.name)

    engine, owner = Engine(), Finalized()
    gc.collect(1)
    part = Finalized()
    owner.name, owner.part, part.name, part.owner = "owner", part, "part", owner
    engine.audit(perfect(), [])
    del owner, part
    gc.unfreeze()
    gc.collect()
    assert finalized == ["owner", "part"]


@simulator
@pytest.mark.parametrize("by_config", [False, True])
def test_pusht_gives_its_own_pixels_without_its_slow_copy(by_config, monkeypatch):
    import gym_pusht  # noqa: F401
    import pygame

    name, options = "gym_pusht/PushT-v0", {"obs_type": "pixels_agent_pos"}
    actions = np.random.default_rng(0).uniform(100, 400, (30, 2)).astype(np.float32)
    plain = gymnasium.make(name, **options)
    expected = [plain.reset(seed=7)[0], *(plain.step(action)[0] for action in actions)]
    env = (LeRobotScene(PushtEnvConfig()) if by_config else GymScene(name, options)).make()
    monkeypatch.delattr(pygame.surfarray, "pixels3d")
    for moment, seen in zip([env.reset(7), *map(env.step, actions)], expected, strict=True):
        np.testing.assert_array_equal(moment.observation["observation.image"], seen["pixels"])


ALOHA = """
import gymnasium
import numpy as np
from pytest_rollout import GymScene

name, options = "gym_aloha/AlohaTransferCube-v0", {"obs_type": "pixels_agent_pos"}
ours = GymScene(name, options).probe
plain = gymnasium.make(name, **options)
physics, drawn = ours.env.unwrapped._env.physics, []
render = physics.render
physics.render = lambda **view: drawn.append(view["camera_id"]) or render(**view)
action = np.full(14, 0.2, np.float32)
moments = [ours.reset(7), ours.step(action)]
for moment, (seen, *_) in zip(moments, [plain.reset(seed=7), plain.step(action)]):
    assert np.array_equal(moment.observation["observation.images.top"], seen["pixels"]["top"])
    assert np.array_equal(moment.observation["observation.state"], seen["agent_pos"])
print(drawn)
"""


@simulator
def test_aloha_gives_its_own_pixels_and_draws_no_other_camera(pytester):
    # In a process of its own, away from the OpenGL contexts of Genesis.
    pytester.runpython_c(ALOHA).stdout.fnmatch_lines(["[[]'top', 'top'[]]"])


@simulator
def test_the_cameras_of_one_state_share_its_shadows(engine, monkeypatch):
    from genesis.ext.pyrender.renderer import Renderer

    scene = PickPlace(pick="lemon", camera_size=(72, 128), max_seconds=0.5)
    (episode,) = engine.run([Job(scene, open_policy("demo:expert"), 1000)])
    cameras = engine._batches[scene.world_key]._world._cameras
    passes, draw = [], Renderer._shadow_mapping_pass
    monkeypatch.setattr(
        Renderer, "_shadow_mapping_pass", lambda *a, **k: passes.append(draw(*a, **k))
    )

    def frames(step, *names):
        return [cameras.render(scene, episode.states[step].copy(), np.zeros(3), n) for n in names]

    first, last = frames(1, "world", "wrist"), frames(-1, "world", "wrist")
    np.testing.assert_array_equal(frames(1, "wrist", "world")[::-1], first)
    assert not np.array_equal(first, last)
    assert len(passes) == 3


@simulator
def test_a_new_renderer_finds_its_passes_compiled(engine):
    from genesis.ext.pyrender.jit_render import JITRenderer

    scene = PickPlace(pick="lemon", camera_size=(72, 128), max_seconds=0.5)
    (episode,) = engine.run([Job(scene, open_policy("demo:idle"), 1000)])
    cameras = engine._batches[scene.world_key]._world._cameras
    cameras.render(scene, episode.states[1].copy(), np.zeros(3), "world")
    JITRenderer.gen_func_ptr(renderer := SimpleNamespace(gl=None))
    for compiled in (renderer._forward_pass, renderer._shadow_mapping_pass):
        assert compiled.stats.cache_hits
        assert not compiled.stats.cache_misses


@pytest.mark.parametrize(("policy", "waiting"), [("toy:perfect", "PASSIVE"), (None, None)])
def test_idle_threads_sleep_only_in_workers_that_evaluate(project, monkeypatch, policy, waiting):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    project.suite(
        f"def test_it(): assert AT_IMPORT == {waiting!r}",
        header="import os\nAT_IMPORT = os.environ.get('OMP_WAIT_POLICY')\n",
    )
    project.run("-n", "1", policy=policy).result.assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("seeds", "options", "slots"),
    [
        (20, [], 20),
        (20, ["-n2"], 10),
        (200, [], 64),
        (1000, [], 128),
        (200, ["--rollout-stop-early"], 32),
        (200, ["--rollout-batch=7"], 7),
    ],
)
def test_the_batch_fits_the_work_that_a_process_is_sure_to_do(project, seeds, options, slots):
    project.isolated = True
    project.suite(f"""
        @pytest.mark.rollout(seeds={seeds}, min_rate=0.5)
        def test_it(episode): pass
    """)
    assert f"{slots} episodes at a time" in project.run(*options).text


@pytest.mark.parametrize(("slots", "rows"), [(None, [32, 32, 26]), (90, [90])])
def test_a_larger_automatic_batch_shows_life_as_often_as_the_smallest(slots, rows):
    events = []

    class Counting(Policy):
        fps = 10

        def plan(self, contexts):
            events.append(len(contexts))
            return [[0.0]] * len(contexts)

    policy, engine = Counting(), Engine(slots=slots, on_step=lambda: events.append("alive"))
    next(engine.run([Job(Line(), policy, seed) for seed in range(400)]))
    first = events.index(rows[0]) - 1
    assert events[first:][: 2 * len(rows)] == [each for size in rows for each in ("alive", size)]


def test_the_benchmarks_stopwatch_sees_every_episode(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    from benchmarks.commands import evaluate

    run = evaluate("toy.Line()", "toy:perfect", 8, imports="import toy")
    assert [episode["success"] for episode in run.episodes.values()] == [True] * 8
    assert 0 < run.working < run.seconds


def test_a_resumed_run_sizes_its_batch_for_the_missing_episodes(project):
    project.isolated = True
    project.suite("""
        @pytest.mark.rollout(seeds=50, min_rate=0.5)
        def test_it(episode): pass
    """)
    project.run("-k", "not seed0104")
    assert "10 episodes at a time" in project.run("--rollout-resume").text
