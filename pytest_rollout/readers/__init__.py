"""Other tools' files in, run records out."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.readers import tree, vpg
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.kinds import read_file
from pytest_rollout.readers.reading import Reading as Reading
from pytest_rollout.records.run import Run
from pytest_rollout.text import one_line, some

AS_IT_COMES = Reading()
ARMS = "baseline", "candidate"


def read(
    path: str | os.PathLike[str], reading: Reading = AS_IT_COMES, errors: list[str] | None = None
) -> dict[str, Run]:
    """Each version in a file, or each evaluation under a folder, by name.

    With `errors`, a folder's unreadable files are listed there, and the rest are read.
    """
    path = Path(path).expanduser()
    runs: dict[str, Run] = {}
    for name, each in _found(path, reading, errors):
        with nullcontext() if errors is None else collect_into(errors):
            if name in runs:
                raise SetupError(f"{path} has two results called {name}. Rename one.")
            runs[name] = each if isinstance(each, Run) else each.as_run(reading)
    if not runs and not errors:
        raise SetupError(
            f"{path} holds no results. Give a run.json, an eval_info.json, a table, or a folder "
            "that has them."
        )
    return runs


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
            names = some([shlex.quote(name) for name in after], most=20)
            raise SetupError(
                f"Which versions in {paths[0]} are to be compared? Give --baseline and "
                f"--candidate, from: {names}."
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
    sources = before[old].source, after[new].source
    if all(sources) and paths[0].samefile(paths[-1]) and old == new:
        raise SetupError(f"The baseline and the candidate are both {old}. Give two results.")
    return {old if before[old].source else str(paths[0]): before[old]}, {new: after[new]}


def choose(runs: dict[str, Run], name: str | None, where: object, option: str) -> str:
    """The name of one run. A training output stands for its last evaluation."""
    if name is None and len(runs) == 1:
        return next(iter(runs))
    trainings = {key: run.source.training for key, run in runs.items() if run.source}
    outputs = {training.folder for training in trainings.values()}
    if name is None and len(trainings) == len(runs) and len(outputs) == 1 and None not in outputs:
        places = {key: (key == "eval_final", each.step or 0) for key, each in trainings.items()}
        if len(last := [key for key in runs if places[key] == max(places.values())]) == 1:
            return last[0]
    alike = [key for key in runs if name is not None and key.casefold() == name.casefold()]
    if name in runs or len(alike) == 1:
        return name if name in runs else alike[0]
    found = f"has no version {name!r}" if name else "has more than one version"
    names = some([shlex.quote(key) for key in runs], most=20)
    raise SetupError(f"{where} {found}. Give {option} one of: {names}.")


def _found(
    path: Path, reading: Reading, errors: list[str] | None
) -> Iterator[tuple[str, Run | Evaluation]]:
    name = _name(path)
    if (path / "transitions").is_dir():
        yield name, vpg.evaluation(name, path, reading)
        return
    files = tree.result_files(path) if path.is_dir() else [path]
    places = [tree.name_parts(file, path) if path.is_dir() else () for file in files]
    single: dict[tuple[str, ...], Evaluation] = {}
    for file, place in zip(files, _distinct(places, files), strict=True):
        own = "/".join(place) or name
        with nullcontext() if errors is None else collect_into(errors):
            found = read_file(own, file, reading)
            if isinstance(found, Run):
                yield own, found
            elif len(found) == 1 and found[0].name == one_line(own):
                single[place] = found[0]
            else:
                prefix = f"{own}/" if len(files) > 1 else ""
                for each in found:
                    yield prefix + each.name, replace(each, name=prefix + each.name)
    for each in tree.assembled(single, name) if single else ():
        yield each.name, each


def _distinct(
    places: Sequence[tuple[str, ...]], files: Sequence[Path]
) -> Sequence[tuple[str, ...]]:
    if len(set(places)) == len(places):
        return places
    return [(*place, file.name) for place, file in zip(places, files, strict=True)]


def _name(path: Path) -> str:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (A link keeps the name that it was given.)
    if path.is_dir():
        return whole.name
    return whole.parent.name if tree.GENERIC.fullmatch(path.stem) else path.stem
