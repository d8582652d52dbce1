"""Loads a checkpoint with LeRobot's own code, with its silent fallbacks turned into errors."""

from typing import Any, NamedTuple

from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.utils.import_utils import register_third_party_plugins

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.text import some


class Network(NamedTuple):
    policy: Any
    preprocess: Any
    postprocess: Any


def load_network(checkpoint: Checkpoint, device: str) -> Network:
    """Strictly, and with the saved processors, rename map included."""
    register_third_party_plugins()
    folder = checkpoint.folder
    try:
        config = PreTrainedConfig.from_pretrained(folder, cli_overrides=[f"--device={device}"])
        # Saves a download, which the checkpoint's own weights would replace.
        if hasattr(config, "pretrained_backbone_weights"):
            config.pretrained_backbone_weights = None
        policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
        on_device = {"device_processor": {"device": device}}
        processors = make_pre_post_processors(config, folder, preprocessor_overrides=on_device)
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise SetupError(
            f"LeRobot cannot load it strictly ({type(error).__name__}: {cause}). Check that its "
            "files come from one checkpoint, and that this LeRobot has the policy's extra."
        ) from error
    saved = policy.state_dict().items()
    # Some buffers are attention masks, which hold infinities on purpose.
    broken = [name for name, value in saved if value.isnan().any()]
    broken += [name for name, weight in policy.named_parameters() if weight.isinf().any()]
    if broken:
        raise SetupError(
            f"These weights are not finite: {some(broken, most=3)}. Training diverged, so use an "
            "earlier checkpoint."
        )
    return Network(policy, *processors)
