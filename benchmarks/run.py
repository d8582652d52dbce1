"""Episodes per second, beside LeRobot's `eval_policy` on the same scene, checkpoint and seeds.

Both sides are timed after imports, scene builds and a warm-up. Writes `results.json`.
"""

import argparse
import json
import os
import time
from pathlib import Path

os.environ["SLURM_JOB_ID"] = "0"  # LeRobot then draws no progress bars, which would slow it.

from benchmarks.peer import Peer
from pytest_rollout import Engine, Job, PickPlace, open_policy

PEER_BATCHES = (1, 16, 64)


def timed(successes, seeds):
    began = time.perf_counter()
    outcomes = successes(seeds)
    return len(seeds) / (time.perf_counter() - began), outcomes


def compare(name, scene, source, episodes):
    policy, engine = open_policy(source), Engine("cpu")
    seeds = range(1000, 1000 + episodes)

    def ours(seeds):
        return [episode.success for episode in engine.run([Job(scene, policy, s) for s in seeds])]

    ours(range(16))
    speed, outcomes = timed(ours, seeds)
    peers = {}
    for batch in PEER_BATCHES:
        peer = Peer(scene, policy, batch)
        peer.successes(range(1))
        peers[batch] = timed(peer.successes, seeds)
    best = max(peers, key=lambda batch: peers[batch][0])
    # Only unbatched inference repeats to the last bit, so that is where outcomes must be equal.
    assert peers[1][1] == outcomes, "LeRobot's loop and ours disagree"
    return {
        "name": name,
        "ours": round(speed, 2),
        "peer": round(peers[best][0], 2),
        "ratio": round(speed / peers[best][0], 2),
        "unit": "episodes per second",
        "peer_by_batch": {batch: round(result[0], 2) for batch, result in peers.items()},
        "successes": f"{sum(outcomes)}/{episodes}",
        "outcomes_equal_at_peers_best": sum(map(bool.__eq__, peers[best][1], outcomes)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=128)
    episodes = parser.parse_args().episodes
    results = [compare("state-act", PickPlace(pick="lemon"), "demo:early", episodes)]
    text = json.dumps(results, indent=2) + "\n"
    Path(__file__).with_name("results.json").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
