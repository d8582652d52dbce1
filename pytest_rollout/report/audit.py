"""What the audit of a checkpoint found, answer first."""

from collections.abc import Iterator

from pytest_rollout.records.findings import Findings
from pytest_rollout.text import count


def audit_lines(found: Findings) -> Iterator[str]:
    where = f" in the scene {found.scene}" if found.scene else ""
    if found.errors:
        errors = count(len(found.errors), "error")
        yield f"INVALID: {found.name} cannot be evaluated{where} ({errors})."
    else:
        yield f"OK: {found.name} can be evaluated{where}."
    yield from (f"Error: {error}" for error in found.errors)
    yield from (f"Notice: {notice}" for notice in found.notices)
    for key in ("type", "weights", "fps", "n_action_steps", "trained_on"):
        if key in found.policy:
            yield f"  {key:<15}{found.policy[key]}"
    yield from (f"  {'input':<15}{wire}" for wire in found.policy.get("wiring", []))
