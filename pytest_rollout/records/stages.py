"""The order of each task's stages. It is kept in `Protocol.outputs`, which nothing compares."""

import json
from collections.abc import Sequence

from pytest_rollout.records.protocol import Protocol, Task


def stage_output(task_name: str, stages: Sequence[str]) -> dict[str, str]:
    return {f"stages of {task_name}": json.dumps(list(stages))} if stages else {}


def stages_of(protocol: Protocol, task: Task) -> tuple[str, ...]:
    """From first to last, beginning with "start". Empty if its scene declares none."""
    return tuple(json.loads(protocol.outputs.get(f"stages of {task.name}", "[]")))
