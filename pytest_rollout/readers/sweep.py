"""The `sweep.json` that `rollout sweep` writes, with each step as a version."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting
from pytest_rollout.records.source import Source
from pytest_rollout.records.sweep import FORMAT as FORMAT

NOTE = "Each checkpoint is a version, on the seeds that ranked them."


@dataclass(slots=True)
class _Episode:
    version: str
    task: str
    seed: int
    success: bool
    ending: str
    start: str


class _Sweep(BaseModel):
    problems: list[str]
    episodes: list[_Episode]


def evaluations(path: Path, document: dict[str, Any]) -> list[Evaluation]:
    with expecting("a sweep", path):
        file = _Sweep.model_validate(document)
    versions = defaultdict[str, dict[str, list[_Episode]]](dict)
    for episode in file.episodes:
        versions[episode.version].setdefault(episode.task, []).append(episode)
    source, found = Source("sweep", (path,), (NOTE,), picked_from=len(versions)), []
    for version, tasks in versions.items():
        found.append(each := Evaluation(version, source, problems=list(file.problems)))
        for task, own in tasks.items():
            seeds, endings = [e.seed for e in own], [e.ending for e in own]
            each.add(task, [e.success for e in own], seed=seeds, ending=endings)
        starts = [episode.start for own in tasks.values() for episode in own]
        if len(set(starts)) < len(starts):
            each.doubt_repeats("several tests judge the same episodes")
    return found
