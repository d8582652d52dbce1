"""Does a checkpoint fit its dataset and a scene? LeRobot itself lets most misfits pass silently."""

from collections.abc import Iterator, Mapping

import numpy as np

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.policies.checkpoint import Checkpoint, Step
from pytest_rollout.policies.dataset import Dataset
from pytest_rollout.scenes.base import ACTION, Array, Interface
from pytest_rollout.text import some

NORMALISERS = ("normalizer_processor", "unnormalizer_processor")
STATISTICS = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}


def statistics(checkpoint: Checkpoint, step: Step) -> dict[str, Array]:
    with needs_extra("lerobot"):
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

    if not step.state_file:
        return {}
    path = checkpoint.folder / step.state_file
    try:
        return load_file(path)
    except (SafetensorError, TypeError) as error:
        raise SetupError(f"Cannot read {path} ({error}). Copy it again.") from error


def statistics_problems(checkpoint: Checkpoint) -> Iterator[str]:
    """A feature with no statistics is passed through as it is, without a word."""
    features = checkpoint.config.input_features | checkpoint.config.output_features
    for step in checkpoint.steps:
        if step.registry_name not in NORMALISERS:
            continue
        found = statistics(checkpoint, step)
        needed = (
            features if step.registry_name == NORMALISERS[0] else {ACTION: features.get(ACTION)}
        )
        for key, feature in needed.items():
            mode = step.config.get("norm_map", {}).get(feature.type if feature else None)
            names = [f"{key}.{statistic}" for statistic in STATISTICS.get(mode, ())]
            if any(name not in found for name in names):
                keys = sorted({name.rpartition(".")[0] for name in found}) or ["nothing"]
                yield (
                    f"{key} has no normalisation statistics in {step.registry_name}, which has "
                    f"them for: {some(keys)}. Save the processors again with the dataset's stats."
                )
            elif not all(np.isfinite(found[name]).all() for name in names):
                yield f"The normalisation statistics of {key} are not finite. Compute them again."


def wiring(checkpoint: Checkpoint) -> dict[str, str]:
    """For each input of the policy, the observation that feeds it."""
    sources = {target: source for source, target in checkpoint.rename_map.items()}
    return {key: sources.get(key, key) for key in checkpoint.config.input_features}


def fit_problems(
    checkpoint: Checkpoint, dataset: Dataset | None, scene: Interface
) -> Iterator[str]:
    offered: Mapping[str, tuple[str, ...]] = {**scene.vectors, ACTION: scene.action}
    features = checkpoint.config.input_features | checkpoint.config.output_features
    for key, source in (wiring(checkpoint) | {ACTION: ACTION}).items():
        if source not in offered or key not in features:
            yield (
                f"The policy needs {source}, and the scene offers: {', '.join(scene.vectors)}. "
                "Use the scene that the policy was trained for."
            )
            continue
        names, shape = offered[source], features[key].shape
        if shape != (len(names),):
            yield (
                f"{source} has size {'x'.join(map(str, shape))} in the checkpoint and "
                f"{len(names)} in the scene. Use the scene that the policy was trained for."
            )
        elif dataset and (recorded := dataset.info.features.get(source)):
            trained = recorded.element_names
            if trained and trained != names and set(trained) & set(names):
                yield (
                    f"{source} is ordered {', '.join(trained)} in the dataset, but "
                    f"{', '.join(names)} in the scene. Make the two agree."
                )


def dataset_problems(checkpoint: Checkpoint, dataset: Dataset) -> Iterator[str]:
    features = checkpoint.config.input_features | checkpoint.config.output_features
    for key, source in (wiring(checkpoint) | {ACTION: ACTION}).items():
        recorded = dataset.info.features.get(source)
        if recorded is None or recorded.shape != features[key].shape:
            has = f"has it as {list(recorded.shape)}" if recorded else "lacks it"
            yield (
                f"The checkpoint has {source} as {list(features[key].shape)}, but the dataset "
                f"{dataset.name} {has}. Give the training dataset with --rollout-dataset."
            )
