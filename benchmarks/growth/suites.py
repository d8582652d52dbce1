"""pytest, and the commands that start it, on the toy scene: nearly all the cost is the plugin's."""

from benchmarks.commands import command
from benchmarks.growth.case import VERDICTS, Case, on, sizes

SUITE = """
import pytest
import toy

@pytest.fixture(scope="session")
def scene():
    return toy.Line()

@pytest.mark.parametrize("task", range({tasks}))
@pytest.mark.rollout(seeds={seeds}, min_rate=0.8)
def test_task(episode, task):
    assert episode.success
"""
ALONE = "pytest -q --rollout-policy=toy:mostly --junitxml=junit.xml"
PAIRED = f"{ALONE} --rollout-baseline=toy:mostly"
SHARDS = 4


def of_seeds(folder, episodes):
    (folder / "test_it.py").write_text(SUITE.format(tasks=2, seeds=episodes // 4))


def of_tasks(folder, tasks):
    (folder / "test_it.py").write_text(SUITE.format(tasks=tasks, seeds=10))


def after(*lines):
    def write(folder, episodes):
        of_seeds(folder, episodes)
        for line in lines:
            command(*line.split(), cwd=folder, codes=VERDICTS)

    return write


EPISODES, TASKS = sizes(200, 1000), sizes(2, 50)
SHARDED = (f"{PAIRED} --rollout-shard={n + 1}/{SHARDS} --rollout-out=s{n}" for n in range(SHARDS))
CASES = {
    "pytest": Case("episodes", EPISODES, on(of_seeds, PAIRED)),
    "pytest, many tasks": Case("tasks", TASKS, on(of_tasks, PAIRED)),
    "pytest -n 2": Case("episodes", EPISODES, on(of_seeds, f"{PAIRED} -n2")),
    "pytest, early stop": Case(
        "episodes", EPISODES, on(of_seeds, f"{PAIRED} --rollout-stop-early")
    ),
    "pytest, stored baseline": Case(
        "episodes",
        EPISODES,
        on(after(f"{ALONE} --rollout-out=old"), f"{ALONE} --rollout-baseline=old/run.json"),
    ),
    "pytest, resume": Case("episodes", EPISODES, on(after(PAIRED), f"{PAIRED} --rollout-resume")),
    "lock": Case("tasks", TASKS, on(of_tasks, "rollout lock .")),
    "merge": Case("episodes", EPISODES, on(after(*SHARDED), "rollout merge s?")),
}
