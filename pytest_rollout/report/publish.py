"""Turns one decision into everything that a run leaves behind, for pytest and for a merge alike."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pytest_rollout.gates.decision import Decision, decide
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.folder import RunFolder
from pytest_rollout.records.run import Run
from pytest_rollout.records.store import replacing
from pytest_rollout.report import markdown, terminal
from pytest_rollout.report.machine import decision_json
from pytest_rollout.report.page import write_report

SUMMARY_FILE = "summary.md"
XML_FILE = "junit.xml"
OVERRULED = (0, 1, 5)
"""pytest's exit codes that a verdict replaces. An interruption or a crash keeps its own."""


@dataclass(frozen=True)
class Outcome:
    run: Run
    decision: Decision
    results: list[str]
    conclusion: list[str]

    @classmethod
    def of(cls, run: Run, tests_exit_code: int) -> Self:
        decision, code = decide(run), tests_exit_code
        conclusion = terminal.conclusion(decision)
        if decision.verdict and decision.verdict.exit_code and code in OVERRULED:
            code = decision.verdict.exit_code
        elif run.protocol.shard and code == 5:  # There are more shards than seeds.
            code = 0
        elif decision.verdict is Verdict.SHIP and code:
            conclusion.append("But another test failed or the run was stopped, so it still fails.")
        results = terminal.results(run, decision)
        return cls(replace(run, exit_code=code), decision, results, conclusion)

    @property
    def exit_code(self) -> int:
        return self.run.exit_code

    def store(self, folder: RunFolder, shards: Iterable[Path] = ()) -> None:
        folder.finish(
            self.run, decision_json(self.decision) | {"exit_code": self.exit_code}, shards
        )
        with replacing(folder.path / SUMMARY_FILE) as partial:
            partial.write_text(markdown.summary(self.results, self.conclusion), encoding="utf-8")
        self.conclusion.extend(write_report(self.run, self.decision, folder.path))
