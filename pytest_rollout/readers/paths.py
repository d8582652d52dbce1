"""From a path to its run records."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.readers import tree
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.kinds import read_file
from pytest_rollout.readers.reading import Reading
from pytest_rollout.records.run import Run
from pytest_rollout.text import one_line, some

AS_IT_COMES = Reading()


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


def _found(
    path: Path, reading: Reading, errors: list[str] | None
) -> Iterator[tuple[str, Run | Evaluation]]:
    path = path.parent if path.name == "transitions" and path.is_dir() else path
    name = _name(path)
    files = tree.result_files(path) if path.is_dir() else [path]
    places = [() if file == path else tree.name_parts(file, path) for file in files]
    passed_over = tree.passed_over(files, path) if path.is_dir() else {}
    single: dict[tuple[str, ...], Evaluation] = {}
    for file, place in zip(files, _distinct(places, files), strict=True):
        own = "/".join(place) or name
        with nullcontext() if errors is None else collect_into(errors):
            found = read_file(own, file, reading)
            if isinstance(found, Run):
                yield own, found
                continue
            for each in found:
                if empty := [gone for above in file.parents for gone in passed_over.get(above, ())]:
                    each.source = replace(each.source, passed_over=tuple(empty))
                    each.note(f"No result was found in {some(list(map(str, empty)))}.")
                if reading.tasks_are_folders and place:
                    each.put_tasks_under(place[-1])
            if len(found) == 1 and found[0].name == one_line(own):
                single[place] = found[0]
            else:
                prefix = f"{own}/" if len(files) > 1 else ""
                yield from ((prefix + e.name, replace(e, name=prefix + e.name)) for e in found)
    for each in tree.assembled(single, name) if single else ():
        yield (name, replace(each, name=name)) if len(files) == 1 else (each.name, each)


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
