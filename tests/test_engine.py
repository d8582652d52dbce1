import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import Line, Replay

from pytest_rollout import Engine, Job, SetupError
from pytest_rollout.engine.clock import Clock


def play(actions, scene=None, fps=10):
    (episode,) = Engine().run([Job(scene or Line(), Replay({0: actions}, fps), 0)])
    return episode.ending, episode.steps


def test_30_fps_holds_for_three_and_a_third_control_steps():
    clock = Clock.of(Line(control_hz=100), 30)
    assert [clock.hold(step) for step in range(6)] == [3, 3, 4, 3, 3, 4]


@given(st.integers(1, 10_000), st.integers(1, 500))
def test_the_clock_never_drifts(hundredths, steps):
    clock = Clock.of(Line(control_hz=100), hundredths / 100)
    holds = [clock.hold(step) for step in range(steps)]
    assert min(holds) >= 1
    assert sum(holds) == math.floor(steps * Fraction(10_000, hundredths))


@pytest.mark.parametrize(
    ("dwell", "fps", "checks"), [(0.4, 5, 2), (0.4, 7, 3), (0.4, 30, 12), (0.28, 25, 7), (0, 10, 1)]
)
def test_dwell_rounds_up_exactly(dwell, fps, checks):
    assert Clock.of(Line(control_hz=100, dwell_seconds=dwell), fps).dwell_checks == checks


@pytest.mark.parametrize("fps", [100.5, 0, -1, math.nan, math.inf])
def test_an_impossible_fps_is_refused(fps):
    with pytest.raises(SetupError, match="at most 100"):
        play([0], Line(control_hz=100), fps)


def test_the_world_takes_the_clocks_steps():
    worlds = []

    class Watched(Line):
        def build(self, slots, device):
            worlds.append(super().build(slots, device))
            return worlds[0]

    assert play([5], Watched(control_hz=100, settle_steps=8), fps=30) == ("timeout", 30)
    assert worlds[0].steps == 8 + 100


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([0], ("success", 2)),
        ([0, 5, 0, 5, 0, 0], ("success", 6)),
        ([5] * 8 + [0], ("success", 10)),
        ([5] * 9 + [0], ("timeout", 10)),
        ([0, 5] * 5, ("timeout", 10)),
        ([5, 500], ("diverged", 2)),
        ([5, math.nan], ("invalid_action", 1)),
        ([1e300], ("invalid_action", 0)),
        ([0, 0, math.nan], ("success", 2)),
    ],
)
def test_endings(actions, expected):
    assert play(actions) == expected


@pytest.mark.parametrize("plan", [[0, 0], [[0, 0]], [[[0]]], [], None, "left", [[0], [0, 0]]])
def test_a_plan_of_the_wrong_shape_is_an_invalid_action(plan):
    class Odd(Replay):
        def plan(self, contexts):
            return [plan]

    (episode,) = Engine().run([Job(Line(), Odd({}), 0)])
    assert (episode.ending, episode.steps) == ("invalid_action", 0)


def test_the_policy_is_asked_only_when_a_queue_is_empty_and_slots_refill_at_once():
    policy = Replay({0: [5] * 8, 1: [0] * 8, 2: [0] * 8, 3: [0] * 8})
    list(Engine(slots=2).run([Job(Line(), policy, seed) for seed in range(4)]))
    assert policy.asked == [(0, 0), (1, 0), (2, 0), (3, 0), (0, 8), (0, 9)]


plans = st.lists(st.sampled_from([0, 0, 5, 7, 7, 500, math.nan]), min_size=1, max_size=8)


@given(st.lists(st.tuples(plans, st.sampled_from([7, 10, 30])), min_size=1), st.integers(2, 6))
def test_an_episode_does_not_depend_on_its_batch_mates(episodes, slots):
    scene = Line(control_hz=100, settle_steps=3, max_seconds=0.6)
    jobs = [Job(scene, Replay({n: plan}, fps), n) for n, (plan, fps) in enumerate(episodes)]
    together = list(Engine(slots=slots).run(jobs))
    for job, episode in zip(jobs, together, strict=True):
        (alone,) = Engine().run([job])
        assert (episode.ending, episode.trajectory) == (alone.ending, alone.trajectory)
        assert np.array_equal(episode.actions, alone.actions)
