"""Kills, crashes, hangs and full disks lose nothing, and never end as SHIP."""

import errno
import shutil

import numpy as np
import pytest
from campaign import SIGNALS, Trial, campaign
from test_false_greens import assert_invalid
from test_plugin import GATED
from toy import Line, perfect

from pytest_rollout import Engine, Job
from pytest_rollout.records.folder import RunFolder


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    trial = Trial(tmp_path_factory.mktemp("clean"))
    trial.finish()
    return trial.result


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)


def test_a_short_fault_campaign(tmp_path):
    assert campaign(tmp_path, range(8)).total() == 8


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_stopped_run_resumes_to_the_same_result(trial, clean, signal):
    trial.assert_not_green(trial.finish(faults=f"{signal}:1020:1"))
    assert 70 <= trial.saved <= 80
    trial.assert_resumes_to(clean)
    with np.load(trial.folder / "out/states.npz") as states:
        assert {episode["trajectory"] for episode in clean["episodes"]} == set(states)


def test_a_torn_line_costs_one_episode_even_if_the_resume_is_killed_too(trial, clean):
    trial.finish(faults="SIGKILL:1010:1")
    saved, journal = trial.saved, trial.folder / "out/journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    assert trial.saved == saved - 1
    trial.finish(faults="SIGKILL:1020:1")
    trial.assert_resumes_to(clean)


def test_a_full_disk_stops_the_run_and_loses_nothing(project, monkeypatch):
    project.suite(GATED)
    expected = project.run().episodes
    append = RunFolder.append

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(RunFolder, "finish", full)
        disk.setattr(
            RunFolder, "append", lambda f, e: (append if e.row["seed"] < 1020 else full)(f, e)
        )
        assert_invalid(project.run("--rollout-batch=1"), "No space left on device")
    run = project.run("--rollout-resume")
    assert (run.code, run.episodes, len(run.logged("reset"))) == (0, expected, 12)


def test_a_resume_refuses_a_suite_whose_code_changed(project):
    project.suite("OFFSET = 1\n" + GATED)
    project.run()
    project.edit("test_suite.py", "OFFSET = 1", "OFFSET = 1  # A comment.")
    assert project.run("--rollout-resume").code == 0
    project.edit("test_suite.py", "OFFSET = 1", "OFFSET = 2")
    run = project.run("--rollout-resume")
    assert (run.code, "source was" in run.text) == (12, True)


def test_two_runs_cannot_write_to_one_folder(project):
    project.suite(GATED)
    project.run("--rollout-out=old")
    for name, options in (("new", []), ("old", ["--rollout-resume"])):
        held = RunFolder(project.path / name)
        run = project.run(f"--rollout-out={name}", *options)
        held.release()
        assert (run.code, "Another run is writing" in run.text) == (12, True)


@pytest.mark.parametrize("kind", ["segfault", "hang"])
def test_a_worker_is_replaced_once_and_a_second_crash_names_the_seed(trial, clean, kind):
    assert (trial.finish(2, f"{kind}:1013:1"), trial.result) == (11, clean)
    shutil.rmtree(trial.folder / "out")
    assert trial.finish(1, f"{kind}:1017:99") == 12
    assert "test_reach[a-seed01017] crashed or hung its worker, and again" in trial.output
    assert 1017 not in {episode["seed"] for episode in trial.result["episodes"]}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_checkpoint_that_changes_during_the_run_is_invalid(project, workers):
    project.suite(
        GATED + "\n@pytest.fixture\ndef policy():\n    return Restless()\n"
        "class Restless(toy.Solver):\n    has_changed = lambda self: True"
    )
    assert_invalid(project.run("-n", workers), "changed on disk during the run")


def test_a_policy_that_differs_between_workers_is_invalid(project):
    project.suite(
        GATED + "\n@pytest.fixture\ndef policy(worker_id):\n    return toy.Solver(label=worker_id)"
    )
    assert_invalid(project.run("-n", "2"), "differs between workers")


def test_an_automatic_batch_shrinks_when_memory_runs_out():
    class Hungry(Line):
        def build(self, slots, device):
            if slots > 5:
                raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")
            return super().build(slots, device)

    policy, notices = perfect(), []
    jobs = [Job(Hungry(), policy, seed) for seed in range(20)]
    assert sum(episode.success for episode in Engine(on_notice=notices.append).run(jobs)) == 20
    assert notices[-1] == "Memory ran out, so the batch shrank to 5 episodes."
    with pytest.raises(RuntimeError):
        list(Engine(slots=8).run(jobs))


def test_a_diverged_seed_counts_and_the_others_finish(project):
    policy = "toy.Replay({seed: [500 * (seed == 1007)] for seed in range(1000, 1032)})"
    project.suite(f"{GATED}\n@pytest.fixture(scope='session')\ndef policy():\n    return {policy}")
    run = project.run()
    assert "Endings, candidate: 31 success, 1 diverged" in run.text
    assert (run.code, run.record["gates"][0]["episodes"]) == (0, 32)


def test_one_success_short_of_a_floor_is_not_green_anywhere(project):
    project.suite(GATED + "    assert episode.seed >= 1005")
    run = project.run("-n", "2")
    assert (run.code, run.record["verdict"]) == (13, "COLLECT-MORE")
    assert "at 27/32, which needs 28" in run.gate_case.find("failure").get("message")
