"""The figures of one row, from the measurements of each side's set-ups."""

import json
import math

from pytest_rollout.records.protocol import FIRST_SEED


def scaled(number, scale, multiple=1):
    return math.ceil(number * scale / multiple) * multiple


def first_seeds(number):
    return range(FIRST_SEED, FIRST_SEED + number)


def rates(ours, peer, **details):
    return _row(ours, peer, max, "episodes per second") | details


def times(ours, peer, **details):
    return _row(ours, peer, min, "seconds") | details


def figure(value):
    return float(f"{value:.4g}")


def store(file, names, name, row):
    """A row that failed is None, and is dropped, so that its old figures cannot pass for new."""
    stored = json.loads(file.read_text()) if file.exists() else []
    rows = {each["name"]: each for each in stored} | {name: row}
    scratch = file.with_suffix(".tmp")
    scratch.write_text(json.dumps([rows[n] for n in names if rows.get(n)], indent=2) + "\n")
    scratch.replace(file)


def _row(ours, peer, best, unit):
    our_best, peers_best = best(ours.values()), best(peer.values())
    return {
        "ours": figure(our_best),
        "peer": figure(peers_best),
        "ratio": round(our_best / peers_best if best is max else peers_best / our_best, 2),
        "unit": unit,
        "ours_by_setup": {name: figure(value) for name, value in ours.items()},
        "peer_by_setup": {name: figure(value) for name, value in peer.items()},
    }
