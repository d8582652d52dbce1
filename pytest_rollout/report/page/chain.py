"""The evidence chain. Each link limits what the next may claim, and a gap weakens the claim."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pytest_rollout.gates.comparison import FEWEST_SEEDS
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import REFERENCE, Arm, Task, differences
from pytest_rollout.report import terminal
from pytest_rollout.report.page.subject import Subject
from pytest_rollout.text import count, percent, points, seed_list, some

MOST_FACTS = 12


class Link(NamedTuple):
    name: str
    facts: list[str]
    gaps: list[str]
    """What is missing, and what therefore cannot be claimed."""


def links(subject: Subject) -> list[Link]:
    return [each(subject) for each in (_environment, _dataset, _checkpoint, _protocol, _rollouts)]


def _environment(subject: Subject) -> Link:
    source, runtime = subject.run.source, subject.run.protocol.runtime
    if source:
        facts = [f"{name}: {value}" for name, value in source.setting.items()]
        gap = "Another tool ran it, so the machine and the code that really ran are unverified."
        return Link("Environment", facts, [gap])
    simulators = _distinct(task.setting.simulator for task in subject.tasks if task.setting)
    known = {name: value for name, value in runtime.items() if value != "unknown"}
    named = (f"{name} {value}" for name, value in known.items() if isinstance(value, str))
    facts = [f"Simulator: {some(simulators)}"] if simulators else []
    code, gaps = runtime.get("code", "unknown"), []
    if not simulators or "unknown" in simulators:
        gaps.append("The record does not say which simulator ran, so others cannot match it.")
    if code == "unknown":
        gaps.append("The suite's code is in no git commit, so others cannot check it out.")
    elif code.endswith("-dirty"):
        gaps.append("The code had uncommitted changes, so its commit may not give this run again.")
    return Link("Environment", [*facts, *filter(None, [", ".join(named)])], gaps)


def _dataset(subject: Subject) -> Link:
    facts, gaps = [], []
    for arm in subject.arms or ["candidate"]:
        for policy in _policies(subject, arm):
            data = policy.get("dataset")
            if not isinstance(data, dict):
                gaps.append(
                    f"The {arm}'s training data is unknown, so these starts and conditions cannot "
                    "be called unseen."
                )
                continue
            features = [
                key for key in data["features"] if key.startswith(("observation", "action"))
            ]
            shape = f"{data['fps']:g} FPS; {some(features)}"
            facts.append(f"{arm.capitalize()}: {data['name']} ({shape})")
            is_shifted = any(task.condition != REFERENCE for task in subject.tasks)
            if is_shifted and arm == "candidate" and data["support"] == "unknown":
                gaps.append(
                    "The dataset does not record what was varied in training, so no condition can "
                    "be called in-support or OOD."
                )
    return Link("Dataset", _distinct(facts), _distinct(gaps))


def _checkpoint(subject: Subject) -> Link:
    facts, gaps = [], []
    for arm in subject.arms or ["candidate"]:
        for policy in _policies(subject, arm):
            hashes = [f"{key} {policy[key]}" for key in ("weights", "code") if key in policy]
            if hashes:
                facts.append(f"{arm.capitalize()}: {policy['name']}, {hashes[0]}")
            else:
                gaps.append(
                    f"No hash identifies the {arm}, so the result cannot be tied to a checkpoint."
                )
    if (source := subject.run.source) and source.training.step is not None:
        facts.append(f"Candidate: training step {source.training.step}")
        if source.training.is_truncated:
            gaps.append("Its training stopped before the planned step, so it is not the recipe's.")
    return Link("Checkpoint", _distinct(facts), _distinct(gaps))


def _protocol(subject: Subject) -> Link:
    run, plan = subject.run, subject.run.protocol.plan
    facts, gaps = (
        _distinct(_rule(task, run.reference(task)) for task in subject.tasks if task.setting),
        [],
    )
    if any(task.is_gated for task in subject.tasks):
        margin = f"margin {points(plan.margin)}, " if "baseline" in subject.arms else ""
        looks = "an early stop" if plan.stop_early else count(len(plan.multiples), "look")
        facts.append(f"Gate: {margin}alpha {percent(plan.ship_alpha)}, {looks}")
    if run.source:
        facts += run.source.reading
        gaps.append(
            "The files do not show that the success rule was fixed beforehand, so each outcome is "
            "taken on trust."
        )
    elif not facts:
        gaps.append("No task was set up, so there is no protocol to repeat.")
    if run.unpaired:
        gaps.append("The arms are unpaired, so their starts may differ and no flip is known.")
    elif subject.unit != "seed" and len(subject.arms) > 1:
        gaps.append("Episodes are paired by position, which assumes that their starts were equal.")
    return Link("Protocol", facts, gaps)


def _rollouts(subject: Subject) -> Link:
    run, facts, gaps = subject.run, [], []
    for arm in subject.arms:
        episodes = run.episodes.take(run.episodes["arm"] == arm)
        facts.append(f"{arm.capitalize()}: {episodes.successes} of {len(episodes)} succeeded")
        if all(episodes["ending"]):
            facts.append(terminal.endings_line(episodes, arm))
    if subject.decision.verdict is Verdict.INVALID or not subject.tasks:
        gaps.append("The run is broken or incomplete, so it says nothing about the policy.")
    elif not subject.has_order:
        gaps.append("The files hold only totals, so no episode can be checked.")
    elif run.source:
        gaps.append("No states were stored, so no episode can be replayed from here.")
    claimed = [task for task in subject.tasks if task.gate] or subject.tasks
    if few := [t.label for t in claimed if len(run.of(t, "candidate")) < FEWEST_SEEDS]:
        gaps.append(
            f"With fewer than {FEWEST_SEEDS} episodes, these show that the loop runs, and not how "
            f"reliably: {some(few)}."
        )
    return Link("Rollouts", facts, gaps)


def _rule(task: Task, reference: Task | None) -> str:
    assert task.setting
    scene = task.setting.scene
    if reference and reference.setting:
        changes = some(list(differences(reference.setting.scene, scene)), "; ")
        return f"{task.label}: the same starts, but {changes or 'no change is recorded'}"
    limits = {"held for": scene.get("dwell_seconds"), "within": scene.get("max_seconds")}
    rule = "".join(f", {words} {value:g} s" for words, value in limits.items() if value)
    goal = task.setting.instruction or "the scene's rule"
    return f"{task.label}: {goal}{rule}; {seed_list(task.seed_range)}"


def _policies(subject: Subject, arm: Arm) -> list[dict[str, Any]]:
    return [t.policies[arm] for t in subject.run.protocol.tasks if arm in t.policies] or [{}]


def _distinct(texts: Iterable[str]) -> list[str]:
    found = list(dict.fromkeys(texts))
    return found[:MOST_FACTS] + (
        [f"and {len(found) - MOST_FACTS} more"] * (len(found) > MOST_FACTS)
    )


def claim(subject: Subject, chain: Iterable[Link]) -> str:
    """What the evidence supports, in no stronger words than its weakest link allows."""
    verdict, missing = subject.decision.verdict, [link.name for link in chain if link.gaps]
    if verdict is Verdict.INVALID:
        return "This evidence supports no claim about the policy. Mend the run first."
    judged = f"this {subject.decision.question}"
    if "Checkpoint" in missing:
        judged = "the policy behind these outcomes"
    claims = {
        Verdict.SHIP: f"the claim that {judged} passes its gates",
        Verdict.HOLD: f"the claim that {judged} fails its gates",
        None: f"only the rates above for {judged}, and no verdict",
    }
    found = claims.get(verdict, f"neither shipping nor holding {judged}")
    if subject.run.source:
        return f"If the files are right, this evidence supports {found}, on these tasks."
    text = f"This evidence supports {found}, in simulation and under this protocol."
    if missing:
        text += f" Missing evidence weakens that: {some(missing).lower()}."
    return text


def limits(subject: Subject, chain: Iterable[Link]) -> Iterator[str]:
    """What the result does not establish."""
    run, verdict = subject.run, subject.decision.verdict
    if verdict in (Verdict.COLLECT_MORE, Verdict.UNRESOLVABLE):
        yield "That the candidate is good enough, or that it is not: undecided is not a pass."
    comparisons = (gate for gate in subject.decision.gates if gate["kind"] != "floor")
    if verdict is Verdict.SHIP and any(gate["interval"][0] <= 0 for gate in comparisons):
        yield "That the candidate is better than the baseline. It may be slightly worse."
    if subject.decision.question == "checkpoint":
        yield "That a retrain of the same recipe would give the same result."
    yield "How it does on other tasks, conditions or robots" + (
        "." if run.source else ", or on a physical robot at all."
    )
    if ungated := [task.label for task in subject.tasks if not task.gate]:
        yield f"Anything about the tasks that no gate judged: {some(ungated)}."
    yield "Why it fails. A stage or a category says what happened, and not its cause."
