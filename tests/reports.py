"""Stored runs with all that a report can show."""

import json
from dataclasses import replace

from runs import make_run
from typer.testing import CliRunner

from pytest_rollout.cli import app
from pytest_rollout.records.folder import RunFolder
from pytest_rollout.records.stages import stage_output
from pytest_rollout.report.publish import Outcome

STAGES = ["start", "reached", "grasped", "lifted"]
FAILURES = {"baseline": ("lifted", "dropped"), "candidate": ("reached", "failed grasp")}
WORSE = "+bbbbbbbbbbbb-f+"


def detailed_run(*tasks, names=None, **options):
    """Seed 1000 starts at the lower left, and each later one is a millimetre up and right."""
    renamed = {f"task{number}": name for number, name in enumerate(names or ())}

    def edit(row):
        stage, category = ("lifted", None) if row["success"] else FAILURES[row["arm"]]
        return {
            "task": renamed.get(row["task"], row["task"]),
            "stage": stage,
            "category": category,
            "position": (row["seed"] / 1000, row["seed"] / 1000),
            "trajectory": f"{row['arm']}{row['seed']}",
            "miss": None if row["success"] else "timeout after 1 s",
        }

    run = make_run(*tasks, edit=edit, **options)
    tasks = [
        task.model_copy(update={"name": renamed.get(task.name, task.name), "file": "test_it.py"})
        for task in run.protocol.tasks
    ]
    outputs = {key: text for t in tasks for key, text in stage_output(t.name, STAGES).items()}
    protocol = run.protocol.model_copy(update={"tasks": tasks, "outputs": outputs})
    return replace(run, protocol=protocol)


def store(run, path, tests_exit_code=0):
    """As the end of a pytest run does."""
    folder, outcome = RunFolder(path), Outcome.of(run, tests_exit_code)
    outcome.store(folder)
    folder.release()
    return outcome


def rollout(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def written(*arguments):
    """The paths that `rollout report` wrote to, and its verdict."""
    return json.loads(rollout("report", *arguments, "--json").stdout)
