"""The numbered checkpoints of one LeRobot training run."""

from collections.abc import Sequence
from pathlib import Path

from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.text import some

MAX_CHECKPOINTS = 1000


def checkpoints_of(run: Path, steps: Sequence[int] = ()) -> dict[int, Path]:
    """Each step's model folder, in order. With no `steps`, all of them."""
    parent = run / "checkpoints" if (run / "checkpoints").is_dir() else run
    found: dict[int, Path] = {}
    for folder in sorted(parent.glob("[0-9]*/")):
        if folder.name.isdecimal() and found.setdefault(int(folder.name), folder) != folder:
            twin = found[int(folder.name)]
            raise SetupError(f"{twin} and {folder} are the same step. Move one of them away.")
    if not found:
        raise SetupError(
            f"{run} has no numbered checkpoint. Give a training run's folder, which holds "
            "checkpoints/STEP/pretrained_model."
        )
    if missing := [str(step) for step in steps if step not in found]:
        known = some([str(step) for step in sorted(found)], most=20)
        raise SetupError(f"{run} has no step {some(missing)}. Give --steps some of: {known}.")
    chosen = sorted(set(steps or found))
    if len(chosen) > MAX_CHECKPOINTS:
        raise SetupError(f"A sweep takes up to {MAX_CHECKPOINTS} checkpoints. Choose with --steps.")
    checkpoints = {step: Checkpoint.find(str(found[step])) for step in chosen}
    refuse(
        "Some checkpoints are not whole. Mend them, or choose others with --steps",
        (problem for each in checkpoints.values() for problem in each.file_problems),
    )
    return {step: Path(checkpoint.name) for step, checkpoint in checkpoints.items()}
