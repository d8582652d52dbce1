"""Hub names, resolved to one commit."""

import re
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError, needs_extra


def is_name(source: str) -> bool:
    """Whether `source` reads as `org/name[@revision]`, and not as a path into a local folder."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*(@\S+)?", source)
    return match is not None and (match[2] is not None or not Path(match[1]).exists())


def download(source: str, kind: str, **patterns: Any) -> tuple[Path, str]:
    """The local copy of the matching files, and the name pinned to the commit they came from."""
    with needs_extra("lerobot"):
        from huggingface_hub import snapshot_download

    name, _, revision = source.partition("@")
    try:
        folder = snapshot_download(name, repo_type=kind, revision=revision or None, **patterns)
    except (OSError, ValueError) as error:
        raise SetupError(
            f"There is no folder {source}, and the Hub gave no {kind} of that name "
            f"({type(error).__name__}). Check the path, or the name and your Hub login."
        ) from error
    return Path(folder), f"{name}@{Path(folder).name}"
