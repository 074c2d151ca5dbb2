"""Rows of the episode list, for the page and the API."""

from dataclasses import dataclass
from typing import NamedTuple

from annotator.episodes.models import Episode
from annotator.raters.facts import Integers
from annotator.raters.states import match_conflicts
from annotator.raters.table import HUMAN, RaterTable
from annotator.review.answer_columns import list_answer_texts
from annotator.review.columns import REVIEWS, SUMMARY, ColumnKind, ColumnLayout
from annotator.review.diagnoses import query_diagnoses
from evaluation.stats.codes import OUTCOMES

# The fields of an Episode that the list and the API show.
ROW_FIELDS = [
    *("key", "run", "task_id", "trial", "first_message_preview"),
    *("steps", "tool_calls", "committed_writes", "failed_writes"),
]


class EpisodeRow(NamedTuple):
    episode: Episode
    verdicts: dict[str, str | None]  # by rater; for the human verdict it may be "conflict"


@dataclass(frozen=True)
class EpisodeTable:
    """The rows of a list, with the data of each of `layout`'s columns."""

    layout: ColumnLayout
    rows: list[EpisodeRow]
    reviews: dict[int, list[str]]  # by episode id
    answers: dict[str, dict[int, str]]  # by column key and episode id


def load_episode_table(table: RaterTable, ids: Integers, layout: ColumnLayout) -> EpisodeTable:
    keys = {column.key for column in layout.shown}
    raters = [column.key for column in layout.shown if column.is_rater]
    rows = list_rows(table, ids, raters + (layout.summarized if SUMMARY in keys else []))
    reviews: dict[int, list[str]] = {}
    if REVIEWS in keys:
        diagnoses = query_diagnoses(table.project).filter(episode__in=ids.tolist())
        for diagnosis in diagnoses.order_by("pk"):
            texts = reviews.setdefault(diagnosis.episode_id, [])
            if (text := f"{diagnosis.blamed}: {diagnosis.cause}") not in texts:
                texts.append(text)
    answers = {
        column.key: list_answer_texts(table, column.key, ids)
        for column in layout.shown
        if column.kind is ColumnKind.ANSWER
    }
    return EpisodeTable(layout, rows, reviews, answers)


def list_rows(table: RaterTable, ids: Integers, raters: list[str]) -> list[EpisodeRow]:
    row_indices, _ = table.locate_ids(ids)
    outcomes = {name: list_outcomes(table, name, row_indices) for name in raters}
    episodes = Episode.objects.only(*ROW_FIELDS).in_bulk(ids.tolist())
    rows = []
    for index, row_index in enumerate(row_indices):
        if episode := episodes.get(int(table.ids[row_index])):
            episode.run = table.facts.run.values[table.facts.run.codes[row_index]]
            rows.append(EpisodeRow(episode, {name: outcomes[name][index] for name in raters}))
    return rows


def list_outcomes(table: RaterTable, rater: str, row_indices: Integers) -> list[str | None]:
    codes = table.get_column(rater)[row_indices].tolist()
    outcomes: list[str | None] = [OUTCOMES.get(code) for code in codes]
    if table.find_version(rater) or not rater.startswith(f"{HUMAN}."):
        return outcomes
    conflicts = match_conflicts(table, rater.removeprefix(f"{HUMAN}."))[row_indices]
    return [
        "conflict" if is_conflict else outcome
        for outcome, is_conflict in zip(outcomes, conflicts, strict=True)
    ]
