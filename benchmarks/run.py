"""The benchmark: this project and a peer in turn, on the same cores, inputs and seeds.

Each row goes into `results.json` as it finishes. Its `ratio` is how many times faster we are, with
each side at the best of the set-ups that the row lists. A row fails if the two sides disagree.
"""

import argparse
import json
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path

from benchmarks.rows import store
from benchmarks.workers import Worker

RESULTS = Path(__file__).with_name("results.json")
ROWS = {
    "camera-act": ("cameras:act", "25x"),
    "camera-smolvla": ("cameras:smolvla", "5x"),
    "camera-diffusion": ("cameras:diffusion", "5x"),
    "camera-every-step": ("cameras:every_step", "1x"),
    "state-act": ("states:act", "2x"),
    "pusht": ("gyms:pusht", "2x"),
    "aloha": ("gyms:aloha", "2x"),
    "overhead": ("states:overhead", "under 10% outside"),
    "two-workers": ("states:two_workers", "1.7x"),
    "warm-start": ("states:warm_start", "0.91x"),
    "toy-episodes": ("plugin:toy_episodes", "0.5x"),
    "compare-files": ("files:compare", "2x"),
    "release-files": ("files:release", "2x"),
    "unrelated-run": ("plugin:unrelated_run", "under 10 ms added"),
}
QUICK_SCALE = 0.125


def measure(name, scale):
    function, target = ROWS[name]
    began = time.perf_counter()
    row = pkgutil.resolve_name(f"benchmarks.{function}")(scale)
    return {
        "name": name,
        **row,
        "target": target,
        "row_seconds": round(time.perf_counter() - began),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Rows: {', '.join(ROWS)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the rows to run (default: all)")
    parser.add_argument("--quick", action="store_true", help="try them small, and store nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}. Choose from: {', '.join(ROWS)}")
    # The engine chooses this for itself, and the peer gains from it too.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Rows share a process, and the simulators that it has started, but a crash ends only one row.
    failed, worker = [], Worker()
    for name in options.names or ROWS:
        print(f"{name} ...", flush=True)
        try:
            row = worker.submit(measure, name, QUICK_SCALE if options.quick else 1).result()
            print(json.dumps(row, indent=2), flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            row = None
            worker.shutdown()
            worker = Worker()
        if not options.quick:
            store(RESULTS, ROWS, name, row)
    worker.shutdown()
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
