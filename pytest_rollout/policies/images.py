"""Frames at the size that a policy was trained on."""

import cv2

from pytest_rollout.scenes.base import Array


def shrink(frame: Array, size: tuple[int, int]) -> Array:
    """Resize to (height, width) by area interpolation, as recorders do."""
    if frame.shape[:2] == size:
        return frame
    shrunk: Array = cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA)
    return shrunk
