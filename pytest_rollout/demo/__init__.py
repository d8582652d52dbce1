"""Built-in policies for the pick-and-place scene, named `demo:NAME`."""

from collections.abc import Callable
from pathlib import Path

from pytest_rollout.demo.scripted import Blind, Expert, Idle
from pytest_rollout.errors import SetupError
from pytest_rollout.policies.base import Policy
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.lerobot_policy import LeRobotPolicy

FOLDER = Path(__file__).parent
CHECKPOINTS = ("trained", "early")
SCRIPTED: dict[str, Callable[[float | None], Policy]] = {
    "expert": Expert,
    "blind": Blind,
    "idle": Idle,
}


def demo_policy(name: str, fps: float | None) -> Policy:
    if name in CHECKPOINTS:
        checkpoint = Checkpoint(f"demo:{name}", FOLDER / "checkpoints" / name)
        return LeRobotPolicy(checkpoint, str(FOLDER / "dataset"), fps)
    if name in SCRIPTED:
        return SCRIPTED[name](fps)
    known = ", ".join(f"demo:{known}" for known in (*CHECKPOINTS, *SCRIPTED))
    raise SetupError(f"There is no policy demo:{name}. Choose from: {known}.")
