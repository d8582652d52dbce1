"""The successes and episodes that each row of a table stands for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import cells
from pytest_rollout.readers.headers import TIERS, plain
from pytest_rollout.readers.reading import MAX_EPISODES, MAX_GROUPS, check_size
from pytest_rollout.readers.roles import Roles
from pytest_rollout.readers.sheet import Column
from pytest_rollout.text import some


class Tallies(NamedTuple):
    successes: NDArray[Any]
    episodes: NDArray[Any]
    note: str


def holds_counts(roles: Roles, outcome: Column) -> bool:
    """Whether each row is a count, and not one episode."""
    texts = [text for text in outcome.texts if not cells.is_blank(text)]
    if roles.reading.success_values or not texts:
        return False
    if is_rate(roles, outcome) or cells.FRACTION.fullmatch(texts[0]):
        return True
    is_plural = plain(outcome.header) in TIERS[0]["successes"]
    if not (roles.first("episodes") or _failures(roles)):
        return is_plural and bool(roles.first("rate"))
    if is_plural or "episodes" in roles.reading.columns:
        return True
    # A table of episodes may repeat their number on every row.
    odd = [text for text in texts if cells.outcome(text) is None]
    return any(map(cells.number, odd)) and not (roles.first("seed") or roles.first("episode"))


def of_episodes(roles: Roles, outcome: Column) -> Tallies:
    chosen = {value.casefold() for value in roles.reading.success_values}
    same = {cells.number(value) for value in chosen} - {None}

    def meaning(text: str) -> bool | None:
        if chosen:
            return text.casefold() in chosen or cells.number(text) in same
        return cells.outcome(text)

    meanings = {text: meaning(text) for text in outcome.texts}
    listed = some([text[:30] for text in meanings], most=8)
    if None in meanings.values():
        raise roles.sheet.refusal(
            outcome,
            outcome.map(lambda text: meanings[text] is None),
            f", which is neither a success nor a failure. Its values are: {listed}. Name those "
            "that mean success with --success-value, or if they are counts give --column "
            "episodes=HEADER.",
        )
    if chosen and not any(meanings.values()):
        raise SetupError(
            f"No row of {roles.sheet.name} has {some(sorted(chosen))} in {outcome.header}. Give "
            f"--success-value one of: {listed}."
        )
    yes, no = (some([t[:30] for t in meanings if meanings[t] is side]) for side in (True, False))
    note = f"Each row is an episode. In {outcome.header}, success is {yes or 'absent'}"
    successes = outcome.map(meanings.__getitem__)
    return Tallies(successes, np.ones(len(successes), int), f"{note}; failure is {no or 'absent'}.")


def of_counts(roles: Roles, outcome: Column) -> Tallies:
    sheet, total, failures = roles.sheet, roles.first("episodes"), _failures(roles)
    check_size(sheet.name, len(sheet.rows), MAX_GROUPS, "rows of counts")
    if cells.FRACTION.fullmatch(outcome[0]):
        if (bad := outcome.map(lambda text: not cells.FRACTION.fullmatch(text))).any():
            raise sheet.refusal(outcome, bad, ". Write it as successes/episodes, as in 45/50.")
        successes, episodes = outcome.map(lambda text: cells.FRACTION.findall(text)[0], int).T
        note = f"{outcome.header} is successes/episodes"
    elif not total and (is_rate(roles, outcome) or not failures):
        raise SetupError(
            f"{sheet.name} has {outcome.header} but not the numbers of episodes, and 9/10 is not "
            "the evidence that 90/100 is. Add that column, or name it: --column episodes=HEADER."
        )
    elif total and is_rate(roles, outcome):
        episodes = _counts(roles, total)
        successes = _from_rates(roles, outcome, episodes)
        note = f"the successes are worked out from {outcome.header} and {total.header}"
    else:
        successes, other = _counts(roles, outcome), total or failures
        assert other
        episodes = _counts(roles, other) + (0 if total else successes)
        note = f"{outcome.header} {'out of' if total else 'against'} {other.header}"
    if (bad := successes > episodes).any():
        raise sheet.refusal(outcome, bad, f", of only {episodes[bad.argmax()]} episodes. Mend it.")
    check_size(sheet.name, episodes.sum(dtype=float), MAX_EPISODES, "episodes")
    return Tallies(successes, episodes, f"Each row is a count: {note}.")


def is_rate(roles: Roles, column: Column) -> bool:
    is_named = any(column is each for each in roles.candidates("rate"))
    return is_named or plain(column.header) in TIERS[0]["rate"] or column[0].endswith("%")


def _failures(roles: Roles) -> Column | None:
    column = roles.first("failures")
    return column if column and any(map(str.isdecimal, column.texts)) else None


def _counts(roles: Roles, column: Column) -> NDArray[Any]:
    numbers = [
        -1 if n is None or n > 2**40 else max(n, -1) for n in cells.whole_numbers(column.texts)
    ]
    counts: NDArray[Any] = np.array(numbers)[column.codes]
    if (bad := counts < 0).any():
        raise roles.sheet.refusal(column, bad, ". Write a count as plain digits, as in 1000.")
    return counts


def _from_rates(roles: Roles, rates: Column, episodes: NDArray[Any]) -> NDArray[Any]:
    """A rate is a fraction or a percentage: whichever gives whole counts on every row."""
    rows = list(zip(rates.map(str, object), episodes.tolist(), strict=True))
    says_percent = (
        "%" in rates.header or "pc" in plain(rates.header) or "perc" in plain(rates.header)
    )
    tries = [
        [cells.successes_at(rate, total, scale) for rate, total in rows]
        for scale in ((100, 1) if says_percent else (1, 100))
    ]
    best = min(tries, key=lambda found: found.count(None))
    if None in best:
        bad = np.array([each is None for each in best])
        raise roles.sheet.refusal(
            rates,
            bad,
            f", which no count of {episodes[bad.argmax()]} episodes gives. Add a column of "
            "successes.",
        )
    return np.array(best)
