"""The last stage that an episode reached, and the category of its failure."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from flawed import Flawed

from pytest_rollout import CoursePickPlace, Job, PickPlace, Shift
from pytest_rollout.demo.kinematics import reach
from pytest_rollout.demo.scripted import Expert
from pytest_rollout.engine.diagnosis import Diagnosis
from pytest_rollout.records.stages import stages_of
from pytest_rollout.records.store import read_run
from pytest_rollout.scenes.course import YCB
from pytest_rollout.scenes.table_trace import TableTrace

FRUITS = PickPlace(pick=("banana", "lemon", "plum"), max_seconds=5.5)
EXPECTED = {
    "stays": ("no motion", {"start"}),
    "closes on air": ("missed approach", {"start"}),
    "sweeps": ("pushed away", {"start", "approach"}),
    "never closes": ("failed grasp", {"approach"}),
    "opens too soon": ("failed grasp", {"grasp"}),
    "opens in the air": ("dropped", {"lift"}),
    "never opens": ("no release", {"transport"}),
    "sets down beside": ("released outside", {"lift", "transport"}),
    "dips": ("no dwell", {"containment"}),
}
SUITE = """
from dataclasses import dataclass
import pytest
import toy

@dataclass(frozen=True, kw_only=True)
class Own(toy.Line):
    name: str = "own"

# stages

@pytest.fixture(scope="session")
def scene():
    return Own()

@pytest.mark.rollout(seeds=4, gate=False)
def test_reach(episode):
    assert episode.success
"""
STAGES = """Own.stages = {
    "near": lambda trace: trace.states[:, 0] < 6,
    "there": lambda trace: trace.solved,
}"""


@pytest.fixture(scope="module")
def episodes(engine):
    policies = {flaw: Flawed(flaw) for flaw in EXPECTED} | {"expert": Expert(30)}
    names = [(name, seed) for name in policies for seed in (1000, 1001, 1002)]
    played = engine.run([Job(FRUITS, policies[name], seed) for name, seed in names])
    return dict(zip(names, played, strict=True))


@pytest.mark.simulator
@pytest.mark.parametrize("flaw", EXPECTED)
def test_each_scripted_flaw_gets_its_category_on_every_fruit(episodes, flaw):
    found = [Diagnosis(episode) for (name, _), episode in episodes.items() if name == flaw]
    category, stages = EXPECTED[flaw]
    assert [each.category for each in found] == [category] * 3
    assert {each.stage for each in found} <= stages


@pytest.mark.simulator
def test_a_success_has_a_stage_and_a_position_but_no_category(episodes):
    for seed in (1000, 1001, 1002):
        episode = episodes["expert", seed]
        found, scene = Diagnosis(episode), episode.scene
        assert (found.stage, found.category) == ("dwell", None)
        assert found.position == pytest.approx(scene.start(seed)[0][scene.fruit][:2], abs=0.002)


@pytest.mark.simulator
def test_a_divergence_keeps_the_stage_that_it_had_reached(episodes):
    found = Diagnosis(replace(episodes["never opens", 1000], ending="diverged"))
    assert (found.stage, found.category) == ("transport", "diverged")


@pytest.mark.simulator
def test_a_fruit_too_heavy_to_lift_is_a_failed_grasp(engine):
    scene = PickPlace(pick="plum", max_seconds=3.5, shift=Shift(friction=0.25, mass=60))
    (episode,) = engine.run([Job(scene, Expert(), 1000)])
    assert (Diagnosis(episode).stage, Diagnosis(episode).category) == ("grasp", "failed grasp")


def test_the_grippers_position_inverts_the_experts_kinematics():
    points = np.random.default_rng(0).uniform((0.25, -0.3, 0.77), (0.55, 0.3, 1.0), (20, 3))
    states = np.array([[*reach(*point, yaw=0.4), 0.01, 0.02] for point in points])
    trace = TableTrace(PickPlace(), states, np.zeros(20, bool), "timeout", 10)
    assert trace.gripper == pytest.approx(points, abs=1e-6)
    assert trace.opening == pytest.approx(0.03)


def test_the_core_of_a_mesh_runs_along_a_long_fruit_and_is_the_centre_of_a_round_one(tmp_path):
    for name, folder in YCB.items():
        (tmp_path / folder).mkdir()
        size = (0.04, 0.2, 0.035) if name == "banana" else (0.06, 0.055, 0.05)
        trimesh.creation.box(size).export(tmp_path / folder / "textured.obj")
    banana, plum = (CoursePickPlace(meshes=tmp_path, pick=p).fruit_core for p in ("banana", "plum"))
    assert plum == pytest.approx(np.zeros((1, 3)))
    assert banana[:, [0, 2]] == pytest.approx(0)
    assert np.ptp(banana[:, 1]) == pytest.approx(0.2)
    assert np.diff(np.sort(banana[:, 1])).max() < 0.03


def test_declaring_stages_changes_no_result_and_keeps_the_lock_and_the_baseline(project):
    project.suite(SUITE, header="")
    assert project.rerun("--rollout-write-lock", ".").code == 0
    before = project.run(policy="toy:half").episodes
    stored = (project.path / "rollout-results/latest").resolve()
    assert {episode["stage"] for episode in before} == {None}

    project.edit("test_suite.py", "# stages", STAGES)
    run = project.run(policy="toy:half")
    assert run.code == 0
    assert [episode["stage"] for episode in run.episodes] == ["there", "near"] * 2
    assert [episode | {"stage": None} for episode in run.episodes] == before
    protocol = read_run(project.path / "rollout-results/latest").protocol
    assert stages_of(protocol, protocol.tasks[0]) == ("start", "near", "there")
    assert run.xml.find(".//property[@value='near']").get("name").endswith("]::stage")
    assert project.run(policy="toy:half", baseline=stored).record["problems"] == []


@pytest.mark.parametrize("stages", ['{"near": lambda trace: trace.gripper}', '["near"]'])
def test_a_mistake_in_the_stages_is_a_notice(project, stages):
    project.suite(SUITE.replace("# stages", f"Own.stages = {stages}"), header="")
    run = project.run(policy="toy:half")
    assert run.code == 0
    assert [episode["success"] for episode in run.episodes] == [True, False] * 2
    assert run.text.count("Notice: Episodes of Own have no stage: its rule raised") == 1


def test_any_scene_can_tell_a_divergence_and_a_missed_dwell(project):
    actions = {1000: [0, 5], 1001: [500], 1002: [5], 1003: [0]}
    policy = f"@pytest.fixture\ndef policy():\n    return POLICY\nPOLICY = toy.Replay({actions})"
    project.suite(SUITE.replace("# stages", policy), header="")
    run = project.run(policy=None)
    found = [episode["category"] for episode in run.episodes]
    assert found == ["no dwell", "diverged", None, None]
