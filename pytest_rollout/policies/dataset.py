"""What a training dataset's `meta/` says about the policy that learned from it (v2.1 and v3.0)."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, PositiveFloat

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.policies import hub
from pytest_rollout.policies.files import file_problem, read_json
from pytest_rollout.policies.provenance import Provenance


class Feature(BaseModel):
    dtype: str
    shape: tuple[int, ...]
    names: Any = None

    @property
    def size(self) -> tuple[int, ...]:
        """The shape, or an image's (height, width): its channels can come first or last."""
        if self.dtype not in ("image", "video"):
            return self.shape
        return self.shape[:2] if self.shape[-1] <= 4 else self.shape[1:]

    @property
    def element_names(self) -> tuple[str, ...] | None:
        """Datasets write these as a list, or as one list under a key such as "motors"."""
        names = (
            next(iter(self.names.values()), None) if isinstance(self.names, dict) else self.names
        )
        return tuple(names) if isinstance(names, list) and (len(names),) == self.shape else None


class Info(BaseModel):
    codebase_version: str
    fps: PositiveFloat
    features: dict[str, Feature]


@dataclass(frozen=True)
class Dataset:
    name: str
    root: Path
    info: Info
    tasks: list[str]
    provenance: Provenance

    @classmethod
    def open(cls, source: str) -> Self:
        """From a folder, its `meta/`, LeRobot's own cache or the Hub."""
        path = Path(source).expanduser()
        root = path.parent if path.name == "meta" else path
        if not path.exists() and hub.is_name(source):
            root = _lerobot_home() / source
            if not (root / "meta").is_dir():
                root, source = hub.download(source, "dataset", allow_patterns=["meta/*"])
        if not (root / "meta" / "info.json").exists():
            raise SetupError(
                f"The dataset {source} has no meta/info.json. "
                "Give --rollout-dataset the folder that holds meta/, or a Hub name."
            )
        info = read_json(root / "meta" / "info.json", Info)
        return cls(source, root, info, _read_tasks(root / "meta"), Provenance.of(root))

    def is_named(self, repo_id: str, root: str | None) -> bool:
        """A folder does not record its dataset's name, so this goes by the folder's own."""
        if hub.is_name(self.name) and not Path(self.name).exists():
            return self.name.partition("@")[0] == repo_id
        return self.root.resolve().name in (Path(repo_id).name, Path(root or "").name)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.info.codebase_version,
            "fps": self.info.fps,
            "features": {key: list(feature.shape) for key, feature in self.info.features.items()},
            "tasks": self.tasks[:50] or "unknown",
            "support": {key: list(span) for key, span in self.provenance.support.items()}
            or "unknown",
        }


def _read_tasks(meta: Path) -> list[str]:
    path = next(meta.glob("tasks.*"), None)
    if path is None:
        return []
    if problem := file_problem(path):
        raise SetupError(problem)
    try:
        if path.suffix == ".jsonl":
            return [json.loads(line)["task"] for line in path.read_bytes().splitlines() if line]
        with needs_extra("lerobot"):
            from pyarrow import parquet

        # The text is the table's index, which has had several names.
        table = parquet.read_table(path).drop_columns("task_index")
        return [str(task) for task in table.column(0).to_pylist()]
    except (ValueError, LookupError) as error:
        raise SetupError(f"{path} is damaged ({error}). Copy it again.") from error


def _lerobot_home() -> Path:
    with needs_extra("lerobot"):
        from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("HF_LEROBOT_HOME", Path(HF_HOME) / "lerobot")).expanduser()
