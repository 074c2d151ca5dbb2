"""Remove from judges what tuning took from episodes that are about to be erased.

Functions take a model registry, so that they also change a backup.
"""

from collections.abc import Collection
from compression import zstd
from typing import Any
from uuid import uuid4

import msgspec
from django.apps.registry import Apps
from django.db.models import QuerySet

from annotator.jobs.models import State
from annotator.scoring.judging import JUDGING
from annotator.scoring.models import PREVIEW
from annotator.scoring.provenance import compute_text_digest
from annotator.transfer.phrases import extract_texts
from annotator.tuning.models import EXPERIMENT
from evaluation.tuning.quotations import QuotationMatcher

# What the guideline writer reads besides the steps: the model, its path to the episode, the field.
COMMENT_FIELDS = (
    ("labeling.Label", "assignment__item__episode", "note"),
    ("labeling.Adjudication", "item__episode", "reason"),
    ("review.Diagnosis", "episode", "comment"),
)


def erase_tuning_text(registry: Apps, project_pk: int | None, ids: Collection[int]) -> list[str]:
    """Remove the examples, guidelines and paid answers that come from the episodes `ids`.

    Return the names of the versions that changed. Call it before the episodes are deleted.
    """
    try:
        tuning_rows = _get_rows(registry, "scoring.TuningEpisode").filter(episode__in=ids)
    except LookupError:  # a backup that predates the model
        return []
    assignments = _get_rows(registry, "scoring.SplitAssignment").filter(episode__in=ids)
    if not (tuning_rows.exists() or assignments.filter(split="tuning").exists()):
        return []
    paid_answers = _get_rows(registry, "scoring.PaidAnswer")
    paid_answers.filter(project=project_pk, has_other_episodes=True).delete()
    jobs = _get_rows(registry, "jobs.Job").filter(project=project_pk)
    for job in jobs.filter(kind=PREVIEW):  # its parameters are a copy of a spec
        job.params |= {"guidelines": [], "examples": []}
        job.save(update_fields=["params"])
    # A running job has the text in memory. It starts again, and reuses its stored answers.
    running = jobs.filter(kind__in=[JUDGING, EXPERIMENT], state=State.RUNNING)
    running.update(state=State.QUEUED, start_count=0)
    versions = _get_rows(registry, "scoring.EvaluatorVersion").filter(
        pk__in=tuning_rows.values("version")
    )
    kept_rows = _get_rows(registry, "scoring.TuningEpisode").filter(version__in=versions)
    matcher = _build_matcher(
        registry,
        tuning_rows.values("episode"),
        kept_rows.exclude(episode__in=ids).values("episode"),
    )
    return [
        f"{version.evaluator.name}@{version.name}"
        for version in versions.order_by("pk")
        if _remove_guidance(version, ids, matcher)
    ]


def _remove_guidance(version: Any, ids: Collection[int], matcher: QuotationMatcher) -> bool:
    """Remove each text with no other source, or that quotes `ids`. Return whether any was."""
    erased_digests, kept_digests = set[str](), set[str]()
    for pk, digests in version.tuning_episodes.values_list("episode", "text_digests"):
        (erased_digests if pk in ids else kept_digests).update(digests)

    def is_guideline_kept(text: str) -> bool:
        is_orphaned = compute_text_digest(text) in erased_digests - kept_digests
        return not (is_orphaned or matcher.is_quoted_in(text))

    def is_example_kept(example: dict[str, str]) -> bool:
        # An excerpt of one trial resembles the other trials, so its recorded source decides.
        if (digest := compute_text_digest(example["excerpt"])) in erased_digests | kept_digests:
            return digest not in erased_digests
        return not matcher.is_quoted_in(f"{example['excerpt']} {example['reason']}")

    kept = {
        field: list(filter(is_kept, version.spec[field]))
        for field, is_kept in (("guidelines", is_guideline_kept), ("examples", is_example_kept))
        if field in version.spec
    }
    if version.spec | kept == version.spec:
        return False
    version.spec, version.cache_version = version.spec | kept, uuid4()
    version.save(update_fields=["spec", "cache_version"])
    return True


def _build_matcher(registry: Apps, ids: QuerySet[Any], kept_ids: QuerySet[Any]) -> QuotationMatcher:
    """Return a matcher of the steps of the episodes `ids`, and of what people wrote about them.

    It ignores what their policy and tools say, and what people also wrote about `kept_ids`.
    """
    texts, shared_texts = _load_comments(registry, ids), _load_comments(registry, kept_ids)
    transcripts = _get_rows(registry, "episodes.Transcript").filter(pk__in=ids)
    for content in transcripts.values_list("content", flat=True):
        for step in msgspec.json.decode(zstd.decompress(content))["steps"]:
            (shared_texts if step.get("role") == "system" else texts).extend(extract_texts(step))
    contexts = _get_rows(registry, "episodes.AgentContext").filter(
        pk__in=transcripts.values("agent_context")
    )
    for content in contexts.values_list("content", flat=True):
        shared_texts += extract_texts(msgspec.json.decode(content))
    return QuotationMatcher(texts, shared_texts)


def _load_comments(registry: Apps, ids: QuerySet[Any]) -> list[str]:
    return [
        text
        for model_label, episode_path, field in COMMENT_FIELDS
        for text in _get_rows(registry, model_label)
        .filter(**{f"{episode_path}__in": ids})
        .values_list(field, flat=True)
    ]


def _get_rows(registry: Apps, model_label: str) -> QuerySet[Any]:
    rows: QuerySet[Any] = registry.get_model(model_label)._base_manager.all()
    return rows
