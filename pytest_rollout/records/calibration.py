"""How much retrainings of one recipe differ, and where that figure applies. Rates are fractions."""

import csv
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pytest_rollout.errors import SetupError, first_complaint

PUBLISHED = Path(__file__).with_name("published_sigma.csv")
CREDIT = "Measured by ORBIT Research, and published in the README of orbit-eval."


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    format: Literal["pytest-rollout.calibration/1"] = "pytest-rollout.calibration/1"
    name: str
    sigma: float = Field(ge=0, le=1)
    """The retraining noise that gates allow for: the spread, less the floor where that is known."""
    spread: float = Field(ge=0, le=1)
    """The standard deviation of the retrains' rates."""
    spread_interval: tuple[float, float]
    df: int = Field(ge=1)
    floor: float | None = None
    """The spread that the choice of seeds alone would give."""
    spread_includes_floor: bool = True
    """False where the source does not say."""
    episodes: int | None = None
    rates: tuple[float, float] | None = None
    """The lowest and the highest retrain."""
    tasks: tuple[tuple[str, float], ...] = ()
    """Each task's name and its own sigma."""
    suite: str | None = None
    """For a published figure, a word that each task's name or scene must hold."""
    sigma_per_task: float | None = None
    note: str = ""

    @classmethod
    def open(cls, source: str) -> Self:
        """From a file that `rollout calibrate` wrote, or by a published figure's name."""
        if source in published() and not Path(source).is_file():
            return cls(**dict(published()[source]))
        try:
            return cls.model_validate_json(Path(source).read_bytes())
        except OSError as error:
            raise SetupError(
                f"There is no calibration {source}. Make one with `rollout calibrate`, or choose a "
                f"published one: {', '.join(published())}."
            ) from error
        except ValidationError as error:
            raise SetupError(
                f"{source} is not a calibration of this version ({first_complaint(error)}). "
                "Write it again with `rollout calibrate`."
            ) from error

    def write(self, path: Path) -> None:
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(self.model_dump_json(indent=1) + "\n")
        except OSError as error:
            raise SetupError(f"Cannot write {path}: {error.strerror}. Set --out.") from error

    @property
    def sigma_interval(self) -> tuple[float, float]:
        from pytest_rollout.stats.retrain import beyond_floor  # Reading a run needs no SciPy.

        low, high = (beyond_floor(end, self.floor or 0) for end in self.spread_interval)
        return low, high

    def sigma_of(self, task: str) -> float:
        return dict(self.tasks).get(task, self.sigma_per_task or 0.0)


@cache
def published() -> dict[str, Calibration]:
    from pytest_rollout.stats.retrain import beyond_floor, sigma_interval

    figures = {}
    for row in csv.DictReader(PUBLISHED.read_text(encoding="utf-8").splitlines()):
        pp = {key: float(row[key]) / 100 for key in row if key.endswith("_pp") and row[key]}
        spread, df = pp["spread_pp"], int(row["df"])
        figures[row["name"]] = Calibration(
            name=row["name"],
            sigma=float(beyond_floor(spread, pp.get("floor_pp", 0))),
            spread=spread,
            spread_interval=sigma_interval(spread, df),
            df=df,
            floor=pp.get("floor_pp"),
            spread_includes_floor=row["convention"] != "unknown",
            episodes=int(row["episodes"]) if row["episodes"] else None,
            rates=(pp["lowest_pp"], pp["highest_pp"]) if "lowest_pp" in pp else None,
            suite=row["suite"],
            sigma_per_task=pp.get("per_task_pp"),
            note=f"{row['note']} {CREDIT}".strip(),
        )
    return figures
