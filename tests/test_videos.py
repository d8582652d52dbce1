"""Videos of a run, and `rollout replay`. Only the last tests need Genesis."""

import hashlib
import json
import os
import re
import shutil
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
import toy
from typer.testing import CliRunner

from conftest import TOY_HEADER
from pytest_rollout import Engine, Job, PickPlace, Shift
from pytest_rollout.cli import app
from pytest_rollout.demo.scripted import Expert
from pytest_rollout.records.videos import video_path
from pytest_rollout.report.video import FAILED, RUNNING, SUCCEEDED, Quality, Take, draw_clip

HEADER = TOY_HEADER.replace("Line", "FilmedLine")
SUITE = """
@pytest.mark.rollout(seeds=8, min_rate=0.2)
def test_reach(episode):
    assert episode.success
"""
OWN_SCENE = """
from dataclasses import dataclass
import pytest
import toy

@dataclass(frozen=True, kw_only=True)
class Own(toy.FilmedLine):
    name: str = "own"

@pytest.fixture(scope="session")
def scene():
    return Own()
"""
ROW = 144 + 144 // 7


@pytest.fixture
def project(project, monkeypatch):
    # Other tests may turn videos off.
    addopts = re.sub(r"(-o |--)rollout.video=none", "", os.environ["PYTEST_ADDOPTS"])
    monkeypatch.setenv("PYTEST_ADDOPTS", addopts)
    project.suite(SUITE, header=HEADER)
    return project


def decode(path):
    reader = imageio_ffmpeg.read_frames(path)
    meta = next(reader)
    width, height = meta["size"]
    frames = [np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader]
    return meta, np.array(frames, int)


def latest(project):
    return (project.path / "rollout-results/latest").resolve()


def clip(project, seed, task="test_reach"):
    return video_path(latest(project), task, seed)


def drawn(project):
    return sorted(int(path.stem[-4:]) for path in latest(project).glob("videos/*"))


def attachments(xml):
    found = {
        case.get("name"): re.findall(r"\[\[ATTACHMENT\|(.*)]]", case.findtext("system-out", ""))
        for case in xml.iter("testcase")
    }
    return {name: paths for name, paths in found.items() if paths}


def is_colour(pixel, colour):
    return np.abs(pixel - colour).max() < 20


def test_a_flip_shows_both_arms_in_step_after_the_verdict(project):
    run = project.run(policy="toy:half", baseline="toy:mostly")
    assert drawn(project) == [1001, 1003, 1007]  # These broke. 1005 failed in both arms.
    assert run.text.index("Report: ") < run.text.index(" missed in ") < run.text.index("Drawing 3")
    meta, frames = decode(clip(project, 1001))
    assert (meta["codec"], meta["pix_fmt"][:7]) == ("h264", "yuv420p")
    assert (meta["size"], meta["fps"], len(frames)) == ((144, 2 * ROW), 4, 5)
    baseline, candidate = frames[:, :ROW], frames[:, ROW:]
    assert np.abs(baseline[0, 80, 70] - candidate[0, 80, 70]).max() < 10
    assert is_colour(baseline[-1, 80, 70], (0, 0, 0))
    assert is_colour(candidate[-1, 80, 70], (100, 0, 0))
    assert is_colour(baseline[1, 2, 2], SUCCEEDED)
    assert is_colour(candidate[1, 2, 2], RUNNING)
    assert is_colour(candidate[-1, 2, 2], FAILED)
    assert run.logged("hold") == ["hold 0.0 8"] * 3

    relative = str(clip(project, 1001).relative_to(project.path))
    attached = attachments(run.xml)
    assert attached["test_reach[seed01001]"] == [relative]
    assert attached["test_reach[seed01001-baseline]"] == [relative]
    assert len(attached) == 6
    assert clip(project, 1001).name in (latest(project) / "report.html").read_text()
    with np.load(latest(project) / "states.npz") as states:
        for name in (episode["trajectory"] for episode in run.episodes):
            assert hashlib.sha256(states[name].tobytes()).hexdigest().startswith(name)

    without = project.run("--rollout-video=none", policy="toy:half", baseline="toy:mostly")
    assert (without.code, drawn(project), attachments(without.xml)) == (run.code, [], {})


def test_successes_are_drawn_only_when_all_are_asked_for(project):
    assert "video" not in project.run().text.partition("SHIP")[2].replace(project.path.name, "")
    project.run("--rollout-video=all", "-k", "seed01002 or seed01005")
    assert drawn(project) == [1002, 1005]


def test_a_clip_plays_in_real_time_with_a_tail_and_even_sizes(tmp_path):
    scene = toy.FilmedLine(max_seconds=60)
    quick, slow = Engine("cpu").run(
        [Job(scene, toy.perfect(), 1000), Job(scene, toy.hopeless(), 1000)]
    )
    draw_clip(tmp_path / "a.mp4", scene, 1000, [Take.of(quick)], Quality(75, False))
    meta, frames = decode(tmp_path / "a.mp4")
    assert (meta["size"], meta["fps"], len(frames)) == ((76, 86), 10, 1 + quick.steps + 8)
    capped = Quality(72, False, fps=4, most_frames=30)
    draw_clip(tmp_path / "b.mp4", scene, 1000, [Take.of(slow)], capped)
    meta, frames = decode(tmp_path / "b.mp4")
    assert (meta["fps"], len(frames)) == (0.5, 31)


def test_xdist_draws_a_scene_that_only_its_workers_imported(project):
    project.suite(SUITE, header=OWN_SCENE)
    project.isolated = True
    run = project.run("-n1", "--import-mode=importlib", "--junit-prefix=ci", policy="toy:half")
    assert drawn(project) == [1001, 1003, 1005]
    assert len(attachments(run.xml)) == 3


def test_a_stored_baseline_is_drawn_even_when_it_was_latest(project):
    project.run(policy="toy:perfect")
    stored = latest(project)
    project.run(policy="toy:half", baseline="rollout-results/latest")
    assert decode(clip(project, 1001))[0]["size"] == (144, 2 * ROW)
    with np.load(latest(project) / "states.npz") as states:
        assert len(states) == 8 + 4

    (stored / "states.npz").unlink()
    run = project.run(policy="toy:half", baseline=stored)
    assert "seed1001.mp4 (the baseline has no states)" in run.text
    assert decode(clip(project, 1001))[0]["size"] == (144, ROW)


def test_a_resumed_run_keeps_its_whole_clips_and_completes_the_others(project):
    arms = {"policy": "toy:half", "baseline": "toy:perfect"}
    project.run("-k", "seed01001 or (seed01003 and not baseline)", **arms)
    assert decode(clip(project, 1003))[0]["size"] == (144, ROW)
    run = project.run("--rollout-resume", **arms)
    assert run.logged("film") == ["film line 1003", "film line 1005"]
    assert decode(clip(project, 1003))[0]["size"] == (144, 2 * ROW)
    assert "test_reach[seed01001]" in attachments(run.xml)


def test_a_scene_that_cannot_be_drawn_says_so_only_if_asked(project):
    project.suite(SUITE)
    assert "No video" not in project.run(policy="toy:half").text
    assert "No video of test_reach" in project.run("--rollout-video=all").text


@pytest.mark.parametrize("fault", ["no ffmpeg", "ffmpeg fails", "blank", "interrupt"])
def test_a_failure_to_draw_changes_no_verdict(project, monkeypatch, fault):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    if "ffmpeg" in fault:
        exe = shutil.which("false") if fault == "ffmpeg fails" else str(project.path / "missing")
        monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", exe)
    else:
        blank = {"line": np.zeros((72, 72, 3), np.uint8)}
        panels = interrupt if fault == "interrupt" else lambda *arguments: blank
        monkeypatch.setattr(toy.LineFilm, "panels", panels)
    run = project.run(policy="toy:mostly")
    assert (run.code, run.record["verdict"], run.gate_case[0].tag) == (
        0,
        "SHIP",
        "system-out",
    )
    assert "No video, and the verdict stands: " in run.text
    assert (drawn(project), attachments(run.xml)) == ([], {})


def test_replay_draws_any_seed_without_the_policy_and_refuses_another_scene(project):
    guard = """
@pytest.fixture(scope="session")
def policy():
    toy.log("policy loaded")
    return toy.half()
"""
    project.suite(SUITE + guard, header=HEADER)
    project.pytester.makeini("[pytest]\naddopts = --junitxml=junit.xml")
    run = project.run("--rollout-video=none", policy=None)
    xml = ET.tostring(run.xml)
    (project.path / "toy.log").unlink()
    arguments = ["replay", "rollout-results/latest", "--seed", "1002", "--json"]
    result = CliRunner().invoke(app, arguments)
    (video,) = json.loads(result.stdout)["videos"]
    meta, frames = decode(video["path"])
    assert Path(video["path"]) == clip(project, 1002)
    assert (meta["size"][0], meta["fps"], len(frames)) == (360, 10, 11)
    assert (run.logged("policy"), run.logged("reset"), ET.tostring(run.xml)) == ([], [], xml)
    assert clip(project, 1002).name in (latest(project) / "report.html").read_text()

    project.edit("test_suite.py", "FilmedLine()", "FilmedLine(dwell_seconds=0.3)")
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 12
    assert "scene.dwell_seconds was 0.2 and is now 0.3" in json.loads(result.stdout)["reasons"][0]


def test_replay_names_what_the_run_has(project):
    project.run()
    for arguments, remedy in [
        (["--seed", "7"], "The run has no seed 7. Choose from seeds 1000-1007."),
        (["--seed", "1000", "--task", "push"], "Choose from: test_reach."),
    ]:
        result = CliRunner().invoke(app, ["replay", "rollout-results/latest", *arguments])
        assert result.exit_code == 12
        assert remedy in result.stdout
    copy = shutil.copy(latest(project) / "run.json", "baseline.json")
    assert "Give the folder" in CliRunner().invoke(app, ["replay", copy, "--seed=1000"]).stdout


def project_onto(point, eye, target, height, width):
    """The (row, column) of a point, in an upright pinhole camera with a 42 degree field."""
    ahead = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(ahead, (0, 0, 1)) / np.linalg.norm(np.cross(ahead, (0, 0, 1)))
    seen = np.array([np.cross(ahead, right), right, ahead]) @ np.subtract(point, eye)
    return np.array([height, width]) / 2 + seen[:2] / seen[2] * height / 2 / np.tan(np.radians(21))


@pytest.mark.simulator
def test_each_panel_is_its_camera_and_moves(engine, tmp_path):
    seen = {}

    class Watcher(Expert):
        def chunk(self, context):
            if not context.step:
                self.attempt = super().chunk(context)
            seen[context.step] = {
                name: context.observation[f"observation.images.{name}"] for name in names
            }
            return self.attempt[context.step : context.step + 20]

    names = ("world", "wrist")
    scene = PickPlace(camera_size=(144, 256), shadows=False, shift=Shift(camera=0.1))
    (episode,) = engine.run([Job(scene, Watcher(), 1000)])
    assert episode.success
    draw_clip(tmp_path / "a.mp4", scene, 1000, [Take.of(episode)], Quality(144, False, fps=2))
    _, frames = decode(tmp_path / "a.mp4")
    assert len(frames) == 1 + np.ceil((episode.seconds + 0.8) * 2)
    panels = np.split(frames[:, -144:], 3, axis=2)

    # Below its label, each of the first two is what the policy saw at that very time.
    for step, images in seen.items():
        for panel, name in zip(panels, names, strict=False):
            errors = np.abs(panel[:, 20:] - images[name][20:]).mean(axis=(1, 2, 3))
            assert errors.argmin() == step // 5
            assert errors.min() < 3
    red, green, _ = np.moveaxis(panels[2][0], -1, 0)
    bowl = np.argwhere((red > 2.5 * green) & (red > 50)).mean(axis=0)
    x, y, _ = scene.start(1000)[0]["bowl"]
    expected = project_onto((x, y, 0.78), (0.35, -1.0, 1.2), (0.35, 0, 0.8), 144, 256)
    assert bowl == pytest.approx(expected, abs=3)
    for panel in panels:
        changed = np.abs(np.diff(panel[1:10:2], axis=0)).max(axis=3) > 40
        assert changed.mean(axis=(1, 2)).min() > 0.003


@pytest.mark.simulator
def test_the_dwell_and_the_tail_are_the_episodes_own(engine):
    scene = PickPlace(pick="lemon", camera_size=(144, 256), shift=Shift(friction=0.8, mass=2))

    class Holds(Expert):
        """Holds its last action where the expert's episode ends."""

        def chunk(self, context):
            return episode.actions[-1] if context.step else episode.actions

    (episode,) = engine.run([Job(scene, Expert(), 1000)])
    (longer,) = engine.run([Job(replace(scene, dwell_seconds=1.2), Holds(), 1000)])
    film = scene.film(144, shadows=False)
    film.load(scene, 1000)
    assert [film.is_solved(state) for state in episode.states[1:]] == episode.solved.tolist()
    tail = film.hold(episode.states[-1], episode.actions[-1], 80)
    assert longer.steps == episode.steps + 8
    assert tail[-1, :9] == pytest.approx(longer.states[-1, :9], abs=0.002)
    assert tail[-1, 16:19] == pytest.approx(longer.states[-1, 16:19], abs=0.015)
