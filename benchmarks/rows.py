"""The figures of one row, from the measurements of each side's set-ups."""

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
