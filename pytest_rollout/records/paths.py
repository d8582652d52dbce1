"""Paths as people type them, and the project that a result came from."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.records.store import RUN_FILE


def short(path: Path) -> Path:
    """As it would be typed here."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def slug(readable: str, identity: str) -> str:
    """A file name that reads like `readable`, and differs for each `identity`."""
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', readable).strip('-')[-60:]}-{digest}"


def run_folder(given: Path) -> Path:
    """From the folder or its `run.json`. A copy under another name has no states or labels."""
    path = given.expanduser().resolve()
    folder = path.parent if path.name == RUN_FILE else path
    if not (folder / RUN_FILE).is_file():
        raise SetupError(f"{given} has no {RUN_FILE}. Give the folder of a run of pytest.")
    return folder


def project_root(result: Path, files: Collection[str]) -> Path:
    """pytest's root, from which test `files` are named. Results usually lie below it."""
    for folder in (*result.resolve().parents, Path.cwd(), *Path.cwd().parents):
        if all((folder / file).is_file() for file in files):
            return folder
    raise SetupError(f"Cannot find {min(files)}. Run this in the project that has that test.")
