"""Tiny LeRobot checkpoints with random weights, saved by LeRobot's own code."""

import json

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

from pytest_rollout.scenes import franka

CAMERAS = ("observation.images.world", "observation.images.wrist")
RENAMED = ("observation.images.camera1", "observation.images.camera2", "observation.images.camera3")
IMAGE_SIZE = (36, 64)
TASK = "pick the lemon and place it in the bowl"
NO_DOWNLOAD = {"pretrained_backbone_weights": None}
ACT = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "n_encoder_layers": 1, **NO_DOWNLOAD}
RECIPES = {
    "act": ("act", {"chunk_size": 6, "n_action_steps": 4, "use_vae": False, **ACT}),
    "ensembled": (
        "act",
        {"chunk_size": 4, "n_action_steps": 1, "temporal_ensemble_coeff": 0.1, **ACT},
    ),
    "diffusion": (
        "diffusion",
        {
            "horizon": 8,
            "n_action_steps": 4,
            "down_dims": (16, 32),
            "num_train_timesteps": 4,
            "diffusion_step_embed_dim": 16,
            "use_separate_rgb_encoder_per_camera": False,
            **NO_DOWNLOAD,
        },
    ),
    "smolvla": (
        "smolvla",
        {
            "chunk_size": 6,
            "n_action_steps": 4,
            "num_steps": 2,
            "num_vlm_layers": 2,
            "resize_imgs_with_padding": (32, 32),
            "load_vlm_weights": False,
        },
    ),
    "vqbet": (
        "vqbet",
        {
            "n_obs_steps": 2,
            "action_chunk_size": 3,
            "crop_shape": None,
            "gpt_input_dim": 16,
            "gpt_output_dim": 16,
            "gpt_hidden_dim": 16,
            "gpt_n_layer": 1,
            "gpt_n_head": 2,
            "bet_softmax_temperature": 1.0,
            **NO_DOWNLOAD,
        },
    ),
}


def save_checkpoint(folder, name, images=None, centre=franka.HOME, spread=0.05, fps=10, **changes):
    """Returns the checkpoint's folder. Its dataset's meta/ lies beside it."""
    kind, settings = RECIPES[name]
    images = images or dict.fromkeys(CAMERAS[: 1 if kind == "vqbet" else 2], IMAGE_SIZE)
    centre = torch.tensor(centre, dtype=torch.float32)
    inputs, state_size = images, len(centre)
    if kind == "smolvla":
        # As after fine-tuning: the config keeps the base model's state size and cameras.
        inputs, state_size = dict.fromkeys(RENAMED, (256, 256)), 6
        settings = settings | {"vlm_model_name": str(_save_tiny_vlm(folder / "vlm"))}
    config = make_policy_config(
        kind,
        device="cpu",
        input_features={
            "observation.state": PolicyFeature(FeatureType.STATE, (state_size,)),
            **{key: PolicyFeature(FeatureType.VISUAL, (3, *size)) for key, size in inputs.items()},
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (len(centre),))},
        **settings | changes,
    )
    joints = _statistics(centre, spread)
    pixels = _statistics(torch.tensor([0.3, 0.4, 0.5]).reshape(3, 1, 1), 0.25)
    statistics = {"observation.state": joints, "action": joints, **dict.fromkeys(inputs, pixels)}
    torch.manual_seed(0)
    policy = get_policy_class(kind)(config)
    preprocess, postprocess = make_pre_post_processors(config, dataset_stats=statistics)
    if kind == "smolvla":
        preprocess.steps[0].rename_map = dict(zip(CAMERAS, RENAMED, strict=False))
    for part in (policy, preprocess, postprocess):
        part.save_pretrained(folder / "model")
    training = {"dataset": {"repo_id": "lab/dataset", "root": "dataset"}}
    (folder / "model" / "train_config.json").write_text(json.dumps(training))
    save_meta(folder / "dataset", images, len(centre), fps)
    return folder / "model"


def save_meta(root, images, size, fps=10):
    """In the v2.1 layout; the demo's dataset covers v3.0."""
    names = {"motors": list(franka.JOINTS)} if size == len(franka.JOINTS) else None
    joints = {"dtype": "float32", "shape": [size], "names": names}
    features = {key: {"dtype": "video", "shape": [*each, 3]} for key, each in images.items()}
    features |= {"observation.state": joints, "action": joints}
    (root / "meta").mkdir(parents=True, exist_ok=True)
    info = {"codebase_version": "v2.1", "fps": fps, "features": features}
    (root / "meta" / "info.json").write_text(json.dumps(info))
    (root / "meta" / "tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": TASK}) + "\n")


def _statistics(centre, spread):
    std = torch.full_like(centre, spread)
    return {"mean": centre, "std": std, "min": centre - std, "max": centre + std}


def _save_tiny_vlm(folder):
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    special = {
        "fake_image_token": "<fake>",
        "global_image_token": "<global>",
        "image_token": "<image>",
        "end_of_utterance_token": "<end>",
    }
    words = dict.fromkeys(["<pad>", "<unk>", *special.values(), *TASK.split(), "plum"])
    vocabulary = Tokenizer(models.WordLevel({w: n for n, w in enumerate(words)}, "<unk>"))
    vocabulary.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=vocabulary,
        pad_token="<pad>",
        unk_token="<unk>",
        extra_special_tokens=special,
    )
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor()
    ).save_pretrained(folder)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    transformers.SmolVLMConfig(
        text_config={
            "model_type": "llama",
            "num_hidden_layers": 2,
            "num_key_value_heads": 2,
            "head_dim": 16,
            "vocab_size": len(words),
            "pad_token_id": 0,
            **small,
        },
        vision_config={"num_hidden_layers": 1, "image_size": 32, "patch_size": 8, **small},
        image_token_id=4,
        pad_token_id=0,
    ).save_pretrained(folder)
    return folder
