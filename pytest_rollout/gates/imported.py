"""Joins two runs when another tool made one of them: are they comparable, and can they pair?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.evidence import flaws
from pytest_rollout.gates.pairs import join
from pytest_rollout.records.protocol import Protocol, Task
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.records.source import UNNAMED, Source, mismatches
from pytest_rollout.text import count, seed_list, some

Pairing = Literal["auto", "position", "none"]
Arms = dict[str, tuple[Episodes, Episodes]]
"""The baseline's and the candidate's episodes of each task."""
LEAST_SHARED = 0.9
"""Of the smaller run's episodes. With fewer, pairing would throw away more than it gains."""
OWN = Source("run.json", (), seeds="recorded")


def join_imported(baseline: Run, candidate: Run, pairing: Pairing) -> Run:
    old, new = baseline.source or OWN, candidate.source or OWN
    allowed = old.allowed | new.allowed
    if unfit := [*_unfit(baseline), *_unfit(candidate)]:
        raise SetupError(*unfit)
    notices = [*baseline.notices, *candidate.notices, *_setting_notices(old, new, allowed)]
    tasks, arms = _matching_tasks(baseline, candidate, allowed)
    if UNNAMED in arms:
        notices.append("The files do not name their task, so it is taken to be the same.")
    has_seeds = "none" not in (old.seeds, new.seeds)
    if has_seeds:  # Even when no pairs are wanted, since it refuses missing episodes.
        pairs, why = _by_seed(arms, old, new)
    elif pairing == "position":
        pairs, why = _by_position(arms, old.is_counts or new.is_counts)
    else:
        pairs, why = None, "Unpaired, since not every episode has its seed."
        if not (old.is_counts or new.is_counts):
            why += " If both met the same starts in the same order, give --pair-by-position."
    if pairing == "none":
        pairs, why = None, "Unpaired, as asked."
    if pairs and all(np.array_equal(a["success"], b["success"]) for a, b in pairs.values()):
        notices.append("The two agree on every episode. Check that they are not one evaluation.")
    policies = {"baseline": {"name": baseline.name}, "candidate": {"name": candidate.name}}
    planned, parts = [], []
    for task, (before, after) in zip(tasks, (pairs or arms).values(), strict=True):
        sizes = {"seeds": len(after), "first_look": len(after)}
        planned.append(task.model_copy(update={**sizes, "paired": True, "policies": policies}))
        parts += [after, before.with_columns(task=task.name, arm="baseline")]
    source = replace(
        new,
        files=tuple(dict.fromkeys(old.files + new.files)),
        reading=tuple(dict.fromkeys(old.reading + new.reading)),
        seeds=new.seeds if has_seeds else "none",
        is_counts=old.is_counts or new.is_counts,
    )
    notices = list(dict.fromkeys([*notices, why]))
    episodes = Episodes.joined(parts)
    return Run(
        Protocol(plan=candidate.protocol.plan, tasks=planned),
        episodes,
        notices=notices,
        unpaired=not pairs,
        source=source,
    )


def _unfit(run: Run) -> Iterator[str]:
    yield from run.problems + run.gaps
    if run.source is None:
        yield from flaws(run)
        if run.protocol.shard or run.stopped_after:
            yield "A shard or an early stop is only part of a run. Give a whole one."


def _setting_notices(old: Source, new: Source, allowed: frozenset[str]) -> Iterator[str]:
    for field, found in mismatches(old.setting, new.setting).items():
        if changes := some(found, "; ", 3):
            if field not in allowed:
                raise SetupError(
                    f"These results do not measure the same thing: {changes}. Evaluate both alike, "
                    f"or if that difference is what you are testing give --allow {field}."
                )
            yield f"Allowed: {changes}."


def _matching_tasks(
    baseline: Run, candidate: Run, allowed: frozenset[str]
) -> tuple[list[Task], Arms]:
    old, new = ({t.label: t for t in run.protocol.tasks if t.gate} for run in (baseline, candidate))
    spellings = {label.casefold(): label for label in new}
    if len(spellings) == len(new) and len({label.casefold() for label in old}) == len(old):
        old = {spellings.get(label.casefold(), label): task for label, task in old.items()}
    is_single = len(old) == len(new) == 1
    if is_single and "task" in allowed:
        old = dict(zip(new, old.values(), strict=True))
    if old.keys() != new.keys() or not new:
        lone = {
            "baseline": [t for t in old if t not in new],
            "candidate": [t for t in new if t not in old],
        }
        found = "; ".join(
            f"only the {arm} has {some(tasks)}" for arm, tasks in lone.items() if tasks
        )
        remedy = (
            "for two names of one task give --allow task" if is_single else "see `rollout release`"
        )
        raise SetupError(
            f"These results are of different tasks: {found or 'neither has a gated one'}. Evaluate "
            f"both on the same tasks, or {remedy}."
        )
    arms = {t: (baseline.of(old[t], "candidate"), candidate.of(new[t], "candidate")) for t in new}
    return list(new.values()), arms


def _by_seed(arms: Arms, baseline: Source, candidate: Source) -> tuple[Arms | None, str]:
    pairs = {task: _same_starts(*both) for task, both in arms.items()}
    shared = sum(len(new) for _, new in pairs.values())
    before, after = (sum(len(both[side]) for both in arms.values()) for side in (0, 1))
    if shared == before == after:
        return pairs, "Paired by seed."
    firsts = (old["seed"][0] == new["seed"][0] for old, new in arms.values())
    is_offset = "sidecar" in (baseline.seeds, candidate.seeds) and not all(firsts)
    if shared >= LEAST_SHARED * min(before, after) and not is_offset:
        if "missing" not in baseline.allowed | candidate.allowed:
            _refuse_holes(arms, candidate.is_log)
        if all(len(new) for _, new in pairs.values()):
            return pairs, (
                f"Paired by seed. Left out, with no partner: {count(before - shared, 'episode')} "
                f"of the baseline and {after - shared} of the candidate."
            )
    return None, f"Unpaired, since the two have {count(shared, 'start')} in common."


def _refuse_holes(arms: Arms, may_be_cut_short: bool) -> None:
    """A file that was written when its evaluation ended may simply have planned fewer seeds."""
    for task, (old, new) in arms.items():
        lacking = np.setdiff1d(old["seed"], new["seed"])
        if holes := (lacking if may_be_cut_short else lacking[lacking < new["seed"][-1]]).tolist():
            raise SetupError(
                f"The candidate lacks {seed_list(holes)} of {task}, which the baseline has, and "
                "episodes that go missing are often failures. Run them, or give --allow missing."
            )


def _same_starts(old: Episodes, new: Episodes) -> tuple[Episodes, Episodes]:
    """One seed can stand for another object in each run."""
    old, new = join(old, new)
    if "variant" not in old.columns or "variant" not in new.columns:
        return old, new
    agree = old["variant"] == new["variant"]
    return old.take(agree), new.take(agree)


def _by_position(arms: Arms, has_counts: bool) -> tuple[Arms, str]:
    remedy = "Leave out --pair-by-position."
    if has_counts:
        raise SetupError(
            f"Counts do not say which episodes succeeded, so they cannot pair. {remedy}"
        )
    for task, (old, new) in arms.items():
        if len(old) != len(new):
            raise SetupError(
                f"Positions cannot match in {task}: the baseline has {len(old)} episodes, and the "
                f"candidate {len(new)}. {remedy}"
            )
        if _is_sorted_by_outcome(old) and _is_sorted_by_outcome(new):
            raise SetupError(
                f"The episodes of {task} are sorted by outcome, so their positions would agree "
                f"whatever the policies did. {remedy}"
            )
    pairs = {
        task: (
            old.with_columns(seed=np.arange(len(old))),
            new.with_columns(seed=np.arange(len(new))),
        )
        for task, (old, new) in arms.items()
    }
    return pairs, "Paired by position, which assumes that both met the same starts in one order."


def _is_sorted_by_outcome(episodes: Episodes) -> bool:
    """All successes stand at one end, which chance would do less than once in 200 times."""
    if np.count_nonzero(np.diff(episodes["success"])) != 1:
        return False
    fewer = min(episodes.successes, len(episodes) - episodes.successes, 10)
    return math.comb(len(episodes), fewer) > 400
