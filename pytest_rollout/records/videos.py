"""Where a run keeps its videos."""

import hashlib
import re
from pathlib import Path

VIDEO_FOLDER = "videos"


def video_path(folder: Path, task_label: str, seed: int) -> Path:
    """One clip for each seed of a task, with every arm that ran it."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", task_label).strip("-")[-60:]
    digest = hashlib.sha256(task_label.encode()).hexdigest()[:6]
    return folder / VIDEO_FOLDER / f"{readable}-{digest}-seed{seed}.mp4"
