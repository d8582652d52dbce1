"""Puts two past evaluations through the gate, and keeps each verdict for the ledger."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision, decide
from pytest_rollout.gates.files import join_runs, replanned
from pytest_rollout.gates.imported import Pairing
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.run import Run
from pytest_rollout.release.evaluations import shortened
from pytest_rollout.release.ledger_entries import hashes_of, verdict_fields
from pytest_rollout.release.lineage import Past

IS_IT_BETTER = {"margin": 0.0, "looks": 1}
"""With a margin, a SHIP between two retrains of one recipe would be no mistake."""


@dataclass
class Rerun:
    alpha: float
    pairing: Pairing
    entries: list[dict[str, Any]] = field(default_factory=list)
    refusals: Counter[str] = field(default_factory=Counter)
    """The reasons why pairs had no verdict."""
    _hashes: dict[Any, list[dict[str, str]]] = field(default_factory=dict)

    def judge(self, study: str, baseline: Past, candidate: Past, **plan: Any) -> Decision | None:
        """None, with its reason counted, if the two cannot be judged."""
        try:
            run, decision = self.decide(baseline, candidate, 1, plan)
        except SetupError as error:
            self.refusals[str(error)] += 1
            return None
        self.entries.append(
            {
                "kind": "backtest",
                "study": study,
                "baseline": baseline.name,
                "candidate": candidate.name,
                **verdict_fields(run, decision),
                "inputs": [*self._inputs(baseline), *self._inputs(candidate)],
            }
        )
        return decision

    def decide(
        self, baseline: Past, candidate: Past, share: float, plan: Mapping[str, Any]
    ) -> tuple[Run, Decision]:
        """On the first `share` of each task's episodes."""
        old, new = baseline.run, candidate.run
        if not (old.source or new.source):  # Our own runs pair only on the same number of seeds.
            seeds = {t.key: t.seeds for t in old.protocol.tasks}
            seeds = {t.key: min(t.seeds, seeds[t.key]) for t in new.protocol.tasks}
            old, new = (shortened(run, lambda task: seeds[task.key]) for run in (old, new))
        if share < 1:
            old, new = (shortened(run, lambda t: ceil(t.seeds * share)) for run in (old, new))
        run = join_runs(old, new, baseline.name, self.pairing)
        run = replanned(run, {**IS_IT_BETTER, "alpha": self.alpha, **plan}, None)
        decision = decide(run)
        if decision.verdict in (Verdict.INVALID, None):
            raise SetupError(*decision.reasons)
        return run, decision

    def _inputs(self, past: Past) -> list[dict[str, str]]:
        if (files := past.run.files) not in self._hashes:
            self._hashes[files] = hashes_of(files)
        return self._hashes[files]
