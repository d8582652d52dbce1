"""Which candidate serves each task today."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.text import some

ANY_TASK = "*"
FORMS = "Give a JSON object from tasks to candidates, or a CSV file with those two columns."


def incumbents(given: Sequence[str], candidates: Sequence[str], tasks: Sequence[str]) -> list[str]:
    """One for each task. A task may be several tests of one scene, joined by ` + `."""
    chosen: dict[str, str] = {}
    for task, name in (pair for each in given for pair in _pairs(each, candidates)):
        if chosen.setdefault(task, name) != name:
            which = "every task" if task == ANY_TASK else task
            raise SetupError(f"Both {chosen[task]} and {name} are given for {which}. Keep one.")
    tests = {task: {task, *task.split(" + ")} for task in tasks}
    problems = [
        f"There is no candidate {name!r}. Choose from: {some(candidates, most=20)}."
        for name in chosen.values()
        if name not in candidates
    ]
    if unknown := sorted(chosen.keys() - {ANY_TASK}.union(*tests.values())):
        problems.append(f"There is no task {some(unknown)}. Choose from: {some(tasks, most=20)}.")
    found = {
        task: {chosen[test] for test in own & chosen.keys()} or {chosen.get(ANY_TASK, "")}
        for task, own in tests.items()
    }
    if lacking := [task for task in tasks if found[task] == {""}]:
        problems.append(f"None is given for {some(lacking)}. Add --incumbent NAME for the rest.")
    if split := [task for task in tasks if len(found[task]) > 1]:
        problems.append(f"Tests of one scene need one incumbent: {some(split)}.")
    refuse("Cannot tell the incumbents", problems)
    return [found[task].pop() for task in tasks]


def files_among(given: Sequence[str], candidates: Sequence[str]) -> list[Path]:
    return [Path(each) for each in given if _is_file(each, candidates)]


def _is_file(given: str, candidates: Sequence[str]) -> bool:
    return given not in candidates and given.lower().endswith((".json", ".csv"))


def _pairs(given: str, candidates: Sequence[str]) -> Iterator[tuple[str, str]]:
    if _is_file(given, candidates):
        yield from _read(Path(given))
    elif given in candidates or "=" not in given:
        yield ANY_TASK, given
    else:  # Tasks and candidates can both have an = in their names, as in `lr=0.1`.
        fitting = [name for name in candidates if given.endswith(f"={name}")]
        name = max(fitting, key=len, default=given.rpartition("=")[2])
        yield given.removesuffix(f"={name}"), name


def _read(path: Path) -> list[tuple[str, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return [(task, str(name)) for task, name in json.loads(text).items()]
        rows = [(task, name) for task, name in filter(None, csv.reader(text.splitlines()))]
    except (OSError, ValueError, AttributeError, csv.Error) as error:
        raise SetupError(f"Cannot read the incumbents in {path}: {error}. {FORMS}") from error
    rows = [(task.strip(), name.strip()) for task, name in rows]
    return rows[1:] if rows and rows[0][0].lower() == "task" else rows
