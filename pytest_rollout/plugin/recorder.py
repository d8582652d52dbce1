"""Gathers one run's protocol and episodes, from this run's workers and from earlier runs."""

import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.records import store
from pytest_rollout.records.comparable import baseline_mismatches, resume_mismatches
from pytest_rollout.records.protocol import Plan, Protocol, Task, differences
from pytest_rollout.records.run import Episodes, Run

LIBRARIES = ("pytest-rollout", "genesis-world", "lerobot", "torch", "numpy")
RESULTS = "rollout-results"


class Recorder:
    def __init__(self, settings: Settings, root: Path) -> None:
        self.folder: Path | None = None
        """Where the run is written. None until writing there can destroy nothing."""
        self.plan = Plan()
        self.tasks: dict[tuple[str, str], Task] = {}
        self.problems: list[str] = []
        self.notices: list[str] = []
        self.device = "unknown"
        self._settings = settings
        self._root = root
        self._rows: dict[tuple[str, str, str, int], dict[str, Any]] = {}
        self._states: store.StateArchive | None = None
        self._earlier: Run | None = None
        self._baseline: Run | None = None
        # Read before a new folder moves the `latest` link.
        self._out = (settings.out or root / RESULTS / "latest").expanduser().resolve()

    def read_earlier_runs(self) -> None:
        if self._settings.stored_baseline:
            self._baseline = store.read_run(self._settings.stored_baseline)
        if self._settings.resume and (self._out / store.RUN_FILE).exists():
            self._earlier = store.read_run(self._out)
            self.plan = self._earlier.protocol.plan

    def earlier_progress(self) -> dict[str, Any]:
        """What a resumed run already has: each test's seeds, and the episodes to keep."""
        tasks = self._earlier.protocol.tasks if self._earlier else []
        return {
            "seeds": {task.name.partition("[")[0]: (task.first_look, task.seeds) for task in tasks},
            "done": [_key(row) for row in self._kept_rows()],
        }

    def begin(self, tasks: list[Task]) -> None:
        self.tasks = {task.key: task for task in tasks}
        if self._earlier:
            return
        try:
            if self._settings.out is None:
                self.folder = store.new_folder(self._root / RESULTS)
            elif (self._out / store.RUN_FILE).exists():
                raise SetupError(
                    f"{self._settings.out} already holds a run, which is never overwritten. "
                    "Choose another --rollout-out, or add --rollout-resume to continue that run."
                )
            else:
                self._out.mkdir(parents=True, exist_ok=True)
                self.folder = self._out
        except OSError as error:
            raise SetupError(
                f"Cannot make the run's folder: {error}. Set --rollout-out."
            ) from error

    def freeze(self, tasks: list[Task]) -> None:
        for task in map(self._with_stored_baseline, tasks):
            known = self.tasks[task.key]
            if known.setting:
                changes = differences(known.model_dump(), task.model_dump())
                refuse(f"{task.label} differs between workers", changes)
            self.tasks[task.key] = task
        if self._earlier and not self.folder:
            self._resume(self._earlier)

    def add(self, row: dict[str, Any], states: bytes) -> None:
        # The first outcome counts, or a rerun plugin would turn luck into a success rate.
        if self._rows.setdefault(_key(row), row) is row and self.folder:
            self._states = self._states or store.StateArchive(self.folder)
            self._states.add(row["trajectory"], states)

    def finish(self) -> Run:
        if self._states:
            self._states.close()
        if self._earlier and not self.folder and not self.problems:
            self.problems.append("Nothing was resumed, because no episode was selected.")
        runtime = {
            "python": platform.python_version(),
            "platform": platform.platform(),
            "device": self.device,
            **{name: found.version for name in LIBRARIES for found in distributions(name=name)},
        }
        protocol = Protocol(plan=self.plan, tasks=list(self.tasks.values()), runtime=runtime)
        order = {key: place for place, key in enumerate(self.tasks)}
        keys = sorted(self._rows, key=lambda key: (key[3], order[key[:2]], key[2] == "baseline"))
        return Run(
            protocol,
            Episodes.of(self._rows[key] for key in keys),
            list(dict.fromkeys(self.problems)),
            list(dict.fromkeys(self.notices)),
        )

    def _with_stored_baseline(self, task: Task) -> Task:
        if self._baseline is None or "baseline" in task.policies:
            return task
        path = self._settings.stored_baseline
        subject = f"{path} cannot be the baseline of {task.label}"
        stored = next((t for t in self._baseline.protocol.tasks if t.key == task.key), None)
        remedy = "Run the baseline again on this suite, or give its checkpoint as the baseline."
        if self._baseline.problems or stored is None:
            cause = "It is INVALID." if self._baseline.problems else "It has no such task."
            raise SetupError(f"{cause} {remedy}", subject=subject)
        episodes = self._baseline.of(stored, "candidate")
        rows = [row for row in episodes.rows() if row["seed"] in task.seed_range]
        mismatches = list(baseline_mismatches(stored, task))
        if len(rows) < task.seeds:
            mismatches.append(f"it has {len(rows)} of the {task.seeds} seeds")
        if mismatches:
            raise SetupError(f"{'; '.join(mismatches)}. {remedy}", subject=subject)
        for row in rows:
            row["arm"] = "baseline"
            self._rows[_key(row)] = row
        policy = stored.policies["candidate"] | {"stored_in": str(path)}
        return task.model_copy(update={"policies": task.policies | {"baseline": policy}})

    def _resume(self, earlier: Run) -> None:
        stored = {task.key: task for task in earlier.protocol.tasks}
        mismatches = [f"{stored[key].label} is gone" for key in stored.keys() - self.tasks.keys()]
        for key, task in self.tasks.items():
            if key not in stored or not task.setting:
                mismatches.append(f"{task.label} is {'not selected' if key in stored else 'new'}")
            else:
                found = resume_mismatches(stored[key], task, self.plan)
                mismatches += [f"{task.label}: {mismatch}" for mismatch in found]
        if len({task.seeds / task.first_look for task in self.tasks.values()}) > 1:
            mismatches.append("the tasks would be at different looks; use --rollout-seeds 2x or 4x")
        if (device := earlier.protocol.runtime["device"]) not in ("unknown", self.device):
            mismatches.append(f"it ran on {device}, and this would run on {self.device}")
        if mismatches:
            raise SetupError(
                f"Cannot resume {self._out}: {'; '.join(mismatches[:6])}. "
                "Undo the change, or start a new run in another folder."
            )
        self._rows = self._rows | {_key(row): row for row in self._kept_rows()}
        self.folder = self._out

    def _kept_rows(self) -> list[dict[str, Any]]:
        if self._earlier is None:
            return []
        # Such a miss must fail its test again, so it is run again.
        strict = {task.key for task in self._earlier.protocol.tasks if task.must_always_pass}
        rows = self._earlier.episodes.rows()
        return [row for row in rows if row["success"] or _key(row)[:2] not in strict]


def _key(row: dict[str, Any]) -> tuple[str, str, str, int]:
    return row["task"], row["condition"], row["arm"], row["seed"]
