"""What the user asked for, checked: the options, and each test's marker."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pytest
from pydantic import (
    Field,
    InstanceOf,
    NonNegativeFloat,
    PositiveFloat,
    StrictBool,
    ValidationError,
    field_validator,
)

from pytest_rollout.errors import SetupError, complaint
from pytest_rollout.plugin.options import OPTIONS
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.protocol import FIRST_SEED, MAX_SEEDS, Frozen, Plan
from pytest_rollout.records.release import is_release
from pytest_rollout.records.store import RUN_FILE
from pytest_rollout.records.sweep import FRESH_SEEDS
from pytest_rollout.scenes.shift import Shift

RESERVED = {"reference", "candidate", "baseline", "repeat"}
PATHS = ("policy", "baseline", "dataset", "out", "history", "calibration", "ledger")
HOUSEKEEPING = ("out", "resume", "shard", "video", "ledger", "batch", "timeout")
"""Options that change no episode and no verdict."""
MARKER_PLAN = {"margin", "alpha", "min_effect", "looks"}


class Settings(Frozen):
    policy: str | None = None
    baseline: str | None = None
    dataset: str | None = None
    fps: PositiveFloat | None = None
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] | Literal["2x", "4x"] | None = None
    first_seed: Annotated[int, Field(ge=0, le=FRESH_SEEDS - MAX_SEEDS)] = FIRST_SEED
    batch: Annotated[int, Field(ge=1, le=16_384)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    out: Path | None = None
    resume: bool = False
    repeat: bool = False
    video: Literal["flips", "all", "none"] = "flips"
    ledger: Path | None = None
    history: Path | None = None
    shard: tuple[int, int] | None = None
    timeout: NonNegativeFloat = 600
    baseline_is_a_run: bool = False
    plan: dict[str, Any] = Field(default_factory=dict)
    """The gate's settings, from the configuration file and the command line."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    """Those from the command line, which also beat a marker's."""

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        given = {name: _option(config, name) for name in OPTIONS}
        if str(given["baseline"]).lower() == "none":
            del given["baseline"]
        given = {name: value for name, value in given.items() if value not in (None, "")}
        plan = {name: given.pop(name) for name in Plan.model_fields if name in given}
        if str(plan.get("looks")).isdecimal():
            plan["looks"] = int(plan["looks"])
        baseline = Path(given.get("baseline", "")).expanduser()
        is_file = baseline.suffix == ".json" and not is_release(baseline)
        is_run = is_file or (baseline / RUN_FILE).exists()
        given["baseline_is_a_run"] = "baseline" in given and is_run
        if "calibration" in plan:
            plan["calibration"] = Calibration.open(plan["calibration"]).model_dump(mode="json")
        overrides = {n: v for n, v in plan.items() if config.getoption(f"rollout_{n}") is not None}
        try:
            return cls(**given, plan=plan, overrides=overrides)
        except ValidationError as error:
            raise _explained(error, "--rollout-{} {!r}") from error

    @field_validator("shard", mode="before")
    @classmethod
    def _part_of_total(cls, shard: object) -> object:
        if not isinstance(shard, str):
            return shard
        match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ValueError("write it as I/N, with I from 1 to N")
        return match.groups()

    def plan_for(self, marker: "Marker") -> dict[str, Any]:
        return (
            self.plan | marker.model_dump(include=MARKER_PLAN, exclude_none=True) | self.overrides
        )

    def seeds_for(self, usual: int) -> int:
        if isinstance(self.seeds, str):
            return usual * int(self.seeds.removesuffix("x"))
        return self.seeds or usual


class Marker(Frozen):
    seeds: int = Field(default=32, ge=1, le=MAX_SEEDS, strict=True)
    min_rate: float | None = Field(default=None, gt=0, lt=1, strict=True)
    gate: StrictBool = True
    baseline: StrictBool = True
    margin: float | None = None
    alpha: float | None = None
    min_effect: float | None = None
    looks: int | None = None
    conditions: dict[str, InstanceOf[Shift]] = Field(default_factory=dict)

    @field_validator("conditions")
    @classmethod
    def _names_fit_in_item_ids(cls, conditions: dict[str, Shift]) -> dict[str, Shift]:
        for name in conditions:
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or RESERVED & {*name.split("-")}:
                raise ValueError(f"name it in letters and digits, avoiding {sorted(RESERVED)}")
        return conditions

    @classmethod
    def of(cls, node: pytest.Item) -> Self:
        """Merge a test's markers; the closest wins."""
        given: dict[str, Any] = {}
        # pytest lists a parameter's own marks after its function's.
        own = node.callspec.marks if hasattr(node, "callspec") else []
        for mark in [*(m for m in own if m.name == "rollout"), *node.iter_markers("rollout")]:
            if mark.args:
                raise SetupError(f"{node.name}: name the marker's values, as in rollout(seeds=32).")
            given = {**mark.kwargs, **given}
        try:
            return cls(**given)
        except ValidationError as error:
            accepted = f"The marker takes: {', '.join(cls.model_fields)}."
            raise _explained(error, "rollout({}={!r})", accepted) from error


def typed_options(config: pytest.Config) -> dict[str, Any]:
    """What the command line added to the project's configuration, to run it again by."""
    overridden = dict(text.partition("=")[::2] for text in config.getoption("override_ini") or ())
    typed = {
        name: config.getoption(f"rollout_{name}")
        # A flag takes no value, so its text could not be given again.
        or (kind != "bool" and overridden.get(f"rollout_{name}"))
        for name, (_, kind, _) in OPTIONS.items()
    }
    return {name: value for name, value in typed.items() if value and name not in HOUSEKEEPING}


def _option(config: pytest.Config, name: str) -> Any:
    if (value := config.getoption(f"rollout_{name}")) == "":
        # Most likely an unset variable, and ignoring it could drop a gate.
        raise SetupError(f"--rollout-{name.replace('_', '-')} is empty. Give it a value.")
    if value is not None:
        return value
    try:
        value = config.getini(f"rollout_{name}")
    except (TypeError, ValueError) as error:
        raise SetupError(f"rollout_{name} has the wrong type: {error}") from error
    # A path in a configuration file means the same from any working directory.
    if (
        value
        and name in PATHS
        and (name in ("out", "ledger") or (config.rootpath / value).exists())
    ):
        return str(config.rootpath / value)
    return value


def _explained(error: ValidationError, template: str, remedy: str = "") -> SetupError:
    first = error.errors()[0]
    name = str(first["loc"][0])
    subject = template.format(name.replace("_", "-") if "--" in template else name, first["input"])
    return SetupError(f"{subject} is not valid: {complaint(first['msg'])}. {remedy}")
