"""What the gate would have said, beside what the team decided."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.release.ledger import Ledger
from pytest_rollout.release.ledger_entries import hashes_of, written_by

KIND = "shadow"
Decided = Literal["ship", "hold"]
Agreement = Literal["agreed", "shipped_over_hold", "held_over_ship", "undecided", "invalid", "open"]


def shadow_entry(
    baseline: str,
    candidate: str,
    decided: Decided | None,
    judged: Mapping[str, Any],
    inputs: Sequence[Path],
) -> dict[str, Any]:
    """`judged` has the verdict's fields."""
    return {
        "kind": KIND,
        "baseline": baseline,
        "candidate": candidate,
        "decided": decided,
        "agreement": agreement(judged["verdict"], decided),
        **judged,
        "inputs": hashes_of(inputs),
        **written_by(),
    }


def agreement(verdict: str | None, decided: Decided | None) -> Agreement:
    if decided is None:
        return "open"
    if verdict in (Verdict.SHIP, Verdict.HOLD):
        if verdict == decided.upper():
            return "agreed"
        return "shipped_over_hold" if decided == "ship" else "held_over_ship"
    return "undecided" if verdict in (Verdict.COLLECT_MORE, Verdict.UNRESOLVABLE) else "invalid"


@dataclass(frozen=True)
class ShadowRecord:
    decisions: list[dict[str, Any]]
    """The latest line about each pair of results."""

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        fields = ("line", "time", "baseline", "candidate", "verdict", "decided", "agreement")
        latest = {}
        for entry in ledger.entries(KIND):
            pair = entry["baseline"], entry["candidate"], *(i["sha256"] for i in entry["inputs"])
            latest[pair] = {field: entry[field] for field in (*fields, "reasons")}
        return cls(sorted(latest.values(), key=lambda each: each["line"]))

    @property
    def counts(self) -> Counter[Agreement]:
        return Counter(each["agreement"] for each in self.decisions)

    @property
    def table(self) -> Counter[tuple[str, Decided | None]]:
        """By the gate's verdict and the team's decision."""
        return Counter((each["verdict"], each["decided"]) for each in self.decisions)

    @property
    def disagreements(self) -> list[dict[str, Any]]:
        opposed = ("shipped_over_hold", "held_over_ship")
        return [each for each in self.decisions if each["agreement"] in opposed]
