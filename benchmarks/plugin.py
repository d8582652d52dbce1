"""What the plugin itself costs pytest, as whole processes."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import SUITE, pytest
from benchmarks.rows import scaled, times

EMPTY_TESTS = """
import pytest

@pytest.mark.parametrize("seed", range({}))
def test_task(seed):
    pass
"""


def toy_episodes(scale):
    number = scaled(10_000, scale)
    with TemporaryDirectory() as folder:
        suite = SUITE.format(imports="import toy", scene="toy.Line()", seeds=number)
        Path(folder, "test_toy.py").write_text(suite)
        Path(folder, "test_empty.py").write_text(EMPTY_TESTS.format(number))
        ours, _ = pytest("test_toy.py", "--rollout-policy=toy:perfect", cwd=folder)
        peer, said = pytest("test_empty.py", "-pno:rollout", cwd=folder)
        record = json.loads(Path(folder, "rollout-results/latest/run.json").read_text())
    assert sum(episode["success"] for episode in record["episodes"]) == number
    assert f"{number} passed" in said
    return times({"toy episodes": ours}, {"empty tests": peer}, episodes=number)


def unrelated_run(scale):
    """The least of many tries, taken in turn, since the difference is far below their spread."""
    with TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text(EMPTY_TESTS.format(1))
        tries = [
            (pytest(cwd=folder)[0], pytest("-pno:rollout", cwd=folder)[0])
            for _ in range(scaled(30, scale))
        ]
    ours, peer = map(min, zip(*tries, strict=True))
    added = round(1000 * (ours - peer), 1)
    return times({"with the plugin": ours}, {"without it": peer}, milliseconds_added=added)
