"""The logs of a Visual Pushing and Grasping session, and the original's measures of them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import read_utf8
from pytest_rollout.readers.reading import Reading
from pytest_rollout.records.source import Source
from pytest_rollout.text import count

METHODS = ("reactive", "reinforcement")
ACTIONS, REWARDS, CLEARANCES = (
    f"transitions/{name}.log.txt" for name in ("executed-action", "reward-value", "clearance")
)
GRASP, PUSH = 1, 0
UNSCORED = 2
"""A reward is logged after the next action, so the last two actions may lack theirs."""


@dataclass(frozen=True)
class Session:
    folder: Path
    method: str
    is_grasp: NDArray[Any]
    rewards: NDArray[Any]
    """NaN where an action has none yet."""

    @classmethod
    def read(cls, folder: Path, method: str | None) -> Self:
        ids, rows = _first_column(folder / ACTIONS, 4)
        _require(folder / ACTIONS, ids, rows, np.isin(ids, (PUSH, GRASP)), "0 (push) or 1 (grasp)")
        rewards = _first_column(folder / REWARDS, 1)[0]
        if not 0 <= len(ids) - len(rewards) <= UNSCORED:
            raise SetupError(
                f"{folder / REWARDS} has {count(len(rewards), 'row')} for {len(ids)} actions. "
                "Check that both logs are of one session."
            )
        method = method or trained_method(folder)
        if method not in METHODS:
            raise SetupError(
                f"Was {folder} trained by the reactive or the reinforcement method? Their rewards "
                "mean opposite things. Give --method one of the two."
            )
        padded = np.append(rewards, [math.nan] * (len(ids) - len(rewards)))
        return cls(folder, method, ids == GRASP, padded)

    @property
    def grasped(self) -> NDArray[Any]:
        worked = self.rewards == 0 if self.method == "reactive" else self.rewards >= 0.5
        return np.asarray(self.is_grasp & worked)

    @property
    def misfit(self) -> str | None:
        """The wrong method gives believable numbers."""
        is_graded = bool((np.nan_to_num(self.rewards) % 1).any())
        likely = trained_method(self.folder) or ("reinforcement" if is_graded else self.method)
        if likely == self.method:
            return None
        return f"The files of {self.folder} point to --method {likely}, not {self.method}."

    def curves(self, window: int, most_steps: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """At each step, success over the last `window` grasps, and grasps that followed a push.

        The original's scaling of the first steps comes to dividing by the whole window.
        """
        steps = np.arange(max(0, min(len(self.is_grasp) - UNSCORED, most_steps)))

        def curve(is_attempt: NDArray[Any]) -> NDArray[Any]:
            attempts = np.flatnonzero(is_attempt)
            won, seen = np.append(0, self.grasped[attempts].cumsum()), attempts.searchsorted(steps)
            return np.asarray((won[seen] - won[np.maximum(seen - window, 0)]) / window)

        return curve(self.is_grasp), curve(self.is_grasp & np.append(False, ~self.is_grasp[:-1]))


@dataclass(frozen=True)
class Trials:
    """A trial is the actions between two resets of the workspace."""

    session: Session
    objects: int
    ends: NDArray[Any]

    @classmethod
    def read(cls, folder: Path, method: str | None, objects: int | None) -> Self:
        session = Session.read(folder, method)
        if not objects or objects < 1:
            raise SetupError(
                f"How many grasped objects complete a trial of {folder}? The logs do not say. "
                "Give --num_obj_complete."
            )
        ends, rows = _first_column(folder / CLEARANCES, 1)
        is_sound = (ends % 1 == 0) & (np.diff(ends, prepend=0) > 0) & (ends <= len(session.rewards))
        rule = f"a whole number above the one before, and at most {len(session.rewards)} actions"
        _require(folder / CLEARANCES, ends, rows, is_sound, rule)
        return cls(session, objects, ends.astype(int))

    @property
    def completed(self) -> NDArray[Any]:
        return np.asarray(self._each(self.session.grasped) >= self.objects)

    @property
    def warnings(self) -> list[str]:
        session, found = self.session, [self.session.misfit]
        if extra := len(session.rewards) - self.ends[-1]:
            found.append(f"Not counted: {count(extra, 'action')} after the last trial's end.")
        if self._each(session.is_grasp & np.isnan(session.rewards)).any():
            found.append("The last grasp has no reward yet, and counts only as an attempt.")
        return list(filter(None, found))

    def measures(self) -> dict[str, Any]:
        """In percent. All but completion are means over the completed trials."""
        done, actions = self.completed, np.diff(self.ends, prepend=0)
        grasps, grasped = self._each(self.session.is_grasp), self._each(self.session.grasped)

        def mean(part: NDArray[Any], whole: NDArray[Any]) -> float | None:
            return float(100 * np.mean(part[done] / whole[done])) if done.any() else None

        return {
            "trials": len(done),
            "completed": int(done.sum()),
            "completion_pct": float(100 * done.mean()),
            "grasp_success_pct": mean(grasped, grasps),
            "action_efficiency_pct": mean(np.full(len(done), float(self.objects)), actions),
            "grasp_to_push_pct": mean(grasps, actions),
        }

    def _each(self, marks: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.diff(marks.cumsum()[self.ends - 1], prepend=0))


def evaluation(name: str, folder: Path, reading: Reading) -> Evaluation:
    trials = Trials.read(folder, reading.method, reading.num_obj_complete)
    note = (
        f"Each trial is an episode, which succeeds with {count(trials.objects, 'grasped object')} "
        f"by the {trials.session.method} method's rewards."
    )
    files = tuple(folder / log for log in (ACTIONS, REWARDS, CLEARANCES))
    found = Evaluation(name, Source("VPG session", files, (note, *trials.warnings)))
    found.add("completion", trials.completed, steps=np.diff(trials.ends, prepend=0))
    if misfit := trials.session.misfit:
        found.problems.append(f"{misfit} Give that method, or none if `models/` names it.")
    return found


def trained_method(folder: Path) -> str | None:
    """From the names of its saved models, if they agree."""
    found = {m for path in folder.glob("models/*") for m in METHODS if m in path.name.lower()}
    return found.pop() if len(found) == 1 else None


def _first_column(path: Path, width: int) -> tuple[NDArray[Any], list[int]]:
    """The first value on each row, and the rows' numbers."""
    if not path.is_file():
        raise SetupError(f"{path} is missing. Give the session's folder, which holds transitions/.")
    values, rows = [], []
    for row, line in enumerate(read_utf8(path).splitlines(), 1):
        if not (words := line.partition(b"#")[0].split()):
            continue
        try:
            numbers = list(map(float, words))
        except ValueError:
            numbers = []
        has_shape = len(numbers) == 1 if width == 1 else len(numbers) >= width
        if not has_shape or not all(map(math.isfinite, numbers)):
            expected = "one finite number" if width == 1 else f"{width} or more finite numbers"
            raise SetupError(
                f"{path}, row {row}, is {line[:60].decode(errors='replace')!r}. It must be "
                f"{expected}, with only spaces between."
            )
        values.append(numbers[0])
        rows.append(row)
    if not rows:
        raise SetupError(f"{path} has no rows. Check that the session ran.")
    return np.array(values), rows


def _require(path: Path, values: Any, rows: list[int], is_sound: Any, rule: str) -> None:
    if not is_sound.all():
        place = int(is_sound.argmin())
        raise SetupError(f"{path}, row {rows[place]}, has {values[place]:g}. It must be {rule}.")
