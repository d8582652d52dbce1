"""Starts a pytest for a command that needs the suite's fixtures, and is no run of its tests."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pytest_rollout.errors import SetupError

if TYPE_CHECKING:
    from pydantic import BaseModel

QUIETLY = ("-n0", "-qq", "--disable-warnings", "--junitxml=")
"""An XML path in the configuration is the last run's. Written anew, it would read as all green."""


def ask_pytest(
    plugin: str,
    request: Callable[..., "BaseModel"],
    arguments: Sequence[str],
    cwd: Path | None = None,
) -> Any:
    """Give `plugin` the request that is made for an `answer` file, and return what it wrote."""
    with TemporaryDirectory() as scratch:
        asked, answer = Path(scratch, "request.json"), Path(scratch, "answer.json")
        asked.write_text(request(answer=answer).model_dump_json(), encoding="utf-8")
        options = ["-p", f"pytest_rollout.plugin.{plugin}", f"--rollout-{plugin}={asked}"]
        command = [sys.executable, "-m", "pytest", *options, *arguments, *QUIETLY]
        # Its output is progress, and ours is the result.
        code = subprocess.call(command, cwd=cwd, stdout=sys.__stderr__)
        if not answer.exists():
            raise SetupError(f"pytest ended with code {code} before the {plugin} did. See above.")
        return json.loads(answer.read_bytes())
