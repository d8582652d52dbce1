"""Where an episode failed. It is derived afterwards, and has no say in the outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pytest_rollout.engine.episode import Episode
from pytest_rollout.scenes.base import Scene
from pytest_rollout.scenes.stages import START, Trace, last_stage

POSITION_DECIMALS = 4


def fps_of(episode: Episode) -> float:
    """An episode with no action has one state, for which any rate will do."""
    return round(episode.steps / episode.seconds, 6) if episode.steps else 1


def stage_names(scene: Scene) -> list[str]:
    is_declared = isinstance(scene.stages, Mapping) and scene.stages
    return list(dict.fromkeys([START, *map(str, scene.stages)])) if is_declared else []


@dataclass(frozen=True)
class Diagnosis:
    episode: Episode

    @property
    def stage(self) -> str | None:
        """The last that it reached. None if the scene declares no stages."""
        return last_stage(self.episode.scene.stages, self._trace)

    @property
    def category(self) -> str | None:
        """None if the scene's rule held, or the scene has no rule for this failure."""
        found = None if self.episode.success else self.episode.scene.failure_category(self._trace)
        return str(found) if found else None

    @property
    def position(self) -> tuple[float, float] | None:
        if (position := self.episode.scene.start_position(self._trace)) is None:
            return None
        x, y = (round(float(each), POSITION_DECIMALS) for each in position)
        return x, y

    @cached_property
    def _trace(self) -> Trace:
        episode, scene = self.episode, self.episode.scene
        states, fps = episode.states[1:], fps_of(episode)
        return scene.trace_type(scene, states, episode.solved, episode.ending, fps)
