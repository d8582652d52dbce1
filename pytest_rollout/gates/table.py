"""The verdict table. pytest, the command line, forecasts and the self-test all decide by it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from pytest_rollout.gates.comparison import Comparison
from pytest_rollout.gates.floor import Floor
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.stats.search import Numbers

FEWEST_ROUNDS_TO_SHIP = 20
"""With several tasks, so that one that has collapsed has had time to show."""


@dataclass(frozen=True)
class Gates:
    floors: Sequence[Floor]
    comparisons: Sequence[Comparison]
    is_last_look: Numbers
    has_succeeded: Numbers = True
    has_enough_rounds: Numbers = True

    @cached_property
    def verdict(self) -> Numbers:
        """The first row that applies. Each gate runs at full alpha, since SHIP needs them all."""
        gates: list[Floor | Comparison] = [*self.floors, *self.comparisons]
        all_pass = ~_any(np.logical_not(gate.passes) for gate in gates) & self.has_succeeded
        rows = [
            (_any(gate.holds for gate in gates), Verdict.HOLD),
            (all_pass & self.has_enough_rounds, Verdict.SHIP),
            # Worse but within the margin may ship; worse and in any doubt may not.
            (~all_pass & _any(gate.shown_worse for gate in self.comparisons), Verdict.HOLD),
            (_any([self.is_last_look, *(gate.is_futile for gate in gates)]), Verdict.UNRESOLVABLE),
        ]
        conditions, verdicts = zip(*rows, strict=True)
        return np.select(np.broadcast_arrays(*conditions), verdicts, Verdict.COLLECT_MORE)

    def doubled(self, rng: np.random.Generator, draws: int) -> Self:
        return replace(
            self,
            floors=[gate.doubled(rng, draws) for gate in self.floors],
            comparisons=[gate.doubled(rng, draws) for gate in self.comparisons],
        )


def _any(conditions: Iterable[Numbers]) -> Numbers:
    return reduce(np.logical_or, conditions, np.False_)
