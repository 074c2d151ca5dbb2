"""Record diagnoses of who was wrong, and aggregate their causes into blind spots."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.episodes.models import Episode
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.selection import Selection
from annotator.raters.syntax import format_term, join_filters
from annotator.review.models import Diagnosis
from annotator.scoring.models import Evaluator

MAX_CAUSE_LENGTH = 80
MAX_BULK_EPISODES = 10_000
NON_EVALUATOR_PARTIES = [Diagnosis.Party.GOLD, Diagnosis.Party.ANNOTATOR]

type Blamed = Evaluator | Diagnosis.Party


class BlindSpot(NamedTuple):
    blamed: str
    cause: str
    episodes: int
    where: str


def query_diagnoses(project: Project) -> QuerySet[Diagnosis]:
    return Diagnosis.objects.filter(episode__project=project).select_related("evaluator")


def get_party(evaluator: Evaluator) -> Diagnosis.Party:
    return Diagnosis.Party.RULE if evaluator.spec_class.is_local else Diagnosis.Party.JUDGE


def normalize_cause(cause: str) -> str:
    return " ".join(cause.lower().split())[:MAX_CAUSE_LENGTH].strip()  # lower case can be longer


def record_diagnosis(
    episode: Episode, *, blamed: Blamed, cause: str, comment: str, by: User
) -> Diagnosis:
    """Add `cause` to `episode`. If `by` already recorded it for `blamed`, update its comment."""
    with write_transaction():
        episode.project.lock_row()  # so that a double submission adds one row
        diagnosis, _ = episode.diagnoses.update_or_create(
            **_build_fields(blamed, cause),
            reviewer=by.username,
            defaults={"comment": comment} if comment else {},
        )
    return diagnosis


def record_diagnoses(
    project: Project, episode_ids: list[int], *, blamed: Blamed, cause: str, by: User
) -> int:
    """Add `cause` to those of `episode_ids` on which `by` hasn't recorded it. Return how many."""
    fields = _build_fields(blamed, cause) | {"reviewer": by.username}
    with write_transaction():
        project.lock_row()
        recorded = query_diagnoses(project).filter(**fields).values("episode")
        episodes = project.episodes.filter(pk__in=episode_ids).exclude(pk__in=recorded)
        rows = [Diagnosis(episode_id=pk, **fields) for pk in episodes.values_list("pk", flat=True)]
        return len(Diagnosis.objects.bulk_create(rows, batch_size=1000))


def delete_diagnoses(
    project: Project, episode_ids: list[int], *, blamed: Blamed, cause: str, by: User
) -> int:
    """Delete the diagnoses that `by` recorded with `cause` on `episode_ids`. Return how many."""
    rows = query_diagnoses(project).filter(
        **_build_fields(blamed, cause), reviewer=by.username, episode__in=episode_ids
    )
    with write_transaction():
        if deleted_count := rows.delete()[0]:
            audit.record_event(project, by, f"deleted {format_quantity(deleted_count, 'review')}")
    return deleted_count


def _build_fields(blamed: Blamed, cause: str) -> dict[str, Any]:
    evaluator = blamed if isinstance(blamed, Evaluator) else None
    party = get_party(evaluator) if evaluator else blamed
    return {"party": party, "evaluator": evaluator, "cause": normalize_cause(cause)}


def delete_diagnosis(diagnosis: Diagnosis, *, by: User) -> None:
    episode = diagnosis.episode
    diagnosis.delete()
    audit.record_event(
        episode.project, by, f"deleted {diagnosis.reviewer}'s review of {episode.key}"
    )


def find_blind_spots(selection: Selection) -> list[BlindSpot]:
    """Return episode counts by blamed party and cause, each party's most frequent cause first."""
    selected_ids = set(selection.ids.tolist())
    episodes: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for diagnosis in query_diagnoses(selection.table.project):
        if diagnosis.episode_id in selected_ids:
            episodes[diagnosis.blamed, diagnosis.cause].add(diagnosis.episode_id)
    spots = [
        BlindSpot(
            blamed,
            cause,
            len(ids),
            join_filters(selection.where, format_term("wrong", f"{blamed}~{cause}")),
        )
        for (blamed, cause), ids in episodes.items()
    ]
    return sorted(spots, key=lambda spot: (spot.blamed, -spot.episodes, spot.cause))
