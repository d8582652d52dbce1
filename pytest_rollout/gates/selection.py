"""Picks a sweep's best checkpoint, and says how far the pick can be trusted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from pytest_rollout.records.sweep import Entrant, Score, Sweep
from pytest_rollout.stats.paired import mcnemar
from pytest_rollout.stats.retrain import selection_inflation

LOOKS = (1 / 8, 1 / 4, 1 / 2)
"""The shares of the seeds after which a checkpoint can be dropped."""


@dataclass(frozen=True)
class Duel:
    """The starts on which one checkpoint did better than another, and worse."""

    won: int
    lost: int

    @classmethod
    def of(cls, one: Score, other: Score) -> Self:
        theirs = {(each.task, each.seed): each.success for each in other.counted}
        lead: Counter[str] = Counter()
        for each in one.counted:
            lead[each.start] += each.success - theirs[each.task, each.seed]
        return cls(sum(by > 0 for by in lead.values()), sum(by < 0 for by in lead.values()))

    @property
    def p_better(self) -> float:
        return float(mcnemar(self.won, self.lost))

    @property
    def p_worse(self) -> float:
        return float(mcnemar(self.lost, self.won))


def ranking(entrants: Iterable[Entrant]) -> list[Entrant]:
    """Those that ran every seed, best first. Of two equals, the later step."""
    whole = (each for each in entrants if each.dropped_for is None)
    return sorted(whole, key=lambda each: (each.selection.successes, each.step), reverse=True)


def is_clearly_worse(so_far: Score, leader: Score, rivals: int, alpha: float) -> bool:
    """Any rival could be leading, at any look, so they all share the alpha of losing the best."""
    return Duel.of(so_far, leader).p_worse <= alpha / len(LOOKS) / rivals


@dataclass(frozen=True)
class Pick:
    winner: Entrant
    runner_up: Entrant | None
    inflation: float
    """Roughly how much being picked flatters the winner's rate."""
    alpha: float

    @classmethod
    def of(cls, sweep: Sweep) -> Self | None:
        ranked = ranking(sweep.entrants)
        if sweep.problems or not ranked or not ranked[0].selection.successes:
            return None
        outcomes = np.array([[a.success for a in each.selection.counted] for each in ranked])
        runner_up = ranked[1] if ranked[1:] else None
        return cls(ranked[0], runner_up, selection_inflation(outcomes), sweep.alpha)

    @property
    def rematch(self) -> Duel | None:
        """The winner against the runner-up, on fresh seeds."""
        if self.runner_up and self.runner_up.fresh.counted:
            return Duel.of(self.winner.fresh, self.runner_up.fresh)
        return None

    @property
    def standing(self) -> Literal["ahead", "level", "behind"] | None:
        if (duel := self.rematch) is None:
            return None
        if duel.p_better <= self.alpha:
            return "ahead"
        return "behind" if duel.p_worse <= self.alpha else "level"

    def record(self) -> dict[str, Any]:
        duel, fresh = self.rematch, self.winner.fresh
        return {
            "step": self.winner.step,
            "path": self.winner.path,
            "inflation": self.inflation,
            "fresh": fresh.record() if fresh.counted else None,
            "runner_up": self.runner_up and self.runner_up.step,
            "standing": self.standing,
            "rematch": duel and {"won": duel.won, "lost": duel.lost, "p_better": duel.p_better},
        }
