"""The end of report.md is its reader's. Writing the report again keeps all that they wrote."""

import hashlib
import re
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

from pytest_rollout.records.store import replacing

HEADINGS = ("What it supports", "What it does not", "The next experiment")
BLANK = "\n" + "\n".join(f"### {heading}\n\n" for heading in HEADINGS)
MARK = "<!-- pytest-rollout.report/1 {digest} {evidence}. All below this line is yours. -->\n"
MARKED = re.compile(r"^<!-- pytest-rollout\.report/1 (\w+) (.*)\. All below .*-->\n?", re.MULTILINE)
OUTDATED = (
    "\n> This was written for earlier evidence: {}. Check it against the report above, and then "
    "delete this line.\n"
)


@dataclass(frozen=True)
class Conclusion:
    path: Path
    evidence: str = ""
    """What the report above it shows, in a few words that change whenever the outcomes do."""
    text: str = BLANK
    has_other_edits: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            old = path.read_text(encoding="utf-8")
        except FileNotFoundError:
            return cls(path)
        except UnicodeDecodeError:
            return cls(path, has_other_edits=True)
        if not (mark := MARKED.search(old)):
            return cls(path, has_other_edits=True)
        return cls(path, mark[2], old[mark.end() :], _digest(old[: mark.start()]) != mark[1])

    def about(self, evidence: str) -> Self:
        is_outdated = evidence != self.evidence and self.text.split() != BLANK.split()
        warning = OUTDATED.format(self.evidence) if is_outdated else ""
        return replace(self, evidence=evidence, text=warning + self.text)

    @property
    def parts(self) -> list[tuple[str, str]]:
        """Each heading that has something under it, and that text."""
        pieces = re.split(r"^#+ +(.*)$", self.text, flags=re.MULTILINE)
        parts = zip(["", *pieces[1::2]], map(str.strip, pieces[::2]), strict=True)
        return [(heading, text) for heading, text in parts if text]

    def write_under(self, generated: str) -> list[str]:
        """Returns a line for the user, if the old file had to be kept as well."""
        said = []
        if self.has_other_edits:
            names = (self.path.with_stem(f"{self.path.stem}.kept-{n}") for n in count(1))
            copy = next(name for name in names if not name.exists())
            copy.write_bytes(self.path.read_bytes())
            said.append(f"{self.path.name} had edits outside its conclusion. They are in {copy}.")
        mark = MARK.format(digest=_digest(generated), evidence=self.evidence)
        with replacing(self.path) as partial:
            partial.write_text(generated + mark + self.text, encoding="utf-8")
        return said


def _digest(text: str) -> str:
    """Blind to white space, which editors change on their own."""
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12]
