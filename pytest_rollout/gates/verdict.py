"""The five answers, and the exit code of each."""

from enum import StrEnum


class Verdict(StrEnum):
    SHIP = "SHIP"
    HOLD = "HOLD"
    INVALID = "INVALID"
    COLLECT_MORE = "COLLECT-MORE"
    UNRESOLVABLE = "UNRESOLVABLE"

    @property
    def exit_code(self) -> int:
        return {"SHIP": 0, "HOLD": 11, "INVALID": 12, "COLLECT-MORE": 13, "UNRESOLVABLE": 14}[self]
