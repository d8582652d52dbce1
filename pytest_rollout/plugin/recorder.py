"""Gathers one run's protocol and episodes, from this run's workers and from earlier runs."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError, collect_into, refuse
from pytest_rollout.gates.decision import settle
from pytest_rollout.gates.evidence import plan_flaws
from pytest_rollout.gates.retraining import allowing_for_picking, picked_from
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.records import store
from pytest_rollout.records.folder import STATES_FILE, Entry, RunFolder
from pytest_rollout.records.lock import Lock
from pytest_rollout.records.protocol import Plan, Protocol, Task, differences
from pytest_rollout.records.reuse import (
    SAME_WEIGHTS,
    as_baseline,
    check_resume,
    is_same_policy,
    resumable_rows,
)
from pytest_rollout.records.run import Run, in_rounds, row_key
from pytest_rollout.records.stages import stage_output
from pytest_rollout.records.states import stored_entries
from pytest_rollout.report.page import withdraw
from pytest_rollout.report.publish import SUMMARY_FILE, Outcome
from pytest_rollout.text import some

RESULTS = "rollout-results"
UNFINISHED = {
    "verdict": Verdict.INVALID,
    "reasons": ["The run has not finished."],
    "gates": [],
    "exit_code": Verdict.INVALID.exit_code,
}


@dataclass(frozen=True)
class BindingLock:
    path: str
    lock: Lock
    keys: list[tuple[str, str]]
    """The tasks of this run that it governs."""
    expects_all: bool


class Recorder:
    def __init__(self, settings: Settings, root: Path) -> None:
        self.folder: RunFolder | None = None
        """Where the run is written. None until writing there can destroy nothing."""
        self.plan = Plan()
        self.tasks: dict[tuple[str, str], Task] = {}
        self.problems: list[str] = []
        self.gaps: list[str] = []
        self.notices: list[str] = []
        self.runtime: dict[str, Any] = {"device": "unknown"}
        self.kept: set[tuple[str, str, str, int]] = set()
        """The episodes that come from the run being resumed."""
        self._stages: dict[str, str] = {}
        self._settings = settings
        self._root = root
        self._began = time.monotonic()
        self._locks: list[BindingLock] = []
        self._rows: dict[tuple[str, str, str, int], dict[str, Any]] = {}
        self._repeats: dict[tuple[str, str, str, int], dict[str, Any]] = {}
        self._held: RunFolder | None = None
        self._is_frozen = False
        self._earlier: Run | None = None
        self._baseline: Run | None = None
        self._baseline_folder = Path()
        self._borrowed: dict[tuple[str, str, str, int], dict[str, Any]] = {}
        # Read before a new folder moves the `latest` link.
        self._out = (settings.out or root / RESULTS / "latest").expanduser().resolve()

    def read_earlier_runs(self) -> None:
        if self._settings.baseline and self._settings.baseline_is_a_run:
            path = Path(self._settings.baseline).expanduser()
            self._baseline = store.read_run(path)
            self._baseline_folder = (path if path.is_dir() else path.parent).resolve()
        if self._settings.resume and (self._out / store.RUN_FILE).exists():
            self._held = RunFolder(self._out)
            self._earlier = self._held.recover()

    def earlier_progress(self) -> dict[str, Any]:
        """What a resumed run already has: each test's seeds, and the episodes to keep."""
        if self._earlier is None:
            return {"seeds": {}, "done": []}
        tasks = self._earlier.protocol.tasks
        return {
            "seeds": {task.name.partition("[")[0]: (task.first_look, task.seeds) for task in tasks},
            "done": [row_key(row) for row in resumable_rows(self._earlier)],
        }

    def begin(self, plan: Plan, tasks: list[Task], locks: list[BindingLock]) -> None:
        self.plan = plan
        self.tasks = {task.key: task for task in tasks}
        self.runtime["code"] = _revision(self._root)
        self._locks = locks
        if not self._held:
            default = self._settings.out is None
            self._held = (
                RunFolder.new(self._root / RESULTS) if default else RunFolder.unused(self._out)
            )
            self.folder = self._held
        if self._settings.history:
            self.plan, notice = picked_from(self._settings.history, plan)
            self.notices.append(notice)
        self._check_locks()
        for bound in locks:
            tasks = [self.tasks[key] for key in bound.keys]
            if bound.expects_all and (shortfalls := list(bound.lock.shortfalls(tasks))):
                self.gaps.append(
                    f"This run does less than {bound.path} demands, so it cannot ship: "
                    f"{some(shortfalls, '; ', 3)}. Run the whole suite as it is locked."
                )

    def freeze(self, tasks: list[Task]) -> None:
        """Fill in what the tasks' fixtures decided, and check it before the first episode."""
        for task in map(self._with_stored_baseline, tasks):
            known = self.tasks[task.key]
            task = task.model_copy(update={"first_look": known.first_look})
            if known.setting:
                changes = differences(known.identity(), task.identity())
                refuse(f"{task.label} differs between workers", changes)
            self.tasks[task.key] = task
        self.plan, gaps = allowing_for_picking(self.plan, self.tasks.values())
        self.gaps += gaps
        self._check_locks()
        if all(task.setting for task in self.tasks.values()) and (
            found := list(plan_flaws(self.protocol))
        ):
            raise SetupError(*found)
        if self._earlier and not self.folder:
            check_resume(self._earlier.protocol, self.protocol, self._out)
            self._rows |= {row_key(row): row for row in resumable_rows(self._earlier)}
            self.kept = {row_key(row) for row in resumable_rows(self._earlier)}
            self.folder = self._held
        assert self.folder
        if not self._is_frozen:
            with _writing():
                (self.folder.path / SUMMARY_FILE).unlink(missing_ok=True)
                withdraw(self.folder.path)
                store.write_run(self.folder.path, self.run, UNFINISHED)
            self._is_frozen = all(task.setting for task in self.tasks.values())

    def note_stages(self, task_name: str, stages: list[str]) -> None:
        self._stages |= stage_output(task_name, stages)

    def add(self, entry: Entry) -> None:
        rows = self._repeats if entry.is_repeat else self._rows
        # The first outcome counts, or a rerun plugin would turn luck into a success rate.
        if rows.setdefault(row_key(entry.row), entry.row) is entry.row and self.folder:
            with collect_into(self.problems), _writing():
                self.folder.append(entry)

    def finish(self, tests_exit_code: int) -> Outcome:
        if self._earlier and not self.folder and not self.problems:
            self.problems.append("Nothing was resumed, because no episode was selected.")
        if self.folder:
            # With a stored baseline's states in it, the folder can be replayed wherever it goes.
            with collect_into(self.problems), _writing():
                for entry in stored_entries(self._baseline_folder, self._borrowed.values()):
                    self.folder.append(entry)
        outcome = self._stored(settle(self.run), tests_exit_code)
        if self._settings.ledger:
            from pytest_rollout.plugin.ledger import append_to_ledger

            folder = self.folder.path if self.folder else None
            try:
                outcome.conclusion.append(append_to_ledger(self._settings.ledger, outcome, folder))
            except SetupError as error:
                # A release that the ledger does not show must not go ahead.
                self.problems.append(str(error))
                return self._stored(self.run, tests_exit_code)
        return outcome

    def release(self) -> None:
        if self._held:
            self._held.release()

    @property
    def protocol(self) -> Protocol:
        outputs = {"folder": str(self._held and self._held.path), "states": STATES_FILE}
        return Protocol(
            plan=self.plan,
            tasks=list(self.tasks.values()),
            runtime=self.runtime,
            outputs=outputs | self._stages,
            shard=self._settings.shard,
        )

    @property
    def run(self) -> Run:
        protocol, spent = self.protocol, time.monotonic() - self._began
        return Run(
            protocol,
            in_rounds(protocol, self._rows),
            repeats=in_rounds(protocol, self._repeats),
            problems=list(dict.fromkeys(self.problems)),
            gaps=list(dict.fromkeys(self.gaps)),
            seconds=round(spent + (self._earlier.seconds if self._earlier else 0), 1),
            notices=list(dict.fromkeys(self.notices)),
        )

    def _stored(self, run: Run, tests_exit_code: int) -> Outcome:
        outcome = Outcome.of(run, tests_exit_code)
        try:
            with _writing():
                if self.folder:
                    outcome.store(self.folder)
        except SetupError as error:
            self.problems.append(str(error))
            outcome = Outcome.of(self.run, tests_exit_code)
        return outcome

    def _check_locks(self) -> None:
        for bound in self._locks:
            tasks = [self.tasks[key] for key in bound.keys]
            if departures := list(bound.lock.departures(self.plan, tasks)):
                raise SetupError(
                    f"This run departs from {bound.path}: {some(departures, '; ')}. "
                    "Undo the change or, if it is meant, run `rollout lock` and commit the result."
                )
            self.tasks |= {task.key: bound.lock.at_its_look(task) for task in tasks}
        gated = [task for task in self.tasks.values() if task.is_gated]
        if len({task.seeds / task.first_look for task in gated}) > 1:
            raise SetupError("The tasks would be at different looks. Use --rollout-seeds 2x or 4x.")

    def _with_stored_baseline(self, task: Task) -> Task:
        if self._baseline is None or not task.paired or "baseline" in task.policies:
            return task
        policy, rows = as_baseline(self._baseline, task, str(self._settings.baseline))
        borrowed = {row_key(row): row for row in rows}
        self._rows |= borrowed
        self._borrowed |= borrowed
        task = task.model_copy(update={"policies": task.policies | {"baseline": policy}})
        if is_same_policy(task):
            self.notices.append(SAME_WEIGHTS)
            was_compared = any(each.paired for each in self._baseline.protocol.tasks)
            if was_compared and "latest" in Path(str(self._settings.baseline)).parts:
                raise SetupError(
                    "`latest` is now this same candidate's own run, so it would be compared with "
                    "itself. Give --rollout-baseline the baseline's own folder."
                )
        return task


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"The run could not be saved: {error.strerror}. Mend that, and continue it with "
            "--rollout-resume."
        ) from error


def _revision(root: Path) -> str:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=root, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
