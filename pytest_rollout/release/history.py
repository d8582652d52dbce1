"""Which skills each version broke or dropped, against the version before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.comparison import Comparison
from pytest_rollout.gates.decision import Decision, decide
from pytest_rollout.gates.files import join_runs, replanned
from pytest_rollout.gates.imported import Pairing
from pytest_rollout.gates.tally import gates_of
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.run import Run
from pytest_rollout.text import some


@dataclass(frozen=True)
class Step:
    """One version replacing another."""

    baseline: str
    candidate: str
    run: Run
    """Both, on the skills that they share."""
    dropped: list[str]
    added: list[str]

    @classmethod
    def of(
        cls, runs: Mapping[str, Run], old: str, new: str, pairing: Pairing, plan: dict[str, Any]
    ) -> "Step":
        before, after = (_skills(runs[name]) for name in (old, new))
        dropped, added = (
            [s for s in before if s not in after],
            [s for s in after if s not in before],
        )
        if len(dropped) == len(before):
            raise SetupError(
                f"{old} and {new} have no task in common: {some(dropped)} against {some(added)}. "
                "Evaluate both on the same tasks."
            )
        joined = join_runs(_without(runs[old], dropped), _without(runs[new], added), old, pairing)
        return cls(old, new, replanned(joined, plan, None), dropped, added)

    def labelled(self, label: str) -> list[str]:
        return [
            task
            for gate in self._comparisons
            for task, own in zip(gate.tasks, self._labels(gate), strict=True)
            if own == label
        ]

    @property
    def broke(self) -> list[str]:
        return self.labelled("REGRESSED")

    @property
    def difference(self) -> float:
        return float(self._comparisons[0].difference)

    @property
    def average_held(self) -> bool:
        """It fell by less than the gate's minimum effect allows."""
        return all(gate.meets_min_effect for gate in self._comparisons)

    @cached_property
    def decision(self) -> Decision:
        decision = decide(self.run)
        if not self.dropped or decision.verdict is Verdict.INVALID:
            return decision
        reasons = decision.reasons if decision.verdict is Verdict.HOLD else []
        lack = f"{self.candidate} has no episodes of {some(self.dropped)}, and {self.baseline} has."
        return Decision(Verdict.HOLD, [lack, *reasons], decision.gates)

    @cached_property
    def _comparisons(self) -> Sequence[Comparison]:
        if self.run.source is None and decide(self.run).verdict is Verdict.INVALID:
            raise SetupError(*decide(self.run).reasons)
        if not any(task.paired for task in self.run.protocol.tasks):
            raise SetupError(f"{self.candidate} has no gated task. Give runs of a gated suite.")
        return gates_of(self.run).comparisons

    def _labels(self, gate: Comparison) -> list[str]:
        # A lone task has no test of its own, since the pooled test is that.
        is_lone_and_worse = len(gate.tasks) == 1 and gate.shown_worse and not gate.passes
        return ["REGRESSED"] if is_lone_and_worse else list(gate.labels)


@dataclass(frozen=True)
class History:
    newest: Step
    past: list[Step]
    unjudged: list[str]
    """Why some past releases could not be judged."""

    @classmethod
    def of(
        cls, runs: Mapping[str, Run], names: Sequence[str], pairing: Pairing, plan: dict[str, Any]
    ) -> "History":
        """`names` are the versions, oldest first."""
        past, unjudged = [], []
        newest = Step.of(runs, names[-2], names[-1], pairing, plan)
        newest.broke  # noqa: B018 (Raises here if it cannot be judged.)
        ended = {name: _taken_as_whole(run) for name, run in runs.items()}
        for old, new in pairwise(names[:-1]):
            try:
                (step := Step.of(ended, old, new, pairing, plan)).broke  # noqa: B018
                past.append(step)
            except SetupError as error:
                unjudged.append(f"{old} to {new} is not judged. {error}")
        return cls(newest, past, unjudged)


def _taken_as_whole(run: Run) -> Run:
    """A past release decides nothing, and refusing its short log would hide what it broke."""
    return replace(run, source=run.source and replace(run.source, is_log=False))


def _skills(run: Run) -> dict[str, None]:
    return dict.fromkeys(task.label for task in run.protocol.tasks if task.gate)


def _without(run: Run, labels: Sequence[str]) -> Run:
    if not labels:
        return run
    gone = set(labels)
    tasks = [task for task in run.protocol.tasks if task.label not in gone]
    kept = {task.key for task in tasks}
    keys = zip(run.episodes["task"], run.episodes["condition"], strict=True)
    episodes = run.episodes.take(np.fromiter(map(kept.__contains__, keys), bool))
    return replace(
        run, protocol=run.protocol.model_copy(update={"tasks": tasks}), episodes=episodes
    )
