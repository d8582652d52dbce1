"""What the ledger's commands found, as people read it."""

from collections.abc import Iterator
from pathlib import Path

from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.release.capture import Captured
from pytest_rollout.release.ledger import Checked
from pytest_rollout.release.shadow import ShadowRecord
from pytest_rollout.report.document import Section
from pytest_rollout.text import count

SEED_SOURCES = {"recorded": "in the results", "sidecar": "from a stated first", "none": "unknown"}


def verified_lines(path: Path, checked: Checked) -> Iterator[str]:
    yield f"INTACT: {path} has {count(checked.head.line, 'line')}, each as it was written."
    yield f"Head: {checked.head.hash}"
    if checked.known_line is None:
        yield "Lines cut off its end would not show. Keep this head elsewhere, to give as --head."
    else:
        since = count(checked.head.line - checked.known_line, "line")
        yield f"The given head is line {checked.known_line}, with {since} after it."
    if checked.has_fragment:
        yield "It ends in part of a line whose writer was stopped, which the next append drops."


def captured_section(captured: Captured, errors: list[str]) -> Section:
    rows = [
        [
            each["name"],
            f"{each['successes']}/{each['episodes']}",
            SEED_SOURCES[each["seeds_from"]],
            each["problems"][0] if each["problems"] else "",
        ]
        for each in captured.added
    ]
    added = count(len(rows), "evaluation")
    return Section(
        "Captured",
        [f"Added {added}; {captured.known} already in the ledger."],
        [["evaluation", "successes", "seeds", ""], *rows] if rows else [],
        [f"Not captured: {error}" for error in errors],
    )


def shadow_sections(record: ShadowRecord) -> list[Section]:
    if not record.decisions:
        advice = "Record one with `rollout ledger shadow BASELINE CANDIDATE --decided ship`."
        return [Section("Shadow gating", [f"The ledger has no shadow decision. {advice}"])]
    counts, table = record.counts, record.table
    answer = [
        f"The gate disagreed with {len(record.disagreements)} of "
        f"{count(len(record.decisions), 'decision')}, and agreed with {counts['agreed']}.",
        f"The team shipped {counts['shipped_over_hold']} that the gate would have held, and held "
        f"{counts['held_over_ship']} that it would have shipped.",
    ]
    cells = [
        [str(verdict), *(str(table[verdict, decided]) for decided in ("ship", "hold", None))]
        for verdict in Verdict
    ]
    sections = [
        Section("Shadow gating", answer, [["gate", "team shipped", "team held", "open"], *cells])
    ]
    if record.disagreements:
        fields = ("line", "baseline", "candidate", "verdict", "decided")
        rows = [[*(str(e[f]) for f in fields), e["reasons"][0]] for e in record.disagreements]
        heading = ["line", "baseline", "candidate", "gate", "team", "why"]
        sections.append(Section("Disagreements", rows=[heading, *rows]))
    return sections
