"""Every command as a whole process: on a small input, a large one, and ten times the large one.

The figures go into `growth.json`. It fails if time or memory grows faster than the input.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import command
from benchmarks.growth import simulated, stored, suites
from benchmarks.rows import figure, store

RESULTS = Path(__file__).parents[1] / "growth.json"
CASES = stored.CASES | suites.CASES | simulated.CASES
STEEPEST = 1.5
"""How much more a unit of input may cost at ten times the size, for sorting and caches."""
NOISE = 0.1
"""Of the start-up's cost, on shared cores."""
# A child starts with its parent's peak memory, so the parent has to be small.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.run(sys.argv[1], shell=True).returncode
print("\\n", time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def measure(case, size):
    with TemporaryDirectory() as folder:
        line = case.prepare(Path(folder), size)
        _, said = command("python", "-c", METER, line, cwd=folder, codes=case.codes)
    seconds, kilobytes = map(float, said.split()[-2:])
    return {"size": size, "seconds": figure(seconds), "megabytes": round(kilobytes / 1000)}


def is_steep(runs):
    return len(runs) > 1 and any(_grows_faster(runs, cost) for cost in ("seconds", "megabytes"))


def _grows_faster(runs, cost):
    """The small input stands for the start-up, which would otherwise hide the growth."""
    small, large, tenfold = runs
    start = min(small[cost], large[cost])
    before = (large[cost] - (1 - NOISE) * start) / (large["size"] - small["size"])
    return (tenfold[cost] - start) / (tenfold["size"] - small["size"]) > STEEPEST * before


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}")
    parser.add_argument("words", nargs="*", help="run only the cases whose names have one of these")
    words, steep = parser.parse_args().words, []
    for name, case in CASES.items():
        if words and not any(word in name for word in words):
            continue
        runs = [measure(case, size) for size in case.sizes]
        if is_steep(runs):  # A cold cache or a busy neighbour does not strike twice.
            runs = [measure(case, size) for size in case.sizes]
        cells = (f"{run['size']:,}: {run['seconds']:.2f} s, {run['megabytes']} MB" for run in runs)
        print(f"{name} ({case.unit})", *cells, sep=" | ", flush=True)
        store(RESULTS, CASES, name, {"name": name, "unit": case.unit, "runs": runs})
        if is_steep(runs):
            steep.append(name)
    sys.exit(f"These grow faster than their input: {', '.join(steep)}" if steep else 0)


if __name__ == "__main__":
    main()
