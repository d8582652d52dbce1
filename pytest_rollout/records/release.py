"""A release: which candidate serves each task, and the evidence for it. Rates are fractions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pytest_rollout.records.formats import read_stored
from pytest_rollout.records.protocol import Frozen

Strategy = Literal["random", "incumbent", "best_single", "routed", "abstaining", "oracle"]


class Candidate(Frozen):
    source: str | None = None
    """What `--rollout-policy` would take. A relative path starts from the release's folder."""
    identity: dict[str, Any] = Field(default_factory=dict)
    """The hashes and the rate of the policy that was evaluated, as far as its results give them."""


class Route(Frozen):
    task: str
    instruction: str = ""
    scene: dict[str, Any] | None = None
    incumbent: str
    candidate: str
    """The one that serves the task."""
    leader: str
    """The one with the highest rate, whether or not its lead is significant."""
    successes: dict[str, int]
    episodes: dict[str, int]
    advantage: float
    """The leader's, over the incumbent."""
    p_value: float
    paired: bool
    blocks: dict[str, float] = Field(default_factory=dict)
    """The leader's advantage in each block."""
    seeds: tuple[int, int] | None = None
    """The lowest and the highest seed that had a say."""

    @property
    def switches(self) -> bool:
        return self.candidate != self.incumbent

    @property
    def reversals(self) -> list[str]:
        """The blocks in which the incumbent beat the candidate that replaces it."""
        return [block for block, lead in self.blocks.items() if lead < 0 and self.switches]


class HeldOut(Frozen):
    """How a way of choosing fared on episodes that had no say in the choice."""

    rate: float
    gain: float
    """Over the incumbent, with all tasks weighing the same."""
    interval: tuple[float, float]
    damaged_tasks: float
    """The mean number that were well below their incumbent."""
    worst_task: str
    worst_change: float


class Target(Frozen):
    advantage: float
    episodes: int
    """Of each candidate on each task."""
    extra_episodes: int
    """In all, beyond those already run."""


class Budget(Frozen):
    candidates: int
    tasks: int
    episodes: int
    discordance: float
    alpha: float
    threshold: float | None
    """The least observed advantage that switches a task. None if none can."""
    detectable: float | None
    """The true advantage that switches a task four times in five."""
    false_switches: float
    """At most so many are expected among equal candidates."""
    targets: list[Target]


class Release(Frozen):
    format: Literal["pytest-rollout.release/1"] = "pytest-rollout.release/1"
    created: str
    version: str
    inputs: list[dict[str, str]]
    candidates: dict[str, Candidate]
    routes: list[Route] = Field(min_length=1)
    held_out: dict[Strategy, HeldOut]
    splits: int
    optimistic_gain: float
    """Measured on the episodes that chose the routes."""
    budget: Budget
    notices: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _routes_name_candidates(self) -> Self:
        if unknown := {route.candidate for route in self.routes} - self.candidates.keys():
            raise ValueError(f"a route names {min(unknown)}, which is not among its candidates")
        return self

    @property
    def serving(self) -> dict[str, Candidate]:
        """The candidates that have a task."""
        return {route.candidate: self.candidates[route.candidate] for route in self.routes}

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_stored(path, cls, "Give a file that `rollout route build` wrote")


def without_shift(scene: Mapping[str, Any]) -> dict[str, Any]:
    """A robot does not know which shift it is under, so that never decides a route."""
    return {field: value for field, value in scene.items() if field != "shift"}


def is_release(path: Path) -> bool:
    """From its first bytes, since the other JSON files that name a policy can be large."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"pytest-rollout.release/' in file.read(200)
