"""The totals of an import of one or more episode files, and their summary."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from itertools import batched

from annotator.core.formatting import format_quantity
from annotator.episodes.models import Episode, Pack, Run
from annotator.episodes.span_batches import RETENTION
from annotator.labeling.models import Item
from annotator.raters.syntax import format_term
from annotator.transfer.import_summary import ImportSummary

MAX_NAMED_RUNS = 5
MAX_REASONS = 5
MAX_REASON_LENGTH = 200


@dataclass
class EpisodeTotals:
    added: int = 0
    known: int = 0
    superseded_ids: list[int] = field(default_factory=list)
    task_id_changes: int = 0
    unassembled: int = 0  # traces that have no step yet
    record_count: int = 0
    file_count: int = 0
    runs: list[Run] = field(default_factory=list)
    import_ids: list[int] = field(default_factory=list)
    verdict_counts: Counter[str] = field(default_factory=Counter)  # those added, by evaluator
    unmapped_evaluators: list[str] = field(default_factory=list)  # their scores gave no verdict
    missing_key_counts: Counter[str] = field(default_factory=Counter)  # by metadata key

    def add_totals(self, other: EpisodeTotals) -> None:
        for name in (total.name for total in fields(self)):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def build_counts(self) -> ImportSummary:
        """Return a summary with no notes, which needs no query."""
        runs = list(dict.fromkeys(self.runs))
        targets = [f"{run.name} ({describe_pack(run.pack)})" for run in runs]
        if len(runs) > MAX_NAMED_RUNS:
            counts = Counter(describe_pack(run.pack) for run in runs)
            targets = [
                f"{format_quantity(count, 'run')} ({pack})" for pack, count in counts.items()
            ]
        return ImportSummary(
            "episode", self.added, changed=self.task_id_changes, known=self.known, targets=targets
        )

    def build_summary(self) -> ImportSummary:
        summary = self.build_counts()
        if self.record_count > (total := self.added + self.known):
            subject = "The file has" if self.file_count == 1 else "The files have"
            summary.notes.append(f"{subject} {describe_contents(self.record_count, total)}.")
        if count := len(self.superseded_ids):
            summary.notes.append(f"Longer forms superseded {format_quantity(count, 'episode')}.")
            summary.notes += self._describe_superseded_labels()
        if self.task_id_changes:
            summary.notes.append(
                f"{format_quantity(self.task_id_changes, 'episode')} got a new task id."
            )
        reason_lists = self._load_incomplete_reasons()
        summary.incomplete = len(reason_lists)
        summary.incomplete_reasons = count_reasons(reason_lists)
        summary.notes += self.list_notes() + describe_incomplete(reason_lists)
        return summary

    def list_notes(self) -> list[str]:
        """Return the notes on the metadata keys that options name, empty traces and scores."""
        notes = [
            f"The metadata key {key} is missing from {format_quantity(count, 'episode')}."
            for key, count in self.missing_key_counts.items()
        ]
        if self.unassembled:
            notes.append(
                f"{format_quantity(self.unassembled, 'trace')} had no message or tool"
                f" call. Such spans are"
                f" kept for {RETENTION.days} days, in case another file has the rest."
            )
        if self.verdict_counts:
            total = format_quantity(self.verdict_counts.total(), "verdict")
            notes.append(f"Recorded scores gave {total} of {', '.join(self.verdict_counts)}.")
        if self.unmapped_evaluators:
            notes.append(
                f"Scores of {', '.join(sorted(set(self.unmapped_evaluators)))[:300]} are not"
                " verdicts yet: they need a threshold and a direction, or a mapping."
            )
        return notes

    def _describe_superseded_labels(self) -> list[str]:
        """Return a note for each study that has labelled one of the superseded episodes."""
        items = Item.objects.filter(assignments__latest__isnull=False).distinct()
        counts = Counter(
            study_name
            for ids in batched(self.superseded_ids, 1000)
            for study_name, _ in items.filter(episode__in=ids).values_list("study__name", "pk")
        )
        return [
            f"The labels of {format_quantity(count, 'superseded episode')} are kept,"
            f" but count only in"
            f" reports with the filter {format_term('study', study_name)}."
            for study_name, count in sorted(counts.items())
        ]

    def _load_incomplete_reasons(self) -> list[list[str]]:
        """Return the reasons of each added episode, unless a later file superseded it."""
        episodes = Episode.including_hidden.filter(superseded_by=None)
        return [
            reasons.split("\n")
            for ids in batched(self.import_ids, 1000)
            for reasons in episodes.filter(origin__in=ids, incomplete__isnull=False)
            .order_by("pk")
            .values_list("incomplete", flat=True)
            if reasons
        ]


def count_reasons(reason_lists: Iterable[list[str]]) -> dict[str, int]:
    """Return the MAX_REASONS most frequent reasons, each with its number of episodes."""
    counts = Counter(reason for reasons in reason_lists for reason in dict.fromkeys(reasons))
    return dict(counts.most_common(MAX_REASONS))


def describe_incomplete(reason_lists: list[list[str]]) -> list[str]:
    """Return the notes on incomplete episodes, given the reasons of each."""
    if not (count := len(reason_lists)):
        return []
    frequent_reasons = count_reasons(reason_lists)
    notes = [
        f"{format_quantity(count, 'episode')} {'is' if count == 1 else 'are'}"
        f" incomplete (is:incomplete):"
    ]
    for reason, episode_count in frequent_reasons.items():
        text = reason[:MAX_REASON_LENGTH].removesuffix(".")
        notes.append(
            f"{text} ({format_quantity(episode_count, 'episode')})." if count > 1 else f"{text}."
        )
    if other_count := len({*reasons for reasons in reason_lists}) - len(frequent_reasons):
        notes.append(f"The transcripts show {format_quantity(other_count, 'more reason')}.")
    return notes


def describe_pack(pack: Pack | None) -> str:
    return f"{pack.name if pack else 'no'} pack"


def describe_contents(record_count: int, conversation_count: int) -> str:
    return (
        f"{format_quantity(record_count, 'record')},"
        f" {format_quantity(conversation_count, 'conversation')}"
    )
