"""LeRobot's `eval_info.json`, in each shape that it has had."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting
from pytest_rollout.records.source import UNNAMED, Source

KIND = "LeRobot eval_info.json"
KEYS = {"per_task", "per_group", "overall", "per_episode", "aggregated"}
Count = Annotated[int, Field(ge=0, le=2**40)]


@dataclass(slots=True)  # A model for each of a million episodes would take a gigabyte.
class _Episode:
    success: bool | None = None
    seed: int | None = None


class _Block(BaseModel):
    """A task, a group or the whole. Each generation keeps some of these fields."""

    task_group: str | None = None
    task_id: int | str | None = None
    per_episode: list[_Episode] | None = None
    successes: list[bool | None] | None = None
    n_episodes: Count | None = None
    n_success: Count | None = None
    pc_success: float | None = None

    @classmethod
    def of(cls, fields: Any) -> "_Block":
        if isinstance(fields, dict):
            inner = [
                part
                for key in ("aggregated", "metrics")
                if isinstance(part := fields.get(key), dict)
            ]
            fields = {key: value for part in (*inner, fields) for key, value in part.items()}
        return cls.model_validate(fields)

    @property
    def task(self) -> str:
        return "/".join(str(p) for p in (self.task_group, self.task_id) if p is not None) or UNNAMED

    @property
    def claims(self) -> tuple[int | None, int | None, float | None]:
        rate = None if self.pc_success is None else self.pc_success / 100
        return self.n_success, self.n_episodes, rate


class _File(BaseModel):
    per_task: list[Any] = []
    per_group: dict[str, Any] = {}
    seed: int | None = None
    eval_seed: int | None = None


def is_eval_info(document: dict[str, Any]) -> bool:
    return not KEYS.isdisjoint(document) and not isinstance(document.get("episodes"), list)


def evaluation(name: str, path: Path, document: dict[str, Any]) -> Evaluation:
    with expecting(KIND, path):
        file, whole = _File.model_validate(document), _Block.of(document.get("overall", document))
        # Before `per_task`, each suite stood under its own name, beside `overall`.
        suites = {k: v for k, v in document.items() if k not in KEYS and isinstance(v, dict)}
        named = file.per_group or {k: v for k, v in suites.items() if is_eval_info(v)}
        groups = {group: _Block.of(fields) for group, fields in named.items()}
        tasks = list(map(_Block.of, file.per_task))
        top = _Block.of(document)
    found = Evaluation(name, Source(KIND, (path,)))
    for group, block in groups.items():
        block.task_group = group
    sums: defaultdict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for block in tasks or list(groups.values()) or [top if top.per_episode else whole]:
        sums[block.task_group].append(_add(found, block, path))
    for group, block in groups.items() if tasks else ():
        counted = sum(k for k, _ in sums[group]), sum(n for _, n in sums[group])
        found.check_header(f"In {path}, per_group.{group}", counted, *block.claims)
    if tasks or groups or whole != top:
        found.check_header(f"In {path}, overall", found.counts, *whole.claims)
    if (seed := file.seed if file.eval_seed is None else file.eval_seed) is not None:
        found.count_seeds_from(seed, path.name)
    return found


def _add(found: Evaluation, block: _Block, path: Path) -> tuple[int, int]:
    """Returns the block's successes and episodes."""
    where = f"In {path}, the header" + ("" if block.task == UNNAMED else f" of {block.task}")
    rows = block.per_episode or []
    outcomes = [row.success for row in rows] or block.successes
    if outcomes:
        seeds = [row.seed for row in rows]
        found.add(block.task, outcomes, seed=seeds if seeds and None not in seeds else None)
        counted = outcomes.count(True), len(outcomes)
        if block.successes and block.successes != outcomes:
            found.problems.append(f"{where} lists other successes than its episodes. Restore it.")
    elif (total := block.n_episodes) and block.n_success is not None:
        counted = min(block.n_success, total), total
        found.add_counts(block.task, *counted)
    elif total and block.pc_success is not None and 0 <= block.pc_success <= 100:
        counted = round(block.pc_success * total / 100), total
        found.add_counts(block.task, *counted)
    else:
        found.doubt_missing(block.task)
        return 0, 0
    found.check_header(where, counted, *block.claims)
    return counted
