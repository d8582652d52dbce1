"""Small result files, in the shapes that other tools write."""

import json
from pathlib import Path

from typer.testing import CliRunner

from pytest_rollout import read, summarise
from pytest_rollout.cli import app


def rollout(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    return json.loads(rollout(*arguments, "--json").stdout)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def counts(path, **options):
    """{version: {task: (successes, episodes)}}"""
    return {
        name: {task: (rate.successes, rate.episodes) for task, rate in each.tasks.items()}
        for name, each in summarise(read(path, **options)).items()
    }


def bits(text):
    return [bit == "1" for bit in text]


def log(seeds=True, **versions):
    """A table from {version: {task: "0110"}}."""
    rows = [
        f"{version},{task},{1000 + place},{bit}\n"
        for version, tasks in versions.items()
        for task, outcomes in tasks.items()
        for place, bit in enumerate(outcomes)
        if bit != " "
    ]
    return f"version,task,{'seed' if seeds else 'episode'},success\n" + "".join(rows)


def _header(outcomes):
    return {"n_episodes": len(outcomes), "pc_success": 100 * sum(outcomes) / len(outcomes)}


def _episodes(outcomes, first_seed):
    return [
        {"episode_ix": i, "max_reward": 1.0, "success": success, "seed": first_seed + i}
        for i, success in enumerate(outcomes)
    ]


def first_eval_info(text, first_seed=1000):
    aggregated = {"pc_success": _header(bits(text))["pc_success"]}
    return {"per_episode": _episodes(bits(text), first_seed), "aggregated": aggregated}


def eval_info(tasks, first_seed=None):
    """From {task id: "0110"}. Only the newest generation has seeds."""
    per_task = []
    for task, text in tasks.items():
        entry = {"task_group": "shelf", "task_id": task, "metrics": {"successes": bits(text)}}
        if first_seed is not None:
            entry["metrics"]["per_episode"] = _episodes(bits(text), first_seed)
            entry |= _header(bits(text)) | {"n_success": text.count("1")}
        per_task.append(entry)
    whole = bits("".join(tasks.values()))
    return {"per_task": per_task, "per_group": {"shelf": _header(whole)}, "overall": _header(whole)}


def course_rows(text, picks):
    return [
        {
            "ep": place,
            "seed": 1000 + place,
            "pick": picks[place % len(picks)],
            "steps": 90,
            "success": success,
            "termination_reason": "success" if success else "timeout",
        }
        for place, success in enumerate(bits(text))
    ]


def course_report(text, picks=("011_banana",), friction=1.0, max_seconds=15):
    rows = course_rows(text, picks)
    return {
        "schema_name": "robo-genesis-evaluation-report",
        "schema_version": 1,
        "environment": {"genesis": "1.3.3"},
        "artifacts": {"checkpoint": {"seed": 7}},
        "protocol": {
            "task": {"pick_objects": list(picks), "place_target": "024_bowl"},
            "timing": {"policy_fps": 30, "max_seconds": max_seconds},
            "sampling": {"episode_seeds": [row["seed"] for row in rows]},
        },
        "condition": {"name": "any", "configuration": {"friction_ratio_range": [friction] * 2}},
        "summary": {"episodes": len(rows), "successes": text.count("1")},
        "episodes": rows,
    }
