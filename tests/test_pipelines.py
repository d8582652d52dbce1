"""Many machines, CI systems and other plugins."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import junitparser
import pytest
from test_false_greens import assert_invalid
from test_gate_commands import rollout
from test_plugin import GATED, THREE_TASKS, WORKERS

from pytest_rollout.engine.device import take_gpu
from pytest_rollout.report import markdown

WITH_ORDINARY = THREE_TASKS + "\ndef test_ordinary(): pass"


def cases(path):
    (suite,) = junitparser.JUnitXml.fromfile(str(path))
    found = [(c.classname, c.name, [(type(r), r.message) for r in c.result]) for c in suite]
    assert suite.tests == len(found)
    return (
        found,
        (suite.failures, suite.errors, suite.skipped),
        {(p.name, p.value) for p in suite.properties()},
    )


@pytest.fixture
def sharded(project):
    project.suite(WITH_ORDINARY)
    for index in (1, 2, 3):
        shard = [f"--rollout-shard={index}/3", f"--rollout-out=s{index}", f"-n{2 * (index == 2)}"]
        run = project.rerun(*shard, "--rollout-policy=toy:half", "--rollout-baseline=toy:mostly")
        assert run.code == 0
        assert f"No verdict: This is shard {index} of 3" in run.text
    return project


def test_merged_shards_are_the_single_run(sharded):
    single = sharded.run(policy="toy:half", baseline="toy:mostly")
    result = rollout("merge", "s3", "s1", "s2", "--out=merged", "--junitxml=merged.xml")
    merged = json.loads((sharded.path / "merged/run.json").read_text())
    assert result.exit_code == single.code == 11
    for key in ("verdict", "exit_code", "gates", "episodes"):
        assert merged[key] == single.record[key]
    assert cases("merged.xml") == cases("junit.xml")
    assert json.loads((sharded.path / "s1/run.json").read_text())["verdict"] is None


def test_a_merge_of_the_wrong_shards_is_invalid(sharded):
    sharded.run("--rollout-shard=3/3", "--rollout-out=foreign", baseline="toy:mostly")
    options = {"policy": "toy:half", "baseline": "toy:mostly"}
    assert (
        sharded.run("--rollout-shard=3/3", "--rollout-out=part", "-k", "not c-", **options).code
        == 12
    )
    sharded.run("--rollout-out=whole", **options)
    shutil.copytree(sharded.path / "s1", sharded.path / "again")
    for folders, cause in {
        (): "Shard 3/3 is missing",
        ("s3", "s3"): "Shard 3/3 is there more than once",
        ("s3", "again"): "Shard 1/3 is there more than once",
        ("foreign",): "is from another run: policies.candidate.name",
        ("part",): "did not finish",
        ("s3", "whole"): "is not a shard",
        ("nowhere",): "Cannot read",
    }.items():
        result = rollout("merge", "s1", "s2", *folders, "--junitxml=merged.xml")
        assert (result.exit_code, cause in result.stdout) == (12, True)
        assert cases("merged.xml")[1] == (1, 0, 0)
    assert rollout("compare", "s1", "s2").exit_code == 12


def test_more_shards_than_seeds_and_a_failing_test(project):
    project.suite(
        GATED.replace("32, min_rate=0.7", "2, min_rate=0.01") + "\ndef test_bad(): assert 0"
    )
    codes = [project.run(f"--rollout-shard={n}/3", f"--rollout-out=s{n}").code for n in (1, 2, 3)]
    result = rollout("merge", "s3", "s2", "s1")
    assert (codes, result.exit_code, "SHIP" in result.stdout) == ([1, 0, 0], 1, True)
    assert_invalid(project.run("--rollout-shard=4/3"), "write it as I/N")


def test_remote_workers_need_no_shared_disk(project, tmp_path):
    project.suite(GATED)
    project.pytester.makepyprojecttoml("[tool.pytest]")
    project.run("--rollout-out=old", policy="toy:half")
    expected = project.run(baseline="old").record
    project.isolated = True
    options = ["-d"]
    with ExitStack() as servers:
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            for file in ("test_suite.py", "pyproject.toml"):
                shutil.copy(project.path / file, tmp_path / name)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
            server = subprocess.Popen(command, cwd=tmp_path / name, stdout=subprocess.PIPE)
            servers.enter_context(server)
            servers.callback(server.kill)
            server.stdout.readline()  # It is listening.
            options += ["--tx", f"socket={address}//chdir={tmp_path / name}"]
        run = project.rerun(*options, "--rollout-policy=toy:perfect", "--rollout-baseline=old")
    assert (run.code, run.episodes) == (0, expected["episodes"])
    assert not list(tmp_path.glob("*/rollout-results"))


@pytest.mark.simulator
@pytest.mark.parametrize(("visible", "taken"), [("", "0120"), ("4,7,5", "4754")])
def test_workers_take_the_gpus_in_turn(monkeypatch, visible, taken):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.setattr("torch.cuda.is_initialized", lambda: False)
    for turn, expected in enumerate(taken):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        take_gpu(turn)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


@WORKERS
def test_any_task_name_survives_the_xml_and_the_summary(project, workers):
    project.suite(
        r"""
        NAMES = ['<b>&"x"</b>', "a]-seed01000[", "``` | *é*", "nul\x00\x1b", "two::parts@x"]

        @pytest.mark.parametrize("name", NAMES)
        @pytest.mark.rollout(seeds=12, min_rate=0.9)
        def test_reach(episode, name):
            assert episode.seed % 2, name
        """
    )
    run = project.run("-n", workers)
    found, counts, _ = cases("junit.xml")
    assert (run.code, len(found), counts) == (11, 61, (1, 0, 30))
    assert len({episode["task"] for episode in run.episodes}) == 5
    assert 'test_reach[<b>&"x"</b>] is shown to be below' in found[-1][2][0][1]
    prose = (
        (project.path / "rollout-results/latest/summary.md").read_text().partition("````text")[0]
    )
    assert prose.startswith("## Rollout: HOLD")
    assert not set(prose) & set("<>`|*@[]")


def test_a_summary_is_one_heading_reasons_and_a_fenced_table():
    text = markdown.summary(["a  1/2"], ["SHIP: Good.", "Very\n# good."])
    assert text == "## Rollout: SHIP\n\n- Good.\n- Very &#35; good.\n\n```text\na  1/2\n```\n"


@WORKERS
def test_other_plugins_change_nothing(project, monkeypatch, workers):
    project.suite(WITH_ORDINARY + "\nimport os\nassert os.environ.get('QD_KERNEL_COVERAGE') != '1'")
    expected = project.run(baseline="toy:half").episodes
    project.isolated = True
    monkeypatch.setenv("PYTEST_ADDOPTS", "")
    others = ["--cov=.", "--timeout=60", "--reruns=2", "--randomly-seed=5", "--html=report.html"]
    run = project.run("-n", workers, *others, baseline="toy:half")
    assert (run.code, run.episodes) == (0, expected)
    assert "seed01039-baseline" in (project.path / "report.html").read_text()


def test_a_timeout_from_another_plugin_is_not_a_miss(project):
    project.suite(GATED + "    import time; time.sleep(5)")
    project.isolated = True
    assert_invalid(project.run("--timeout=1"), "Timeout")
