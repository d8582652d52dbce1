"""Calibrations, as people read them."""

from collections.abc import Iterator, Sequence

from pytest_rollout.records.calibration import CREDIT, Calibration
from pytest_rollout.stats.retrain import detectable_effect, t_constant
from pytest_rollout.text import percent, points, some, table


def calibration_lines(calibration: Calibration) -> Iterator[str]:
    c = calibration
    low, high = map(points, c.sigma_interval)
    yield f"{c.name}: sigma is {points(c.sigma)} (95% interval {low} to {high}, {c.df} df)."
    floor = "is unknown, so none is subtracted" if c.floor is None else f"is {points(c.floor)}"
    yield f"The retrains' rates spread by {points(c.spread)}, and the sampling floor {floor}."
    if c.spread:
        effect = points(detectable_effect(c.spread, 1, t_constant(c.df)))
        yield f"One retrain in each arm can detect a difference of about {effect}."
    if c.tasks:
        yield f"By task: {some([f'{task} {points(sigma)}' for task, sigma in c.tasks])}."
    elif c.sigma_per_task:
        yield f"By task: {points(c.sigma_per_task)}."
    rates = f", at success rates of {' to '.join(map(percent, c.rates))}" if c.rates else ""
    yield f"It applies to {c.suite or 'these tasks'}{rates}. {c.note}".strip()


def published_lines(figures: Sequence[Calibration]) -> Iterator[str]:
    rows = [
        [c.name, points(c.spread), str(c.df), str(c.episodes or "-"), str(c.suite)] for c in figures
    ]
    yield from table([["name", "spread", "df", "episodes", "applies to"], *rows])
    yield CREDIT
