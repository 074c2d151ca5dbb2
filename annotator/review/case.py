"""The verdicts, labels and other trials that an episode's case page shows."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from annotator.core.formatting import humanize_identifier
from annotator.episodes.models import Episode
from annotator.labeling.axes import Axis
from annotator.labeling.models import Adjudication, Assignment, Study
from annotator.raters.syntax import format_term, join_filters
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_superseded
from annotator.review.columns import ColumnLayout
from annotator.review.listing import EpisodeRow, list_rows
from annotator.scoring.models import EvaluatorVersion
from evaluation.stats.codes import OUTCOMES
from evaluation.verdict import Outcome, Verdict

MAX_TRIALS = 30


@dataclass(frozen=True)
class Rating:
    version: EvaluatorVersion
    is_current: bool
    outcome: str | None  # the majority of its repeats
    repeats: list[Verdict]
    rules: frozenset[str]  # the ids of the pack's rules that the episode may have broken

    def describe_finding(self, verdict: Verdict) -> str:
        """Return `verdict`'s finding as display text.

        A rule's id states what should hold, so without a verb it would read as the opposite.
        """
        if verdict.finding not in self.rules:
            return humanize_identifier(verdict.finding)
        verb = "broke" if verdict.outcome is Outcome.FAIL else "may have broken"
        return f"{verb} the rule {verdict.finding}"

    @property
    def name(self) -> str:
        return self.version.evaluator.name if self.is_current else self.version.pinned_name

    @property
    def main_verdict(self) -> Verdict:
        """The first repeat that has the majority's outcome."""
        return next((v for v in self.repeats if v.outcome == self.outcome), self.repeats[0])

    @property
    def other_repeats(self) -> list[Verdict]:
        main_verdict = self.main_verdict
        return [verdict for verdict in self.repeats if verdict is not main_verdict]

    @property
    def steps(self) -> set[int]:
        return {step for v in self.repeats if v.outcome == self.outcome for step in v.steps}

    @property
    def summary(self) -> str:
        if len(self.repeats) == 1:
            return self.describe_finding(self.main_verdict)
        majority_count = sum(verdict.outcome == self.outcome for verdict in self.repeats)
        return f"{majority_count} of {len(self.repeats)} repeats"


@dataclass(frozen=True)
class StudyLabels:
    study: Study
    assignments: list[Assignment]
    adjudication: Adjudication | None

    @property
    def axes(self) -> list[Axis]:
        """The rubric's axes that some label answers."""
        keys = {key for entry in self.assignments if entry.latest for key in entry.latest.answers}
        return [axis for axis in self.study.rubric.typed_axes if axis.key in keys]


def load_ratings(table: RaterTable, episode: Episode) -> list[Rating]:
    """Return each evaluator version's rating of `episode`, current versions first."""
    repeats: defaultdict[int, list[Verdict]] = defaultdict(list)
    for row in episode.verdicts.order_by("repeat"):
        repeats[row.version_id].append(row.decoded)
    row_index = np.searchsorted(table.ids, episode.pk)
    rules = frozenset(
        problem["rule"]
        for version in table.versions
        if version.evaluator.kind == "contract"
        for verdict in repeats.get(version.pk, [])
        for problem in verdict.details.get("rules", [])
    )
    ratings = [
        Rating(
            version,
            version in table.evaluators.values(),
            OUTCOMES.get(int(table.get_column(version.pinned_name)[row_index])),
            repeats[version.pk],
            rules,
        )
        for version in table.versions
        if version.pk in repeats
    ]
    return sorted(ratings, key=lambda rating: not rating.is_current)


def load_study_labels(episode: Episode) -> list[StudyLabels]:
    labelled = Assignment.objects.filter(item__episode=episode, latest__isnull=False)
    rows = labelled.select_related("latest", "participant", "item__study__rubric")
    current = Adjudication.objects.filter(item__episode=episode, is_current=True)
    adjudications = {row.item_id: row for row in current}
    return [
        StudyLabels(item.study, list(group), adjudications.get(item.pk))
        for item, group in groupby(rows.order_by("-item", "participant"), lambda row: row.item)
    ]


def build_trials_filter(table: RaterTable, episode: Episode) -> str:
    """Return the filter that selects the other trials of `episode`'s task."""
    is_simulated = table.facts.is_simulated[table.ids == episode.pk].any()
    return join_filters(
        format_term("same-task", episode.key),
        format_term("episode", episode.key, negated=True),
        format_term("is", "simulated") if is_simulated else "",
    )


def list_other_trials(
    table: RaterTable, episode: Episode, layout: ColumnLayout
) -> tuple[list[EpisodeRow], int]:
    """Return up to MAX_TRIALS other trials of `episode`'s task, and their total count.

    Each has the verdicts of `layout`'s raters.
    """
    is_episode = table.ids == episode.pk
    facts = table.facts
    is_comparable = np.isin(facts.is_simulated, facts.is_simulated[is_episode]) & ~get_superseded(
        table
    )
    other_ids = table.ids[np.isin(facts.task, facts.task[is_episode]) & is_comparable & ~is_episode]
    raters = [column.key for column in layout.shown if column.is_rater] + layout.summarized
    return list_rows(table, other_ids[:MAX_TRIALS], raters), len(other_ids)
