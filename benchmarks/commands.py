"""Times whole processes, run as a user would run them."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
LONGEST_SECONDS = 1200
NO_OTHER_PLUGINS = " ".join(
    f"-pno:{name}" for name in entry_points(group="pytest11").names - {"rollout", "xdist"}
)
"""They are installed only to test this one."""
SUITE = """
import pytest
import pytest_rollout
{imports}

@pytest.fixture(scope="session")
def scene():
    return {scene}

@pytest.mark.rollout(seeds={seeds}, gate=False)
def test_task(episode):
    assert episode.success
"""


def command(name, *arguments, cwd, codes=(0,)):
    """The seconds that a program of this environment takes, and what it prints."""
    words = [str(word) for word in (Path(sys.executable).with_name(name), *arguments)]
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    # SLURM_JOB_ID turns off the progress bars of LeRobot, and MUJOCO_GL is what our scenes choose.
    headless = {"HF_HUB_OFFLINE": "1", "SLURM_JOB_ID": "0", "MUJOCO_GL": "egl"}
    environment = headless | os.environ | {"PYTHONPATH": paths, "PYTEST_ADDOPTS": NO_OTHER_PLUGINS}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Users' starts are spared the compiling.
    began = time.perf_counter()
    done = subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=LONGEST_SECONDS
    )
    seconds = time.perf_counter() - began
    if done.returncode not in codes:
        said = done.stdout[-3000:] + done.stderr[-3000:]
        raise RuntimeError(f"{' '.join(words)} exited with {done.returncode}:\n{said}")
    return seconds, done.stdout


def pytest(*arguments, cwd):
    return command("pytest", "-q", *arguments, cwd=cwd)


@dataclass(frozen=True)
class Evaluation:
    """One pytest run, as `stopwatch.py` saw it in each of its processes."""

    seconds: float
    to_first_step: float
    steady: float
    """From when the first episodes have been reset until the last test has been reported."""
    working: float
    """In physics steps, rendering and inference."""
    episodes: dict

    @property
    def rate(self):
        return len(self.episodes) / self.steady


def evaluate(scene, policy, seeds, workers=0, imports=""):
    """`scene` is Python source. The peers' videos are optional or nearly free, so we draw none."""
    with TemporaryDirectory() as folder:
        suite = SUITE.format(imports=imports, scene=scene, seeds=seeds)
        Path(folder, "test_suite.py").write_text(suite)
        options = f"--rollout-policy={policy}", "--rollout-device=cpu", "--rollout-video=none"
        began = time.time()
        seconds, _ = pytest("-pbenchmarks.stopwatch", f"-n{workers}", *options, cwd=folder)
        notes = [json.loads(path.read_text()) for path in Path(folder).glob("stopwatch-*.json")]
    episodes = {each["seed"]: each for note in notes for each in note["episodes"]}
    assert len(episodes) == seeds, f"{len(episodes)} of {seeds} episodes were simulated"
    simulating = [note for note in notes if note["episodes"]]
    return Evaluation(
        seconds=seconds,
        to_first_step=min(note["first_step"] for note in simulating) - began,
        steady=max(note["end"] for note in notes) - min(note["began"] for note in simulating),
        working=sum(note["working"] for note in notes),
        episodes=episodes,
    )
