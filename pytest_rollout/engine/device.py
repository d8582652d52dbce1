"""Where episodes run, and how many at once."""

from importlib.util import find_spec

from pytest_rollout.errors import SetupError

CPU_SLOTS = 16
"""Larger batches are no faster for each episode, and end with more slots idle."""
GPU_SLOTS = 256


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


def default_slots(device: str) -> int:
    return CPU_SLOTS if device == "cpu" else GPU_SLOTS
