"""Which of several versions is meant, and which is the newest. A doubt is a question."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.paths import read
from pytest_rollout.readers.reading import Reading
from pytest_rollout.readers.tree import skeleton
from pytest_rollout.records.run import Run
from pytest_rollout.records.source import UNNAMED
from pytest_rollout.text import natural, some

ARMS = "baseline", "candidate"
EARLIER = re.compile(r"baseline|base|incumbent|old|before|previous|released", re.IGNORECASE)
LATER = re.compile(r"candidate|new|after|next|latest|(eval_)?final", re.IGNORECASE)
DAY_OR_MONTH_FIRST = re.compile(r"(?<!\d)\d\d?([./-])\d\d?\1\d{4}")


def read_arms(
    paths: Sequence[Path], baseline: str | None, candidate: str | None, reading: Reading
) -> tuple[dict[str, Run] | None, dict[str, Run]]:
    """The baseline and the candidate, from a path each or from one that has both."""
    found = {path: read(path, reading) for path in dict.fromkeys(paths)}
    before, after = found[paths[0]], found[paths[-1]]
    if len(paths) == 1:
        if len(after) == 1 and not baseline:
            return None, {(name := choose(after, candidate, paths[0], "--candidate")): after[name]}
        if {name.lower() for name in after} == {"baseline", "candidate"}:
            baseline, candidate = (baseline, candidate) if baseline or candidate else ARMS
        elif not (baseline or candidate):
            raise SetupError(
                f"Which versions in {paths[0]} are to be compared? Give --baseline and "
                f"--candidate, from: {_listed(after)}."
            )
        # Of two versions, naming one is naming both.
        if baseline:
            old = choose(before, baseline, paths[0], "--baseline")
            after = {name: run for name, run in after.items() if name != old} or after
        else:
            new = choose(after, candidate, paths[0], "--candidate")
            before = {name: run for name, run in before.items() if name != new}
    old = choose(before, baseline, paths[0], "--baseline")
    new = choose(after, candidate, paths[-1], "--candidate")
    is_same_file = {f.resolve() for f in before[old].files} == {
        f.resolve() for f in after[new].files
    }
    if before[old].source and is_same_file and (old == new or len(found[paths[0]]) == 1):
        raise SetupError(f"The baseline and the candidate are both {old}. Give two results.")
    return {old if before[old].source else str(paths[0]): before[old]}, {new: after[new]}


def choose(runs: dict[str, Run], name: str | None, where: object, option: str) -> str:
    """The name of one run. A training output stands for its last evaluation."""
    if name is None:
        _refuse_if_one_is_unfinished(runs, option)
    if name is None and len(runs) == 1:
        return next(iter(runs))
    trainings = {key: run.source.training for key, run in runs.items() if run.source}
    outputs = {training.folder for training in trainings.values()}
    if name is None and len(trainings) == len(runs) and len(outputs) == 1 and None not in outputs:
        steps = {key: each.step for key, each in trainings.items() if each.step is not None}
        highest = max(steps.values(), default=0)
        last = [key for key, step in steps.items() if step == highest]
        if "eval_final" in runs or (len(steps) == len(runs) and len(last) == 1):
            return "eval_final" if "eval_final" in runs else last[0]
    alike = [key for key in runs if name is not None and key.casefold() == name.casefold()]
    if name in runs or len(alike) == 1:
        return name if name in runs else alike[0]
    found = f"has no version {name!r}" if name else "has more than one version"
    grid = " If those are tasks of one version, give --column task=folder." * all(
        run.source and len(run.files) == 1 and run.protocol.tasks[0].name == UNNAMED
        for run in runs.values()
    )
    is_folder = len({run.files for run in runs.values()}) > 1
    raise SetupError(f"{where} {found}. Give {option} one of: {_listed(runs)}.{grid * is_folder}")


def oldest_first(runs: Mapping[str, Run]) -> list[str] | None:
    """By dates, names and numbers if those agree, or else by the rows of one file."""
    first, last = (list(filter(pattern.fullmatch, runs)) for pattern in (EARLIER, LATER))
    middle = [name for name in runs if name not in first + last]
    if len({name.rpartition("/")[0] for name in middle}) > 1 or first[1:] or last[1:]:
        return None  # Such as v1/pick and v2/place, which are not one line of versions.
    is_numbered = len(set(map(skeleton, middle))) <= 1 and not DAY_OR_MONTH_FIRST.search(
        str(middle)
    )
    names = [*first, *(sorted(middle, key=natural) if is_numbered else middle), *last]
    dates = {name: run.source.date for name, run in runs.items() if run.source and run.source.date}
    if len(dates) == len(runs) and any(dates[a] > dates[b] for a, b in pairwise(names)):
        return None if is_numbered or first or last else sorted(names, key=dates.__getitem__)
    return names if is_numbered or len({run.files for run in runs.values()}) == 1 else None


def succession(
    runs: dict[str, Run], baseline: str | None, candidate: str | None, where: object
) -> list[str]:
    """The versions up to the candidate, oldest first."""
    if len(runs) == 1:
        raise SetupError(
            f"{where} has only one version. Name the column of versions with --column "
            "version=HEADER, or give two results to `rollout compare`."
        )
    old = baseline and choose(runs, baseline, where, "--baseline")
    new = candidate and choose(runs, candidate, where, "--candidate")
    if not new:
        _refuse_if_one_is_unfinished(runs, "--candidate")
    order = oldest_first(runs)
    if order is None and len(runs) == 2 and (old or new):
        order = sorted(runs, key=lambda name: (name == new) - (name == old))
    if order:
        new = new or next(name for name in reversed(order) if name != old)
        old = old or order[max(order.index(new) - 1, 0)]
    if not old or not new or old == new:
        grid = " If those end in tasks, give --column task=folder." if "/" in "".join(runs) else ""
        raise SetupError(
            f"Which version in {where} replaces which? Give --baseline and --candidate, from: "
            f"{_listed(runs)}.{grid}"
        )
    earlier = order[: order.index(old)] if order else []
    return [*(name for name in earlier if name != new), old, new]


def _refuse_if_one_is_unfinished(runs: Mapping[str, Run], option: str) -> None:
    """It may be the one that was meant."""
    sources = [run.source for run in runs.values() if run.source]
    if empty := sorted({str(path) for source in sources for path in source.passed_over}):
        raise SetupError(
            f"No result was found in {some(empty)}. Finish that evaluation, or give {option} one "
            f"of: {_listed(runs)}."
        )


def _listed(runs: Mapping[str, Run]) -> str:
    return some([shlex.quote(name) for name in runs], most=20)
