"""What a policy met in training, and so how far a condition lies from it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from pytest_rollout.policies.files import read_json
from pytest_rollout.scenes.shift import Shift, Span

Support = Literal["reference", "in-support", "shifted", "OOD"]
OWN_FILE = "meta/provenance.json"
COURSE_FILE = "meta/robo_genesis_domain_randomization.json"


class Provenance(BaseModel, extra="forbid"):
    format: Literal["pytest-rollout.provenance/1"] = "pytest-rollout.provenance/1"
    support: dict[str, Span] = {}
    """The range of each of Shift's factors in training. One that is left out is unknown."""
    seeds: list[int] = []

    @classmethod
    def of(cls, dataset: Path) -> Self:
        if (dataset / OWN_FILE).exists():
            return read_json(dataset / OWN_FILE, cls)
        if (dataset / COURSE_FILE).exists():
            course = read_json(dataset / COURSE_FILE, _Course)
            return cls(support=course.support, seeds=[a.runtime_seed for a in course.attempts])
        return cls()

    def write(self, dataset: Path) -> None:
        (dataset / OWN_FILE).write_text(self.model_dump_json() + "\n")

    def label(self, shift: Shift) -> Support:
        if not shift.changed:
            return "reference"
        spans = [(span, self.support.get(name)) for name, span in shift.changed.items()]
        if any(seen and (high < seen[0] or low > seen[1]) for (low, high), seen in spans):
            return "OOD"
        if all(seen and seen[0] <= low and high <= seen[1] for (low, high), seen in spans):
            return "in-support"
        return "shifted"


class _Runtime(BaseModel):
    enabled: bool
    friction_ratio_range: Span
    mass_ratio_range: Span
    cam_pos_jitter: float


class _Appearance(BaseModel):
    enabled: bool
    table_color_jitter: float
    fov_jitter_deg: float


class _Requested(BaseModel):
    runtime: _Runtime
    appearance: _Appearance


class _Attempt(BaseModel):
    runtime_seed: int


class _Course(BaseModel):
    """What the RoboGenesis-101 recorder writes."""

    schema_version: Literal[1]
    requested: _Requested
    attempts: list[_Attempt]

    @property
    def support(self) -> dict[str, Span]:
        runtime, looks = self.requested.runtime, self.requested.appearance
        # The recorder writes its ranges even where randomisation was off.
        fov, colour = (looks.fov_jitter_deg, looks.table_color_jitter) if looks.enabled else (0, 0)
        return {
            "friction": runtime.friction_ratio_range if runtime.enabled else (1, 1),
            "mass": runtime.mass_ratio_range if runtime.enabled else (1, 1),
            "camera": (0, runtime.cam_pos_jitter if runtime.enabled else 0),
            "fov": (-fov, fov),
            "colour": (-colour, colour),
        }
