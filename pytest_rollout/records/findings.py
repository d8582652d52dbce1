"""What an audit found."""

from typing import Any, NamedTuple


class Findings(NamedTuple):
    name: str
    scene: str | None
    policy: dict[str, Any]
    errors: list[str]
    notices: list[str]
