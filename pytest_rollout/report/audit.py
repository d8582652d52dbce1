"""What the audit of a checkpoint or of results found, answer first."""

from collections.abc import Iterator
from pathlib import Path

from pytest_rollout.errors import collect_into
from pytest_rollout.gates import files_audit
from pytest_rollout.readers import Reading, read
from pytest_rollout.records.findings import Findings
from pytest_rollout.records.run import Run
from pytest_rollout.text import count


def audit_lines(found: Findings) -> Iterator[str]:
    where = f" in the scene {found.scene}" if found.scene else ""
    if found.errors:
        errors = count(len(found.errors), "error")
        yield f"INVALID: {found.name} cannot be evaluated{where} ({errors})."
    else:
        yield f"OK: {found.name} can be evaluated{where}."
    yield from _listed(found)
    for key in ("type", "weights", "fps", "n_action_steps", "trained_on"):
        if key in found.policy:
            yield f"  {key:<15}{found.policy[key]}"
    yield from (f"  {'input':<15}{wire}" for wire in found.policy.get("wiring", []))


def audit_results(path: Path, reading: Reading) -> tuple[Findings, list[str]]:
    runs: dict[str, Run] = {}
    unread: list[str] = []
    with collect_into(unread):
        runs = read(path, reading, unread)
    errors = list(dict.fromkeys([*unread, *files_audit.errors(runs)]))
    found = Findings(str(path), None, {}, errors, list(dict.fromkeys(files_audit.notices(runs))))
    tally = f"{count(len(errors), 'error')} and {count(len(found.notices), 'notice')}"
    answer = f"{'INVALID' if errors else 'OK'}: {tally} in {count(len(runs), 'run')} of {path}."
    how = dict.fromkeys(line for run in runs.values() if run.source for line in run.source.reading)
    return found, [answer, *_listed(found), *how]


def _listed(found: Findings) -> Iterator[str]:
    yield from (f"Error: {error}" for error in found.errors)
    yield from (f"Notice: {notice}" for notice in found.notices)
