"""The rows of the score table: each one's key, name and meaning."""

from typing import NamedTuple


class Row(NamedTuple):
    key: str
    name: str
    meaning: str

    @property
    def higher_is_better(self) -> bool:
        return self.key not in _LOWER_IS_BETTER


_LOWER_IS_BETTER = {
    *("adaptation_speed", "forgetting", "recovery_time", "stability", "performance_gap", "regret"),
    *("invalid_action_rate", "rise_time", "probed_forgetting", "isolated_forgetting"),
}


MAIN_ROWS = (
    Row(
        "per_configuration_reward",
        "Per-configuration reward",
        "The mean reward under each label, averaged. Higher is better.",
    ),
    Row(
        "adaptation_speed",
        "Adaptation speed",
        "How long after a shift the running mean first gets near its best. Lower is better.",
    ),
    Row(
        "forgetting",
        "Forgetting",
        "How much less a regime paid on its second visit than on its first. Lower is better.",
    ),
    Row(
        "recovery_time",
        "Recovery time",
        "How long after a shift the running mean first enters the anchor's band. Lower is better.",
    ),
    Row(
        "stability",
        "Stability (variance)",
        "The variance of rewards under a label. Lower is steadier.",
    ),
    Row(
        "performance_gap",
        "Performance gap",
        "How far below the best possible a regime's first visit settles. Lower is better.",
    ),
    Row(
        "zero_shot_reward",
        "Zero-shot reward",
        "The mean of the first 10 rewards after a shift. Higher is better.",
    ),
    Row(
        "regret",
        "Regret",
        "All the reward lost against the reference or the bound. Lower is better.",
    ),
    Row(
        "effective_rank",
        "Effective rank",
        "How many directions the learner's last hidden layer uses. A fall hints at rigidity.",
    ),
    Row(
        "settled_reward",
        "Settled reward",
        "The mean reward in the last fifth of a segment after a shift. Higher is better.",
    ),
    Row(
        "discounted_return",
        "Return (discounted)",
        "All rewards, discounted by 0.99 a step, so mostly the first few hundred.",
    ),
    Row(
        "undiscounted_return", "Return (undiscounted)", "The sum of all rewards. Higher is better."
    ),
    Row(
        "invalid_action_rate",
        "Invalid-action rate",
        "The share of actions that the world refused. Lower is better.",
    ),
)

EPISODE_RETURN = Row(
    "episode_return",
    "Episode return",
    "The mean return of whole episodes in training, averaged over regimes. Higher is better.",
)

FURTHER_ROWS = (
    EPISODE_RETURN,
    Row(
        "rise_time",
        "Rise time",
        "How long after a shift the smoothed reward enters the band for good. Lower is better.",
    ),
    Row(
        "probed_forgetting",
        "Probed forgetting",
        "How far the frozen policy fell from its best on a regime while away. Lower is better.",
    ),
    Row(
        "backward_transfer",
        "Backward transfer",
        "What later training did to the score on a regime that was left. Higher is better.",
    ),
    Row(
        "forward_transfer",
        "Forward transfer",
        "What earlier training was worth on a regime not yet met. Higher is better.",
    ),
    Row(
        "final_performance",
        "Final performance",
        "The last probe's score, normalised for each regime and averaged. Higher is better.",
    ),
    Row(
        "isolated_forgetting",
        "Isolated forgetting",
        "CORA's: the share of a regime's top score that each later regime cost. Lower is better.",
    ),
    Row(
        "zero_shot_transfer",
        "Zero-shot transfer",
        "CORA's: the share of a regime's top score that each earlier one gave. Higher is better.",
    ),
    Row(
        "scratch_transfer",
        "Transfer over scratch",
        "Continual World's: how much of a new learner's shortfall was made up. Higher is better.",
    ),
)

ROWS = MAIN_ROWS + FURTHER_ROWS
