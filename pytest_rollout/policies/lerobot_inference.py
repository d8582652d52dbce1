"""Runs a LeRobot network for many episodes, each with its own queue, history and noise.

LeRobot's `select_action` keeps one queue for a whole batch and wants a frame at every step. The
families that we know are asked for whole chunks instead, which gives the same actions.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from lerobot.processor import (
    bind_relative_anchor,
    policy_output_to_transition,
    transition_to_policy_action,
)

from pytest_rollout.policies.base import Context
from pytest_rollout.policies.checkpoint import NORMALISER, UNNORMALISER, Checkpoint
from pytest_rollout.policies.images import shrink
from pytest_rollout.policies.isolation import Snapshot, own_randomness
from pytest_rollout.policies.lerobot_loading import Network, load_network
from pytest_rollout.policies.wiring import Wire
from pytest_rollout.scenes.base import Array

SMALL_NETWORK = 2_000_000
STATELESS_STEPS = {
    NORMALISER,
    UNNORMALISER,
    "device_processor",
    "rename_observations_processor",
    "smolvla_new_line_processor",
    "to_batch_processor",
    "tokenizer_processor",
}


class Inference(ABC):
    def __init__(self, network: Network, wires: Sequence[Wire], device: str) -> None:
        self.network = network
        self.config = network.policy.config
        self.history = 1
        # A row of a batch differs from the same row alone by about 1e-7, which contact amplifies.
        self.batched = device != "cpu"
        self._wires = wires
        self._device = device
        # Threads slow a small network down. Their number must not depend on the number of
        # workers, since it can change the last bit of a sum.
        is_small = sum(weight.numel() for weight in network.policy.parameters()) < SMALL_NETWORK
        self._threads = 1 if is_small else torch.get_num_threads()

    def plan(self, contexts: Sequence[Context]) -> list[Array]:
        groups = [contexts] if self.batched else [[context] for context in contexts]
        mixed_precision = torch.autocast(self._device, enabled=self.config.use_amp)
        with torch.inference_mode(), mixed_precision, _threads(self._threads):
            return [chunk for group in groups for chunk in self.chunks(group).float().cpu().numpy()]

    @abstractmethod
    def chunks(self, contexts: Sequence[Context]) -> Any:
        """Actions in the robot's units, shaped (episodes, steps, action size)."""

    def batch(self, contexts: Sequence[Context], moment: int = -1) -> dict[str, Any]:
        """Only the policy's own inputs are read, so no other camera is drawn."""
        batch: dict[str, Any] = {"task": [c.scene.interface.instruction for c in contexts]}
        # Episode by episode, since the cameras of one state share the work of its shadows.
        rows = [[c.observations[moment][wire.source] for wire in self._wires] for c in contexts]
        for wire, values in zip(self._wires, zip(*rows, strict=True), strict=True):
            if wire.is_image:
                frames = np.stack(
                    [shrink(frame, (wire.shape[0], wire.shape[1])) for frame in values]
                )
                batch[wire.source] = torch.from_numpy(frames).permute(0, 3, 1, 2).contiguous() / 255
            else:
                batch[wire.source] = torch.from_numpy(np.stack(values)).float()
        return batch

    def generators(self, contexts: Sequence[Context]) -> list[torch.Generator]:
        for context in contexts:
            if "noise" not in context.memory:
                context.memory["noise"] = torch.Generator(self._device).manual_seed(context.seed)
        return [context.memory["noise"] for context in contexts]

    def noise(self, contexts: Sequence[Context], *shape: int) -> torch.Tensor:
        draw = partial(torch.randn, shape, device=self._device)
        return torch.stack([draw(generator=each) for each in self.generators(contexts)])


class Act(Inference):
    def chunks(self, contexts: Sequence[Context]) -> Any:
        policy, preprocess, postprocess = self.network
        chunks = policy.predict_action_chunk(preprocess(self.batch(contexts)))
        if self.config.temporal_ensemble_coeff is None:
            return postprocess(chunks[:, : self.config.n_action_steps])
        actions = []
        for context, chunk in zip(contexts, chunks, strict=True):
            if context.step == 0:
                context.memory["ensembler"] = deepcopy(policy.temporal_ensembler)
            actions.append(context.memory["ensembler"].update(chunk[None]))
        return postprocess(torch.stack(actions))


class SmolVla(Inference):
    def chunks(self, contexts: Sequence[Context]) -> Any:
        policy, preprocess, postprocess = self.network
        noise = self.noise(contexts, self.config.chunk_size, self.config.max_action_dim)
        chunks = policy.predict_action_chunk(preprocess(self.batch(contexts)), noise=noise)
        return postprocess(chunks[:, : self.config.n_action_steps])


class Diffusion(Inference):
    def __init__(self, network: Network, wires: Sequence[Wire], device: str) -> None:
        super().__init__(network, wires, device)
        self.history = self.config.n_obs_steps
        self._sample = network.policy.diffusion.conditional_sample

    def chunks(self, contexts: Sequence[Context]) -> Any:
        policy, preprocess, postprocess = self.network
        moments = [preprocess(self.batch(contexts, moment)) for moment in range(self.history)]
        batch = {w.target: torch.stack([m[w.target] for m in moments], dim=1) for w in self._wires}
        noise = self.noise(contexts, self.config.horizon, self.config.action_feature.shape[0])
        # DDPM draws again at each denoising step, and the policy passes no generator down.
        generators = self.generators(contexts)
        policy.diffusion.conditional_sample = partial(self._sample, generator=generators)
        return postprocess(policy.predict_action_chunk(batch, noise=noise))


class AnyPolicy(Inference):
    """Slower, but right for any policy: `select_action` at every step, on each episode's copy."""

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.network)

    def chunks(self, contexts: Sequence[Context]) -> Any:
        return torch.stack([self._action(context) for context in contexts])

    def _action(self, context: Context) -> Any:
        with own_randomness(context):
            if context.step == 0:
                own = context.memory["network"] = self._snapshot.copy()
                for part in own:
                    part.reset()
                bind_relative_anchor(own.policy, own.preprocess)
            policy, preprocess, postprocess = context.memory["network"]
            output = policy.select_action(preprocess(self.batch([context])))
            return postprocess(transition_to_policy_action(policy_output_to_transition(output)))


FAMILIES: dict[str, type[Inference]] = {"act": Act, "diffusion": Diffusion, "smolvla": SmolVla}


def inference_for(checkpoint: Checkpoint, wires: Sequence[Wire], device: str) -> Inference:
    family = FAMILIES.get(checkpoint.config.type)
    if family is None or any(s.registry_name not in STATELESS_STEPS for s in checkpoint.steps):
        family = AnyPolicy
    return family(load_network(checkpoint, device), wires, device)


@contextmanager
def _threads(number: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(number)
    try:
        yield
    finally:
        torch.set_num_threads(before)
