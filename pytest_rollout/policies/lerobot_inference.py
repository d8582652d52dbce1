"""Runs a LeRobot network for many episodes, each with its own state.

LeRobot's `select_action` keeps one action queue for a whole batch, so it cannot serve episodes
that start at different times.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.utils.import_utils import register_third_party_plugins

from pytest_rollout.errors import SetupError
from pytest_rollout.policies.audit import wiring
from pytest_rollout.policies.base import Context
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.scenes.base import Array
from pytest_rollout.text import some

SMALL_NETWORK = 2_000_000


@dataclass
class Inference(ABC):
    policy: Any
    preprocess: Any
    postprocess: Any
    inputs: Sequence[str]
    batched: bool
    history = 1

    def __post_init__(self) -> None:
        # Threads slow a small network down. Their number must not depend on the number of
        # workers, since it can change the last bit of a sum.
        is_small = sum(weight.numel() for weight in self.policy.parameters()) < SMALL_NETWORK
        self._threads = 1 if is_small else torch.get_num_threads()

    def plan(self, contexts: Sequence[Context]) -> list[Array]:
        # A row of a batch differs from the same row alone by about 1e-7, which contact amplifies.
        groups = [contexts] if self.batched else [[context] for context in contexts]
        with torch.inference_mode(), _threads(self._threads):
            return [chunk for group in groups for chunk in self.chunks(group).float().cpu().numpy()]

    @abstractmethod
    def chunks(self, contexts: Sequence[Context]) -> Any:
        """Actions in the robot's units, shaped (episodes, steps, action size)."""

    def batch(self, contexts: Sequence[Context]) -> dict[str, Any]:
        batch: dict[str, Any] = {
            key: torch.from_numpy(np.stack([c.observation[key] for c in contexts])).float()
            for key in self.inputs
        }
        batch["task"] = [context.scene.interface.instruction for context in contexts]
        return batch


class Act(Inference):
    def chunks(self, contexts: Sequence[Context]) -> Any:
        chunks = self.policy.predict_action_chunk(self.preprocess(self.batch(contexts)))
        return self.postprocess(chunks[:, : self.policy.config.n_action_steps])


def load(checkpoint: Checkpoint, device: str) -> Inference:
    inputs = list(wiring(checkpoint).values())
    return Act(*load_lerobot(checkpoint, device), inputs, batched=device != "cpu")


def load_lerobot(checkpoint: Checkpoint, device: str) -> tuple[Any, Any, Any]:
    """The network, loaded strictly, and its saved pre- and postprocessor."""
    register_third_party_plugins()
    try:
        config = PreTrainedConfig.from_pretrained(
            checkpoint.folder, cli_overrides=[f"--device={device}"]
        )
        if hasattr(config, "pretrained_backbone_weights"):
            # Saves a download: the checkpoint's own weights replace these anyway.
            config.pretrained_backbone_weights = None
        policy_class = get_policy_class(config.type)
        policy = policy_class.from_pretrained(checkpoint.folder, config=config, strict=True)
        preprocess, postprocess = make_pre_post_processors(
            config,
            pretrained_path=checkpoint.folder,
            preprocessor_overrides={"device_processor": {"device": device}},
        )
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise SetupError(
            f"LeRobot cannot load it strictly ({type(error).__name__}: {cause}). Check that its "
            "files come from one checkpoint, and that this LeRobot has the policy's extra."
        ) from error
    if broken := [
        name for name, weight in policy.named_parameters() if not weight.isfinite().all()
    ]:
        raise SetupError(
            f"These weights are not finite: {some(broken, most=3)}. Training diverged, so use an "
            "earlier checkpoint."
        )
    return policy, preprocess, postprocess


@contextmanager
def _threads(number: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(number)
    try:
        yield
    finally:
        torch.set_num_threads(before)
