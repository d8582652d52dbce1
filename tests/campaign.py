"""Breaks real pytest runs at random, resumes them, and checks them against an unbroken run.

Usage: python tests/campaign.py RUNS
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from contextlib import suppress
from pathlib import Path

SUITE = """
import pytest, toy

@pytest.fixture(scope="session", params=["a", "b"])
def scene(request):
    return toy.Line(name=request.param)

@pytest.fixture(scope="session")
def policy():
    # Flawless at first, so that any verdict on a part of the run would be a false SHIP.
    return toy.Solver(lambda scene, seed: seed >= 1024)

@pytest.mark.rollout(seeds=40)
def test_reach(episode):
    assert episode.success
"""
SIGNALS = ("SIGINT", "SIGTERM", "SIGKILL")


class Trial:
    """One folder, in which pytest is run again and again."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "test_suite.py").write_text(SUITE)

    def start(self, workers=0, faults="", **options):
        (self.folder / "toy.log").unlink(missing_ok=True)
        command = [sys.executable, "-m", "pytest", "-p", "xdist", "-p", "rollout", f"-n{workers}"]
        command += ["--rollout-baseline=toy:perfect", "--rollout-out=out", "--rollout-resume"]
        command += ["--rollout-batch=3", "--rollout-timeout=1.5", "--junitxml=junit.xml"]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).resolve().parents[:2])),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "",
            "TOY_FAULTS": faults,
            "TOY_LOG": "toy.log",
        }
        with (self.folder / "output").open("w") as output:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **options,
            )

    def finish(self, *arguments, **options):
        return self.start(*arguments, **options).wait(120)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def result(self):
        record = json.loads((self.folder / "out/run.json").read_text())
        return {key: record[key] for key in ("verdict", "gates", "episodes")}

    @property
    def simulated(self):
        path = self.folder / "toy.log"
        return path.read_text().count("reset") if path.exists() else 0

    @property
    def saved(self):
        """How many episodes a resume has no need to run."""
        keys = set()
        with suppress(FileNotFoundError):
            keys |= {(e["task"], e["arm"], e["seed"]) for e in self.result["episodes"]}
            for line in (self.folder / "out/journal.jsonl").read_text().splitlines():
                with suppress(ValueError):
                    row = json.loads(line)["row"]
                    keys.add((row["task"], row["arm"], row["seed"]))
        return len(keys)

    def assert_not_green(self, code):
        assert code != 0, self.output
        with suppress(FileNotFoundError):
            assert self.result["verdict"] != "SHIP"
        with suppress(FileNotFoundError, ET.ParseError):
            gate = ET.parse(self.folder / "junit.xml").find(".//testcase[@name='gate']/failure")
            assert gate is not None

    def assert_resumes_to(self, clean, workers=0):
        saved = self.saved
        assert self.finish(workers) == 11, self.output
        assert self.simulated == len(clean["episodes"]) - saved
        assert self.result == clean


def break_and_resume(trial, rng, clean):
    workers, seed = rng.randint(1, 3), rng.randrange(1000, 1040)
    kind = rng.choice([*SIGNALS, "timed", "timed", "segfault", "segfault", "hang"])
    workers -= workers == 1 and rng.random() < 0.6  # No xdist at all.
    process = trial.start(workers, "" if kind == "timed" else f"{kind}:{seed}:1")
    if kind == "timed":
        # From the moment that the protocol is frozen, through to the writing of the results.
        while process.poll() is None and not (trial.folder / "out/run.json").exists():
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.6))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, getattr(signal, rng.choice(SIGNALS)))
    code = process.wait(120)
    trial.assert_not_green(code)
    if workers and kind in ("segfault", "hang"):
        assert (code, trial.result) == (11, clean), trial.output
    else:
        trial.assert_resumes_to(clean, rng.choice([0, 0, 0, 2]))
    return kind


def campaign(folder, seeds):
    unbroken = Trial(folder / "clean")
    assert unbroken.finish() == 11
    return Counter(
        break_and_resume(Trial(folder / str(seed)), random.Random(seed), unbroken.result)
        for seed in seeds
    )


if __name__ == "__main__":
    print(campaign(Path(tempfile.mkdtemp()), range(int(sys.argv[1]))))
