"""The sampling plan of a round: its strata and their sample sizes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from annotator.core.formatting import format_quantity
from annotator.labeling.answers import Ids
from annotator.labeling.models import Stratum
from evaluation.stats.planning import expected_margin

PICKED = "picked"
ADAPTIVE = "adaptive"
DECLARED = "declared"  # hand-picked or imported, and declared a random sample by an owner
DESIGNS = {
    "random": "At random",
    ADAPTIVE: "Adaptive: most where evaluators are least certain",
    "run": "Stratified by run",
    "domain": "Stratified by domain",
    "verdicts": "Stratified by pattern of verdicts",
    "disagreement": "Enriched for evaluator disagreement",
    PICKED: "Hand-picked: every match",
}


class Quota(NamedTuple):
    """A stratum, and how many of its episodes to draw."""

    name: str
    frame: Ids  # the episodes to draw from: in a top-up, only those that are not drawn yet
    draw: int
    relative_rate: float = 1.0
    stratum: Stratum | None = None  # the earlier round's stratum that it tops up

    @property
    def size(self) -> int:
        return len(self.frame)

    @property
    def weight(self) -> float:
        return self.size / self.draw


class Removal(NamedTuple):
    """The episodes that a stratum loses before a top-up, because they can no longer be drawn."""

    stratum: Stratum
    episodes: Ids
    has_labels: bool  # enough to form a stratum of their own; otherwise they leave the frame


@dataclass(frozen=True)
class Plan:
    where: str
    design: str
    quotas: list[Quota]
    left_out: dict[str, int]  # matching episodes that are not in the frame, by the reason
    round_number: int = 1
    removals: list[Removal] = field(default_factory=list)

    @property
    def frame_size(self) -> int:
        return sum(quota.size for quota in self.quotas)

    @property
    def size(self) -> int:
        return sum(quota.draw for quota in self.quotas)

    @property
    def top_up_size(self) -> int:
        return sum(quota.draw for quota in self.quotas if quota.stratum)

    @property
    def new_size(self) -> int:
        return self.size - self.top_up_size

    @property
    def new_frame_size(self) -> int:
        return sum(quota.size for quota in self.quotas if not quota.stratum)

    def describe_round(self) -> str:
        """Return a phrase on how many draws go to new episodes, and how many to top-ups."""
        new_episodes = format_quantity(self.new_frame_size, "new episode")
        parts = {
            f"{self.new_size:,} of the {new_episodes}": self.new_size,
            f"{self.top_up_size:,} more from the earlier frame": self.top_up_size,
        }
        return " and ".join(text for text, count in parts.items() if count)

    @property
    def margin(self) -> float | None:
        """A first round's expected margin of error near a pass rate of 0.5, from labels alone."""
        if self.design == PICKED:
            return None
        weights = np.repeat([q.weight for q in self.quotas], [q.draw for q in self.quotas])
        design_effect = float(np.mean(weights**2) / np.mean(weights) ** 2)
        return expected_margin(self.size, design_effect=design_effect)
