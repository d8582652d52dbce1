"""Which observation feeds each input of a checkpoint, and at what size."""

from dataclasses import dataclass

from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.dataset import Dataset


@dataclass(frozen=True)
class Wire:
    source: str
    """The name in the dataset and the scene."""
    target: str
    """The name in the network, after the saved rename."""
    shape: tuple[int, ...]
    """As the policy saw it in training. For an image, (height, width)."""
    is_image: bool

    def __str__(self) -> str:
        renamed = f" -> {self.target}" if self.target != self.source else ""
        return f"{self.source} ({'x'.join(map(str, self.shape))}){renamed}"


def wiring(checkpoint: Checkpoint, dataset: Dataset | None) -> list[Wire]:
    sources = {target: source for source, target in checkpoint.rename_map.items()}
    recorded = dataset.info.features if dataset else {}
    wires = []
    for target, feature in checkpoint.config.input_features.items():
        source, is_image = sources.get(target, target), feature.type == "VISUAL"
        shape = feature.shape[1:] if is_image else feature.shape
        if checkpoint.config.pads_inputs:
            # Its config keeps the base model's inputs. Training fed it what the dataset had.
            if source in recorded:
                shape = recorded[source].size
            elif is_image and target not in sources and (dataset or sources):
                continue
            elif not is_image:
                shape = checkpoint.normalised_shape(target) or shape
        wires.append(Wire(source, target, shape, is_image))
    return wires
