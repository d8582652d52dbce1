"""The audit that precedes every run, for one checkpoint on its own."""

from contextlib import suppress

from pytest_rollout.engine.engine import Engine
from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.policies.base import notices_of
from pytest_rollout.policies.lerobot_policy import LeRobotPolicy
from pytest_rollout.policies.sources import call_factory, open_policy
from pytest_rollout.records.findings import Findings
from pytest_rollout.records.protocol import FIRST_SEED
from pytest_rollout.scenes.base import as_scene

USUAL_SEEDS = range(FIRST_SEED, FIRST_SEED + 256)


def preflight(
    source: str, dataset: str | None, fps: float | None, scene: str | None, baseline: str | None
) -> Findings:
    found = Findings(source, scene, {}, [], [])
    with collect_into(found.errors):
        policy = open_policy(source, dataset, fps)
        scenes = [as_scene(call_factory(scene))] if scene else []
        found = found._replace(name=policy.name)
        with collect_into(found.errors):
            Engine("cpu").audit(policy, scenes)
        others = [open_policy(baseline, dataset, fps)] if baseline else []
        # What cannot be read is among the errors already.
        with suppress(SetupError, OSError):
            if isinstance(policy, LeRobotPolicy):
                found.policy["wiring"] = [str(wire) for wire in policy.wires]
            for each in scenes:
                found.notices.extend(notices_of(each, USUAL_SEEDS, policy, *others))
            found.policy.update(policy.describe(), fps=policy.fps or "unknown")
    return found
