"""Several candidates' outcomes in one JSON file, as lists by candidate and task."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.reading import MAX_BYTES, Reading, check_size
from pytest_rollout.records.run import Run
from pytest_rollout.records.source import Source

MARK = "pytest-rollout.matrix/"


class _Matrix(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    format: Literal["pytest-rollout.matrix/1"]
    outcomes: dict[str, dict[str, list[bool | None]]]
    seeds: dict[str, list[int]] = {}
    blocks: dict[str, list[str]] = {}


def is_matrix(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file():
        return False
    check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
    return MARK.encode() in path.read_bytes()


def read_matrix(path: Path, reading: Reading) -> dict[str, Run]:
    try:
        matrix = _Matrix.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise SetupError(
            f"{path} is not a matrix: {first_complaint(error)}. Under `outcomes`, give each "
            "candidate an object from its tasks to lists of 0s and 1s."
        ) from error
    runs = {}
    for name, tasks in matrix.outcomes.items():
        if unknown := sorted({*matrix.seeds, *matrix.blocks} - tasks.keys()):
            raise SetupError(f"In {path}, {name} has no outcomes for {unknown[0]}. Add them.")
        found = Evaluation(name, Source("JSON matrix", (path,)))
        for task, outcomes in tasks.items():
            labels = {"seed": matrix.seeds.get(task), "block": matrix.blocks.get(task)}
            for kind, each in labels.items():
                if each is not None and len(each) != len(outcomes):
                    raise SetupError(
                        f"In {path}, {name} has {len(outcomes)} outcomes of {task}, which has "
                        f"{len(each)} {kind}s. Give one for each."
                    )
            found.add(task, outcomes, **labels)
        runs[name] = found.as_run(reading)
    return runs
