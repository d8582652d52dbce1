"""Single seeds in full: what each arm did, what a person saw, the clips, and the commands."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from pytest_rollout.errors import collect_into
from pytest_rollout.records.labels import Label, read_labels
from pytest_rollout.records.protocol import Task
from pytest_rollout.records.videos import VIDEO_FOLDER, video_path
from pytest_rollout.report.page import commands
from pytest_rollout.report.page.board import Board, Side
from pytest_rollout.report.page.subject import Subject

BARE = ("failed", "succeeded")
URGENCY = ("broke", "miss", "fixed", "ok")


class Clip(NamedTuple):
    caption: str
    url: str


class Account(NamedTuple):
    """One episode, in words."""

    side: str
    success: bool
    result: str
    derived: str
    label: Label | None


class Card(NamedTuple):
    task: str
    seed: int
    outcome: str
    accounts: list[Account]
    clips: list[Clip]
    commands: dict[str, str]

    @property
    def has_details(self) -> bool:
        """Other tools' files may say no more than the grid does."""
        return bool(self.commands or self.clips) or any(
            each.result not in BARE for each in self.accounts
        )


def result(row: Mapping[str, Any]) -> str:
    return "succeeded" if row["success"] else str(row["miss"] or row["ending"] or "failed")


def derived(row: Mapping[str, Any]) -> str:
    """What the rules made of a failure."""
    stage = row["stage"] and f"last stage: {row['stage']}"
    return "" if row["success"] else ", ".join(filter(None, [row["category"], stage]))


@dataclass(frozen=True)
class Cards:
    subject: Subject
    out: Path
    """The folder of the page, which links are relative to."""
    problems: list[str]

    def of(self, board: Board, index: int) -> Card:
        seed = int(board.seeds[index])
        return Card(
            board.name,
            seed,
            board.outcomes[index],
            [account for side in board.sides if (account := self.account(side, seed))],
            self.clips(board).get(seed, []),
            self.commands(board.task, seed),
        )

    def most_telling(self, boards: Sequence[Board], most: int) -> list[Card]:
        """Flips and failures: those with a clip, then the most urgent, taking tasks in turn."""
        ranked = []
        for number, board in enumerate(boards):
            has_clip = np.isin(board.seeds, list(self.clips(board)))
            for urgency, outcome in enumerate(URGENCY[:-1]):
                for is_plain in (False, True):
                    found = np.flatnonzero((board.outcomes == outcome) & (has_clip != is_plain))
                    # Without a clip, a flip says more than a seed on which both arms failed.
                    rank = is_plain, is_plain and outcome == "miss", urgency
                    ranked += [(rank, turn, number, i) for turn, i in enumerate(found[:most])]
        return [self.of(boards[number], index) for *_, number, index in sorted(ranked)[:most]]

    def account(self, side: Side, seed: int) -> Account | None:
        found = side.episodes.take(np.flatnonzero(side.episodes["seed"] == seed))
        if (row := next(found.rows(), None)) is None:
            return None
        label = self.labels(side).get(seed)
        return Account(side.name, row["success"], result(row), derived(row), label)

    def labelled(self, boards: Sequence[Board]) -> Iterator[tuple[str, int, Account]]:
        for side in (side for each in boards for side in each.sides if side.task == each.task):
            for seed in sorted(self.labels(side)):
                if account := self.account(side._replace(name=side.arm), seed):
                    yield side.task.label, seed, account

    def labels(self, side: Side) -> dict[int, Label]:
        folder, arm = self.subject.home(side.arm)
        if not (found := self._labels.get((folder, *side.task.key, arm))):
            return {}
        played = dict(zip(side.episodes["seed"].tolist(), side.episodes["trajectory"], strict=True))
        return {each.seed: each for each in found if played.get(each.seed) == each.trajectory}

    def clips(self, board: Board) -> dict[int, list[Clip]]:
        clips: dict[int, list[Clip]] = {}
        for side in board.sides:
            if folder := self.subject.home(side.arm)[0]:
                stem = video_path(folder, side.task.label, 0).stem.removesuffix("0")
                for seed, url in self._videos.get((folder, stem), []):
                    known = clips.setdefault(seed, [])
                    if all(clip.url != url for clip in known):
                        is_apart = side.task != board.task or "baseline" in self.subject.folders
                        known.append(Clip(f"From the {side.name}'s run" if is_apart else "", url))
        return clips

    def commands(self, task: Task, seed: int) -> dict[str, str]:
        found = {
            "Watch": commands.on_episode(self.subject, "replay", task, seed),
            "Rerun": commands.rerun(self.subject, task, seed),
        }
        return {name: command for name, command in found.items() if command}

    @cached_property
    def _labels(self) -> dict[tuple[Path | None, str, str, str], list[Label]]:
        labels: dict[tuple[Path | None, str, str, str], list[Label]] = {}
        for folder in filter(None, set(self.subject.folders.values())):
            with collect_into(self.problems):
                for each in read_labels(folder):
                    key = folder, each.task, each.condition, each.arm
                    labels.setdefault(key, []).append(each)
        return labels

    @cached_property
    def _videos(self) -> dict[tuple[Path, str], list[tuple[int, str]]]:
        """Seeds and addresses, by a clip's folder and its name up to the seed."""
        videos: dict[tuple[Path, str], list[tuple[int, str]]] = {}
        for folder in filter(None, set(self.subject.folders.values())):
            for path in (folder / VIDEO_FOLDER).glob("*[0-9].mp4"):
                stem = path.stem.rstrip("0123456789")
                url = quote(os.fsencode(Path(os.path.relpath(path, self.out)).as_posix()))
                videos.setdefault((folder, stem), []).append((int(path.stem[len(stem) :]), url))
        return videos
