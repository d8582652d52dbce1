"""A run's folder while it is being written: one writer, a journal, and files replaced whole."""

import base64
import json
import os
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from filelock import FileLock, Timeout

from pytest_rollout.errors import SetupError
from pytest_rollout.records.run import Episodes, Run, row_key
from pytest_rollout.records.store import RUN_FILE, read_run, replacing, write_run

JOURNAL_FILE = "journal.jsonl"
STATES_FILE = "states.npz"
SYNC_SECONDS = 1.0
WORTH_COMPRESSING = 1024


class Entry(NamedTuple):
    """One episode, as it travels from a worker and as it is journalled."""

    row: dict[str, Any]
    states: str
    """An `.npy` file, in base64."""
    is_repeat: bool


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._synced = 0.0
        self._appending: BinaryIO | None = None
        # The system frees the lock when its process dies, so a kill leaves nothing to clean up.
        self._lock = FileLock(path / ".lock", timeout=0, thread_local=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout as error:
            raise SetupError(f"Another run is writing to {path}. Wait, or use another.") from error
        except OSError as error:
            raise SetupError(f"Cannot write to {path}: {error.strerror}. Use another.") from error

    @classmethod
    def new(cls, parent: Path) -> Self:
        """Make a folder that no other run has, and point `parent/latest` at it."""
        stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
        for attempt in count(1):
            path = parent / (stamp if attempt == 1 else f"{stamp}-{attempt}")
            try:
                path.mkdir(parents=True)
            except OSError:
                if os.path.lexists(path):
                    continue
            folder = cls(path)
            break
        # The link is a convenience, and some file systems have none.
        with suppress(OSError):
            (path / "latest").symlink_to(path.name, target_is_directory=True)
            (path / "latest").replace(parent / "latest")
        return folder

    @classmethod
    def unused(cls, path: Path) -> Self:
        folder = cls(path)
        if folder.has_run:
            folder.release()
            raise SetupError(
                f"{path} already holds a run, which is never overwritten. "
                "Choose another folder, or continue that run with --rollout-resume."
            )
        return folder

    @property
    def has_run(self) -> bool:
        return (self.path / RUN_FILE).exists()

    def recover(self) -> Run:
        """The stored run, with the episodes that only reached the journal."""
        run = read_run(self.path)
        rows = {row_key(row): row for row in run.episodes.rows()}
        for entry in self._journal():
            if not entry.is_repeat:
                rows.setdefault(row_key(entry.row), entry.row)
        return replace(run, episodes=Episodes.of(rows.values()))

    def append(self, entry: Entry) -> None:
        journal = self._appending = self._appending or (self.path / JOURNAL_FILE).open("ab")
        # Each line begins with its newline, so one that was torn cannot swallow the next.
        journal.write(f"\n{json.dumps(entry._asdict())}".encode())
        journal.flush()
        if time.monotonic() > self._synced + SYNC_SECONDS:
            os.fsync(journal.fileno())
            self._synced = time.monotonic()

    def finish(self, run: Run, conclusion: Mapping[str, Any], others: Iterable[Path] = ()) -> None:
        """The journal goes only once all that it held is stored. `others` also have states."""
        self._close_journal()
        archives = [path / STATES_FILE for path in (self.path, *others)]
        journalled = (
            (e.row["trajectory"] + ".npy", base64.b64decode(e.states)) for e in self._journal()
        )
        with (
            replacing(self.path / STATES_FILE) as partial,
            zipfile.ZipFile(partial, "w") as archive,
        ):
            names = set()
            for name, content in chain(*map(_archived, archives), journalled):
                if name not in names:
                    names.add(name)
                    is_small = len(content) < WORTH_COMPRESSING
                    archive.writestr(name, content, None if is_small else zipfile.ZIP_DEFLATED)
        write_run(self.path, run, conclusion)
        (self.path / JOURNAL_FILE).unlink(missing_ok=True)

    def release(self) -> None:
        self._close_journal()
        self._lock.release()

    def _close_journal(self) -> None:
        journal, self._appending = self._appending, None
        if journal:
            with suppress(OSError):  # What cannot be written now has failed in `append` already.
                journal.close()

    def _journal(self) -> Iterator[Entry]:
        with suppress(FileNotFoundError), (self.path / JOURNAL_FILE).open("rb") as journal:
            for line in journal:
                try:
                    entry = Entry(**json.loads(line))
                except (ValueError, TypeError):
                    continue  # Torn by a kill or a full disk. Its episode is simply run again.
                yield entry


def _archived(path: Path) -> Iterator[tuple[str, bytes]]:
    with suppress(FileNotFoundError), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            yield name, archive.read(name)
