"""What routing is worth: choose on half of the episodes, score on the rest, and repeat."""

from collections.abc import Mapping, Sequence

import numpy as np

from pytest_rollout.gates.comparison import REGRESSED_DROP
from pytest_rollout.records.release import HeldOut, Strategy
from pytest_rollout.stats.routing import Contest, Outcomes, of_chosen
from pytest_rollout.stats.search import Numbers
from pytest_rollout.stats.wilson import Z_95

SPLITS = (50, 1000)
"""The fewest and the most. With more episodes, the splits differ less and fewer will do."""
SPLIT_EPISODES = 2_000_000
DAMAGE_ERRORS = 2


def splits_for(tasks: Mapping[str, Outcomes]) -> int:
    return int(np.clip(SPLIT_EPISODES // sum(len(each.block) for each in tasks.values()), *SPLITS))


def held_out(
    tasks: Mapping[str, Outcomes], incumbents: Sequence[int], alpha: float
) -> dict[Strategy, HeldOut]:
    rng, splits = np.random.default_rng(0), splits_for(tasks)
    choosing, scoring = [], []
    for outcomes, incumbent in zip(tasks.values(), incumbents, strict=True):
        half = outcomes.halves(rng, splits)
        choosing.append(outcomes.contest(incumbent, half))
        scoring.append(outcomes.contest(incumbent, ~half))
    overall = np.sum([contest.rates for contest in choosing], axis=0)
    choices: dict[Strategy, list[Numbers]] = {
        "random": [np.arange(splits) % overall.shape[-1]] * len(tasks),
        "incumbent": [np.full(splits, incumbent) for incumbent in incumbents],
        "best_single": [overall.argmax(-1)] * len(tasks),
        "routed": [contest.leader for contest in choosing],
        "abstaining": [contest.choice(alpha) for contest in choosing],
        "oracle": [contest.leader for contest in scoring],
    }
    return {name: _scored(list(tasks), scoring, chosen) for name, chosen in choices.items()}


def _scored(tasks: Sequence[str], scoring: Sequence[Contest], chosen: Sequence[Numbers]) -> HeldOut:
    # Each of these is (tasks, splits).
    rates, changes, variances = np.stack(
        [
            [of_chosen(values, own) for values in (each.rates, each.advantages, each.variances)]
            for each, own in zip(scoring, chosen, strict=True)
        ],
        axis=1,
    )
    # The splits reuse the episodes, so their mean is given no more precision than one of them.
    gain, reach = changes.mean(), Z_95 * np.sqrt(variances.mean() / len(tasks))
    by_task = changes.mean(axis=1)
    return HeldOut(
        rate=rates.mean(),
        gain=gain,
        interval=(max(gain - reach, -1), min(gain + reach, 1)),
        damaged_tasks=(changes <= -REGRESSED_DROP - DAMAGE_ERRORS * variances**0.5).sum(0).mean(),
        worst_task=tasks[by_task.argmin()],
        worst_change=by_task.min(),
    )
