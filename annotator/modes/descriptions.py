"""What judges and annotators wrote about failed episodes, redacted for a model provider."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import NamedTuple

from django.db.models import Q

from annotator.core.database import read_columns
from annotator.episodes.loading import load_episodes
from annotator.modes.catalog import State, list_judges
from annotator.modes.models import ModeAssignment
from annotator.modes.occurrences import (
    HAS_REASON,
    FailingLabel,
    iter_failing_labels,
    list_step_tools,
    load_verdict_occurrences,
)
from annotator.modes.sources import match_human_passes
from annotator.projects.redaction import load_redaction
from annotator.raters.table import RaterTable
from annotator.scoring.models import Verdict
from evaluation import verdict as core
from evaluation.mode_prompts import MAX_TEXTS, FailureDescription
from evaluation.redaction import Redactor
from evaluation.stats.codes import FAIL, Mask

LOAD_BATCH_SIZE = 100


class DescribedEpisode(NamedTuple):
    episode_id: int
    description: FailureDescription  # redacted
    tools: list[str]  # not redacted
    is_sampled: bool  # no judge describes it


class DescriptionLoader:
    """Reads the reasons of judges that fail an episode, and the notes of labels that do."""

    def __init__(self, table: RaterTable) -> None:
        self.table = table
        self._judges = list_judges(table)

    @cached_property
    def _labels(self) -> dict[int, list[FailingLabel]]:
        labels = defaultdict(list)
        for label in iter_failing_labels(self.table):
            labels[label.episode_id].append(label)
        return dict(labels)

    def match_described(self) -> Mask:
        """Return the episodes with a reason or a note, except those that people passed."""
        table = self.table
        mask = table.build_mask(
            pk for pk, labels in self._labels.items() if any(label.texts for label in labels)
        )
        for name, version in self._judges.items():
            ids = load_verdict_occurrences(version).get(HAS_REASON, table.ids[:0])
            mask |= table.build_mask(ids) & (table.get_column(name) == FAIL)
        return mask & ~match_human_passes(table)

    def match_read(self, *, with_unassigned: bool = True) -> Mask:
        """Return the episodes that a model has answered about, or only those it gave a mode."""
        assignments = ModeAssignment.objects.filter(episode__project=self.table.project)
        if not with_unassigned:
            assignments = assignments.exclude(Q(source=None) | Q(source__state=State.DISMISSED))
        return self.table.build_mask(*read_columns(assignments, "episode"))

    def load_descriptions(self, ids: Sequence[int]) -> Iterator[DescribedEpisode]:
        """Yield the description of each of `ids` that still exists and has one."""
        for batch in batched(ids, LOAD_BATCH_SIZE):
            redaction = load_redaction(self.table.project.pk)
            verdicts = self._load_verdicts(batch)
            for row, episode in load_episodes(batch):
                labels, failures = self._labels.get(row.pk, []), verdicts[row.pk]
                notes = [text for label in labels for text in label.texts][:MAX_TEXTS]
                reasons = [verdict.reason for verdict in failures][:MAX_TEXTS]
                steps = [*label.steps for label in labels] or [*v.steps for v in failures]
                tools = list_step_tools(episode, steps)
                if notes or reasons:
                    redactor = Redactor(episode, redaction)
                    texts = map(redactor.redact_value, (notes, reasons, tools))
                    yield DescribedEpisode(row.pk, FailureDescription(*texts), tools, not reasons)

    def _load_verdicts(self, ids: Sequence[int]) -> defaultdict[int, list[core.Verdict]]:
        """Return, by episode, one failing verdict with a reason from each judge that fails it."""
        table = self.table
        rows = Verdict.objects.filter(episode__in=ids, code=FAIL).order_by("-repeat")
        by_key = {(row.version_id, row.episode_id): row for row in rows}
        is_requested = table.build_mask(ids)
        verdicts = defaultdict(list)
        for name, version in self._judges.items():
            for pk in table.ids[is_requested & (table.get_column(name) == FAIL)].tolist():
                if (row := by_key.get((version.pk, pk))) and row.decoded.reason.strip():
                    verdicts[pk].append(row.decoded)
        return verdicts
