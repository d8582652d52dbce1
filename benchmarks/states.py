"""A state-based ACT in Genesis, with a mix of successes and timeouts, through real pytest runs."""

import time
from functools import cache

from benchmarks.commands import ROOT, command, evaluate
from benchmarks.rows import figure, rates, scaled, times
from benchmarks.workers import CORES, Worker
from pytest_rollout import PickPlace
from pytest_rollout.engine.device import CPU_SLOTS

POLICY = "demo:early"
EPISODES = 384
GENESIS_THREADS = {"GS_PARA_LEVEL": "2", "QD_NUM_THREADS": str(CORES)}
"""Genesis then steps a batch on every core. It rounds differently, so only the peer does this."""
BARE_START = f"""
import time
from pytest_rollout import PickPlace, open_policy
from pytest_rollout.policies.lerobot_loading import load_network

load_network(open_policy({POLICY!r}).checkpoint, "cpu")
PickPlace().build({CPU_SLOTS}, "cpu").step()
print(time.time())
"""


@cache
def _ours(scale, workers):
    scene = "pytest_rollout.PickPlace(pick='lemon')"
    return evaluate(scene, POLICY, scaled(EPISODES, scale), workers)


def act(scale):
    from benchmarks.peer import ALONE, APART, agreeing_rates, run_peer

    alone, spread = _ours(scale, 0), _ours(scale, CORES)
    outcomes = {seed: (e["success"], e["trajectory"]) for seed, e in alone.episodes.items()}
    work, number = (PickPlace(pick="lemon"), POLICY), len(outcomes)
    few = scaled(4, scale, CORES)
    # Nearly any batch holds a timeout, so the peer does best with all its episodes in one.
    peer = {
        ALONE: run_peer(*work, few, 1),
        APART: run_peer(*work, few, APART),
        f"batch {number}": run_peer(*work, number, number),
    }
    with Worker(**GENESIS_THREADS) as worker:
        threaded = worker.submit(run_peer, *work, number, number).result()
    peer[f"batch {number}, physics on {CORES} threads"] = threaded
    return rates(
        {"one process": alone.rate, f"-n {CORES}": spread.rate},
        agreeing_rates(outcomes, peer),
        episodes=number,
        successes=sum(success for success, _ in outcomes.values()),
    )


def overhead(scale):
    run = _ours(scale, 0)
    return times(
        {"the whole steady run": run.steady},
        {"its physics steps, rendering and inference": run.working},
        percent_outside=round(100 * (1 - run.working / run.steady), 1),
    )


def two_workers(scale):
    alone, spread = _ours(scale, 0), _ours(scale, CORES)
    assert spread.episodes == alone.episodes, "The workers gave other episodes."
    return rates(
        {f"-n {CORES}": spread.rate},
        {"one process": alone.rate},
        episodes=len(alone.episodes),
        seconds_with_start_up={"ours": figure(spread.seconds), "peer": figure(alone.seconds)},
    )


def warm_start(scale):
    run = evaluate("pytest_rollout.PickPlace(max_seconds=0.5)", POLICY, CPU_SLOTS)
    began = time.time()
    _, said = command("python", "-c", BARE_START, cwd=ROOT)
    return times(
        {"pytest, to its first step": run.to_first_step},
        {"imports, the scene's build and a step": float(said.split()[-1]) - began},
    )
