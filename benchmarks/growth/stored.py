"""The commands that read stored results, or nothing."""

import json
from dataclasses import replace

import numpy as np
from past import paired_matrix, write_table, write_training
from runs import make_run

from benchmarks.files import eval_info
from benchmarks.growth.case import Case, nothing, on, sizes
from pytest_rollout.gates.decision import decide
from pytest_rollout.records.store import write_run
from pytest_rollout.release.ledger import Ledger
from pytest_rollout.release.ledger_entries import verdict_fields

FROM_PYTHON = "python -c \"import pytest_rollout as r; print(r.compare('v1.json', 'v2.json'))\""


def outcomes(versions, tasks, seeds):
    """Versions that agree on most seeds."""
    rng = np.random.default_rng(versions * tasks * seeds)
    own, choice = rng.random((2, versions, tasks, seeds))
    return np.where(choice < 0.2, own, rng.random((tasks, seeds))) < 0.7


def own_run(tasks, seeds):
    old, new = outcomes(2, tasks, seeds)
    run = make_run(*map("".join, np.array(list("-fb+"))[2 * old + new]), edit=_as_simulated)
    named = {"file": "test_it.py", "policies": {"candidate": {"name": "v2"}}}
    tasks = [task.model_copy(update=named) for task in run.protocol.tasks]
    return replace(run, protocol=run.protocol.model_copy(update={"tasks": tasks}))


def _as_simulated(row):
    missed = {"miss": "timeout after 15 s", "stage": "lift", "category": "dropped"}
    unique = hash((row["task"], row["seed"], row["arm"])) % 16**16
    position = [hash((row["task"], row["seed"], axis)) % 2000 / 10_000 for axis in "xy"]
    fields = {"trajectory": f"{unique:016x}", "position": position, "stage": "release"}
    return fields | ({} if row["success"] else missed)


def run_of_seeds(folder, episodes):
    write_run(folder, own_run(10, episodes // 20), {})
    (folder / "test_it.py").touch()


def run_of_tasks(folder, tasks):
    write_run(folder, own_run(tasks, 20), {})


def eval_infos(folder, episodes):
    for version, each in enumerate(outcomes(2, 10, episodes // 20), 1):
        (folder / f"v{version}.json").write_text(json.dumps(eval_info(each)))


def log(shape):
    """`shape` turns a size into the numbers of versions, tasks and seeds."""

    def write(folder, size):
        cells = np.ndenumerate(outcomes(*shape(size)))
        rows = ((f"v{v + 1}", f"task{t}", seed, int(won)) for (v, t, seed), won in cells)
        write_table(folder / "log.csv", "version,task,seed,success", rows)

    return write


def matrix(shape):
    def write(folder, size):
        found = outcomes(*shape(size)).astype(int).tolist()
        named = {
            f"v{v}": {f"task{t}": seeds for t, seeds in enumerate(tasks)}
            for v, tasks in enumerate(found, 1)
        }
        paired_matrix(folder / "matrix.json", named)

    return write


def trainings(folder, evaluations):
    for seed, steps in enumerate(outcomes(evaluations // 5, 5, 50).tolist()):
        write_training(folder / f"runs/{seed}", dict(enumerate(steps, 1)), seed)


def ledger(folder, lines):
    run = own_run(3, 50)
    entry = {"kind": "verdict", **verdict_fields(run, decide(run))}
    Ledger(folder / "ledger.jsonl").append([entry] * lines)
    eval_infos(folder, 200)


def stream(folder, pairs):
    """One that stays undecided, since it is as much worse as the least that ships."""
    lines = ["1 0", "0 1"] * 9 + ["1 0", "1 1"]
    (folder / "p.txt").write_text("\n".join(lines * (pairs // len(lines))))


def vpg_session(folder, actions):
    rng, logs = np.random.default_rng(actions), folder / "transitions"
    logs.mkdir()
    grasps = rng.random(actions) < 0.7
    np.savetxt(logs / "executed-action.log.txt", np.column_stack([grasps, np.ones((actions, 3))]))
    np.savetxt(logs / "reward-value.log.txt", grasps & (rng.random(actions) < 0.8))
    np.savetxt(logs / "clearance.log.txt", np.arange(10, actions + 1, 10))


EPISODES, TASKS = sizes(200, 20_000), sizes(2, 500)
LOG = log(lambda episodes: (2, 10, episodes // 20))
ROUTE = "rollout route build matrix.json --incumbent v1 --out release.json"
SHADOW = "rollout ledger shadow v1.json v2.json --decided ship --ledger ledger.jsonl"
VPG = "--method reinforcement"
CASES = {
    "summary, run": Case("episodes", EPISODES, on(run_of_seeds, "rollout summary run.json")),
    "summary, table": Case("episodes", EPISODES, on(LOG, "rollout summary log.csv")),
    "audit, results": Case("episodes", EPISODES, on(eval_infos, "rollout audit v1.json")),
    "compare, run": Case("episodes", EPISODES, on(run_of_seeds, "rollout compare run.json")),
    "compare, many tasks": Case("tasks", TASKS, on(run_of_tasks, "rollout compare run.json")),
    "compare, eval_info": Case("episodes", EPISODES, on(eval_infos, "rollout compare v*.json")),
    "compare, from Python": Case("episodes", EPISODES, on(eval_infos, FROM_PYTHON)),
    "compare, unpaired": Case(
        "episodes",
        EPISODES,
        on(LOG, "rollout compare log.csv --unpaired --baseline v1 --candidate v2"),
    ),
    "compare, stream": Case(
        "pairs", sizes(20, 200), on(stream, "rollout compare - --max-episodes 99999 < p.txt"), (13,)
    ),
    "release": Case("episodes", EPISODES, on(LOG, "rollout release log.csv")),
    "release, many tasks": Case(
        "tasks", TASKS, on(log(lambda n: (2, n, 20)), "rollout release log.csv")
    ),
    "release, many versions": Case(
        "versions", sizes(3, 30), on(log(lambda n: (n, 10, 50)), "rollout release log.csv")
    ),
    "report": Case("episodes", EPISODES, on(run_of_seeds, "rollout report .")),
    "report, many tasks": Case("tasks", TASKS, on(run_of_tasks, "rollout report .")),
    "label": Case(
        "episodes", EPISODES, on(run_of_seeds, "rollout label . dropped --task task0 --seed 1000")
    ),
    "save": Case("episodes", sizes(200, 10_000), on(run_of_seeds, "rollout save .")),
    "route build, many tasks": Case(
        "tasks", sizes(3, 50), on(matrix(lambda n: (8, n, 100)), ROUTE)
    ),
    "route build, many candidates": Case(
        "candidates", sizes(2, 16), on(matrix(lambda n: (n, 20, 100)), ROUTE)
    ),
    "route build, many seeds": Case(
        "seeds", sizes(20, 1000), on(matrix(lambda n: (8, 10, n)), ROUTE)
    ),
    "route plan": Case(
        "episodes",
        sizes(50, 10_000),
        on(nothing, "rollout route plan --candidates 8 --tasks 50 --episodes {size}"),
    ),
    "calibrate": Case(
        "retrains", sizes(4, 20), on(log(lambda n: (n, 10, 100)), "rollout calibrate log.csv")
    ),
    "backtest": Case("evaluations", sizes(15, 100), on(trainings, "rollout backtest runs")),
    "ledger capture": Case(
        "evaluations", sizes(15, 100), on(trainings, "rollout ledger capture runs --ledger l.jsonl")
    ),
    "ledger verify": Case(
        "lines", sizes(10, 10_000), on(ledger, "rollout ledger verify ledger.jsonl")
    ),
    "ledger shadow": Case("lines", sizes(10, 10_000), on(ledger, SHADOW)),
    "power": Case("pairs", sizes(50, 10_000), on(nothing, "rollout power --pairs {size}")),
    "selftest": Case(
        "simulations", sizes(500, 10_000), on(nothing, "rollout selftest --runs {size}")
    ),
    "vpg report": Case(
        "actions",
        sizes(300, 30_000),
        on(vpg_session, f"rollout vpg report --session_directory . {VPG} --num_obj_complete 5"),
    ),
    "vpg plot": Case(
        "actions",
        sizes(300, 30_000),
        on(vpg_session, f"rollout vpg plot . {VPG} --max-plot-iteration {{size}}"),
    ),
    "noise": Case("calls", (1,), on(nothing, "rollout noise")),
    "init": Case("calls", (1,), on(nothing, "rollout init")),
}
