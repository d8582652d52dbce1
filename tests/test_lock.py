import json
import shutil

import pytest
from test_false_greens import assert_invalid

SUITE = """
LIMIT = 5

@pytest.mark.rollout(seeds=32, min_rate=0.7)
def test_reach(episode):
    assert episode.seconds < LIMIT

def test_ordinary():
    pass
"""
FILE = "eval_suites/test_suite.py"


@pytest.fixture
def locked(project):
    project.suite(SUITE, "eval_suites/test_suite")
    project.pytester.makepyprojecttoml('[tool.pytest]\nrollout_baseline = "toy:half"')
    assert project.rerun("--rollout-write-lock", "eval_suites").code == 0
    return project


def test_the_command_needs_no_policy_and_writes_nothing_of_this_machine(locked):
    path = locked.path / "eval_suites/rollout.lock"
    before = path.read_text()
    path.unlink()
    result = locked.rollout("lock")
    assert result.ret == 0
    assert "Locked 1 task in eval_suites/rollout.lock" in result.stdout.str()
    assert path.read_text() == before
    assert json.loads(before)["tasks"][0]["file"] == "test_suite.py"
    assert str(locked.path) not in before
    assert not (locked.path / "toy.log").exists()


def test_a_part_of_a_suite_cannot_be_locked(locked):
    for arguments in (["eval_suites", "-k", "ordinary"], [FILE]):
        assert locked.rerun("--rollout-write-lock", *arguments).code == 12


def test_policies_and_comments_may_change(locked):
    locked.edit(FILE, "< LIMIT", "<  LIMIT  # Quickly.")
    assert locked.run("-n", "2").code == 0
    assert locked.run(policy="toy:hopeless").code == 11


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ("min_rate=0.7", "min_rate=0.1", "min_rate was 0.7 and is now 0.1"),
        ("min_rate=0.7", "gate=False", "gate was True and is now False"),
        ("LIMIT = 5", "LIMIT = 50", "body was"),
        ("Line()", "Line(dwell_seconds=0.1)", "scene.dwell_seconds was 0.2 and is now 0.1"),
        ("seeds=32", "seeds=50", "seeds is 50, and the plan allows only [32, 64, 128]"),
        ("test_reach", "test_other", "test_other is not in the lock"),
    ],
)
def test_a_departure_is_refused_by_name_before_any_episode(locked, old, new, field):
    locked.edit(FILE, old, new)
    run = locked.run("eval_suites")
    assert_invalid(run, field)
    assert not run.logged("build")


@pytest.mark.parametrize("arguments", [[], ["eval_suites"], [FILE], ["-n", "2"]])
def test_a_deleted_test_is_missed(locked, arguments):
    locked.edit(FILE, "def test_reach", "def reach")
    assert_invalid(locked.run(*arguments), "test_reach is missing")


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--rollout-seeds=30", "seeds is 30"), ("--rollout-baseline=none", "demands a baseline")],
)
def test_less_than_the_lock_runs_and_can_hold_but_not_ship(locked, option, cause):
    run = locked.run(option)
    assert_invalid(run, cause)
    assert len(run.episodes) >= 32
    assert locked.run(option, policy="toy:hopeless").code == 11


def test_more_seeds_are_a_later_look_of_the_locked_plan(locked):
    run = locked.run("--rollout-seeds=64", "-n", "2")
    (task,) = run.record["protocol"]["tasks"]
    assert (run.code, task["seeds"], task["first_look"]) == (0, 64, 32)


def test_tests_elsewhere_are_none_of_the_locks_business(locked):
    locked.pytester.makepyfile(**{"unit/test_unit": "def test_unit(): pass"})
    shutil.copy(locked.path / "eval_suites/rollout.lock", locked.path)
    run = locked.run("unit")
    assert (run.code, run.gate_case) == (0, None)


def test_a_damaged_lock_is_not_ignored(locked):
    (locked.path / "eval_suites/rollout.lock").write_text("<<<<<<< HEAD")
    assert_invalid(locked.run(), "rollout.lock is damaged")


@pytest.mark.parametrize("limit", ["[11]", "LIMIT = 12", "array([13.0])"])
def test_a_limit_is_locked_wherever_it_is_written(project, limit):
    project.suite("""
        import numpy
        MOST = numpy.array([13.0])

        class TestQuick:
            LIMIT = 12

            @pytest.mark.parametrize("most", [11], ids=["quick"])
            @pytest.mark.rollout(min_rate=0.7)
            def test_reach(self, episode, most):
                assert episode.seconds < min(most, self.LIMIT, MOST[0])
    """)
    project.rerun("--rollout-write-lock", ".")
    assert project.run().code == 0
    project.edit("test_suite.py", limit, limit.replace("1", "9"))
    assert_invalid(project.run(), "body was")


def test_locking_leaves_the_last_runs_xml_alone(project):
    project.suite("@pytest.mark.rollout(seeds=2)\ndef test_reach(episode): assert episode.success")
    (project.path / "junit.xml").write_text("<testsuites/>")
    assert project.rollout("lock", "--junitxml=junit.xml").ret == 0
    assert (project.path / "junit.xml").read_text() == "<testsuites/>"
