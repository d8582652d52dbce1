"""Reading the files of a checkpoint or a dataset, with a remedy for each way they arrive broken."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pytest_rollout.errors import SetupError, first_complaint

Model = TypeVar("Model", bound=BaseModel)
LFS_POINTER = b"version https://git-lfs"


def file_problem(path: Path) -> str | None:
    if not path.is_file():
        return f"{path} is missing. Copy the whole folder again."
    with path.open("rb") as file:
        head = file.read(len(LFS_POINTER))
    if not head:
        return f"{path} is empty. Copy it again, after the trainer has finished writing it."
    if head == LFS_POINTER:
        return f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`."
    return None


def read_json(path: Path, model: type[Model]) -> Model:
    if problem := file_problem(path):
        raise SetupError(problem)
    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise SetupError(f"{path} is damaged ({first_complaint(error)}). Copy it again.") from error
