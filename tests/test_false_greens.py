"""Broken or partial runs end as INVALID: never SHIP, and never a bad score for the policy."""

import pytest
from test_plugin import GATED, THREE_TASKS, WORKERS


def assert_invalid(run, cause):
    assert run.code == 12
    assert run.record["verdict"] == "INVALID"
    assert cause in run.gate_case.find("failure").get("message")
    assert cause in run.text


@WORKERS
def test_a_missing_checkpoint_is_one_message_and_no_traceback(project, workers):
    project.suite(THREE_TASKS)
    run = project.run("-n", workers, baseline="./no/such/checkpoint")
    assert_invalid(run, "The checkpoint ./no/such/checkpoint does not exist")
    assert run.text.count("no/such/checkpoint") == 1
    assert "Error" not in run.text
    assert (run.episodes, run.logged("build")) == ([], [])


def test_a_broken_last_task_is_found_before_any_episode(project):
    project.suite(
        THREE_TASKS.replace("name=request.param", "control_hz=5 if request.param == 'c' else 10")
    )
    run = project.run(baseline="toy:half")
    assert_invalid(run, "cannot act at 10 FPS in a scene controlled at 5 Hz")
    assert not run.logged("build")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rollout-policy="], "--rollout-policy is empty"),
        (["--rollout-baseline="], "--rollout-baseline is empty"),
        (["-o", "rollout_policy="], "There is no policy. Give --rollout-policy"),
        (["--rollout-policy=demo:best"], "Choose from: demo:trained"),
        (["--rollout-policy=toy:missing"], "Cannot import toy:missing"),
        (["--rollout-policy=org/name"], "There is no folder org/name"),
        (["--rollout-baseline=gone.json"], "Cannot read gone.json"),
        (["--rollout-batch=0"], "--rollout-batch '0' is not valid"),
        (["--rollout-seeds=many"], "--rollout-seeds 'many' is not valid"),
        (["--rollout-seeds=100001"], "less than or equal to 100000"),
        (["--rollout-device=gpu"], "'auto', 'cpu' or 'cuda'"),
    ],
)
def test_a_bad_option_names_itself(project, arguments, cause):
    project.isolated = "org/name" in cause
    project.suite(GATED)
    assert_invalid(project.run(*arguments), cause)


def test_an_absent_gpu_is_not_replaced_by_the_cpu(project, monkeypatch):
    project.isolated = True
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.suite(GATED)
    assert_invalid(project.run("--rollout-device=cuda"), "finds no CUDA or ROCm GPU")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("min_rate=0.7", "min_rate=70", "rollout(min_rate=70) is not valid"),
        ("min_rate", "minrate", "The marker takes: seeds, min_rate"),
        ("seeds=32", "32", "name the marker's values"),
        ("(episode)", "()", "Give it an `episode` argument"),
        ("assert episode.success", "episode.sucess", "raised AttributeError at test_suite.py:"),
        ("assert episode.success", "pytest.fail('no')", "raised Failed"),
        ("assert episode.success", "pytest.xfail('no')", "raised XFailed"),
        (
            "assert episode.success",
            "episode.seed == 1007 and pytest.skip()",
            "candidate, seed 1007",
        ),
        ("assert episode.success", "episode.seed == 1031 and pytest.exit('', 0)", "seed 1031"),
        ("@pytest.mark", "@pytest.mark.skip\n@pytest.mark", "seeds 1000-1031"),
    ],
)
def test_a_broken_test_is_not_a_miss(project, old, new, cause):
    project.suite(GATED.replace(old, new))
    assert_invalid(project.run(), cause)


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        ("toy.Line(fixed_start=3.0)", "32 episodes but 1 distinct start"),
        ("toy.Line(fixed_start=0.0)", "is solved before the policy acts"),
        ("toy.Line(fixed_start=200.0, settle_steps=2)", "diverged on seed 1000 before the policy"),
        ("toy.Line(name=request.node.name)", "changed from one seed to another"),
        ("'banana'", "The scene fixture gave a str"),
        ("toy.Line(name=5)", "(in the scene, on seed 1000)"),
        ("1 / 0", "raised ZeroDivisionError"),
    ],
)
def test_a_broken_scene_is_not_a_bad_policy(project, scene, cause):
    project.suite(f"{GATED}\n@pytest.fixture\ndef scene(request):\n    return {scene}")
    run = project.run("--rollout-batch=1")
    assert_invalid(run, cause)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("toy.Solver(lambda scene, seed: 1 / (seed - 1009))", "(in solver, on seed 1009)"),
        ("toy.Replay({s: [float('nan')] for s in range(2000)})", "ended as invalid_action"),
        ("toy.Replay({}, fps=None)", "The policy's FPS is unknown"),
    ],
)
def test_a_broken_policy_is_not_a_bad_policy(project, policy, cause):
    project.suite(f"{GATED}\n@pytest.fixture\ndef policy():\n    return {policy}")
    assert_invalid(project.run("--rollout-batch=1"), cause)


@pytest.mark.parametrize(
    ("selection", "missing", "ran"),
    [
        (["-k", "not seed01003"], "test_reach[a], candidate, seed 1003", 234),
        (["-n", "2", "-k", "not c-seed"], "test_reach[c], candidate, seeds 1000-1039", 160),
        (["-k", "nothing"], "test_reach[a], baseline, seeds 1000-1039", 0),
        (["--deselect", "test_suite.py::test_reach[b-"], "test_reach[b], candidate", 160),
        (["test_suite.py::test_reach[a-seed01003]"], "seeds 1000-1002, 1004-1039", 1),
    ],
)
def test_a_selection_runs_but_cannot_ship(project, selection, missing, ran):
    project.suite(THREE_TASKS)
    run = project.run(*selection, baseline="toy:half")
    assert_invalid(run, missing)
    assert len(run.episodes) == len(run.logged("reset")) == ran


def test_stopping_at_the_first_failure_cannot_ship(project):
    project.suite(GATED + "\ndef test_other(): assert False")
    assert_invalid(project.run("-x"), "incomplete")


def test_last_failed_cannot_ship(project):
    project.suite(GATED, "test_one")
    project.suite(GATED.replace("episode.success", "episode.typo"), "test_two")
    project.run()
    project.suite(GATED, "test_two")
    assert project.run("--lf").code == 12


def test_last_failed_cannot_hide_every_gate(project):
    project.suite(GATED, "test_one")
    project.suite("def test_other(): assert False", "test_two")
    project.run()
    project.edit("test_two.py", "False", "True")
    assert_invalid(project.run("--lf"), "--lf left out the gates in test_one.py")


@WORKERS
def test_a_file_that_fails_to_load_cannot_ship(project, workers):
    project.suite(GATED, "test_one")
    project.suite("import missing_module", "test_two")
    run = project.run("-n", workers, "--continue-on-collection-errors")
    assert_invalid(run, "failed to load")


def test_reruns_do_not_raise_the_rate(project):
    project.suite("""
        tried = set()

        @pytest.mark.rollout(seeds=32, min_rate=0.7)
        def test_reach(episode):
            again = episode.seed in tried
            tried.add(episode.seed)
            assert again
    """)
    run = project.run("--reruns=3")
    assert (run.code, sum(episode["success"] for episode in run.episodes)) == (11, 0)


def test_a_crash_leaves_no_stale_xml(project):
    project.isolated = True
    project.suite(GATED)
    assert project.run().code == 0
    project.suite(GATED + "import os; os._exit(3)")
    assert project.run().code == 3
    assert not (project.path / "junit.xml").exists()


@pytest.mark.parametrize("name", ["policy", "baseline"])
def test_an_option_that_the_suite_ignores_is_not_vouched_for(project, name):
    project.suite(f"{GATED}\n@pytest.fixture\ndef {name}():\n    return toy.perfect()")
    assert_invalid(project.run(f"--rollout-{name}=./new"), f"No test uses --rollout-{name} ./new")


def test_a_skipped_file_cannot_ship(project):
    project.suite(GATED, "test_one")
    project.suite("pytest.importorskip('absent')" + GATED, "test_two")
    assert_invalid(project.run(), "All of test_two.py was skipped")


def test_a_parameters_floor_beats_its_functions(project):
    project.suite(
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=pytest.mark.rollout(min_rate=0.99))])"
        + GATED.replace("(episode)", "(episode, n)").replace("0.7", "0.1")
    )
    assert project.run(policy="toy:mostly").code == 11


def test_a_retry_is_not_compared_with_itself_through_latest(project):
    project.suite(GATED.replace(", min_rate=0.7", "").replace("32", "64"))
    project.run()
    assert project.run(policy="toy:half", baseline="rollout-results/latest").code == 11
    assert_invalid(project.run(policy="toy:half", baseline="rollout-results/latest"), "with itself")


def test_a_resume_notices_other_weights_in_your_own_policy(project):
    project.suite(
        GATED + "\n@pytest.fixture\ndef policy():\n    import numpy\n"
        "    weights = numpy.loadtxt('weights.txt', ndmin=1)\n    return lambda seen: weights"
    )
    (project.path / "weights.txt").write_text("0")
    options = ["--rollout-fps=10", "--rollout-resume"]
    assert [project.run(*options).code for _ in range(2)] == [0, 0]
    (project.path / "weights.txt").write_text("5")
    run = project.run(*options)
    assert (run.code, "policies.candidate.state was" in run.text) == (12, True)
