"""The names that people give their columns."""

import re
import unicodedata
from functools import lru_cache

CERTAIN = {
    "success": "success is_success task_success episode_success successful succeeded is_successful "
    "solved passed pass pass_fail success_fail success_failure success_flag success_once",
    "successes": "successes n_success n_successes num_success num_successes success_count "
    "total_success total_successes successful_episodes successful_trials success_episodes passes "
    "n_passed num_passed n_solved number_of_successes",
    "failures": "failures n_failures num_failures n_fail fails failure_count failed",
    "episodes": "episodes n_episodes num_episodes total_episodes episode_count trials n_trials "
    "num_trials total_trials attempts n_attempts rollouts n_rollouts num_rollouts n_eval "
    "eval_episodes number_of_trials number_of_episodes n_total total n runs",
    "rate": "success_rate pc_success success_pct success_percent success_percentage "
    "success_rate_pct success_rate_percent pass_rate sr rate",
    "version": "version model_version policy_version release model model_name model_label model_id "
    "policy policy_name policy_id candidate checkpoint checkpoint_name checkpoint_label "
    "checkpoint_step ckpt method algorithm algo controller agent",
    "suite": "suite task_group task_suite suite_name benchmark",
    "task": "task skill task_id task_name skill_name skill_id task_index task_idx",
    "seed": "env_seed episode_seed reset_seed init_seed scene_seed seed eval_seed random_seed",
    "episode": "episode episode_id episode_ix episode_idx episode_index ep trial trial_id "
    "trial_index trial_idx trial_number trial_no rollout rollout_id init_index",
    "block": "block",
    "pick": "pick pick_object object",
    "others": "timeouts n_timeouts errors n_errors crashes aborted diverged n_diverged partial",
    "occasion": "day session robot operator repeat repetition run",
    "date": "timestamp date datetime",
}
POSSIBLE = {
    "success": "outcome result",
    "successes": "k wins",
    "version": "arm run run_name run_id experiment variant build",
    "step": "step train_step training_step training_steps global_step",
    "task": "env env_id env_name environment task_description instruction language pick "
    "pick_object object sku scenario condition scene",
}
"""Used only where a table has none of the certain ones."""


@lru_cache(4096)
def plain(header: str) -> str:
    """Without case, spaces, punctuation, or a hint such as "(0/1)"."""
    text = unicodedata.normalize("NFKC", header).casefold()
    is_percent = "%" in text
    text = re.sub(r"^(info|metrics?|results?|eval|meta|config)[./]|\(.*\)", "", text)
    text = re.sub(r"^\s*#\s*(?=successes|trials|episodes)", "n", text)
    text = re.sub(r"[\W_]", "", text)
    return text + "pct" if is_percent and text == "success" else text


def _by_role(names: dict[str, str]) -> dict[str, list[str]]:
    return {role: [plain(name) for name in text.split()] for role, text in names.items()}


TIERS = _by_role(CERTAIN), _by_role(POSSIBLE)
KNOWN = {name for tier in TIERS for names in tier.values() for name in names}
