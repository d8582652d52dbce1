"""Ways in which whole gated tasks can go uncollected, so that no seed of them is missed."""

from collections.abc import Iterator

import pytest

from pytest_rollout.plugin.link import GATED_FILES
from pytest_rollout.plugin.suite import Suite
from pytest_rollout.text import some


def blind_spots(session: pytest.Session, suite: Suite) -> Iterator[str]:
    config = session.config
    gated = {config.rootpath / task.file for task in suite.tasks.values() if task.is_gated}
    if gated and session.testsfailed:
        yield "A test file failed to load, so tasks may be missing. Fix the error above."
    if skipped := sorted(path.name for path in suite.skipped_files):
        yield f"All of {some(skipped)} was skipped, so this cannot ship. Run pytest -rs to see why."
    if not hasattr(config, "cache"):
        return
    if left_out := sorted(path.name for path in suite.gated_before - gated):
        yield f"--lf left out the gates in {some(left_out)}, so this cannot ship. Run without it."
    if gated:
        config.cache.set(
            GATED_FILES, sorted({*config.cache.get(GATED_FILES, []), *map(str, gated)})
        )
