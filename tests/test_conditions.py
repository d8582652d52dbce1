import json

import pytest
from test_false_greens import assert_invalid

from pytest_rollout import SetupError, Shift
from pytest_rollout.policies.provenance import COURSE_FILE, Provenance

SUITE = """
from pytest_rollout import Shift

@pytest.fixture(scope="session")
def policy():
    return toy.Solver(lambda scene, seed: scene.shift.changed and seed % 2)

@pytest.mark.rollout(seeds=32, conditions={"icy": Shift(friction=0.1)})
def test_reach(episode):
    assert episode.success
"""


def course_provenance(folder, enabled):
    runtime = {"friction_ratio_range": [0.7, 1.3], "mass_ratio_range": [0.8, 1.2]}
    requested = {
        "runtime": {"enabled": enabled, "cam_pos_jitter": 0.02, **runtime},
        "appearance": {"enabled": True, "table_color_jitter": 0.15, "fov_jitter_deg": 0},
    }
    document = {"schema_version": 1, "requested": requested, "attempts": [{"runtime_seed": 7}]}
    (folder / "meta").mkdir()
    (folder / COURSE_FILE).write_text(json.dumps(document))
    return Provenance.of(folder)


@pytest.mark.parametrize(
    ("shift", "randomised", "label"),
    [
        (Shift(), True, "reference"),
        (Shift(friction=(0.7, 1.3)), True, "in-support"),
        (Shift(friction=(0.5, 0.7)), True, "shifted"),
        (Shift(friction=(0.5, 1.5)), True, "shifted"),
        (Shift(friction=(0.3, 0.69)), True, "OOD"),
        (Shift(mass=0.9, camera=(0, 0.02), colour=-0.1), True, "in-support"),
        (Shift(mass=0.9, fov=5), True, "OOD"),
        (Shift(friction=0.8), False, "OOD"),
        (Shift(friction=(0.8, 1.2)), False, "shifted"),
    ],
)
def test_the_label_comes_from_the_training_provenance(tmp_path, shift, randomised, label):
    provenance = course_provenance(tmp_path, randomised)
    assert (provenance.label(shift), provenance.seeds) == (label, [7])


def test_with_no_provenance_a_condition_is_only_shifted(tmp_path):
    assert Provenance.of(tmp_path).label(Shift(friction=0.01)) == "shifted"


@pytest.mark.parametrize(
    "values", [{"friction": 0}, {"mass": (2, 1)}, {"fov": (1, 2)}, {"colour": "red"}, {"camera": 5}]
)
def test_an_impossible_shift_is_refused(values):
    with pytest.raises(SetupError, match="must be a number"):
        Shift(**values)


def test_a_condition_has_the_references_starts_and_gates_of_its_own(project):
    project.suite(SUITE)
    run = project.run("-n", "2", baseline="toy:perfect")
    assert run.code == 11
    gates = {gate["condition"]: (gate["pairs"], gate["broke"]) for gate in run.record["gates"]}
    assert gates == {"reference": (32, 0), "icy": (32, 16)}
    assert len({episode["start"] for episode in run.episodes}) == 32
    assert run.xml.find(".//testcase[@name='test_reach[seed01003-icy-baseline]']") is not None
    run.result.stdout.fnmatch_lines(
        [
            "test_reach (icy) shifted *16/32 50%*",
            "Against the reference, test_reach (icy): broke seeds 1001, 1003*",
            "HOLD: The candidate is shown to be worse than the baseline under icy*",
        ]
    )


def test_a_condition_that_moves_the_starts_is_invalid(project):
    project.suite(
        SUITE
        + """
from dataclasses import dataclass, replace

@dataclass(frozen=True, kw_only=True)
class Moving(toy.Line):
    def shifted(self, shift):
        return replace(self, name="elsewhere")

@pytest.fixture(scope="session")
def scene():
    return Moving()
"""
    )
    assert_invalid(project.run(baseline="toy:half"), "and the reference had different starts")


def test_a_repeat_reports_self_flips_and_adds_no_evidence(project):
    project.suite("""
        from pathlib import Path

        @pytest.fixture(scope="session")
        def policy():
            def misses(scene, seed):
                return seed == 1002 and Path("toy.log").read_text().count("line 1002") > 1
            return toy.Solver(misses)

        @pytest.mark.rollout(seeds=32, min_rate=0.7)
        def test_reach(episode):
            assert episode.success
    """)
    run = project.run("--rollout-repeat", "--rollout-batch=1")
    assert (run.code, len(run.episodes), len(run.record["repeats"])) == (0, 32, 32)
    assert "Repeated 32 seeds: 1 flipped, and 1 took another trajectory." in run.text
    assert "Flipped on its own in test_reach: seed 1002" in run.text
