"""Does a checkpoint fit its dataset and a scene? LeRobot itself lets most misfits pass silently."""

from collections.abc import Iterator

import numpy as np

from pytest_rollout.policies.checkpoint import NORMALISER, UNNORMALISER, Checkpoint
from pytest_rollout.policies.dataset import Dataset
from pytest_rollout.policies.wiring import Wire, wiring
from pytest_rollout.scenes.base import ACTION, Interface, Scene
from pytest_rollout.text import seed_list, some

STATISTICS = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
OTHER_SCENE = "Use the scene that the policy was trained for."


def statistics_problems(checkpoint: Checkpoint, dataset: Dataset | None) -> Iterator[str]:
    """LeRobot passes a feature with no statistics through as it is, without a word."""
    config = checkpoint.config
    inputs = {w.target: config.input_features[w.target].type for w in wiring(checkpoint, dataset)}
    for name, features in ((NORMALISER, inputs), (UNNORMALISER, {ACTION: "ACTION"})):
        step = checkpoint.step(name)
        if step is None and config.type not in ("act", "diffusion", "smolvla"):
            continue  # Other policies may normalise in steps of their own.
        modes = step.config.get("norm_map", {}) if step else config.normalization_mapping
        found = checkpoint.statistics(name)
        for key, kind in features.items():
            needed = [f"{key}.{statistic}" for statistic in STATISTICS.get(modes.get(kind, ""), ())]
            if any(each not in found for each in needed):
                keys = sorted({each.rpartition(".")[0] for each in found}) or ["nothing"]
                yield (
                    f"{key} has no normalisation statistics in {name}, which has them for: "
                    f"{some(keys)}. Save the processors again with the dataset's statistics."
                )
            elif not all(np.isfinite(found[each]).all() for each in needed):
                yield f"The normalisation statistics of {key} are not finite. Compute them again."


def dataset_problems(checkpoint: Checkpoint, dataset: Dataset) -> Iterator[str]:
    for wire in _wires_and_action(checkpoint, dataset):
        recorded = dataset.info.features.get(wire.source)
        if recorded is None or recorded.size != wire.shape:
            has = f"has it as {_size(recorded.size)}" if recorded else "lacks it"
            yield (
                f"The checkpoint has {wire.source} as {_size(wire.shape)}, but the dataset "
                f"{dataset.name} {has}. Give the training dataset with --rollout-dataset."
            )


def fit_problems(
    checkpoint: Checkpoint, dataset: Dataset | None, scene: Interface
) -> Iterator[str]:
    wires = _wires_and_action(checkpoint, dataset)
    if checkpoint.config.has_cameras and not any(wire.is_image for wire in wires):
        yield "None of the dataset's cameras reaches the policy. Check its saved rename map."
    for wire in wires:
        if wire.is_image:
            yield from _camera_problems(wire, scene)
        else:
            yield from _vector_problems(wire, dataset, scene)


def _camera_problems(wire: Wire, scene: Interface) -> Iterator[str]:
    size = scene.cameras.get(wire.source)
    if size is None:
        offered = ", ".join(scene.cameras) or "none"
        yield f"The policy needs the camera {wire}, and the scene has: {offered}. {OTHER_SCENE}"
    elif any(np.less(size, wire.shape)):
        yield (
            f"The policy needs the camera {wire}, but the scene draws it at only {_size(size)}, "
            "and enlarging would blur it. Raise the scene's camera size."
        )


def _vector_problems(wire: Wire, dataset: Dataset | None, scene: Interface) -> Iterator[str]:
    names = {**scene.vectors, ACTION: scene.action}.get(wire.source)
    if names is None:
        offered = ", ".join(scene.vectors) or "none"
        yield f"The policy needs {wire.source}, and the scene has: {offered}. {OTHER_SCENE}"
    elif wire.shape != (len(names),):
        yield (
            f"{wire.source} has size {_size(wire.shape)} in the checkpoint and {len(names)} in "
            f"the scene. {OTHER_SCENE}"
        )
    elif (trained := _trained_names(wire, dataset)) and any(
        name in names and names[place] != name for place, name in enumerate(trained)
    ):
        yield (
            f"The order of {wire.source} is {', '.join(trained)} in the dataset, but "
            f"{', '.join(names)} in the scene. Make the two agree."
        )


def notices(checkpoint: Checkpoint, dataset: Dataset, scene: Scene, seeds: range) -> Iterator[str]:
    named = checkpoint.training_data
    if named and not dataset.is_named(named.repo_id, named.root):
        yield f"It was trained on {named.repo_id}, but is checked against {dataset.name}."
    for variant in scene.variants:
        text = variant.interface.instruction
        if dataset.tasks and text not in dataset.tasks and (text or checkpoint.reads_text):
            seen = some([repr(task) for task in dataset.tasks], most=3)
            yield f"It never saw the task text {text!r}, only: {seen}."
    if reused := sorted(seed for seed in set(dataset.provenance.seeds) if seed in seeds):
        yield f"Its training data came from {seed_list(reused)}, which this run also uses."
    for wire in _wires_and_action(checkpoint, dataset):
        size = scene.interface.cameras.get(wire.source)
        names = {**scene.interface.vectors, ACTION: scene.interface.action}.get(wire.source)
        if size and abs(size[0] / size[1] * wire.shape[1] / wire.shape[0] - 1) > 0.02:
            yield f"The scene's {_size(size)} frames are stretched to fit {wire}."
        elif names and _trained_names(wire, dataset) != names and not names[0].isdecimal():
            yield f"The dataset has other names for {wire.source}, so its order is unchecked."


def _wires_and_action(checkpoint: Checkpoint, dataset: Dataset | None) -> list[Wire]:
    action = checkpoint.config.output_features.get(ACTION)
    return [
        *wiring(checkpoint, dataset),
        Wire(ACTION, ACTION, action.shape if action else (0,), False),
    ]


def _trained_names(wire: Wire, dataset: Dataset | None) -> tuple[str, ...] | None:
    recorded = dataset.info.features.get(wire.source) if dataset else None
    return recorded.element_names if recorded and recorded.size == wire.shape else None


def _size(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
