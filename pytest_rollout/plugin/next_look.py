"""The command that adds the seeds of the plan's next look."""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from pytest_rollout.records.run import Run
from pytest_rollout.text import count

REPLACED = ("--rollout-out", "--rollout-seeds")


def next_look(run: Run, folder: Path, arguments: Sequence[str]) -> list[str]:
    gated = [task for task in run.protocol.tasks if task.is_gated]
    if len({task.seeds for task in run.protocol.tasks}) == 1:
        more, total = f"{count(gated[0].seeds, 'more seed')} for each task", f"{2 * gated[0].seeds}"
    else:
        more = f"{sum(task.seeds for task in gated)} more seeds, doubling each task's"
        total = f"{2 * gated[0].seeds // gated[0].first_look}x"
    kept = [
        argument
        for before, argument in pairwise(["", *map(str, arguments)])
        if before not in REPLACED
        and argument.partition("=")[0] not in (*REPLACED, "--rollout-resume")
    ]
    added = [f"--rollout-out={folder}", "--rollout-resume", f"--rollout-seeds={total}"]
    # The next look adds as many episodes as all the earlier ones together.
    minutes = count(max(1, round(run.seconds / 60)), "minute")
    stored = {task.policies.get("baseline", {}).get("stored_in") for task in gated} - {None}
    return [
        *(
            f"The baseline {name} needs those seeds too. If it lacks them, resume it first."
            for name in stored
        ),
        f"The next look needs {more}, and about {minutes}:",
        f"  {shlex.join(['pytest', *kept, *added])}",
    ]
