"""Hypothesis draws and shrinks the points, and the lab simulates them in batches.

Hypothesis asks about one point at a time. It is seeded, so it can be stopped at the first point
with no outcome, and started again once a batch has given that point and its likely successors.
So what it finds depends neither on the batch size nor on the clock.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from random import Random

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.search.lab import Lab, Trial
from pytest_rollout.search.ranges import Point, Ranges

with needs_extra("search"):
    import hypothesis
    from hypothesis import strategies
    from hypothesis.errors import NoSuchExample


@dataclass(frozen=True)
class Finding:
    failing: Trial | None
    passing: dict[str, Trial]
    """For each factor of the failure, the trial with the nearest value that passes."""
    sample: Trial
    """A trial with no change."""
    already_failing: list[int]
    """Seeds that fail with no change, and so were not searched."""
    tried: int
    """The changes that were drawn, up to the first that failed."""
    impossible: int
    """How many of those gave no possible start."""


def hunt(lab: Lab) -> Finding:
    references = [lab.ranges.reference(seed) for seed in lab.ranges.seeds]
    lab.need(references)
    seeds = [point.seed for point in references if not lab.fails(point)]
    lost = [seed for seed in lab.ranges.seeds if seed not in seeds]
    sample = lab.trials[lab.ranges.reference((lost or seeds)[0])]
    assert sample
    tried = _draw_until_failure(lab, seeds) if seeds else []
    impossible = sum(lab.trials[point] is None for point in tried)
    if tried and lab.fails(tried[-1]):
        point = _walk_in(lab, _shrink(lab, seeds))
        passing = dict(_nearest_passing(lab, point))
        return Finding(lab.trials[point], passing, sample, lost, len(tried), impossible)
    if not lost and 2 * impossible >= len(tried):
        raise SetupError(
            f"Only {len(tried) - impossible} of {len(tried)} changes gave a possible start. In the "
            "others, objects overlap, fall or already solve the task. Narrow the poses' ranges."
        )
    return Finding(sample if lost else None, {}, sample, lost, len(tried), impossible)


def _find(ranges: Ranges, seeds: Sequence[int], fails: Callable[[Point], bool]) -> Point:
    steps = (strategies.integers(-len(axis.below), len(axis.above)) for axis in ranges.axes)
    points = strategies.builds(Point, strategies.sampled_from(seeds), strategies.tuples(*steps))
    # All is given here, so that a project's own Hypothesis profile changes nothing.
    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=ranges.examples + 1,  # Its first is always the reference.
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        verbosity=hypothesis.Verbosity.quiet,
        database=None,
        deadline=None,
    )
    return hypothesis.find(points, fails, settings=settings, random=Random(0))


def _draw_until_failure(lab: Lab, seeds: Sequence[int]) -> list[Point]:
    """Until one fails, Hypothesis draws the same points as when none does."""
    drawn: dict[Point, bool] = {}
    with suppress(NoSuchExample):
        _find(lab.ranges, seeds, lambda point: drawn.setdefault(point, False))
    points = [point for point in drawn if point.changed]
    for index, point in enumerate(points):
        lab.need([point], (points[later] for later in range(index, len(points))))
        if lab.fails(point):
            return points[: index + 1]
    return points


class _Unsimulated(BaseException):
    """Not an Exception, which Hypothesis would take for a failure and shrink."""


class _Referee:
    """Answers one run of Hypothesis. It may shrink a failure, but not trade it for another."""

    def __init__(self, lab: Lab) -> None:
        self.smallest: Point | None = None
        self._lab = lab
        self._failures: set[Point] = set()

    def __call__(self, point: Point) -> bool:
        if self.smallest and not point.is_within(self.smallest):
            return point in self._failures
        if point not in self._lab.trials:
            raise _Unsimulated(point)
        if self._lab.fails(point):
            self.smallest = point
            self._failures.add(point)
        return point in self._failures


def _shrink(lab: Lab, seeds: Sequence[int]) -> Point:
    while True:
        referee = _Referee(lab)
        try:
            return _find(lab.ranges, seeds, referee)
        except _Unsimulated as stop:
            (wanted,) = stop.args
            lab.need([wanted], _likely_after(wanted, referee.smallest or wanted))


def _likely_after(wanted: Point, smallest: Point) -> Iterator[Point]:
    """Shrinking first resets whole factors, and then lowers those that remain."""
    axes = smallest.changed
    if wanted.changed != axes:
        for size in dict.fromkeys([len(axes) - 1, 1, *range(len(axes))]):
            for kept in combinations(axes, size):
                steps = (step * (axis in kept) for axis, step in enumerate(smallest.steps))
                yield Point(smallest.seed, tuple(steps))
    for axis in sorted(axes, key=lambda axis: wanted.steps[axis] == smallest.steps[axis]):
        yield from smallest.line(axis)


def _walk_in(lab: Lab, point: Point) -> Point:
    """Shrinking bisects, and contact is not monotonic, so try every nearer value too."""
    while True:
        nearer = [each for axis in point.changed for each in point.line(axis)]
        for index, candidate in enumerate(nearer):
            lab.need([candidate], nearer[index:])
            if lab.fails(candidate):
                point = candidate
                break
        else:
            return point


def _nearest_passing(lab: Lab, point: Point) -> Iterator[tuple[str, Trial]]:
    for axis in point.changed:
        if trial := next(filter(None, map(lab.trials.get, reversed(point.line(axis)))), None):
            yield lab.ranges.axes[axis].factor.name, trial
