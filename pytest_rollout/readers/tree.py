"""Finds the results under a folder, and puts together a run that was split over several."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.reading import MAX_FILES, check_size
from pytest_rollout.records.store import RUN_FILE
from pytest_rollout.text import natural

TABLES = (".csv", ".tsv", ".jsonl", ".xlsx")
GENERIC = re.compile(r"eval_info|run|results?|model_result|sweep|episodes|eval", re.IGNORECASE)
SHARD = re.compile(r"(shard|part|chunk|worker|rank)[_-]?\d+", re.IGNORECASE)
MAX_ENTRIES = 50 * MAX_FILES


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
        if own := {"sweep.json", RUN_FILE}.intersection(names):
            known.append(here / max(own))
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


def name_parts(path: Path, folder: Path) -> tuple[str, ...]:
    """Its place under the folder, without a file name that every result has."""
    parts = path.relative_to(folder).with_suffix("").parts
    return parts[:-1] if GENERIC.fullmatch(parts[-1]) else parts


def assembled(
    found: Mapping[tuple[str, ...], Evaluation], name: str, depth: int = 0
) -> Iterator[Evaluation]:
    """The files under one folder are one run if no task is in two of them."""
    if len(found) == 1 or _is_one_run(found):
        (place, first), *others = found.items()
        yield _merged(name, list(found.values())) if others else first
        return
    children = defaultdict[tuple[str, ...], dict[tuple[str, ...], Evaluation]](dict)
    for place, each in found.items():
        children[place[: depth + 1]][place] = each
    for place, group in children.items():
        yield from assembled(group, "/".join(place), depth + 1)


def _is_one_run(found: Mapping[tuple[str, ...], Evaluation]) -> bool:
    tasks = [task for each in found.values() for task in each.tasks]
    first = next(iter(found.values())).source
    is_alike = all(
        (each.source.kind, each.source.setting, each.source.training)
        == (first.kind, first.setting, first.training)
        for each in found.values()
    )
    are_shards = len({place[:-1] for place in found}) == 1 and all(
        place and SHARD.fullmatch(place[-1]) for place in found
    )
    return is_alike and (are_shards or len(set(tasks)) == len(tasks))


def _merged(name: str, parts: list[Evaluation]) -> Evaluation:
    files = tuple(dict.fromkeys(file for part in parts for file in part.source.files))
    whole = Evaluation(name, replace(parts[0].source, files=files))
    whole.note("The files are taken to be parts of one run.")
    for part in parts:
        whole.absorb(part)
    return whole
