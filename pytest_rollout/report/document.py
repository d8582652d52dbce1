"""A short report, written once and shown in the terminal or as Markdown."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_rollout.errors import SetupError
from pytest_rollout.report.markdown import escaped
from pytest_rollout.text import one_line, table

MOST_TERMINAL_ROWS = 30


class Section(NamedTuple):
    title: str
    sentences: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A table, with its headings first."""
    notes: Sequence[str] = ()


def as_text(sections: Iterable[Section]) -> str:
    """The first section is the answer, and needs no title."""
    parts = []
    for place, (title, sentences, rows, notes) in enumerate(sections):
        shown = [list(map(one_line, row)) for row in rows[: MOST_TERMINAL_ROWS + 1]]
        lines = [f"  {line}" for line in table(shown)]
        if hidden := len(rows) - len(shown):
            lines.append(f"  and {hidden} more, which --json gives")
        above = [*([title] if place else []), *sentences]
        parts.append("\n".join([*map(one_line, above), *lines, *map(one_line, notes)]))
    return "\n\n".join(parts)


def as_markdown(sections: Iterable[Section]) -> str:
    parts = []
    for place, (title, sentences, rows, notes) in enumerate(sections):
        cells = [[escaped(cell) for cell in row] for row in rows]
        cells[1:1] = [["---"] * len(rows[0])] if rows else []
        parts += [
            f"{'##' if place else '#'} {title}",
            "\n".join(f"- {escaped(sentence)}" for sentence in sentences),
            "\n".join(f"| {' | '.join(row)} |" for row in cells),
            "\n".join(f"- {escaped(note)}" for note in notes),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def write_new(files: dict[Path, str]) -> None:
    """Write all of the files or none, and never over one that exists."""
    written = []
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
                written.append(path)
                file.write(text)
        except OSError as error:
            for each in written:
                each.unlink()
            raise SetupError(f"Cannot write {path}: {error.strerror}. Name a new file.") from error
