"""An append-only JSON Lines file in which each line holds the hash of the line before it.

A line's own hash is its last field, and covers the bytes before that field. So checking a ledger
parses no JSON, and depends on no way of writing numbers.
"""

import hashlib
import json
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from pytest_rollout.errors import SetupError

FORMAT = "pytest-rollout.ledger/1"
OPENING = re.compile(rb'\{"format":"([^"]*)","line":(\d{1,18}),"previous":"([0-9a-f]{64})",')
CLOSING = re.compile(rb',"hash":"([0-9a-f]{64})"\}')
CLOSING_SIZE = len(',"hash":""}') + 64
LOCK_SECONDS = 120


class Link(NamedTuple):
    """A line's place in the chain."""

    line: int = 0
    hash: str = "0" * 64
    previous: str = ""

    @property
    def next_opening(self) -> bytes:
        return f'{{"format":"{FORMAT}","line":{self.line + 1},"previous":"{self.hash}",'.encode()


class Checked(NamedTuple):
    head: Link
    known_line: int | None
    """Where the head that was noted earlier is now."""
    has_fragment: bool
    """Whether it ends in the start of a line whose writer was killed."""


class BrokenLedger(SetupError):
    def __init__(self, path: Path, line: int, fault: str) -> None:
        super().__init__(f"Line {line} of {path} {fault}. Restore the ledger from a copy.")
        self.line = line


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        # Every name of one file must lead to the same lock.
        self._lock = FileLock(f"{os.path.realpath(path)}.lock", timeout=LOCK_SECONDS)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other writers out, and make the file if it is new."""
        if self.path.exists() and not self.path.is_file():
            raise SetupError(f"The ledger {self.path} is not a file. Name one, as ledger.jsonl.")
        try:
            with self._lock:
                self.path.open("ab").close()
                yield
        except Timeout as error:
            raise SetupError(
                f"Another process has held {self.path} for {LOCK_SECONDS} s. Try again after it."
            ) from error
        except OSError as error:
            raise SetupError(
                f"Cannot write the ledger {self.path}: {error.strerror}. Give a file that can be."
            ) from error

    def append(self, entries: Iterable[Mapping[str, Any]]) -> Link:
        """Add lines and return the new head. Of the old lines, it reads only the last."""
        with self.held(), self.path.open("rb+") as file:
            head = self._seek_end(file)
            for entry in entries:
                stamped = {"time": datetime.now(UTC).isoformat(timespec="seconds"), **entry}
                plain = to_jsonable_python(stamped, inf_nan_mode="null")
                body = head.next_opening + json.dumps(plain, separators=(",", ":"))[1:-1].encode()
                head = Link(head.line + 1, hashlib.sha256(body).hexdigest(), head.hash)
                file.write(body + f',"hash":"{head.hash}"}}\n'.encode())
            file.flush()
            os.fsync(file.fileno())
        return head

    def verify(self, known_head: str | None = None) -> Checked:
        """Raise at the first line that is not as it was written, or if `known_head` is gone."""
        head, has_fragment = Link(), False
        known_line = 0 if known_head == head.hash else None
        for link, _ in self._lines():
            head, has_fragment = link or head, link is None
            known_line = head.line if head.hash == known_head else known_line
        if known_head and known_line is None:
            raise SetupError(
                f"No line of {self.path} has the hash {known_head}, so its end was cut off or "
                "it was written anew. Restore the ledger from a copy."
            )
        return Checked(head, known_line, has_fragment)

    def entries(self, kind: str) -> Iterator[dict[str, Any]]:
        """The lines of one kind, each checked as it is read."""
        mark = f'"kind":"{kind}"'.encode()
        for link, text in self._lines():
            if link and mark in text and (entry := json.loads(text))["kind"] == kind:
                yield entry

    def _lines(self) -> Iterator[tuple[Link | None, bytes]]:
        """Each line with its link, which a fragment at the end lacks."""
        head = Link()
        try:
            with self.path.open("rb") as file:
                for text in file:
                    if _is_fragment(text, head):
                        yield None, text
                        return
                    link = _link(text)
                    if link is None or (link.line, link.previous) != (head.line + 1, head.hash):
                        raise BrokenLedger(self.path, *_fault(head, text, file))
                    yield (head := link), text
        except OSError as error:
            raise SetupError(
                f"Cannot read the ledger {self.path}: {error.strerror}. Check the path."
            ) from error

    def _seek_end(self, file: BinaryIO) -> Link:
        """Go to the end of the last whole line, dropping a fragment after it, and give its link."""
        if not file.seek(0, os.SEEK_END):
            return Link()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data.rfind(b"\n") + 1
            last, rest = data[data.rfind(b"\n", 0, max(end - 1, 0)) + 1 : end], data[end:]
        head = _link(last) if last else Link()
        if head and _is_fragment(rest, head):
            file.truncate(file.seek(end))
        elif head := _link(rest):
            file.write(b"\n")
        else:
            raise SetupError(
                f"{self.path} does not end in an intact ledger line, so nothing was added. "
                "Check it with `rollout ledger verify`, or name another file."
            )
        return head


def _link(text: bytes) -> Link | None:
    """None unless the line is one of ours and matches its own hash."""
    text = text.rstrip(b"\r\n")
    opening, closing = OPENING.match(text), CLOSING.fullmatch(text[-CLOSING_SIZE:])
    if not opening or not closing or opening[1] != FORMAT.encode():
        return None
    digest = hashlib.sha256(text[:-CLOSING_SIZE]).hexdigest()
    is_intact = digest == closing[1].decode()
    return Link(int(opening[2]), digest, opening[3].decode()) if is_intact else None


def _is_fragment(text: bytes, head: Link) -> bool:
    """Whether this is how the line after `head` begins, and no more than that."""
    if text.endswith(b"\n") or CLOSING.fullmatch(text[-CLOSING_SIZE:]):
        return False
    return head.next_opening.startswith(text[: len(head.next_opening)])


def _fault(head: Link, text: bytes, later: Iterable[bytes]) -> tuple[int, str]:
    """The first line at fault and what became of it, given that `text` does not follow `head`."""
    due, link = head.line + 1, _link(text)
    if link is None:
        if (opening := OPENING.match(text)) and opening[1] != FORMAT.encode():
            found = opening[1].decode(errors="replace")
            return due, f"was altered, or a newer version wrote it: its format is {found!r}"
        return due, "was altered" if head.line or opening else "was altered, or this is no ledger"
    if link.line == due:
        return max(head.line, 1), f"was altered and hashed anew, or line {due} was replaced"
    if link.line < due:
        return due, f"was inserted: it was written as line {link.line}"
    for place, other in enumerate(later, due + 1):
        if other.startswith(head.next_opening):
            return due, f"was reordered: it is now line {place}"
    return due, f"was removed: line {link.line} is in its place"
