"""What the plugin itself costs pytest, as whole processes."""

import json
from pathlib import Path
from statistics import median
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
        toy = "test_toy.py", "--rollout-policy=toy:perfect"
        ours, peer = map(min, _in_turn(3, toy, ("test_empty.py", "-pno:rollout"), folder))
        record = json.loads(Path(folder, "rollout-results/latest/run.json").read_text())
    assert sum(episode["success"] for episode in record["episodes"]) == number
    return times({"toy episodes": ours}, {"empty tests": peer}, episodes=number)


def unrelated_run(scale):
    with TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text(EMPTY_TESTS.format(1))
        # One lucky run would move the least time by more than the plugin does.
        ours, peer = map(median, _in_turn(scaled(100, scale), (), ("-pno:rollout",), folder))
    added = round(1000 * (ours - peer), 1)
    return times({"with the plugin": ours}, {"without it": peer}, milliseconds_added=added)


def _in_turn(tries, ours, peers, folder):
    """On shared cores, the spread of one side's times can be more than the gap between the two."""
    taken = [[pytest(*side, cwd=folder)[0] for side in (ours, peers)] for _ in range(tries)]
    return zip(*taken, strict=True)
