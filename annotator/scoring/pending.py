"""Find missing local verdicts and plan their jobs. A query finds them, so no failure loses any."""

from itertools import batched
from math import ceil
from uuid import uuid4

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotator.core.database import bulk_transaction, filter_after, write_transaction
from annotator.episodes.models import Pack
from annotator.jobs.models import URGENT_QUEUE, Watermark
from annotator.jobs.registry import JobFields
from annotator.projects.models import SCORE_NEW_EPISODES, Project
from annotator.scoring.members import find_underived_episodes, list_hybrids
from annotator.scoring.models import EvaluatorVersion, RescoreRequest, Verdict
from annotator.scoring.rerouting import find_episodes_to_reroute
from annotator.scoring.verdicts import remove_verdicts
from annotator.scoring.versions import list_local_versions
from evaluation.stats.codes import ERROR

SCORE = "score"
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 100, 2000
MAX_URGENT_COUNT = 400


def find_projects_to_score() -> QuerySet[Project]:
    return Project.objects.filter(Q(scoring_request__isnull=False) | Q(watermark=None))


def plan_scoring_round(project: Project) -> list[JobFields]:
    """Advance the watermark past the finished round, and return the jobs of the next round."""
    if is_rescoring(project):
        return []
    watermark = Watermark.from_last_episode(project)
    pending_ids = find_pending_episodes(project, after=_find_last_scored_id(project))
    if not pending_ids:
        _finish_scoring(project, watermark)
        return []
    scored = project.episodes.filter(pk__lte=min(pending_ids[0] - 1, watermark.last_episode))
    _advance_watermark(project, scored.order_by("pk").values_list("pk", flat=True).last() or 0)
    if _narrow_request(project, pending_ids[0]) and len(pending_ids) <= MAX_URGENT_COUNT:
        return [
            {"params": {"episodes": batch}, "total": len(batch), "queue": URGENT_QUEUE}
            for batch in batched(pending_ids, MIN_BATCH_SIZE)
        ]
    # Equal batches, four at a time, so that no core idles while another ends a long one.
    batch_count = 4 * ceil(len(pending_ids) / (4 * MAX_BATCH_SIZE))
    batch_size = max(ceil(len(pending_ids) / batch_count), MIN_BATCH_SIZE)
    return [
        {"params": {"episodes": batch}, "total": len(batch)}
        for batch in batched(pending_ids, batch_size)
    ]


def _find_last_scored_id(project: Project) -> int:
    """Return an id up to which all episodes are known to have their local verdicts."""
    watermarks = Watermark.objects.filter(
        project=project, project__scoring_request=SCORE_NEW_EPISODES
    )
    return watermarks.values_list("last_episode", flat=True).first() or 0


def _narrow_request(project: Project, first_pending_id: int) -> bool:
    """Limit later rounds to episodes above the watermark, unless one below it is pending.

    Returns whether the request was limited to them already.
    """
    if project.scoring_request == SCORE_NEW_EPISODES:
        return True
    unchanged = Project.objects.filter(pk=project.pk, scoring_request=project.scoring_request)
    with write_transaction():
        if not Watermark.objects.filter(project=project, last_episode__gte=first_pending_id):
            unchanged.update(scoring_request=SCORE_NEW_EPISODES)
    return False


def _finish_scoring(project: Project, watermark: Watermark) -> None:
    """Clear `scoring_request` and store `watermark`, unless more work arrived while it was read."""
    with write_transaction():
        unchanged = Project.objects.filter(pk=project.pk, scoring_request=project.scoring_request)
        if unchanged.filter(cache_version=project.cache_version).update(scoring_request=None):
            watermark.save()
        else:
            unchanged.update(scoring_request=SCORE_NEW_EPISODES)
            _advance_watermark(project, watermark.last_episode)


def _advance_watermark(project: Project, last_episode: int) -> None:
    """Move the watermark to `last_episode`, unless it is there or further already."""
    reached = Watermark.objects.filter(project=project, last_episode__gte=last_episode)
    if last_episode and not reached.exists():
        with write_transaction():
            project.lock_row()
            if not reached.exists():
                Watermark(
                    project=project, last_episode=last_episode, episodes_version=uuid4()
                ).save()


def is_scored(project: Project, last_episode: int) -> bool:
    """Return whether every episode up to `last_episode` has current local verdicts."""
    if Project.objects.filter(pk=project.pk, scoring_request=None).exists():
        return True
    after = _find_last_scored_id(project)
    return not is_rescoring(project) and not find_pending_episodes(project, last_episode, after)


def retry_local_errors(project: Project, versions: list[EvaluatorVersion], ids: list[int]) -> None:
    """Delete the `error` verdicts of local `versions` on `ids`, which makes them pending again."""
    local = [version for version in list_local_versions(project) if version in versions]
    for batch in batched(ids, MAX_BATCH_SIZE):
        with bulk_transaction():
            remove_verdicts(
                Verdict.objects.filter(version__in=local, episode__in=batch, code=ERROR)
            )
    project.request_scoring()


def find_pending_episodes(
    project: Project, last_episode: int | None = None, after: int = 0
) -> list[int]:
    """Return the sorted ids in (`after`, `last_episode`] of episodes that lack a local verdict."""
    episodes = filter_after(project.episodes.all(), after)
    if last_episode is not None:
        episodes = episodes.filter(pk__lte=last_episode)
    pending_ids: set[int] = set()
    for version in list_local_versions(project):
        scored = Exists(version.verdicts.filter(episode=OuterRef("pk")))
        pending_ids.update(episodes.exclude(scored).values_list("pk", flat=True))
    for hybrid in list_hybrids(project.pk):
        pending_ids.update(find_underived_episodes(hybrid, episodes))
    pending_ids.update(find_episodes_to_reroute(project))
    return sorted(pk for pk in pending_ids if last_episode is None or pk <= last_episode)


def is_rescoring(project: Project) -> bool:
    """Return whether any run has verdicts from a pack or schemas that have changed since."""
    has_request = Exists(RescoreRequest.objects.filter(run=OuterRef("pk")))
    return project.runs.filter(has_request | has_newer_pack()).exists()


def has_newer_pack() -> Exists:
    pack_versions = Pack.objects.filter(project=OuterRef("project"), name=OuterRef("pack__name"))
    return Exists(pack_versions.filter(pk__gt=OuterRef("pack")))
