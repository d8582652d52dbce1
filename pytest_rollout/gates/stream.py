"""Verdicts on outcomes that arrive one at a time: pairs of episodes, or pairs of retrains."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.look import Look
from pytest_rollout.gates.paired import Flips, paired
from pytest_rollout.gates.reasons import doubt
from pytest_rollout.gates.table import Gates
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.protocol import REFERENCE, Plan
from pytest_rollout.stats.retrain import log_evidence
from pytest_rollout.stats.search import Numbers, lower_end
from pytest_rollout.text import count, points

USUAL_EFFECT = 0.05


def pair_gates(look: Look, flips: Flips, has_succeeded: Numbers = True) -> Gates:
    """The gates of a single task with no floor."""
    by_task = Flips(*(np.expand_dims(each, -1) for each in flips))
    is_last = (look.multiple == look.plan.multiples[-1]) & (flips.pairs >= look.planned)
    return Gates([], [paired(REFERENCE, ["stream"], look, by_task, flips)], is_last, has_succeeded)


def watch_pairs(
    outcomes: Iterable[tuple[bool, bool]], plan: Plan, total: int
) -> Iterator[Decision]:
    """The decision after each (baseline, candidate), until one is final."""
    flips, has_succeeded = Flips(0, 0, 0), False
    for old, new in outcomes:
        flips = Flips(flips.pairs + 1, flips.broke + (old > new), flips.fixed + (new > old))
        has_succeeded |= new
        yield (decision := Decision.of(pair_gates(Look(plan, total), flips, has_succeeded)))
        if decision.verdict is not Verdict.COLLECT_MORE:
            return


class RetrainPairs:
    """Each difference is one retrain of the candidate's recipe minus one of the baseline's."""

    def __init__(self, plan: Plan, calibration: Calibration) -> None:
        self._plan = plan
        # This test has no t distribution to allow for sigma's own error, so it takes the limit.
        self._sigma = calibration.sigma_interval[1]
        self._pairs = 0
        self._weighted_sum: Numbers = 0.0
        self._precision: Numbers = 0.0

    def add(self, difference: Numbers, standard_error: Numbers) -> None:
        precision = 1 / np.maximum(2 * self._sigma**2 + standard_error**2, 1e-12)
        self._pairs += 1
        self._weighted_sum = self._weighted_sum + difference * precision
        self._precision = self._precision + precision

    @property
    def verdict(self) -> Numbers:
        plan, mean = self._plan, self._weighted_sum / self._precision
        passes = (self._evidence(plan.margin) >= -np.log(plan.ship_alpha)) & (
            mean >= plan.least_difference
        )
        is_worse = self._evidence(0, sign=-1) >= -np.log(plan.alpha)
        return np.select([passes, is_worse], [Verdict.SHIP, Verdict.HOLD], Verdict.COLLECT_MORE)

    def decision(self) -> Decision:
        verdict, margin = Verdict(str(self.verdict)), self._plan.margin
        bar = -np.log(self._plan.ship_alpha)
        low = float(lower_end(self._evidence, bar))
        high = -float(lower_end(lambda margin: self._evidence(margin, sign=-1), bar))
        mean = float(self._weighted_sum / self._precision)
        claim = f"no more than {points(margin)} worse" if margin else "better"
        findings = {Verdict.SHIP: f"is shown to be {claim}", Verdict.HOLD: "is shown to be worse"}
        reason = (
            f"The candidate's recipe {findings.get(verdict, doubt(margin))} than "
            f"the baseline's: {points(mean, True)} (sequential interval {points(low, True)} to "
            f"{points(high, True)}) over {count(self._pairs, 'retrain pair')}."
        )
        record: dict[str, Any] = {"kind": "retrains", "pairs": self._pairs, "margin": margin}
        return Decision(verdict, [reason], [record | {"difference": mean, "interval": [low, high]}])

    def _evidence(self, margin: Numbers, sign: int = 1) -> Numbers:
        shifted = sign * self._weighted_sum + margin * self._precision
        return log_evidence(shifted, self._precision, USUAL_EFFECT + self._plan.margin)


def watch_retrains(
    differences: Iterable[tuple[float, float]], plan: Plan, calibration: Calibration
) -> Iterator[Decision]:
    """The decision after each (difference, its standard error), until one is final."""
    seen = RetrainPairs(plan, calibration)
    for difference, standard_error in differences:
        seen.add(difference, standard_error)
        yield (decision := seen.decision())
        if decision.verdict is not Verdict.COLLECT_MORE:
            return
