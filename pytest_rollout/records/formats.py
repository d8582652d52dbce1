"""Reads a JSON file that names its own format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pytest_rollout.errors import SetupError, first_complaint

Stored = TypeVar("Stored", bound=BaseModel)


def read_stored(
    path: Path, model: type[Stored], remedy: str, read: Callable[[Path], bytes] = Path.read_bytes
) -> Stored:
    """The default of the model's `format` is the one format that this version reads."""
    try:
        document = json.loads(read(path))
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"Cannot read {path}: {error}. {remedy}.") from error
    wanted = model.model_fields["format"].default
    found = document.get("format") if isinstance(document, dict) else None
    if found != wanted:
        raise SetupError(
            f"{path} has the format {found!r}, and this version reads {wanted!r}. {remedy}, or "
            "upgrade pytest-rollout if a newer version wrote it."
        )
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise SetupError(f"{path} is damaged: {first_complaint(error)}. {remedy}.") from error
