"""Recompute a cascade's verdicts from its first stage and stored answers, with no model call."""

from collections.abc import Collection, Iterable
from itertools import batched

from django.db.models import QuerySet

from annotator.core.database import bulk_transaction
from annotator.episodes.models import Episode
from annotator.projects.models import Project
from annotator.scoring.judge_requests import BATCH_SIZE, RequestPlanner
from annotator.scoring.members import filter_rated_by_all, resolve_members
from annotator.scoring.models import EvaluatorVersion, OutdatedVerdict
from annotator.scoring.routing import decode_answer
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import get_versions_by_name
from evaluation.errors import InputError


def find_episodes_to_reroute(project: Project) -> set[int]:
    """Return the episodes with an outdated cascade verdict and a complete first stage."""
    return {
        episode_id
        for rows in _find_pending_rows(project).values()
        for episode_id in rows.values_list("episode", flat=True)
    }


def reroute_outdated(project: Project, episode_ids: Collection[int]) -> None:
    """Replace the outdated cascade verdicts of `episode_ids` wherever that needs no model call."""
    for version, pending_rows in _find_pending_rows(project).items():
        for batch in batched(episode_ids, BATCH_SIZE):
            pending_ids = pending_rows.filter(episode__in=batch).values("episode")
            if rows := list(version.outdated_verdicts.filter(episode__in=pending_ids)):
                _reroute_rows(version, rows)


def store_known_verdicts(version: EvaluatorVersion, episode_ids: Iterable[int]) -> None:
    """Store the verdicts of the cascade `version` that need no model call."""
    planner = RequestPlanner(version)
    for batch in batched(episode_ids, BATCH_SIZE):
        verdicts = _compute_known_verdicts(planner, batch)
        with bulk_transaction():
            _store_unless_erased(verdicts)


def _find_pending_rows(project: Project) -> dict[EvaluatorVersion, QuerySet[OutdatedVerdict]]:
    """Return the rows that can be rerouted, by version, oldest first (members before parents)."""
    versions = get_versions_by_name(project)
    cascades = {version for version in versions.values() if version.evaluator.spec_class.has_routes}
    return {
        cascade: cascade.outdated_verdicts.filter(
            is_pending=True,
            episode__in=filter_rated_by_all(
                resolve_members(cascade, versions), project.episodes.all()
            ),
        )
        for cascade in sorted(cascades, key=lambda version: version.pk)
    }


def _reroute_rows(version: EvaluatorVersion, rows: list[OutdatedVerdict]) -> None:
    try:
        verdicts = _compute_known_verdicts(
            RequestPlanner(version), {row.episode_id for row in rows}
        )
    except InputError:  # a cascade that is restored from a release has no trained router
        verdicts = []
    # A row is kept only for an answer that no current verdict contains.
    answers_by_row = {
        row.pk: decode_answer(row.episode_id, row.repeat, row.content) for row in rows
    }
    outdated = OutdatedVerdict.objects.filter(pk__in=answers_by_row)
    with bulk_transaction():
        _store_unless_erased(verdicts)
        current = version.verdicts.filter(episode__in={row.episode_id for row in rows})
        current_answers = current.values_list("episode", "repeat", "content")
        current_keys = {answer[0] for row in current_answers if (answer := decode_answer(*row))}
        kept_ids = [
            pk for pk, answer in answers_by_row.items() if answer and answer[0] not in current_keys
        ]
        outdated.exclude(pk__in=kept_ids).delete()
        outdated.update(is_pending=False)


def _compute_known_verdicts(
    planner: RequestPlanner, episode_ids: Iterable[int]
) -> list[NewVerdict]:
    return [
        NewVerdict(planner.version.pk, request.episode_id, request.known_verdict, request.repeat)
        for request in planner.generate_requests(list(episode_ids))
        if request.known_verdict
    ]


def _store_unless_erased(verdicts: list[NewVerdict]) -> None:
    episodes = Episode.including_hidden.filter(pk__in={verdict.episode_id for verdict in verdicts})
    existing_ids = set(episodes.values_list("pk", flat=True))
    store_verdicts([verdict for verdict in verdicts if verdict.episode_id in existing_ids])
