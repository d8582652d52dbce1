"""Where episodes run, and how many at once."""

import os
import platform
import re
import sys
from importlib.metadata import distributions
from importlib.util import find_spec

from pytest_rollout.errors import SetupError
from pytest_rollout.scenes.base import Scene

CPU_SLOTS = 32
MOST_CPU_SLOTS = 128
SLOTS_PER_ROOT = 4.5
"""Each step has a fixed cost, which a larger batch shares out. But its slots wait for the last
timeout, at a third of a busy one's cost. The sum is least near this times √episodes."""
GPU_SLOTS = 256
STEPPED_GPU_SLOTS = 16
LIBRARIES = ("pytest-rollout", "genesis-world", "lerobot", "torch", "numpy")


def choose_device(requested: str, worth_a_gpu: bool = True) -> str:
    """`cpu` or `cuda`, which is also torch's name for ROCm. A named device never falls back."""
    if requested == "cpu" or (requested == "auto" and not worth_a_gpu):
        return "cpu"
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if requested == "auto":
        return "cpu"
    raise SetupError(
        f"The device {requested!r} was asked for, but torch finds no CUDA or ROCm GPU. "
        "Check the driver and the torch build, or use --rollout-device cpu."
    )


def take_gpu(turn: int) -> None:
    """Hide all GPUs but one from torch and Genesis. It works until either has first used one."""
    if not find_spec("torch"):
        return
    import torch

    if (count := torch.cuda.device_count()) > 1 and not torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",") if visible else [str(index) for index in range(count)]
        os.environ["CUDA_VISIBLE_DEVICES"] = names[turn % count]


def is_out_of_memory(error: Exception) -> bool:
    """torch, CUDA and HIP have no exception type in common, but they agree on the words."""
    return bool(re.search("out.?of.?memory", f"{type(error).__name__} {error}", re.IGNORECASE))


def default_slots(scene: Scene, device: str, certain_episodes: int = 0) -> int:
    if not scene.gains_from_batching:
        # Then only inference can gain, and on a CPU that runs row by row.
        return 1 if device == "cpu" else STEPPED_GPU_SLOTS
    if device != "cpu":
        return GPU_SLOTS
    return min(max(CPU_SLOTS, round(SLOTS_PER_ROOT * certain_episodes**0.5)), MOST_CPU_SLOTS)


def describe_runtime(device: str) -> dict[str, str]:
    runtime = {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "device": device,
        "hardware": platform.machine(),
        # Genesis picks one by itself when this is not set.
        "opengl": os.environ.get("PYOPENGL_PLATFORM", "unknown"),
    }
    for name in LIBRARIES:
        runtime[name] = next((found.version for found in distributions(name=name)), "unknown")
    if device != "cpu":
        torch = sys.modules["torch"]
        runtime["hardware"] = torch.cuda.get_device_name()
        runtime["gpu_runtime"] = (
            f"HIP {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
        )
    return runtime
