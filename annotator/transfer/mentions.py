"""Find phrases in every stored field of an episode, and in what was written about it.

Functions take a model registry, so that they also read a backup with an older schema.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from compression import zstd
from functools import lru_cache
from itertools import batched
from typing import Any, NamedTuple

import msgspec
from django.apps import apps
from django.apps.registry import Apps
from django.db.models import Q

from annotator.core.database import read_batches
from annotator.projects.models import Project
from annotator.transfer.erase_backups import get_rows, resolve_field_name
from annotator.transfer.phrases import Excerpt, Phrase, extract_texts, normalize_text
from evaluation.evaluators.specs import list_kinds
from evaluation.readers.spans import Span

BATCH_SIZE = 500

# Fields whose values come from Dissensus's own vocabulary, such as "user" or "pass".
_ENUM_FIELDS = frozenset({"type", "role", "by", "kind", "outcome"})
_RECORD_LISTS = frozenset({"gold", "scores", "tools", "checks", "inputs", "outputs"})


class Mention(NamedTuple):
    field: str  # such as "step 3" or "label note"
    excerpt: Excerpt


class AnnotationSource(NamedTuple):
    """A column that holds free text about an episode."""

    title: str
    model: str
    column: str
    episode_path: str = "episode"
    condition: Q = Q()


ANNOTATION_SOURCES = (
    AnnotationSource("label note", "labeling.Label", "note", "assignment__item__episode"),
    AnnotationSource("skip reason", "labeling.Assignment", "skip_reason", "item__episode"),
    AnnotationSource("adjudication", "labeling.Adjudication", "reason", "item__episode"),
    AnnotationSource("review cause", "review.Diagnosis", "cause"),
    AnnotationSource("review comment", "review.Diagnosis", "comment"),
    AnnotationSource("judge preview", "scoring.PreviewResult", "content"),
    AnnotationSource("stored answer", "scoring.PaidAnswer", "content"),
    AnnotationSource("outdated verdict", "scoring.OutdatedVerdict", "content"),
    # Other evaluators only quote the episode inside fixed sentences, whose words must not match.
    AnnotationSource(
        "verdict",
        "scoring.Verdict",
        "content",
        condition=Q(version__evaluator__kind__in=list_kinds(lambda spec: spec.is_model_based)),
    ),
)

# Text that belongs to no episode, by title: the model, its path to the project, and the column.
CONFIGURATION_SOURCES = {
    "a run's name": ("episodes.Run", "project", "name"),
    "an imported file's name": ("episodes.Import", "project", "source"),
    "a pack": ("episodes.Pack", "project", "source"),
    "an evaluator's spec": ("scoring.EvaluatorVersion", "evaluator__project", "spec"),
    "a rubric's guidance": ("labeling.Rubric", "project", "guidance"),
    "a rubric's questions": ("labeling.Rubric", "project", "axes"),
    "a study's filter": ("labeling.Study", "project", "where"),
    "a monitor's filter": ("monitoring.Monitor", "project", "watches"),
    "a judge's filter for new episodes": ("ingest.LiveJudge", "evaluator__project", "where"),
    "a failure mode's name": ("modes.ModeSource", "project", "name"),
    "a failure mode's former name": ("modes.ModeSource", "project", "former_names"),
    "a failure mode's description": ("modes.ModeSource", "project", "description"),
    "a drift report": ("schemas.Drift", "project", "differences"),
    "a job's message": ("jobs.Job", "project", "message"),
    "the audit log": ("projects.AuditEvent", "project", "action"),
}

type Mentions = dict[int, dict[str, Mention]]  # by episode pk, then by the phrase's text
type Phrases = Mapping[str, Phrase]


def scan_transcripts(registry: Apps, ids: Collection[int], phrases: Phrases) -> Mentions:
    """Return the first mention of each phrase in each of the episodes `ids`."""
    transcripts = get_rows(registry, "episodes.Transcript")
    context_field = resolve_field_name(transcripts, "agent_context")

    @lru_cache(maxsize=BATCH_SIZE)
    def scan_context(pk: int) -> dict[str, Mention]:
        briefings = get_rows(registry, "episodes.AgentContext")
        content = briefings.filter(pk=pk).values_list("content", flat=True).first()
        policy, tools = msgspec.json.decode(content) if content else (None, [])
        return _scan_fields(list(_split_episode({"policy": policy, "tools": tools})), phrases)

    mentions: Mentions = {}
    for batch in batched(ids if phrases else [], BATCH_SIZE):
        rows = transcripts.filter(pk__in=batch).values_list("pk", "content", context_field)
        for pk, content, briefing_pk in rows:
            document = zstd.decompress(content).decode()
            episode_mentions = scan_context(briefing_pk)
            if candidates := _prefilter_phrases(document, phrases):
                fields = list(_split_episode(msgspec.json.decode(document)))
                episode_mentions = episode_mentions | _scan_fields(fields, candidates)
            if episode_mentions:
                mentions[pk] = episode_mentions
    return merge_mentions(mentions, _scan_spans(registry, ids, phrases))


def _scan_spans(registry: Apps, ids: Collection[int], phrases: Phrases) -> Mentions:
    """Return the mentions in the episodes' stored spans, which may hold more than their steps."""
    try:
        span_batches = get_rows(registry, "episodes.SpanBatch")
    except LookupError:  # a backup that predates the model
        return {}
    mentions: Mentions = {}
    for batch in batched(ids if phrases else [], BATCH_SIZE):
        for pk, content in span_batches.filter(episode__in=batch).values_list("episode", "content"):
            document = zstd.decompress(content).decode()
            if candidates := _prefilter_phrases(document, phrases):
                values = [_get_record_values(span) for span in msgspec.json.decode(document)]
                if matches := _scan_fields([("source spans", values)], candidates):
                    mentions[pk] = matches | mentions.get(pk, {})
    return mentions


def scan_annotations(registry: Apps, project_pk: int, phrases: Phrases) -> Mentions:
    """Return the first mention of each phrase in the notes and verdicts of each episode."""
    mentions: Mentions = defaultdict(dict)
    for source in ANNOTATION_SOURCES if phrases else ():
        try:
            rows = get_rows(registry, source.model)
        except LookupError:  # a backup that predates the model
            continue
        in_project = Q((f"{source.episode_path}__project", project_pk))
        rows = rows.filter(in_project, source.condition)
        for batch in read_batches(rows, source.episode_path, source.column):
            for episode_pk, value in batch:
                if value and (matches := _scan_annotation(source.title, value, phrases)):
                    mentions[episode_pk] = matches | mentions[episode_pk]
    return merge_mentions(dict(mentions), _scan_text_answers(registry, project_pk, phrases))


def _scan_text_answers(registry: Apps, project_pk: int, phrases: Phrases) -> Mentions:
    """Return the mentions in labels' free text. Other answers are the rubric's words, not data."""
    mentions: Mentions = {}
    rubrics = get_rows(registry, "labeling.Rubric").filter(project=project_pk)
    for rubric_pk, axes in rubrics.values_list("pk", "axes") if phrases else ():
        if not (keys := [axis["key"] for axis in axes if axis.get("type") == "text"]):
            continue
        labels = get_rows(registry, "labeling.Label").filter(
            assignment__item__study__rubric=rubric_pk
        )
        for batch in read_batches(labels, "assignment__item__episode", "answers"):
            for episode_pk, answers in batch:
                fields = [(f"answer to {key}", answers[key]) for key in keys if key in answers]
                if matches := _scan_fields(fields, phrases):
                    mentions[episode_pk] = matches | mentions.get(episode_pk, {})
    return mentions


def scan_spans(spans: list[Span], phrases: Phrases) -> dict[str, Mention]:
    """Return the first mention of each phrase in the content and metadata of `spans`."""
    fields = []
    for span in spans if phrases else []:
        records = msgspec.to_builtins([*span.inputs, *span.outputs, *span.tools, *span.scores])
        values = [*map(_get_record_values, records), span.metadata, span.session, span.error]
        fields.append(("a waiting span", values))
    return _scan_fields(fields, phrases)


def find_configuration_mentions(project: Project, phrases: Phrases) -> list[str]:
    """Return the titles of the `CONFIGURATION_SOURCES` in which any of `phrases` occurs."""
    titles = []
    for title, (model, project_path, column) in CONFIGURATION_SOURCES.items():
        rows = apps.get_model(model)._base_manager.filter(Q((project_path, project)))
        if phrases and _scan_fields([(title, list(rows.values_list(column)))], phrases):
            titles.append(title)
    return titles


def merge_mentions(preferred: Mentions, fallback: Mentions) -> Mentions:
    return {pk: fallback.get(pk, {}) | preferred.get(pk, {}) for pk in preferred | fallback}


def _scan_annotation(title: str, value: str | bytes, phrases: Phrases) -> dict[str, Mention]:
    if isinstance(value, str):
        return _scan_fields([(title, value)], phrases)
    if not (candidates := _prefilter_phrases(bytes(value).decode(), phrases)):
        return {}
    verdict = msgspec.json.decode(value)
    texts = [verdict.get("reason"), verdict.get("finding"), *verdict.get("details", {}).values()]
    return _scan_fields([(title, texts)], candidates)


def _prefilter_phrases(document: str, phrases: Phrases) -> Phrases:
    folded = normalize_text(document).casefold()
    return {text: phrase for text, phrase in phrases.items() if phrase.may_occur_in(folded)}


def _scan_fields(fields: list[tuple[str, Any]], phrases: Phrases) -> dict[str, Mention]:
    mentions: dict[str, Mention] = {}
    for field, value in fields if phrases else []:
        if not _prefilter_phrases(msgspec.json.encode(value).decode(), phrases):
            continue
        for text in extract_texts(value):
            for phrase_text, phrase in phrases.items():
                if phrase_text not in mentions and (excerpt := phrase.find_excerpt(text)):
                    mentions[phrase_text] = Mention(field, excerpt)
            if len(mentions) == len(phrases):
                return mentions
    return mentions


def _split_episode(episode: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and content of each step, and then of each other field."""
    for number, step in enumerate(episode.pop("steps", []), start=1):
        yield f"step {number}", _get_record_values(step)
    for name, value in episode.items():
        if name in _RECORD_LISTS:
            yield name, [_get_record_values(record) for record in value]
        else:
            yield name, _get_record_values(value) if name == "reward" else value


def _get_record_values(record: Any) -> Any:
    """Return a record's values without its field names and enum values, which are not data."""
    if not isinstance(record, dict):
        return record
    return [
        list(map(_get_record_values, value)) if name in _RECORD_LISTS else value
        for name, value in record.items()
        if name not in _ENUM_FIELDS
    ]
