import json
import os
import sys
import textwrap
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import pytest

# pytester forgets modules first imported in its runs, and compiled ones cannot load twice.
import pytest_rollout.plugin.controller
import pytest_rollout.plugin.trial_runner  # noqa: F401
from pytest_rollout import Engine, PickPlace, open_policy

REAL_HOME = str(Path.home())
BYSTANDERS = (
    "anyio",
    "hypothesispytest",
    "randomly",
    "html",
    "html_fixtures",
    "metadata",
    "pytest_cov",
)
"""Plugins that are slow to load, or that reorder tests."""
TOY_HEADER = """
import pytest
import toy

@pytest.fixture(scope="session")
def scene():
    return toy.Line()
"""


@dataclass
class Outcome:
    """One real pytest run, as a user and a pipeline see it."""

    result: pytest.RunResult
    folder: Path

    @property
    def code(self):
        return self.result.ret

    @property
    def text(self):
        return self.result.stdout.str() + self.result.stderr.str()

    @property
    def record(self):
        return json.loads((self.folder / "rollout-results/latest/run.json").read_text())

    @property
    def episodes(self):
        return self.record["episodes"]

    @property
    def xml(self):
        return ET.parse(self.folder / "junit.xml").getroot()

    @property
    def gate_case(self):
        return self.xml.find(".//testcase[@classname='rollout'][@name='gate']")

    def logged(self, prefix):
        path = self.folder / "toy.log"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line for line in lines if line.startswith(prefix)]


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.isolated = False
        """Start a new process for each run, which costs seconds."""

    def suite(self, source, name="test_suite", header=TOY_HEADER):
        self.pytester.makepyfile(**{name: header + textwrap.dedent(source)})

    def run(self, *arguments, policy="toy:perfect", baseline=None):
        options = ["-o", f"rollout_policy={policy}"] if policy else []
        options += [f"--rollout-baseline={baseline}"] if baseline else []
        return self.rerun("--junitxml=junit.xml", *options, *arguments)

    def rollout(self, *arguments):
        """Run the `rollout` command."""
        return self.pytester.run(Path(sys.executable).with_name("rollout"), *arguments)

    def edit(self, name, old, new):
        path = self.path / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def rerun(self, *arguments):
        (self.path / "toy.log").unlink(missing_ok=True)
        run = self.pytester.runpytest_subprocess if self.isolated else self.pytester.runpytest
        return Outcome(run(*arguments), self.path)


@pytest.fixture(scope="session")
def engine():
    """Shared, so that tests in this process build each Genesis scene once."""
    engine = Engine("cpu")
    engine.prepare({(PickPlace(), open_policy("demo:idle")): 16})
    return engine


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, Path(__file__).parents[:2])))
    monkeypatch.setenv("TOY_LOG", str(pytester.path / "toy.log"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # Bytecode would hide an edit that is made within the same second.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    addopts = [*(f"-p no:{name}" for name in BYSTANDERS), "-o rollout_video=none"]
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(addopts))
    # pytester moves HOME, which would make Genesis compile its kernels again for every test.
    monkeypatch.setenv("HOME", REAL_HOME)
    return Project(pytester)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
