"""The reference scene, on real Genesis physics."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_rollout import Engine, Job, PickPlace, SetupError, Shift, open_policy
from pytest_rollout.demo.kinematics import reach
from pytest_rollout.demo.scripted import Expert
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE
from pytest_rollout.scenes.pick_place import FRUITS
from pytest_rollout.scenes.tabletop import Body

simulator = pytest.mark.simulator


def jobs(policy, seeds):
    return [Job(PickPlace(pick=f), policy, 1000 + n) for n in range(seeds) for f in FRUITS]


def box(position, size):
    corners = np.array([[-0.5] * 3, [0.5] * 3]) * size
    return Body(np.array(position), np.array([1.0, 0, 0, 0]), corners)


@pytest.mark.parametrize(
    ("offset", "bottom", "bowl_width", "solved"),
    [
        (0.0, 0.01, 0.16, True),
        (0.059, 0.039, 0.16, True),
        (0.061, 0.01, 0.16, False),
        (0.0, 0.041, 0.16, False),
        (0.055, 0.01, 0.10, False),
    ],
)
def test_containment(offset, bottom, bowl_width, solved):
    bodies = {
        "bowl": box([0, 0, 0.025], [bowl_width, bowl_width, 0.05]),
        "banana": box([offset, 0, bottom + 0.02], [0.2, 0.04, 0.04]),
    }
    assert PickPlace().is_solved(bodies) is solved


@given(st.integers(0, 10**6), st.sampled_from([0, 0.03, 0.12]))
def test_a_start_depends_on_the_fruit_and_the_seed_alone(seed, spread):
    scene = PickPlace(spread=spread)
    start, _ = scene.start(seed)
    assert start == replace(scene, max_seconds=5, shift=Shift(mass=(1, 2))).start(seed)[0]
    assert start != scene.start(seed + 1)[0]
    assert start != replace(scene, pick="plum").start(seed)[0]
    assert all(abs(y) < franka.TABLE_SIZE[1] / 2 - 0.05 for _, y, _ in start.values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pick": "mango"}, "banana, lemon, plum"),
        ({"place": "plate"}, "only target"),
        ({"spread": 10}, "metres"),
        ({"max_seconds": 0.3}, "No episode can succeed"),
    ],
)
def test_an_impossible_scene_is_refused(settings, cause):
    with pytest.raises(SetupError, match=cause):
        PickPlace(**settings)


@simulator
@pytest.mark.parametrize(
    ("name", "least", "most"), [("expert", 0.9, 1), ("blind", 0, 0.25), ("idle", 0, 0)]
)
def test_the_scene_tells_skill_from_luck(engine, name, least, most):
    episodes = list(engine.run(jobs(open_policy(f"demo:{name}"), seeds=5 if most == 0 else 10)))
    assert least <= np.mean([episode.success for episode in episodes]) <= most
    assert {episode.ending for episode in episodes} <= {"success", "timeout"}


@simulator
def test_measures_tell_a_release_from_a_held_fruit(engine):
    class NeverLetsGo(Expert):
        def chunk(self, context):
            plan = super().chunk(context)[:44]
            lowered = reach(*context.observation[ENVIRONMENT_STATE][4:6], 0.79, 0)
            return np.vstack([plan, *[np.append(lowered, [0, 0])] * 20])

    scene = PickPlace(pick="lemon")
    released, held = engine.run([Job(scene, Expert(30), 1000), Job(scene, NeverLetsGo(), 1000)])
    assert (released.success, released.measures["released"]) == (True, 1)
    assert (held.success, held.measures["released"]) == (True, 0)
    assert released.measures["others_moved"] < 0.005
    assert 1 < released.measures["peak_force"] < 50
    assert released.start == held.start


@simulator
def test_a_diverged_or_invalid_episode_leaves_its_batch_mates_alone(engine):
    clean = jobs(Expert(), seeds=2)
    expected = [episode.trajectory for episode in engine.run(clean)]
    (batch,) = engine._batches.values()

    class Saboteur(Expert):
        def chunk(self, context):
            if not context.step:
                return super().chunk(context)[:7]
            if context.seed == 1:
                return np.full(9, math.nan)
            (slot,) = [index for index, slot in batch._busy.items() if slot.context is context]
            batch._world._arm.set_dofs_velocity(np.full((1, 9), 1e30), envs_idx=[slot])
            return np.array(franka.HOME)

    broken = [Job(PickPlace(), Saboteur(), seed) for seed in (1, 2)]
    invalid, diverged, *mates = engine.run(broken + clean)
    assert (invalid.ending, diverged.ending) == ("invalid_action", "diverged")
    assert [episode.trajectory for episode in mates] == expected
    # The slots that they spoiled are as good as new.
    assert [episode.trajectory for episode in engine.run(clean)] == expected


@simulator
def test_an_episode_is_the_same_alone_and_among_slots_that_keep_resetting(engine):
    watched = jobs(Expert(), seeds=1)
    brief = PickPlace(max_seconds=0.5, shift=Shift(friction=(0.5, 2), mass=(0.5, 2)))
    # Rates that share no factor end their episodes on many different control steps.
    others = [Job(brief, Expert(fps=7 + seed % 13), seed) for seed in range(60)]
    # These all end on one step, which is more writes than Genesis keeps apart.
    crowd = [Job(brief, others[0].policy, seed) for seed in range(100, 126)]
    together = list(engine.run(watched + crowd + others))[:3]
    alone = Engine("cpu", slots=1).run(watched)
    assert [episode.trajectory for episode in together] == [e.trajectory for e in alone]
