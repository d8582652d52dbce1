"""Joins two stored runs into one, so that it gets the verdict that pytest would have given."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.imported import Pairing, join_imported
from pytest_rollout.gates.retraining import allowing_for_picking, picked_from
from pytest_rollout.gates.tally import distinct_starts
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import Plan, Task
from pytest_rollout.records.reuse import SAME_WEIGHTS, as_baseline, is_same_policy
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.stats.paired import pairs_needed
from pytest_rollout.text import some


def join_runs(baseline: Run, candidate: Run, name: str, pairing: Pairing = "auto") -> Run:
    """The candidate arm of each."""
    if baseline.source or candidate.source:
        return join_imported(baseline, candidate, pairing)
    unpaired = pairing == "none"
    if gone := {t.label for t in baseline.protocol.tasks if t.gate} - {
        t.label for t in candidate.protocol.tasks if t.gate
    }:
        raise SetupError(
            f"The candidate lacks gated tasks of the baseline: {some(sorted(gone))}. "
            "Run both on the same suite."
        )
    if baseline.protocol.shard or candidate.protocol.shard:
        raise SetupError("A shard is only part of a run. Join the shards with `rollout merge`.")
    tasks, rows = [], []
    for task in candidate.protocol.tasks:
        if task.gate and task.setting:
            stored = next((t for t in baseline.protocol.tasks if t.key == task.key), task)
            its_own = stored.model_dump(include={"seeds", "first_seed"}) if unpaired else {}
            wanted = task.model_copy(update=its_own)
            policy, found = as_baseline(baseline, wanted, name)
            rows += found
            policies = task.policies | {"baseline": policy}
            task = task.model_copy(update={"paired": True, "policies": policies})
        else:
            task = task.model_copy(update={"paired": False})
        tasks.append(task)
    own = candidate.episodes.take(candidate.episodes["arm"] == "candidate")
    protocol = candidate.protocol.model_copy(update={"tasks": tasks})
    episodes = own + Episodes.of(rows)
    notices = {*candidate.notices, *([SAME_WEIGHTS] if any(map(is_same_policy, tasks)) else [])}
    joined = replace(candidate, protocol=protocol, episodes=episodes, unpaired=unpaired)
    return replace(joined, notices=sorted(notices))


def replanned(run: Run, changes: dict[str, Any], history: Path | None) -> Run:
    plan, notices = Plan.checked({**dict(run.protocol.plan), **changes}), run.notices
    if history:
        plan, notice = picked_from(history, plan)
        notices = [*notices, notice]
    pooled = {"has_pooled_floor": plan.min_rate is not None}
    tasks = [task.model_copy(update=pooled) for task in run.protocol.tasks]
    if any(t.is_gated and t.seeds > t.first_look * plan.multiples[-1] for t in tasks):
        raise SetupError("This run has had more looks than that plan allows. Keep its own plan.")
    if run.unpaired and (plan.stop_early or plan.calibration):
        remedy = "Give results that share their seeds." if run.source else "Leave out --unpaired."
        raise SetupError(f"An early stop and a recipe gate both need pairs. {remedy}")
    if run.source and plan.stop_early:
        raise SetupError("Only a run that pytest made has rounds to stop at. Leave out stop_early.")
    if run.unpaired and _shares_starts([task for task in tasks if task.paired]):
        raise SetupError("Tests that share a scene count once only in pairs. Leave out --unpaired.")
    if plan != run.protocol.plan and not run.source:
        warning = "Its error rate holds only if the outcomes did not guide the change."
        notices = [*notices, f"This is not the plan that the run was made with. {warning}"]
    plan, gaps = allowing_for_picking(plan, tasks)
    protocol = run.protocol.model_copy(update={"plan": plan, "tasks": tasks})
    gaps = list(dict.fromkeys(run.gaps + gaps))
    return replace(run, protocol=protocol, notices=notices, gaps=gaps, stopped_after=None)


def _shares_starts(tasks: list[Task]) -> bool:
    return distinct_starts(tasks) < sum(task.seeds for task in tasks)


def within_budget(decision: Decision, most_episodes: int) -> Decision:
    """COLLECT-MORE is no answer where settling the matter would take more than the user has."""
    if decision.verdict is not Verdict.COLLECT_MORE:
        return decision
    for gate in decision.gates:
        if gate["kind"] == "floor" or gate["within_margin"]:
            continue
        if "pairs" in gate:
            discordance = (gate["broke"] + gate["fixed"]) / gate["pairs"]
        else:
            new = gate["successes"] / gate["episodes"]
            old = gate["baseline_successes"] / gate["baseline_episodes"]
            discordance = old * (1 - new) + new * (1 - old)
        needed = pairs_needed(
            discordance, gate["difference"], gate["margin"], gate["critical_value"]
        )
        if needed > most_episodes:
            reason = f"Showing it would take more than the limit of {most_episodes} episodes."
            return Decision(Verdict.UNRESOLVABLE, [*decision.reasons, reason], decision.gates)
    return decision
