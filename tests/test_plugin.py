"""The plugin, through real pytest runs on the toy scene."""

import shlex
from collections import Counter
from textwrap import dedent

import numpy as np
import pytest

GATED = """
@pytest.mark.rollout(seeds=32, min_rate=0.7)
def test_reach(episode):
    assert episode.success
"""
THREE_TASKS = """
@pytest.fixture(scope="session", params=["a", "b", "c"])
def scene(request):
    return toy.Line(name=request.param)

@pytest.mark.rollout(seeds=40)
def test_reach(episode):
    assert episode.success
"""
WORKERS = pytest.mark.parametrize("workers", ["0", "2"])


def test_each_seed_is_an_item_and_collecting_builds_nothing(project):
    project.suite(GATED)
    run = project.run("--collect-only", "-q", "--rollout-seeds=2", baseline="toy:half")
    assert run.result.outlines[:4] == [
        "test_suite.py::test_reach[seed01000]",
        "test_suite.py::test_reach[seed01000-baseline]",
        "test_suite.py::test_reach[seed01001]",
        "test_suite.py::test_reach[seed01001-baseline]",
    ]
    assert run.code == 0
    assert not run.logged("build")
    assert not (project.path / "rollout-results").exists()


@WORKERS
def test_a_better_policy_ships(project, workers):
    project.suite(GATED)
    run = project.run("-n", workers, baseline="toy:half")
    assert (run.code, run.record["verdict"], run.record["exit_code"]) == (0, "SHIP", 0)
    run.result.stdout.fnmatch_lines(
        [
            "test_reach *32/32 100% [[]89, 100[]]  16/32 50% [[]34, 66[]]",
            "Endings, baseline: 16 success, 16 timeout",
            "No seed broke.",
            "Fixed in test_reach: seeds 1001, 1003, *(16 in all)",
            "SHIP: The candidate is shown to be no more than 10 pp worse than the baseline: +50.0*",
            "*48 passed, 16 missed*",
        ]
    )
    assert run.gate_case.find("failure") is None
    assert run.xml.find("testsuite").get("tests") == "65"
    with np.load(project.path / "rollout-results/latest/states.npz") as states:
        assert all(len(states[e["trajectory"]]) == e["steps"] + 2 for e in run.episodes)


@WORKERS
def test_a_worse_policy_is_held(project, workers):
    project.suite(GATED.replace(", min_rate=0.7", ""))
    run = project.run("-n", workers, policy="toy:half", baseline="toy:perfect")
    assert (run.code, run.record["verdict"], run.record["exit_code"]) == (11, "HOLD", 11)
    assert run.gate_case.find("failure").get("message").startswith("HOLD: ")
    assert run.xml.find("testsuite").get("failures") == "1"
    assert "Broke in test_reach: seeds 1001, 1003" in run.text


def test_junit_has_each_episodes_properties_where_its_family_allows(project):
    project.suite(GATED)
    strict = project.run(policy="toy:mostly").xml
    assert strict.find(".//testcase/properties") is None
    lifted = {p.get("name"): p.get("value") for p in strict.iterfind("testsuite/properties/*")}
    assert lifted["test_suite::test_reach[seed01000]::ending"] == "timeout"

    run = project.run("-o", "junit_family=xunit1", "-n", "2", policy="toy:mostly")
    case = run.xml.find(".//testcase[@name='test_reach[seed01000]']")
    found = {p.get("name"): p.get("value") for p in case.iter("property")}
    assert found == {key: str(value) for key, value in run.episodes[0].items() if value is not None}
    assert case.find("skipped").get("message") == "timeout after 1 s"


def test_workers_share_the_episodes_and_change_none(project):
    project.suite(THREE_TASKS)
    alone = project.run("--rollout-batch=1", baseline="toy:half").episodes
    run = project.run("-n", "2", "--rollout-batch=4", baseline="toy:half")
    assert run.episodes == alone
    assert set(Counter(run.logged("reset")).values()) == {2}  # once for each arm
    assert len(run.logged("reset")) == 240
    assert len(set(run.logged("build"))) == len(run.logged("build")) == 2


@pytest.mark.parametrize("mode", ["loadfile", "loadgroup"])
def test_other_schedulers_simulate_nothing_twice(project, mode):
    project.suite(THREE_TASKS)
    run = project.run("-n", "2", "--dist", mode, baseline="toy:half")
    assert (run.code, len(run.logged("reset"))) == (0, 240)


def test_a_scene_is_built_once_and_shared_tests_simulate_once(project):
    project.suite(THREE_TASKS.replace('scope="session", ', "") + GATED.replace("reach", "again"))
    run = project.run("--rollout-seeds=32")
    assert (len(run.logged("build")), len(run.logged("reset")), len(run.episodes)) == (1, 96, 192)


def test_the_body_can_reject_a_success_but_not_excuse_a_timeout(project):
    project.suite("""
        @pytest.mark.rollout(seeds=4, gate=False)
        def test_reach(episode):
            assert episode.seed != 1000, "too rough"
    """)
    run = project.run(policy="toy:half")
    assert [(e["ending"], e["success"], e["miss"]) for e in run.episodes[:3]] == [
        ("success", False, "too rough"),
        ("timeout", False, "timeout after 1 s"),
        ("success", True, None),
    ]
    assert (run.code, run.record["verdict"]) == (0, None)
    assert "No verdict: This run has no gate" in run.text
    assert run.gate_case.find("skipped") is not None


def test_a_failed_subtest_is_a_miss(project):
    project.suite("""
        @pytest.mark.rollout(seeds=32, min_rate=0.7)
        def test_reach(episode, subtests):
            for limit in (10, 0, 10):
                with subtests.test(limit=limit):
                    assert episode.seconds < limit
    """)
    run = project.run()
    assert (run.code, sum(e["success"] for e in run.episodes)) == (11, 0)


def test_with_no_gate_every_seed_must_succeed(project):
    project.suite("""
        @pytest.mark.rollout(seeds=4)
        def test_reach(episode):
            pass
    """)
    run = project.run(policy="toy:half")
    assert (run.code, run.record["verdict"]) == (1, None)
    run.result.assert_outcomes(passed=2, failed=2)


@WORKERS
def test_an_ordinary_failure_still_fails_the_run(project, workers):
    project.suite(GATED + "\n@pytest.mark.parametrize('n', range(9))\ndef test_n(n): assert n")
    run = project.run("-n", workers)
    assert (run.code, run.record["verdict"], run.record["exit_code"]) == (1, "SHIP", 1)
    run.result.assert_outcomes(passed=40, failed=1)


def test_fixtures_can_be_overridden_and_parametrized(project):
    project.suite(
        GATED
        + dedent("""
        @pytest.fixture(params=["toy:perfect", "toy:hopeless"])
        def policy(request):
            return request.param

        @pytest.fixture
        def baseline():
            return toy.half()
    """)
    )
    run = project.run(policy=None)
    assert run.code == 11
    assert Counter((e["task"], e["arm"]) for e in run.episodes if e["success"]) == {
        ("test_reach[toy:perfect]", "candidate"): 32,
        ("test_reach[toy:perfect]", "baseline"): 16,
        ("test_reach[toy:hopeless]", "baseline"): 16,
    }


def test_tests_of_one_name_in_two_files_stay_apart(project):
    project.suite(GATED, "test_one")
    project.suite(GATED, "test_two")
    tasks = {episode["task"] for episode in project.run().episodes}
    assert tasks == {"test_one.py::test_reach", "test_two.py::test_reach"}


def test_options_are_also_keys_in_pyproject(project):
    project.suite(GATED)
    project.pytester.makepyprojecttoml("""
        [tool.pytest]
        rollout_policy = "toy:perfect"
        rollout_baseline = "toy:half"
        rollout_seeds = 40
    """)
    assert len(project.run(policy=None).episodes) == 80
    assert len(project.run(policy=None, baseline="none").episodes) == 40


@WORKERS
def test_following_collect_more_ends_as_unresolvable(project, workers):
    project.suite(GATED.replace("0.7", "0.78").replace("32", "20"))
    run = project.run("-n", workers, policy="toy:mostly")
    for simulated in (20, 40):
        assert (run.code, run.record["verdict"]) == (13, "COLLECT-MORE")
        assert f"needs {simulated} more seeds for each task" in run.text
        (command,) = [line for line in run.result.outlines if line.startswith("  pytest ")]
        run = project.rerun(*[a for a in shlex.split(command)[1:] if "basetemp" not in a])
        assert len(run.logged("reset")) == simulated
    assert (run.code, len(run.episodes)) == (14, 80)
    assert run.record["protocol"]["tasks"][0]["first_look"] == 20


@pytest.mark.parametrize(
    ("arguments", "policy", "cause"),
    [
        ([], "toy:half", "policies.candidate.name was 'perfect' and is now 'half'"),
        (["--rollout-seeds=33"], "toy:perfect", "the plan allows 32 or 64 or 128"),
        (["-k", "nothing"], "toy:perfect", "Nothing was resumed"),
    ],
)
def test_a_resume_of_something_else_is_refused_and_loses_nothing(project, arguments, policy, cause):
    project.suite(GATED)
    before = project.run().record
    run = project.run("--rollout-resume", *arguments, policy=policy)
    assert run.code == 12
    assert cause in run.text
    assert run.record == before


def test_an_earlier_run_is_never_overwritten(project):
    project.suite(GATED)
    before = project.run().record
    run = project.run("--rollout-out=rollout-results/latest", policy="toy:half")
    assert (run.code, run.record) == (12, before)
    assert "never overwritten" in run.text
    project.run()
    assert len(list(project.path.glob("rollout-results/2*/run.json"))) == 2


def test_a_stored_baseline_gives_the_live_verdict_without_running(project):
    project.suite(GATED)
    live = project.run(baseline="toy:half").record
    project.run(policy="toy:half")
    run = project.run("-n", "2", baseline="rollout-results/latest/run.json")
    assert len(run.logged("reset")) == 32
    assert (run.episodes, run.record["gates"]) == (live["episodes"], live["gates"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("toy.Line()", "toy.Line(max_seconds=2.0)", "scene.max_seconds was 1.0 and is now 2.0"),
        ("LIMIT = 5", "LIMIT = 9", "body was"),
        ("seeds=32", "seeds=33", "it has 32 of the 33 seeds"),
        ("test_reach", "test_other", "no such task"),
    ],
)
def test_a_stored_baseline_must_be_comparable(project, old, new, cause):
    project.suite("LIMIT = 5\n" + GATED + "    assert episode.seconds < LIMIT")
    project.run("--rollout-out=before")
    project.edit("test_suite.py", old, new)
    run = project.run(baseline="before")
    assert run.code == 12
    assert cause in run.text
    assert not run.logged("build")


def test_a_project_without_rollout_tests_is_left_alone(project):
    project.isolated = True
    project.pytester.makepyfile("""
        import sys

        def test_light():
            assert not {"numpy", "pydantic", "pytest_rollout.plugin.runner"} & {*sys.modules}
    """)
    for workers in ("0", "2"):
        run = project.run("-n", workers, policy=None)
        assert (run.code, run.gate_case) == (0, None)
        assert "= rollout =" not in run.text
    assert not (project.path / "rollout-results").exists()
