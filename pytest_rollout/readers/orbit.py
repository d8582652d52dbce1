"""Records with one whole run in each: `model_result.json`, and orbit-eval's JSON Lines."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting
from pytest_rollout.records.source import UNNAMED, Source, Training

KIND = "model_result.json"
Outcomes = Annotated[list[bool], BeforeValidator(lambda v: list(v) if isinstance(v, str) else v)]


def _any_of(*names: str, **limits: Any) -> Any:
    return Field(None, validation_alias=AliasChoices(*names), **limits)


class ModelResult(BaseModel, coerce_numbers_to_str=True):
    name: str | None = _any_of("run_id", "mask_id", "version", "model", "policy")
    suite: str | None = _any_of("suite", "task_group")
    task: str | None = None
    percent: float | None = _any_of("sr", "sr_atlas", "sr_recomputed", ge=0, le=100)
    n_eval: int | None = Field(None, ge=0, le=2**40)
    successes: Outcomes | None = None
    seed: int | None = None
    eval_seed: int | None = None
    train_seed: int | None = None
    final_step: int | None = _any_of("final_step", "steps")
    design_steps: int | None = None
    episodes: list[int | str] | int | None = None
    """Those of the dataset that it was trained on."""
    set_hash: str | None = None
    policy_class: str | None = None
    stack_epoch: str | None = None

    @property
    def evaluation_seed(self) -> int | None:
        """A bare `seed` is the evaluation's, unless that has a field of its own."""
        return self.seed if self.eval_seed is None else self.eval_seed

    @property
    def claims(self) -> tuple[None, int | None, float | None]:
        return None, self.n_eval, None if self.percent is None else self.percent / 100

    @property
    def training(self) -> Training:
        data = self.set_hash
        if not data and isinstance(self.episodes, list):
            data = hashlib.sha256(repr(sorted(map(str, self.episodes))).encode()).hexdigest()[:16]
        budget = self.design_steps or self.final_step
        seed = self.seed if self.train_seed is None and self.eval_seed is not None else None
        return Training(
            step=self.final_step,
            last_step=self.final_step,
            planned_steps=self.design_steps,
            seed=self.train_seed if seed is None else seed,
            recipe=data and "/".join(str(p) for p in (data, self.policy_class, budget) if p),
        )


def is_result(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    outcomes = record.get("successes")
    is_vector = isinstance(outcomes, list) or (isinstance(outcomes, str) and "run_id" in record)
    return is_vector or "mask_id" in record or {"sr", "n_eval"} <= record.keys()


def evaluations(name: str, path: Path, records: Iterable[tuple[int, Any]]) -> list[Evaluation]:
    found: dict[str, Evaluation] = {}
    counted = 0
    for number, record in records:
        where = f"{path}, record {number},"
        with expecting(f"a {KIND}", where):
            result = ModelResult.model_validate(record)
        setting: dict[str, object] = {"simulator": result.stack_epoch}
        note = "Each record is a whole evaluation, with its rate in percent."
        source = Source(KIND, (path,), (note,), setting=setting, training=result.training)
        task = "/".join(filter(None, (result.suite, result.task))) or UNNAMED
        own = result.name or name
        if own in found and (
            task in found[own].tasks or found[own].source.training != source.training
        ):
            own = f"{own} (record {number})"
        part = Evaluation(own, source, counted=counted)
        if result.successes:
            part.add(task, result.successes)
        elif result.n_eval and result.percent is not None:
            part.add_counts(task, round(result.percent * result.n_eval / 100), result.n_eval)
        else:
            part.doubt_missing(f"record {number}, which needs `successes`, or `sr` and `n_eval`")
        counted = part.counted
        part.check_header(where, part.counts, *result.claims)
        if result.evaluation_seed is not None:
            part.count_seeds_from(result.evaluation_seed, path.name)
        if found.setdefault(own, part) is not part:
            found[own].absorb(part)
    return list(found.values())
