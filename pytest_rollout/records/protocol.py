"""The definition of a measurement: everything that is fixed before the first episode."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.records.calibration import Calibration

Arm = Literal["candidate", "baseline"]
REFERENCE = "reference"
FIRST_SEED = 1000
MAX_SEEDS = 100_000
MAX_BEST_OF = 10_000


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Plan(Frozen):
    """When the gates look, and what they must see. Rates are fractions."""

    margin: float = Field(default=0.10, ge=0, lt=1)
    alpha: float = Field(default=0.05, ge=0.001, le=0.1)
    min_effect: float | None = Field(default=None, gt=-1, lt=1)
    min_rate: float | None = Field(default=None, gt=0, lt=1)
    """A floor on all tasks together."""
    looks: Literal[1, 3] = 3
    stop_early: bool = False
    best_of: int = Field(default=1, ge=1, le=MAX_BEST_OF)
    """The candidate was picked from this many checkpoints, on these same seeds."""
    calibration: Calibration | None = None
    """With one, the gate judges the training recipe and not the checkpoint."""

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        if isinstance(values.get("calibration"), str):
            values = values | {"calibration": Calibration.open(values["calibration"])}
        try:
            plan = cls(**values)
        except ValidationError as error:
            raise SetupError(
                f"The gate's {first_complaint(error)}. Rates are fractions: 10 pp is 0.1."
            ) from error
        if plan.stop_early and plan.calibration:
            raise SetupError("A recipe is judged at one look, so it cannot stop early. Drop one.")
        return plan

    @property
    def least_difference(self) -> float:
        return -self.margin / 2 if self.min_effect is None else self.min_effect

    @property
    def ship_alpha(self) -> float:
        """Any of the checkpoints could have been the lucky one, so they share alpha."""
        return self.alpha / self.best_of

    @property
    def multiples(self) -> tuple[int, ...]:
        """The seeds at each look, as multiples of the first look's."""
        return (1,) if self.stop_early or self.calibration or self.looks == 1 else (1, 2, 4)


class Setting(Frozen):
    """What a task's fixtures turned out to be. Two policies are compared only in equal settings."""

    simulator: str
    scene: dict[str, Any]
    instruction: str
    observation: dict[str, Any]
    action: list[str]
    timing: dict[str, float]


class Task(Frozen):
    """A test with its parameters, under one condition."""

    name: str
    condition: str = REFERENCE
    file: str = ""
    seeds: int
    first_seed: int = FIRST_SEED
    first_look: int
    """The seeds that the run began with. A resumed run may have more."""
    gate: bool
    min_rate: float | None
    paired: bool
    has_pooled_floor: bool = False
    body: str
    """A hash of the test's body, which is part of the success rule."""
    source: str = ""
    """A hash of the test's whole file. Only a resume and a merge demand that it is the same."""
    setting: Setting | None = None
    """Unknown if no episode of the task was selected."""
    policies: dict[Arm, dict[str, Any]] = {}

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.condition

    def identity(self, with_fixtures: bool = True) -> dict[str, Any]:
        """What must be equal for episodes to be of this very task, on whichever machine."""
        fields = self.model_dump(
            exclude={"file"} if with_fixtures else {"file", "setting", "policies"}
        )
        for policy in fields.get("policies", {}).values():
            policy.pop("stored_in", None)
            if "weights" in policy:  # A checkpoint is its files, wherever they are.
                del policy["name"], policy["dataset"]
        return fields

    @property
    def label(self) -> str:
        return self.name if self.condition == REFERENCE else f"{self.name} ({self.condition})"

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def arms(self) -> tuple[Arm, ...]:
        return ("candidate", "baseline") if self.paired else ("candidate",)

    @property
    def is_gated(self) -> bool:
        return self.gate and (self.paired or self.has_pooled_floor or self.min_rate is not None)

    @property
    def must_always_pass(self) -> bool:
        return self.gate and not self.is_gated


class Protocol(Frozen):
    plan: Plan = Plan()
    tasks: list[Task] = []
    runtime: dict[str, Any] = {}
    """The machine and its libraries. Runs may differ in these and still be compared."""
    outputs: dict[str, str] = {}
    shard: tuple[int, int] | None = None
    """Which of how many parts this run is, counted from 1."""


def is_in_shard(seed: Any, shard: tuple[int, int] | None) -> Any:
    index, total = shard or (1, 1)
    return (seed - FIRST_SEED) % total == index - 1


def differences(before: Any, after: Any, path: str = "") -> Iterator[str]:
    """Name each field in which two JSON values differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            field = f"{path}.{key}" if path else key
            yield from differences(before.get(key), after.get(key), field)
    elif before != after:
        yield f"{path} was {before!r} and is now {after!r}"
