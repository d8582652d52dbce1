"""When episodes from different runs may stand together."""

from collections.abc import Iterator
from typing import Any

from pytest_rollout.records.protocol import Plan, Task, differences


def baseline_mismatches(stored: Task, task: Task) -> Iterator[str]:
    """Why `stored` cannot be the baseline of `task`. The policy and the machine may differ."""

    def contract(task: Task) -> dict[str, Any]:
        fps = task.policies.get("candidate", {}).get("fps")
        setting = task.setting.model_dump() if task.setting else {}
        return {**setting, "body": task.body, "policy_fps": fps}

    return differences(contract(stored), contract(task))


def resume_mismatches(stored: Task, task: Task, plan: Plan) -> Iterator[str]:
    """Why `task` cannot continue `stored`. Only the seeds may grow, to the plan's next looks."""

    def identity(task: Task) -> dict[str, Any]:
        fields = task.model_dump(
            exclude={"seeds"} if stored.setting else {"seeds", "setting", "policies"}
        )
        for policy in fields.get("policies", {}).values():
            policy.pop("stored_in", None)
            if "weights" in policy:  # A checkpoint is its files, wherever they are.
                del policy["name"]
        return fields

    yield from differences(identity(stored), identity(task))
    allowed = [seeds for m in plan.multiples if (seeds := stored.first_look * m) >= stored.seeds]
    if task.seeds not in allowed:
        yield f"seeds is {task.seeds}, and the plan allows {' or '.join(map(str, allowed))}"
