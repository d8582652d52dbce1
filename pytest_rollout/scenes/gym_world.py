"""Environments with Gymnasium's reset and step, one for each slot."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from pytest_rollout.scenes.base import Array, Observation


@dataclass(frozen=True)
class Moment:
    observation: Mapping[str, Array]
    """Under LeRobot's feature names."""
    is_solved: Any = False
    is_over: bool = False
    reward: float = 0.0


class Environment(Protocol):
    def reset(self, seed: int) -> Moment: ...

    def step(self, action: Array) -> Moment: ...


def is_image(value: Array) -> bool:
    return value.ndim == 3 and value.dtype == np.uint8


@dataclass
class Occupant:
    now: Moment
    action: Array | None = None
    rewards: list[float] = field(default_factory=list)


class GymWorld:
    def __init__(self, environments: Sequence[Environment]) -> None:
        self._environments = environments
        self._occupants: dict[int, Occupant] = {}

    def reset(self, slot: int, scene: object, seed: int) -> None:
        self._occupants[slot] = Occupant(self._environments[slot].reset(seed))

    def clear(self, slot: int) -> None:
        self._occupants.pop(slot, None)

    def command(self, slot: int, action: Array) -> None:
        self._occupants[slot].action = action

    def step(self) -> Sequence[int]:
        for slot, occupant in self._occupants.items():
            assert occupant.action is not None
            occupant.now = self._environments[slot].step(occupant.action)
            occupant.rewards.append(occupant.now.reward)
        return [
            slot
            for slot, occupant in self._occupants.items()
            if not all(
                is_image(v) or np.isfinite(v).all() for v in occupant.now.observation.values()
            )
        ]

    def state(self, slot: int) -> Array:
        """Gymnasium hides the state, so the observation stands in, with images as checksums."""
        values = self._occupants[slot].now.observation.values()
        parts = [[zlib.crc32(v.tobytes())] if is_image(v) else v.ravel() for v in values]
        return np.concatenate(parts, dtype=float)

    def observe(self, slot: int) -> Observation:
        # An environment may draw its next observation into the same arrays.
        now = self._occupants[slot].now.observation
        return Observation({key: value.copy() for key, value in now.items()})

    def is_solved(self, slot: int) -> Any:
        return self._occupants[slot].now.is_solved

    def is_over(self, slot: int) -> bool:
        return self._occupants[slot].now.is_over

    def measure(self, slot: int) -> dict[str, float]:
        rewards = self._occupants[slot].rewards
        return {"sum_reward": sum(rewards), "max_reward": max(rewards, default=0.0)}
