"""The successes and episodes that each row of a table stands for."""

import re
from functools import reduce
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
    columns: tuple[Column, ...]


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
    if not all(cells.number(text) is not None for text in texts):
        return False
    # A table of episodes may repeat their number on every row.
    is_outcome = outcome.map(lambda text: cells.outcome(text) is not None)
    if roles.first("seed") or roles.first("episode"):
        return bool(is_outcome.mean() <= 0.5)
    names = [column for column in (roles.version(False), roles.task()) if column]
    has_a_row_each = bool(names) and len(reduce(Column.joined, names).texts) == len(is_outcome)
    return has_a_row_each or not is_outcome.all()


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
    yes, no = (some([t[:30] for t in meanings if meanings[t] is side]) for side in (True, False))
    note = f"Each row is an episode. In {outcome.header}, success is {yes or 'absent'}"
    successes = outcome.map(meanings.__getitem__)
    note += f"; failure is {no or 'absent'}."
    return Tallies(successes, np.ones(len(successes), int), note, (outcome,))


def of_counts(roles: Roles, outcome: Column) -> Tallies:
    sheet, total, failures = roles.sheet, roles.agreed("episodes"), _failures(roles)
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
        if failures and total and (bad := successes + _counts(roles, failures) > episodes).any():
            complaint = f", which with its successes is more than its {total.header}. Mend it."
            raise sheet.refusal(failures, bad, complaint)
        if not total and (rest := roles.first("others")):
            raise SetupError(
                f"Are the {rest.header} in {sheet.name} among its {other.header}? Add a column of "
                "episodes."
            )
        note = f"{outcome.header} {'out of' if total else 'against'} {other.header}"
    if (bad := successes > episodes).any():
        raise sheet.refusal(outcome, bad, f", of only {episodes[bad.argmax()]} episodes. Mend it.")
    used = tuple(filter(None, (outcome, total, failures, roles.first("rate"))))
    check_size(sheet.name, episodes.sum(dtype=float), MAX_EPISODES, "episodes")
    return Tallies(successes, episodes, f"Each row is a count: {note}.", used)


def is_rate(roles: Roles, column: Column) -> bool:
    is_named = any(column is each for each in roles.candidates("rate"))
    is_decimal = roles.first("episodes") and re.fullmatch(r"0[.,]\d*[1-9]\d*", column[0])
    is_written_so = column[0].endswith("%") or bool(is_decimal and not roles.first("episode"))
    return is_named or plain(column.header) in TIERS[0]["rate"] or is_written_so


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
    if says_percent and None not in tries[0] + tries[1] and tries[0] != tries[1]:
        raise SetupError(
            f"Is {rows[0][0]} in {rates.header} of {roles.sheet.name} a percentage or a fraction? "
            "Both fit. Add a column of successes."
        )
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
