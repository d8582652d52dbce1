"""What a training dataset's `meta/` says about the policy that learned from it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, PositiveFloat

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.policies import hub
from pytest_rollout.policies.files import read_json


class Feature(BaseModel):
    dtype: str
    shape: tuple[int, ...]
    names: Any = None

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

    @classmethod
    def open(cls, source: str) -> Self:
        """From a folder, its `meta/`, LeRobot's own cache or the Hub."""
        path = Path(source).expanduser()
        for root in (path, path.parent if path.name == "meta" else path, _lerobot_home() / source):
            if (root / "meta" / "info.json").exists():
                break
        else:
            if path.exists() or not hub.is_name(source):
                raise SetupError(
                    f"The dataset {source} has no meta/info.json. "
                    "Give --rollout-dataset the folder that holds meta/, or a Hub name."
                )
            root, source = hub.download(source, "dataset", allow_patterns=["meta/*"])
        return cls(source, root, read_json(root / "meta" / "info.json", Info))


def _lerobot_home() -> Path:
    with needs_extra("lerobot"):
        from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("HF_LEROBOT_HOME", Path(HF_HOME) / "lerobot")).expanduser()
