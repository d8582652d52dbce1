"""Puts two past evaluations through the gate, and keeps each verdict for the ledger."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision, decide
from pytest_rollout.gates.files import join_runs, replanned
from pytest_rollout.gates.imported import Pairing
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.run import Episodes, Run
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
            old, new = _cut(old, 1, new), _cut(new, 1, old)
        if share < 1:
            old, new = _cut(old, share, old), _cut(new, share, new)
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


def _cut(run: Run, share: float, limit: Run) -> Run:
    """Each task keeps its first episodes: a share of those that it has in both runs."""
    most = {task.key: task.seeds for task in limit.protocol.tasks}
    tasks, parts = [], []
    for task in run.protocol.tasks:
        seeds = max(1, int(min(task.seeds, most[task.key]) * share))
        tasks.append(task.model_copy(update={"seeds": seeds, "first_look": seeds}))
        parts.append(run.of(task, "candidate").take(slice(seeds)))
    protocol = run.protocol.model_copy(update={"tasks": tasks})
    return replace(run, protocol=protocol, episodes=Episodes.joined(parts))
