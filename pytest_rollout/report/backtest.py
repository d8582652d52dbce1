"""A backtest, as people read it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low

from pytest_rollout.release.backtest import Backtest, Difference, FalseShips
from pytest_rollout.report.document import Section
from pytest_rollout.text import count, percent, points, some

GAPS = (0.05, 0.10, 0.20)
GAP_NAMES = ("under 5 pp", "5 to 10 pp", "10 to 20 pp", "20 pp or more")
MOST_REASONS = 5


def backtest_sections(found: Backtest) -> list[Section]:
    sections = [Section("Backtest", list(_answer(found)))]
    if found.false_ships:
        sections.append(_false_ships(found))
    if found.curses:
        sections.append(_curses(found))
    if found.differences:
        sections.append(_differences(found.differences))
    if omissions := list(_omissions(found)):
        sections.append(Section("Left out", omissions))
    return sections


def _answer(found: Backtest) -> Iterator[str]:
    plain, noisy = found.false_ships, found.false_ships_allowing_for_noise
    if plain:
        after = f", and {_share(noisy)} once it allowed for retraining noise" if noisy else ""
        yield f"The gate preferred a retrain of the same recipe in {_share(plain)}{after}."
    else:
        yield (
            "No retrains of one recipe were compared, so false ships are unknown. If the files "
            "do not record their recipe, name a folder of retrains with --replicates."
        )
    if found.differences:
        resolved = sum(each.resolved_from is not None for each in found.differences)
        yield f"It resolved {resolved} of {count(len(found.differences), 'other difference')}."
    yield (
        f"From {count(found.evaluations, 'evaluation')}. Each verdict asks whether the candidate "
        f"is better: no margin, one look, and alpha {percent(found.alpha)}."
    )


def _false_ships(found: Backtest) -> Section:
    gates = {
        "checkpoints alone": found.false_ships,
        "allowing for retraining noise": found.false_ships_allowing_for_noise,
    }
    rows = [
        [name, _share(each), " to ".join(f"{end:.0%}" for end in each.interval)]
        for name, each in gates.items()
        if each
    ]
    sizes = some([str(size) for size in found.retrains])
    return Section(
        "False ships among retrains",
        [f"Retrains of one recipe, in groups of {sizes}. None has a better recipe than another."],
        [["gate", "false ships", "95% interval"], *rows],
        ["Pairs share their retrains, so the interval counts retrains and not pairs."]
        if found.false_ships_allowing_for_noise
        else ["Allowing for noise takes paired episodes, and 5 retrains or a --calibration."],
    )


def _curses(found: Backtest) -> Section:
    rows = [
        [
            f"{each.size} {each.kind}",
            f"{each.winner} {each.rate:.1%}",
            "unknown" if each.inflation is None else points(each.inflation, True),
            f"{each.ships} of {each.comparisons}",
            f"{each.corrected_ships} of {each.comparisons}",
        ]
        for each in found.curses
    ]
    tried = sum(each.comparisons for each in found.curses)
    ships = sum(each.ships for each in found.curses)
    corrected = sum(each.corrected_ships for each in found.curses)
    return Section(
        "The winner's curse",
        [
            "The best of the rest, against each retrain or against a training's last checkpoint.",
            f"It shipped {ships} of {tried} times, and {corrected} with --best-of.",
        ],
        [["pool", "winner", "inflated by", "ships", "with --best-of"], *rows],
        ["Picking the best flatters its rate by the inflation, and often by more."],
    )


def _differences(differences: list[Difference]) -> Section:
    by_gap = defaultdict(list)
    for each in differences:
        by_gap[bisect_right(GAPS, abs(each.difference) + 1e-9)].append(each)
    rows = []
    for gap, group in sorted(by_gap.items()):
        budgets = [each.resolved_from for each in group if each.resolved_from]
        had = median_low(each.episodes for each in group)
        needed = str(median_low(budgets)) if budgets else "-"
        rows.append([GAP_NAMES[gap], f"{len(budgets)} of {len(group)}", needed, str(had)])
    return Section(
        "Differences between trainings",
        ["Pairs not known to share a recipe, on all, 1/2, 1/4 and 1/8 of their episodes."],
        [["observed gap", "resolved", "median episodes needed", "median episodes run"], *rows],
        ["These are differences between checkpoints, which a retrain may not repeat."],
    )


def _omissions(found: Backtest) -> Iterator[str]:
    if found.across_simulators:
        yield f"{count(found.across_simulators, 'pair')} would have crossed simulator versions."
    yield from found.notices
    for reasons in (
        [f"{name}: {why}" for name, why in found.left_out.items()],
        [f"{count(times, 'comparison')}: {why}" for why, times in found.refusals.items()],
    ):
        yield from reasons[:MOST_REASONS]
        if rest := reasons[MOST_REASONS:]:
            yield f"And {len(rest)} more, which --json gives."


def _share(each: FalseShips) -> str:
    return f"{each.ships} of {count(each.pairs, 'pair')} ({each.ships / each.pairs:.1%})"
