"""The evaluation report and the `sweep.json` of the RoboGenesis-101 course."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting
from pytest_rollout.records.source import Source, Training

SCHEMA = "robo-genesis-evaluation-report"
REPORT, SWEEP = "RoboGenesis-101 report", "RoboGenesis-101 sweep"
TASKS = "Each picked object is a task, so episodes pair on their seed and their object."
Fields = dict[str, Any]


@dataclass(slots=True)
class _Row:
    seed: int
    pick: str
    success: bool
    steps: int | None = None
    termination_reason: str | None = None


class _Counts(BaseModel):
    episodes: int | None = None
    successes: int | None = None
    success_rate: float | None = None


class _Summary(_Counts):
    per_object: dict[str, _Counts] = {}


class _Sampling(BaseModel):
    episode_seeds: list[int] | None = None


class _Protocol(BaseModel):
    task: Fields = {}
    timing: Fields = {}
    success_rule: Fields = {}
    action: Fields = {}
    sampling: _Sampling = _Sampling()

    @property
    def setting(self) -> Fields:
        task = {key: value for key, value in self.task.items() if key != "pick_objects"}
        return {**self.model_dump(exclude={"sampling", "task"}), "target": task}


class _Report(BaseModel):
    schema_version: Literal[1]
    environment: Fields = {}
    artifacts: dict[str, Fields] = {}
    protocol: _Protocol = _Protocol()
    condition: Fields = {}
    summary: _Summary = _Summary()
    episodes: list[_Row]


class _Checkpoint(BaseModel):
    step: int
    checkpoint: str | None = None
    episodes: int | None = None
    n_success: int | None = None
    success_rate: float | None = None
    episodes_detail: list[_Row] = []
    protocol: _Protocol | None = None


class _Sweep(BaseModel):
    meta: Fields = {}
    aggregate: list[_Checkpoint] = []
    evaluations: list[_Checkpoint]


def is_sweep(document: Fields) -> bool:
    return {"aggregate", "evaluations"} <= document.keys()


def report(name: str, path: Path, document: Fields) -> Evaluation:
    with expecting(f"a {REPORT}", path):
        file = _Report.model_validate(document)
    setting = {
        "simulator": file.environment.get("genesis"),
        "condition": file.condition.get("configuration") or file.condition.get("name"),
        **file.protocol.setting,
    }
    seed = file.artifacts.get("checkpoint", {}).get("seed")
    training = Training(seed=seed if isinstance(seed, int) else None)
    found = Evaluation(name, Source(REPORT, (path,), (TASKS,), setting=setting, training=training))
    _add(found, file.episodes, path)
    for pick, header in {"": file.summary, **file.summary.per_object}.items():
        rows = [row.success for row in file.episodes if pick in ("", row.pick)]
        claims = header.successes, header.episodes, header.success_rate
        where = f"In {path}, the summary" + (pick and f" of {pick}")
        found.check_header(where, (sum(rows), len(rows)), *claims)
    if file.protocol.sampling.episode_seeds not in (None, [row.seed for row in file.episodes]):
        found.problems.append(f"{path} has other seeds than its protocol planned. Restore it.")
    return found


def sweep(path: Path, document: Fields) -> list[Evaluation]:
    with expecting(f"a {SWEEP}", path):
        file = _Sweep.model_validate(document)
    fixed = ("max_seconds", "jitter", "dr_appearance", "dr_runtime", "dr_friction", "dr_mass_ratio")
    notes = (TASKS, "Each checkpoint is a version, with its domains pooled.")
    found: dict[str, Evaluation] = {}
    steps = len({each.step for each in file.evaluations})
    for each in sorted(file.evaluations, key=lambda each: each.step):
        # Every checkpoint whose folder is not a number has the step -1.
        name = str(each.step) if each.step >= 0 else each.checkpoint or "-1"
        setting = {key: file.meta.get(key) for key in fixed}
        setting |= each.protocol.setting if each.protocol else {}
        source = Source(SWEEP, (path,), notes, setting=setting, training=Training(step=each.step))
        version = found.setdefault(name, Evaluation(name, replace(source, picked_from=steps)))
        _add(version, rows := each.episodes_detail, path)
        counted = sum(row.success for row in rows), len(rows)
        claims = each.n_success, each.episodes, each.success_rate
        version.check_header(f"In {path}, step {name}", counted, *claims)
    for each in file.aggregate:
        if pooled := found.get(str(each.step)):
            where = f"In {path}, the aggregate of step {each.step}"
            pooled.check_header(where, pooled.counts, each.n_success, each.episodes)
    return list(found.values())


def _add(found: Evaluation, rows: list[_Row], path: Path) -> None:
    by_pick = defaultdict(list)
    for row in rows:
        by_pick[row.pick].append(row)
        if row.termination_reason and row.success != (row.termination_reason == "success"):
            found.problems.append(
                f"In {path}, seed {row.seed} has success={row.success} but ended as "
                f"{row.termination_reason}. Restore the file."
            )
    for pick, own in by_pick.items():
        found.add(
            pick,
            [row.success for row in own],
            seed=[row.seed for row in own],
            steps=[row.steps for row in own],
            ending=[row.termination_reason for row in own],
        )
