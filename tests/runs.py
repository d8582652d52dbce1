"""Run records made from strings of outcomes."""

from pytest_rollout.records.protocol import Plan, Protocol, Task
from pytest_rollout.records.run import Episodes, Run

OUTCOMES = {"+": (1, 1), "-": (0, 0), "b": (1, 0), "f": (0, 1)}
"""(baseline, candidate): both succeed, neither does, the seed broke, the seed was fixed."""


def make_run(*tasks, paired=True, min_rate=None, look=1, plan=None, edit=lambda row: {}):
    planned, rows = [], []
    for number, outcomes in enumerate(tasks):
        task = Task(
            name=f"task{number}",
            seeds=len(outcomes),
            first_look=len(outcomes) // look,
            gate=True,
            min_rate=min_rate,
            paired=paired,
            body="",
        )
        planned.append(task)
        for seed, outcome in zip(task.seed_range, outcomes, strict=True):
            for arm in task.arms:
                success = bool(OUTCOMES[outcome][arm == "candidate"])
                row = {
                    "task": task.name,
                    "condition": "reference",
                    "arm": arm,
                    "seed": seed,
                    "variant": None,
                    "success": success,
                    "ending": "success" if success else "timeout",
                    "steps": 1,
                    "start": f"{number}/{seed}",
                    "trajectory": "",
                    "miss": None,
                }
                rows.append(row | edit(row))
    return Run(Protocol(plan=plan or Plan(), tasks=planned), Episodes.of(rows))
