"""A judge's request, estimate and verdict for each episode of a preview."""

import json
from typing import NamedTuple

import msgspec

from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Episode
from annotator.jobs.models import Job
from annotator.raters.table import HUMAN, RaterTable
from annotator.reports.common.scope import OUTCOME_NAMES
from annotator.scoring.previews import get_preview_spec
from evaluation.evaluators.judge.request import (
    CallEstimate,
    build_requests,
    estimate_call,
    get_precheck_verdict,
)
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.chat import Json
from evaluation.stats.codes import Column
from evaluation.verdict import Verdict


class EpisodePreview(NamedTuple):
    episode: Episode
    requests: list[Json]
    estimate: CallEstimate
    verdict: Verdict | None
    others: dict[str, str]  # the human and native outcomes, by rater

    @property
    def requests_with_json(self) -> list[tuple[Json, str]]:
        return [(body, json.dumps(body, indent=2, ensure_ascii=False)) for body in self.requests]


def build_previews(
    table: RaterTable, spec: JudgeSpec, verdicts: dict[int, Verdict | None]
) -> list[EpisodePreview]:
    columns = _load_human_columns(table, list(verdicts)) | {"native": table.get_column("native")}
    redaction, previews = table.project.redaction, []
    for row, episode in load_episodes(verdicts):
        domain, mask = row.run.domain, table.build_mask([row.pk])
        bodies = build_requests(spec, episode, domain, redaction=redaction)
        verdict = verdicts[row.pk] or get_precheck_verdict(spec, episode, domain, *bodies)
        outcomes = {
            name: OUTCOME_NAMES[code] for name in columns for code in columns[name][mask] if code
        }
        previews.append(
            EpisodePreview(
                row,
                bodies,
                estimate_call(spec, episode, domain, redaction=redaction),
                verdict,
                outcomes,
            )
        )
    return previews


def _load_human_columns(table: RaterTable, ids: list[int]) -> dict[str, Column]:
    """Return the human verdicts of each study with any of `ids`, named by study if several."""
    studies = table.project.studies.filter(items__episode__in=ids).select_related("rubric")
    tables = {
        study: RaterTable(table.project, study) for study in studies.distinct().order_by("pk")
    }
    return {
        rater + (f" in {study.name}" if len(tables) > 1 else ""): study_table.get_column(rater)
        for study, study_table in tables.items()
        for rater in (f"{HUMAN}.{axis}" for axis in study.rubric.axis_keys)
    }


def load_previews(job: Job) -> list[EpisodePreview]:
    """Return the previews of the preview `job`, with the verdicts that it has stored so far."""
    verdicts = {
        pk: msgspec.json.decode(content, type=Verdict) if content else None
        for pk, content in job.preview_results.order_by("pk").values_list("episode", "content")
    }
    return build_previews(RaterTable(job.project), get_preview_spec(job), verdicts)
