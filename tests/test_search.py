import json
import math
from pathlib import Path

import hypothesis
import imageio_ffmpeg
import numpy as np
import pytest
import toy
import typer
from hypothesis import strategies
from pydantic_core import to_jsonable_python
from typer.testing import CliRunner

import pytest_rollout.plugin.trial_runner  # noqa: F401 (pytester would forget it.)
from pytest_rollout import Engine, Job, PickPlace, SetupError, open_policy
from pytest_rollout.cli.save import save as save_command
from pytest_rollout.policies.router import Router
from pytest_rollout.records.release import Route, without_shift
from pytest_rollout.report.search import headline
from pytest_rollout.search.changed_scene import changed
from pytest_rollout.search.hunt import hunt
from pytest_rollout.search.lab import Lab
from pytest_rollout.search.ranges import MOST_STEPS, Axis, Ranges

SLIPS = """
@pytest.fixture(scope="session")
def policy():
    return toy.Solver(lambda scene, seed: scene.shift.friction < 0.58)
"""
SEARCH = """
@pytest.mark.rollout_search(friction=(0.1, 1.5), mass=(0.5, 4))
def test_holds(episode):
    assert episode.success
"""
GATE = """
@pytest.mark.rollout(seeds=32, min_rate=0.7)
def test_reach(episode):
    pass
"""
FRUITS = """
from pytest_rollout import Shift

@pytest.fixture(scope="session", params=["plum", "lemon"])
def scene(request):
    return toy.Line(name=request.param)

def fussy():
    return toy.Solver(lambda scene, seed: (scene.name, seed) == ("lemon", 1003), "fussy")

@pytest.mark.rollout(seeds=64, conditions={"icy": Shift(friction=0.5)})
def test_reach(episode):
    pass
"""


def save(*arguments):
    app = typer.Typer()
    app.command()(save_command)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def as_recorded(scene):
    return without_shift(to_jsonable_python(scene.describe()))


def lab_of(scene, policy, engine, batches=None, **ranges):
    def simulate(jobs):
        (batches if batches is not None else []).append(len(jobs))
        return list(engine.run(jobs))

    def judge(episode):
        return None if episode.success else episode.ending

    return Lab(Ranges.of(ranges), scene, policy, engine.slots or 16, simulate, judge)


def toy_hunt(misses, slots=16, batches=None, **ranges):
    policy = toy.Solver(lambda scene, seed: misses(scene.shift, seed))
    lab = lab_of(toy.Line(), policy, Engine("cpu", slots), batches, **ranges)
    return headline(hunt(lab), lab.ranges)


def test_a_search_finds_the_edge_and_its_case_becomes_a_regression_test(project):
    project.suite(SLIPS + SEARCH)
    found = project.run()
    assert found.code == 1
    assert "Fails at friction 0.55, passes at 0.60." in found.xml.find(".//failure").get("message")
    assert len(found.logged("build")) == 1
    record = json.loads(Path("rollout-results/searches/latest/search.json").read_text())
    assert record["failing"]["ending"] == "timeout"
    assert record["passing"]["friction"]["change"] == {"friction": 0.6}
    assert record["passing"]["friction"]["ending"] == "success"

    folder = found.text.split("rollout save ")[-1].split()[0]
    assert "Saved 1 case in rollout-cases.json" in save(folder).stdout
    assert "Nothing is new" in save(folder).stdout
    replayed = project.run("-k", "saved")
    assert replayed.code == 1
    assert f"test_holds[saved-seed0{record['failing']['seed']}-friction=0.55]" in replayed.text
    assert len(replayed.logged("reset")) == 1

    project.edit("test_suite.py", "< 0.58", "< 0")
    mended = project.run()
    mended.result.assert_outcomes(passed=2)
    assert "changes within friction 0.10 to 1.50, mass 0.5x to 4x." in mended.text


def test_a_search_starts_at_the_first_seed_that_is_given(project):
    project.suite(SLIPS + SEARCH)
    assert "On seed 500" in project.run("--rollout-first-seed=5000").text


def test_a_broken_policy_is_not_passed_over_as_an_impossible_start():
    def simulate(jobs):
        raise SetupError("Its plan has 3 columns.")

    lab = Lab(Ranges.of({"banana_x": (0, 0.1)}), PickPlace(), toy.perfect(), 1, simulate, None)
    with pytest.raises(SetupError, match="3 columns"):
        lab.need([lab.ranges.reference(1000).at(0, 1)])


def test_a_moved_scene_keeps_its_route_in_a_release():
    scenes = {"near": PickPlace(spread=0.01), "far": PickPlace(spread=0.02)}
    routes = [
        Route.model_construct(task=name, candidate=name, scene=as_recorded(scene))
        for name, scene in scenes.items()
    ]
    assert Router(routes).route(changed(scenes["far"], {"banana_x": 0.01})).candidate == "far"


def test_the_body_counts_with_fixtures_made_from_each_episode(project):
    project.suite("""
        @pytest.fixture
        def load(episode):
            return episode.scene.shift.mass

        @pytest.mark.xfail(strict=True)
        @pytest.mark.rollout_search(mass=(1, 10, 0.25))
        def test_light(episode, load):
            assert load < 6.1, "too heavy"
    """)
    outcome = project.run()
    assert outcome.code == 0
    assert "Fails at mass 6.25x, passes at 6x." in outcome.text
    assert ": too heavy." in outcome.text


@pytest.mark.parametrize(
    ("misses", "expected"),
    [
        (lambda s, seed: s.mass > 3.1 and seed == 1005, "Fails at mass 3.2x, passes at 3x."),
        (
            lambda s, seed: s.mass > 2.1 and s.friction < 0.42,
            "Fails at friction 0.40 and mass 2.2x, passes at friction 0.45 or at mass 2x.",
        ),
        # Bisecting alone would stop at 0.30.
        (lambda s, seed: s.friction < 0.32 or s.friction == 0.85, "Fails at friction 0.85, passes"),
        (
            lambda s, seed: seed == 1000 or s.friction < 0.97,
            "Fails at friction 0.95, passes at 1.00",
        ),
        (lambda s, seed: seed == 1002, "Fails with no change at all, on seed 1002."),
        (lambda s, seed: True, "Fails with no change at all, on seeds 1000-1007."),
    ],
)
def test_the_smallest_change_is_found_in_a_few_full_batches(misses, expected):
    ranges, batches = {"friction": (0.1, 1), "mass": (1, 4)}, []
    found = toy_hunt(misses, batches=batches, **ranges)
    assert found.startswith(expected)
    assert len(batches) <= 10


def test_what_is_found_does_not_depend_on_the_batch():
    def chaotic(shift, seed):
        return bool(shift.changed) and hash((seed, shift.mass, shift.friction)) % 5 == 0

    found = {toy_hunt(chaotic, slots, friction=(0.1, 2), mass=(1, 4)) for slots in (1, 5, 64)}
    assert len(found) == 1
    assert found.pop().startswith("Fails at")


@hypothesis.given(strategies.floats(0.01, 10), strategies.floats(0.01, 10))
def test_a_grid_leads_outwards_from_the_reference_to_each_end(one, other):
    hypothesis.assume(not one == other == 1)
    low, high = sorted((one, other))
    axis = Axis.of("friction", (low, high))
    values = [axis.value(step) for step in range(-len(axis.below), len(axis.above) + 1)]
    assert values == sorted(set(values))
    assert (values[0], values[-1]) == (min(low, 1), max(high, 1))
    assert max(len(axis.below), len(axis.above)) <= MOST_STEPS


def test_the_video_shows_the_passing_episode_above_the_failing_one(project):
    project.suite(SLIPS + SEARCH)
    project.edit("test_suite.py", "toy.Line()", "toy.FilmedLine()")
    text = project.run("--rollout-video=flips").text
    frames = imageio_ffmpeg.read_frames(text.split("Video: ")[-1].split()[0])
    width, height = next(frames)["size"]
    last = np.frombuffer(list(frames)[-1], np.uint8).reshape(height, width, 3)
    # A toy panel is as red as the point is far from its goal.
    above, below = last[[height // 4, height * 3 // 4], width // 2, 0]
    assert above < 20 < 80 < below


def test_a_damaged_case_file_is_not_overwritten(project):
    project.suite(SLIPS + SEARCH)
    project.run()
    Path("rollout-cases.json").write_text("<<<<<<< HEAD")
    assert save("rollout-results/searches/latest").exit_code == 12
    assert Path("rollout-cases.json").read_text() == "<<<<<<< HEAD"


def test_a_search_beside_a_gate_changes_no_rate_and_fails_the_run(project):
    project.suite(SLIPS + GATE)
    alone = project.run().record
    project.suite(SLIPS + SEARCH + GATE)
    both = project.run()
    assert both.episodes == alone["episodes"]
    assert both.record["gates"] == alone["gates"]
    assert (alone["exit_code"], both.code) == (0, 1)
    assert len(both.logged("build")) == 1
    spread = project.run("-n", "1")
    assert spread.code == 1
    assert "  Fails at friction 0.55, passes at 0.60." in spread.result.outlines


def test_flipped_seeds_are_saved_for_their_own_task_and_never_counted(project):
    project.suite(FRUITS)
    project.pytester.syspathinsert()
    first = project.run(policy="test_suite:fussy", baseline="toy:perfect")
    assert (first.code, first.record["verdict"]) == (0, "SHIP")
    episodes = first.episodes
    assert "has no seed 103" in save("rollout-results/latest", "--seed=103").stdout
    assert "Saved 2 cases" in save("rollout-results/latest").stdout

    again = project.run(policy="test_suite:fussy", baseline="toy:perfect")
    assert again.code == 1
    assert again.episodes == episodes
    assert {case.get("name") for case in again.xml.iterfind(".//testcase[failure]")} == {
        "test_reach[lemon-saved-seed01003]",
        "test_reach[lemon-saved-seed01003-icy]",
    }
    only_saved = project.run("-k", "saved", baseline="toy:perfect")
    assert only_saved.result.parseoutcomes()["passed"] == 2
    assert only_saved.record["verdict"] == "INVALID"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("test_holds", "test_renamed", "whose test or condition is gone"),
        ("test_suite.py", "test_gone.py", "whose test or condition is gone"),
        ('"seed": 7', '"seed": 7, "start": "0123"', "no longer starts as it did"),
        ('"seed": 7', '"seed": 7, "change": {"mass": -1}', "mass cannot be -1"),
        ("cases/1", "cases/2", "upgrade pytest-rollout"),
        ("}]", "}", "Cannot read"),
    ],
)
def test_a_case_that_cannot_be_replayed_is_invalid(project, old, new, message):
    project.suite(SEARCH)
    cases = [{"test": "test_suite.py::test_holds", "seed": 7}]
    text = json.dumps({"format": "pytest-rollout.cases/1", "cases": cases})
    Path("rollout-cases.json").write_text(text.replace(old, new))
    outcome = project.run("-k", "saved or search")
    assert outcome.code == 12
    assert message in outcome.text


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({}, "from 1 to 12 ranges"),
        ({"fricton": (0.1, 1)}, "It can change friction, mass"),
        ({"friction": 0.5}, "is no range"),
        ({"friction": (1, 0.1)}, "in that order"),
        ({"friction": (math.nan, 1)}, "cannot be nan"),
        ({"banana_x": (-30, 30)}, "from -0.5 to 0.5 metres"),
        ({"mass": (1, 50, 0.01)}, "Give at least 0.55"),
        ({"mass": (1, 2), "examples": 10**6}, "from 1 to 2000 examples"),
    ],
)
def test_bad_ranges_are_refused(ranges, message):
    with pytest.raises(SetupError, match=message):
        Ranges.of(ranges)


@pytest.mark.parametrize(
    ("suite", "arguments", "message"),
    [
        (SEARCH.replace("mass", "weight"), [], "cannot change 'weight'"),
        (SEARCH.replace("mass=(0.5, 4)", "cube_x=(0, 0.1)"), [], "Only a Tabletop"),
        ("@pytest.mark.rollout" + SEARCH, [], "take its `rollout` marker off"),
        ("@pytest.mark.xfail" + SEARCH + "    episode.typo", [], "raised AttributeError"),
        (SEARCH + "    1 / (episode.scene.shift.mass < 2)\n" + GATE, [], "ZeroDivisionError"),
        (SEARCH, ["--rollout-batch=0"], "INVALID"),
        (
            SEARCH + "@pytest.mark.parametrize('policy', ['toy:perfect'])" + GATE,
            ["--rollout-policy=toy:mostly"],
            "Only a search uses --rollout-policy",
        ),
    ],
    ids=range(7),
)
def test_a_broken_search_is_invalid_and_no_finding(project, suite, arguments, message):
    project.suite(suite)
    outcome = project.run(*arguments)
    assert outcome.code == 12
    assert message in outcome.text
    assert "Fails at" not in outcome.text


def test_a_change_moves_exactly_what_it_names():
    scene = PickPlace(pick=("banana", "plum"))
    change = {"banana_x": 0.02, "bowl_yaw_degrees": 90, "camera_z": -0.1, "friction": 0.5}
    moved = changed(scene, change).for_seed(1001)
    assert isinstance(moved, PickPlace)
    assert moved.pick == "plum"
    (before, _), (after, dynamics) = scene.for_seed(1001).start(1001), moved.start(1001)
    offsets = np.subtract(list(after.values()), list(before.values()))
    assert offsets == pytest.approx(np.array([[0.02, 0, 0], [0] * 3, [0] * 3, [0, 0, math.pi / 2]]))
    assert (dynamics.friction, *dynamics.camera_offset) == (0.5, 0, 0, -0.1)
    with pytest.raises(SetupError, match="It has: banana, lemon, plum, bowl"):
        changed(scene, {"apple_x": 0.01})


@pytest.mark.simulator
def test_a_real_failure_and_its_neighbour_repeat_alone(engine):
    scene, policy = PickPlace(max_seconds=6), open_policy("demo:expert")
    lab = lab_of(scene, policy, engine, friction=(0.01, 1, 0.25), seeds=1)
    finding = hunt(lab)
    pair = finding.failing, finding.passing["friction"]
    assert pair[0].change["friction"] < pair[1].change.get("friction", 1)
    again = list(engine.run([Job(changed(scene, trial.change), policy, 1000) for trial in pair]))
    assert [episode.success for episode in again] == [False, True]
    assert [e.trajectory for e in again] == [trial.episode.trajectory for trial in pair]


@pytest.mark.simulator
def test_an_impossible_start_is_no_failure(engine):
    scene = PickPlace(pick="lemon", spread=0, max_seconds=0.5)
    ranges = {"lemon_x": (0, 0.16, 0.02), "lemon_y": (-0.4, 0, 0.02), "seeds": 1}
    lab = lab_of(scene, open_policy("demo:idle"), engine, **ranges)
    start = lab.ranges.reference(1000)
    clear, in_the_rim, in_the_bowl = start.at(0, 1), start.at(0, 5), start.at(0, 8).at(1, -1)
    off_the_table = start.at(1, -20)
    lab.need([start])
    lab.need([clear, in_the_rim, in_the_bowl, off_the_table])
    assert lab.fails(clear)
    assert [lab.trials[p] for p in (in_the_rim, in_the_bowl, off_the_table)] == [None] * 3
