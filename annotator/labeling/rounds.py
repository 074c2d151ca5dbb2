"""Store a study's rounds, and the settings that decide when it draws another or stops."""

from datetime import timedelta

import numpy as np
from django.db.models import Count, Max
from django.utils import timezone

from annotator.core.database import insert_rows
from annotator.labeling.answers import Ids, StudyAnswers
from annotator.labeling.locking import edit_study
from annotator.labeling.models import Assignment, Item, Stratum, Study
from annotator.labeling.plan import PICKED, Plan, Quota, Removal
from annotator.projects import audit
from annotator.projects.models import User
from evaluation.errors import InputError
from evaluation.stats.codes import Mask

INTERVALS = {"day": timedelta(days=1), "week": timedelta(weeks=1)}
MIN_MARGIN, MAX_MARGIN = 0.5, 50


class ScheduleError(InputError):
    field = "every"


class MarginError(InputError):
    field = "margin"


class StaleRoundError(InputError):
    """Another round was drawn after this one was planned."""


def get_next_round_number(study: Study) -> int:
    return int(study.rounds.aggregate(last=Max("number", default=1))["last"]) + 1


def store_round(study: Study, plan: Plan) -> None:
    """Draw the episodes of `plan`, and append them to the queue. Call it in a transaction.

    Their order is random, so that the labelled part of an unfinished round is a random sample.
    """
    number = plan.round_number
    study.rounds.create(number=number)
    for removal in plan.removals:
        _remove_from_stratum(study, removal, number)
    rng = np.random.default_rng(study.seed if number == 1 else [study.seed or 0, number])
    drawn: list[tuple[int, int | None]] = []
    for quota in plan.quotas:
        stratum = (
            None
            if plan.design == PICKED
            else (quota.stratum or add_stratum(study, quota, number)).pk
        )
        episode_ids = rng.choice(quota.frame, quota.draw, replace=False)
        drawn += [(episode, stratum) for episode in episode_ids.tolist()]
    shuffled = map(drawn.__getitem__, rng.permutation(len(drawn)).tolist())
    common = {"study_id": study.pk, "round_number": number}
    rows = [
        common | {"episode_id": episode, "stratum_id": stratum, "position": position}
        for position, (episode, stratum) in enumerate(shuffled, _get_end_position(study))
    ]
    insert_rows(Item, rows)


def add_round(study: Study, plan: Plan, *, by: User | None) -> None:
    """Store a further round. A study that stopped at its margin resumes, with no margin."""
    with edit_study(study):
        if plan.round_number != (next_number := get_next_round_number(study)):
            raise StaleRoundError(
                f"Round {plan.round_number} was requested, but the next round of {study.name} is"
                f" {next_number}. Nothing was drawn."
            )
        # The longer version is a new episode, so labelling the shorter one would be wasted.
        study.items.filter(episode__superseded_by__isnull=False, assignments=None).delete()
        store_round(study, plan)
        Study.objects.filter(pk=study.pk, stopped_at__isnull=False).update(
            stopped_at=None, margin=None
        )
        action = (
            f"drew round {plan.round_number} of the study {study.name}, of {plan.size} episodes"
        )
        audit.record_event(study.project, by, action)


def add_stratum(study: Study, quota: Quota, round_number: int = 1) -> Stratum:
    return study.strata.create(
        name=quota.name,
        round_number=round_number,
        relative_rate=quota.relative_rate,
        **_encode_frame(quota.frame),
    )


def configure_rounds(
    study: Study, *, every: str, round_size: int | None, margin: float | None
) -> None:
    """Validate the schedule and the margin, and set them on `study` without saving it."""
    if margin is not None and not MIN_MARGIN <= margin <= MAX_MARGIN:
        raise MarginError(
            f"margin is {margin:g}, but must be from {MIN_MARGIN} to {MAX_MARGIN}"
            " percentage points. For ±5%, give 5."
        )
    if every and study.kind != Study.Kind.MAIN:
        raise ScheduleError(f"every is for a main study, and this one's kind is {study.kind}.")
    if margin and study.kind != Study.Kind.MAIN:
        raise MarginError(f"margin is for a main study, and this one's kind is {study.kind}.")
    if margin and study.design == PICKED:
        raise MarginError("margin needs a random sample, but the design is picked.")
    if every and not round_size:
        raise ScheduleError(f"every is {every}, so give the size of each round.")
    if every != study.every:
        study.next_round_at = timezone.now() + INTERVALS[every] if every else None
    if margin != study.margin:
        study.stopped_at = None
    study.every, study.round_size, study.margin = every, round_size if every else None, margin


def advance_schedule(study: Study) -> None:
    """Move `next_round_at` to the first scheduled time that is still ahead."""
    if due_at := study.next_round_at:
        interval = INTERVALS[study.every]
        next_round_at = due_at + ((timezone.now() - due_at) // interval + 1) * interval
        Study.objects.filter(pk=study.pk, next_round_at=due_at).update(next_round_at=next_round_at)


def stop_study(study: Study) -> None:
    """Stop leasing the episodes of `study`, and delete the items that were never leased."""
    with edit_study(study):
        running = Study.objects.filter(pk=study.pk, margin=study.margin, stopped_at=None)
        if running.update(stopped_at=timezone.now()):
            study.items.filter(assignments=None).delete()
            action = f"stopped the study {study.name} at its margin of {study.margin:g} points"
            audit.record_event(study.project, None, action)


def count_active_annotators(study: Study) -> int:
    """Count the participants who can label: members of the project who are not excluded."""
    members = study.project.members.values("user")
    return study.participants.filter(excluded_reason="", user__in=members).count()


def find_backlog(study: Study, answers: StudyAnswers) -> Mask:
    """Return the mask of the sampled episodes that lack labels, and can still get them.

    One that too many annotators skipped can't.
    """
    skips = Assignment.objects.filter(
        participant__study=study,
        participant__excluded_reason="",
        participant__user__in=study.project.members.values("user"),
        skip_reason__gt="",
    )
    max_skip_count = count_active_annotators(study) - study.labels_per_episode
    stuck = skips.values("item").annotate(count=Count("pk")).filter(count__gt=max_skip_count)
    return ~answers.complete & ~np.isin(answers.items, list(stuck.values_list("item", flat=True)))


def _get_end_position(study: Study) -> int:
    """Return a position after every item, and after any deleted item that was leased."""
    last_item = study.items.aggregate(last=Max("position", default=-1))["last"]
    next_item = study.participants.aggregate(last=Max("next_item_position", default=0))["last"]
    return int(max(last_item + 1, next_item))


def _remove_from_stratum(study: Study, removal: Removal, round_number: int) -> None:
    stratum, episode_ids, has_labels = removal
    remaining = np.setdiff1d(np.frombuffer(stratum.frame, "<i8"), episode_ids)
    study.strata.filter(pk=stratum.pk).update(**_encode_frame(remaining))
    quota = Quota(f"{stratum.name} (not topped up)", episode_ids, 0, stratum.relative_rate)
    target = add_stratum(study, quota, stratum.round_number) if has_labels else None
    sampled_ids = np.intersect1d(episode_ids, list(stratum.items.values_list("episode", flat=True)))
    stratum.items.filter(episode__in=sampled_ids.tolist()).update(stratum=target)
    if target and not stratum.items.exists():  # as a new stratum, it doesn't delay its old round
        study.strata.filter(pk=stratum.pk).update(round_number=round_number)


def _encode_frame(episode_ids: Ids) -> dict[str, object]:
    return {"size": len(episode_ids), "frame": episode_ids.astype("<i8").tobytes()}
