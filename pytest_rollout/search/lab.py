"""Simulates a search's points a batch at a time, and remembers each outcome."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pytest_rollout.engine.episode import Episode
from pytest_rollout.engine.slot import Job
from pytest_rollout.errors import BadStart, SetupError
from pytest_rollout.policies.base import Policy
from pytest_rollout.scenes.base import Scene
from pytest_rollout.search.changed_scene import changed, was_jolted
from pytest_rollout.search.factors import Change
from pytest_rollout.search.ranges import Point, Ranges


@dataclass(frozen=True)
class Trial:
    change: Change
    episode: Episode
    miss: str | None


@dataclass
class Lab:
    ranges: Ranges
    scene: Scene
    policy: Policy
    slots: int
    simulate: Callable[[Sequence[Job]], Sequence[Episode]]
    judge: Callable[[Episode], str | None]
    """Gives the reason for a miss."""
    trials: dict[Point, Trial | None] = field(default_factory=dict)
    """None for an impossible start, which is neither a failure nor a pass."""

    def __post_init__(self) -> None:
        ends = {a.factor.name: (a.below or a.above)[-1] for a in self.ranges.axes}
        if changed(self.scene, ends).world_key != self.scene.world_key:
            raise SetupError(
                f"Each change would build {type(self.scene).__name__} anew. Give it a `world_key` "
                "that does not depend on its shift."
            )

    def fails(self, point: Point) -> bool:
        trial = self.trials[point]
        return trial is not None and trial.miss is not None

    def need(self, points: Iterable[Point], likely_next: Iterable[Point] = ()) -> None:
        """Have an outcome for `points`. Slots that they leave idle take the likely ones."""
        wave = dict.fromkeys(point for point in points if point not in self.trials)
        for point in likely_next:
            if len(wave) % self.slots == 0:
                break
            if point not in self.trials:
                wave[point] = None
        if wave:
            self._run(list(wave))

    def _run(self, points: list[Point]) -> None:
        changes = [self.ranges.change(point) for point in points]
        jobs = [
            Job(changed(self.scene, change), self.policy, point.seed)
            for point, change in zip(points, changes, strict=True)
        ]
        try:
            episodes = self.simulate(jobs)
        except BadStart:
            # A start that is already solved, or that diverges, stops its whole batch.
            if not any(map(self._moves_objects, points)):
                raise
            if len(points) == 1:
                self.trials[points[0]] = None
            else:
                self._run(points[::2])
                self._run(points[1::2])
            return
        for point, change, episode in zip(points, changes, episodes, strict=True):
            is_possible = self._is_possible(point, episode)
            self.trials[point] = (
                Trial(change, episode, self.judge(episode)) if is_possible else None
            )

    def _moves_objects(self, point: Point) -> bool:
        return any(self.ranges.axes[axis].factor.moves for axis in point.changed)

    def _is_possible(self, point: Point, episode: Episode) -> bool:
        if not self._moves_objects(point):
            return True
        reference = self.trials[self.ranges.reference(point.seed)]
        assert reference
        return not was_jolted(episode, reference.episode)
