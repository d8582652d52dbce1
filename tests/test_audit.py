"""`rollout audit`, on copies of a real checkpoint that are each broken in one way."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
from checkpoints import CAMERAS, save_checkpoint, save_meta
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

from pytest_rollout import open_policy
from pytest_rollout.cli import app
from pytest_rollout.demo import FOLDER

pytestmark = pytest.mark.simulator
STATISTICS = "policy_preprocessor_step_3_normalizer_processor.safetensors"
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


@pytest.fixture(autouse=True)
def offline_and_never_unpickling(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("torch.load", None)
    monkeypatch.setattr(pickle, "load", None)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def model(tmp_path):
    """A training run's output, with its dataset beside it."""
    shutil.copytree(FOLDER / "dataset", tmp_path / "dataset")
    folder = tmp_path / "run/checkpoints/003000/pretrained_model"
    return shutil.copytree(FOLDER / "checkpoints/trained", folder)


def audit(*arguments):
    result = CliRunner().invoke(
        app, ["audit", *map(str, arguments), "--json"], catch_exceptions=False
    )
    found = json.loads(result.stdout)
    assert result.exit_code == (12 if found["errors"] else 0)
    return found


def edit_json(path, edit):
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))


def edit_tensors(path, edit):
    save_file(dict(edit(key, value) for key, value in load_file(path).items()), path)


def info(model):
    return model.parents[3] / "dataset/meta/info.json"


def test_a_sound_checkpoint_passes_and_shows_its_wiring(model):
    found = audit(model)
    assert (found["errors"], found["notices"], found["policy"]["fps"]) == ([], [], 10)
    text = CliRunner().invoke(app, ["audit", "demo:early"]).stdout
    assert text.startswith("OK: demo:early")
    assert "observation.state (9)" in text


BREAKS = {
    "model.safetensors is missing": lambda m: (m / "model.safetensors").unlink(),
    "config.json is empty": lambda m: (m / "config.json").write_text(""),
    "config.json is damaged": lambda m: (m / "config.json").write_text("{"),
    "git lfs pull": lambda m: (m / "model.safetensors").write_text(LFS_POINTER),
    f"{STATISTICS} is missing": lambda m: (m / STATISTICS).unlink(),
    f"{STATISTICS} (": lambda m: (m / STATISTICS).write_bytes(b"truncated"),
    "migrate_policy_normalization --pretrained-path": lambda m: [
        path.unlink() for path in m.glob("policy_p*")
    ],
    "cannot load it strictly": lambda m: edit_tensors(
        m / "model.safetensors", lambda k, v: (k.replace("action_head", "head"), v)
    ),
    "not finite: model.action_head.bias": lambda m: edit_tensors(
        m / "model.safetensors", lambda k, v: (k, v * np.nan if "action_head.bias" in k else v)
    ),
    "has them for: so100.buffer.action": lambda m: edit_tensors(
        m / STATISTICS, lambda k, v: (f"so100.buffer.{k}", v)
    ),
    "no normalisation statistics in unnormalizer_processor": lambda m: edit_json(
        m / "policy_postprocessor.json", lambda d: d["steps"].pop(0)
    ),
    "The order of action is panda_finger_joint2": lambda m: edit_json(
        info(m), lambda d: d["features"]["action"]["names"].reverse()
    ),
    "has it as 8": lambda m: edit_json(
        info(m), lambda d: d["features"]["action"].update(shape=[8])
    ),
    "cannot act at 120 FPS": lambda m: edit_json(info(m), lambda d: d.update(fps=120)),
    "FPS is unknown": lambda m: shutil.rmtree(info(m).parents[1]),
}


@pytest.mark.parametrize("cause", BREAKS)
def test_each_fault_is_named(model, cause):
    BREAKS[cause](model)
    assert cause in "\n".join(audit(model)["errors"])


def test_every_problem_is_listed_at_once(model):
    causes = [list(BREAKS)[index] for index in (8, 9, 11, 13)]
    for cause in causes:
        BREAKS[cause](model)
    errors = "\n".join(audit(model)["errors"])
    assert [cause for cause in causes if cause not in errors] == []


def test_a_stated_fps_stands_in_for_a_lost_dataset_but_cannot_contradict_one(model):
    assert "trained at 10 FPS" in audit(model, "--fps=30")["errors"][0]
    shutil.rmtree(info(model).parents[1])
    found = audit(model, "--fps=30")
    assert (found["errors"], found["policy"]["dataset"]) == ([], "unknown")
    assert "unchecked" in found["notices"][0]


def test_notices_do_not_stop_a_run(model, tmp_path):
    meta = (tmp_path / "dataset").rename(tmp_path / "other") / "meta"
    (meta / "tasks.parquet").unlink()
    (meta / "tasks.jsonl").write_text('{"task": "banana"}\n')
    edit_json(meta / "provenance.json", lambda d: d.update(seeds=[999, 1000, 1001]))
    found = audit(model, "--dataset", meta, "--baseline=demo:trained")
    assert found["errors"] == []
    for notice in ("checked against", "never saw the task", "seeds 1000, 1001", "same weights"):
        assert notice in "\n".join(found["notices"])


def test_a_training_run_resolves_to_a_numbered_checkpoint(model):
    steps = model.parents[1]
    shutil.copytree(model.parent, steps / "000900")
    assert audit(steps.parent)["name"] == str(model)
    (steps / "last").symlink_to("000900")
    for source in (steps.parent, steps, steps / "last", steps / "last/pretrained_model"):
        assert audit(source)["name"] == str(steps / "000900/pretrained_model")


def test_a_hub_name_is_pinned_to_its_commit(model, tmp_path, monkeypatch):
    commit, repository = "a1" * 20, tmp_path / "hub/models--lab--act"
    shutil.copytree(model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/v1").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    found = audit("lab/act@v1")
    assert (found["name"], found["errors"]) == (f"lab/act@{commit}", [])


def test_cameras_must_exist_and_be_large_enough(tmp_path):
    images = {CAMERAS[0]: (800, 64), "observation.images.top": (36, 64)}
    errors = audit(save_checkpoint(tmp_path, "act", images))["errors"]
    assert len(errors) == 2
    assert "draws it at only 720x1280" in errors[0]
    assert f"observation.images.top (36x64), and the scene has: {', '.join(CAMERAS)}" in errors[1]


def test_a_fine_tuned_model_is_wired_as_it_was_trained(tmp_path):
    model = save_checkpoint(tmp_path, "smolvla")
    found = audit(model)
    assert found["errors"] == []
    assert found["policy"]["wiring"] == [
        "observation.state (9)",
        "observation.images.world (36x64) -> observation.images.camera1",
        "observation.images.wrist (36x64) -> observation.images.camera2",
    ]
    save_meta(tmp_path / "dataset", {CAMERAS[0]: (36, 64), "observation.images.hand": (36, 64)}, 9)
    assert "observation.images.wrist" in audit(model)["errors"][0]


def test_a_checkpoint_knows_when_its_files_have_changed(model):
    policy = open_policy(model)
    policy.load("cpu")
    assert not policy.has_changed()
    shutil.copy(FOLDER / "checkpoints/early/model.safetensors", model)
    assert policy.has_changed()
