"""Episodes per second, beside LeRobot's `eval_policy` on the same scene, checkpoint and seeds.

Both sides are timed after imports, scene builds and a warm-up. Writes `results.json`.
"""

import json
import os
import tempfile
import time
from pathlib import Path

os.environ["SLURM_JOB_ID"] = "0"  # LeRobot then draws no progress bars, which would slow it.

import numpy as np
from checkpoints import CAMERAS, save_checkpoint

from benchmarks.peer import Peer
from pytest_rollout import Engine, Job, PickPlace, open_policy


def timed(run, episodes):
    began = time.perf_counter()
    outcomes = run(range(1000, 1000 + episodes))
    return episodes / (time.perf_counter() - began), outcomes


def compare(name, scene, source, episodes, peer_episodes):
    """`peer_episodes` is by batch size. The slower a set-up is, the fewer episodes it gets."""
    policy, engine = open_policy(source), Engine("cpu")

    def ours(seeds):
        jobs = [Job(scene, policy, seed) for seed in seeds]
        return [(episode.success, episode.states[-1]) for episode in engine.run(jobs)]

    ours(range(16))
    speed, outcomes = timed(ours, episodes)
    peers = {}
    for batch, number in peer_episodes.items():
        peer = Peer(scene, policy, batch)
        peer.run(range(1), max_steps=2)
        peers[batch], theirs = timed(peer.run, number)
        # Only unbatched inference repeats to the last bit, so that is where all must be equal.
        if batch == 1:
            np.testing.assert_equal(theirs, outcomes[:number])
    best = max(peers.values())
    return {
        "name": name,
        "ours": round(speed, 3),
        "peer": round(best, 3),
        "ratio": round(speed / best, 1),
        "unit": "episodes per second",
        "peer_by_batch": {batch: round(each, 3) for batch, each in peers.items()},
        "successes": f"{sum(success for success, _ in outcomes)}/{episodes}",
    }


def main():
    lemon = PickPlace(pick="lemon")
    results = [compare("state-act", lemon, "demo:early", 128, {1: 16, 16: 128, 64: 128})]
    with tempfile.TemporaryDirectory() as folder:
        size, chunk = (180, 320), {"chunk_size": 50, "n_action_steps": 50}
        model = save_checkpoint(Path(folder), "act", dict.fromkeys(CAMERAS, size), fps=30, **chunk)
        filmed = PickPlace(pick="lemon", camera_size=size, max_seconds=5)
        results.append(compare("camera-act", filmed, model, 16, {1: 1, 2: 2}))
    text = json.dumps(results, indent=2) + "\n"
    Path(__file__).with_name("results.json").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
