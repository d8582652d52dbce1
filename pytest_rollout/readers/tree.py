"""Finds the results under a folder, and puts together a run that was split over several."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.reading import MAX_FILES, check_size
from pytest_rollout.records.source import mismatches
from pytest_rollout.records.store import RUN_FILE
from pytest_rollout.text import natural, some

TABLES = (".csv", ".tsv", ".jsonl", ".xlsx", ".xls", ".ods")
GENERIC = re.compile(r"eval_info|run|results?|model_result|sweep|episodes|eval", re.IGNORECASE)
SHARD = re.compile(r"(shard|part|chunk|worker|rank)[_-]?\d+", re.IGNORECASE)
MAX_ENTRIES = 50 * MAX_FILES
Placed = Mapping[tuple[str, ...], Evaluation]
"""By the folders that lead to each."""


def result_files(folder: Path) -> list[Path]:
    """Those of known tools. Tables count only where there are none of those."""
    known: list[Path] = []
    tables: list[Path] = []
    sidecars: list[Path] = []
    seen, entries = set(), 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        check_size(folder, entries := entries + 1 + len(names), MAX_ENTRIES, "files and folders")
        # Links come last, so that `latest` and `last` yield to the folders that they point at.
        folders.sort(key=lambda name: ((here / name).is_symlink(), natural(name)))
        folders[:] = [name for name in folders if not name.startswith(".")]
        if (real := here.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        if (own := {"sweep.json", RUN_FILE}.intersection(names)) or "transitions" in folders:
            known.append(here / max(own, default=""))
            folders.clear()
            continue
        for path in (here / name for name in sorted(names, key=natural) if name[0] not in ".~"):
            if path.suffix == ".json" and ("eval_info" in path.name or _is_course_report(path)):
                known.append(path)
            elif path.suffix == ".json" and "model_result" in path.name:
                sidecars.append(path)
            elif path.suffix.lower() in TABLES:
                tables.append(path)
    described = {parent for path in known for parent in path.parents[:4]}
    found = known + [path for path in sidecars if path.parent not in described] or tables
    check_size(folder, len(found), MAX_FILES, "result files")
    return found


def _is_course_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"robo-genesis-evaluation-report" in file.read(2**20)


def skeleton(name: str) -> str:
    """What is left of a name without its numbers, so that v1 and v2.1 are alike."""
    return re.sub(r"\d+(\.\d+)*", "0", name).casefold()


def passed_over(files: Sequence[Path], folder: Path) -> dict[Path, list[Path]]:
    """By folder, what gave no result but is named like what did, such as a v3 beside v1 and v2."""
    fruitful = defaultdict[Path, set[str]](set)
    for file in files:
        for path in takewhile(lambda path: path != folder, (file, *file.parents)):
            fruitful[path.parent].add(_bare(path))
    found = {}
    # A trainer saves more checkpoints than anyone evaluates.
    for parent in (parent for parent in fruitful if parent.name != "checkpoints"):
        names, kinds = fruitful[parent], set(map(skeleton, fruitful[parent]))
        others = (path for path in sorted(parent.iterdir()) if _bare(path) not in names)
        found[parent] = [
            path
            for path in others
            if skeleton(_bare(path)) in kinds
            and (path.is_dir() or path.suffix in (".json", *TABLES))
        ]
    return found


def _bare(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def name_parts(path: Path, folder: Path) -> tuple[str, ...]:
    """Its place under the folder, without a file name that every result has."""
    parts = (*path.relative_to(folder).parts[:-1], _bare(path))
    return parts[:-1] if GENERIC.fullmatch(parts[-1]) else parts


def assembled(found: Placed, name: str, depth: int = 0) -> Iterator[Evaluation]:
    """The files under one folder are one run if no task is in two of them."""
    first, *others = found.values()
    if not others or _is_one_run(found):
        yield _merged(name, list(found.values())) if others else first
        return
    groups = _grouped(found, slice(depth + 1))
    across = _grouped(found, slice(-1, None))  # As in task_0/v1 and task_1/v1.
    is_transposed = len(found) > len(across) > 1 and all(map(_is_one_run, across.values()))
    if (
        is_transposed
        and not depth
        and not any(len(g) > 1 and _is_one_run(g) for g in groups.values())
    ):
        groups = across
    for place, group in groups.items():
        yield from assembled(group, "/".join(place), depth + 1)


def _grouped(found: Placed, part: slice) -> dict[tuple[str, ...], Placed]:
    groups = defaultdict[tuple[str, ...], dict[tuple[str, ...], Evaluation]](dict)
    for place, each in found.items():
        groups[place[part]][place] = each
    return dict(groups)


def _is_one_run(found: Placed) -> bool:
    tasks = [task for each in found.values() for task in each.tasks]
    sources = [each.source for each in found.values()]
    is_alike = all(
        (source.kind, source.training) == (sources[0].kind, sources[0].training)
        and not any(mismatches(sources[0].setting, source.setting).values())
        for source in sources
    )
    are_shards = len({place[:-1] for place in found}) == 1 and all(
        place and _is_shard(place[-1], each) for place, each in found.items()
    )
    return is_alike and (are_shards or len(set(tasks)) == len(tasks))


def _is_shard(name: str, part: Evaluation) -> bool:
    """`seed_2000` is a shard if its episodes begin there, and otherwise perhaps a retrain."""
    firsts = {str(each["seed"][0]) for each in part.tasks.values()}
    seed = re.fullmatch(r"seeds?[_-]?(\d+)", name)
    return bool(SHARD.fullmatch(name) or (seed and firsts == {seed[1]}))


def _merged(name: str, parts: list[Evaluation]) -> Evaluation:
    files = tuple(dict.fromkeys(file for part in parts for file in part.source.files))
    whole = Evaluation(name, replace(parts[0].source, files=files))
    whole.note("The files are taken to be parts of one run.")
    for part in parts:
        whole.absorb(part)
    top = os.path.commonpath([part.source.files[0] for part in parts]) or "."
    lost = {path for part in parts for path in part.source.passed_over if path.is_relative_to(top)}
    if lost:
        whole.doubt_missing(some(sorted(map(str, lost))))
        whole.source = replace(whole.source, passed_over=tuple({*whole.source.passed_over} - lost))
    return whole
