"""Create, update and delete studies."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.db import IntegrityError
from django.shortcuts import get_object_or_404

from annotator.core.database import write_transaction
from annotator.labeling import rounds
from annotator.labeling.answers import Ids
from annotator.labeling.locking import edit_study, lock_study
from annotator.labeling.models import Study
from annotator.labeling.plan import DECLARED, Plan, Quota
from annotator.labeling.rubrics import get_current_rubric
from annotator.projects import audit
from annotator.projects.members import find_member
from annotator.projects.models import Project, User
from evaluation.errors import InputError

MAX_SEED = 2**63 - 1
MAX_SIZE = 1_000_000
MAX_ANNOTATORS = 1_000
MIN_MAJORITY_LABELS = 3
ROUND_SETTINGS = ("every", "round_size", "margin")


class StudyNameError(InputError):
    field = "name"


class AnnotatorsError(InputError):
    field = "annotators"


class LabelCountError(InputError):
    field = "labels_per_episode"


def create_study(
    project: Project,
    plan: Plan,
    *,
    name: str,
    annotators: Sequence[str],
    by: User | None,
    kind: str = Study.Kind.MAIN,
    labels_per_episode: int | None = None,
    seed: int | None = None,
    shows_scenario: bool = False,
    is_held_aside: bool = False,
    settles_by_majority: bool = False,
    every: str = "",
    round_size: int | None = None,
    margin: float | None = None,
) -> Study:
    """Create a study, and draw its first round according to `plan`.

    `labels_per_episode` defaults to 2, or to 1 with one annotator. In a calibration round, every
    annotator labels every episode.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name):
        raise StudyNameError(
            f"name must be up to 80 letters, digits, hyphens and underscores, not {name!r}."
        )
    users = _resolve_annotators(project, annotators)
    study = Study(
        project=project,
        name=name,
        kind=kind,
        labels_per_episode=_resolve_label_count(kind, labels_per_episode, len(users)),
        where=plan.where,
        design=plan.design,
        seed=secrets.randbelow(10**9) if seed is None else seed,
        shows_scenario=shows_scenario,
        is_holdout=is_held_aside,
        settles_by_majority=settles_by_majority,
    )
    rounds.configure_rounds(study, every=every, round_size=round_size, margin=margin)
    if settles_by_majority and study.labels_per_episode < MIN_MAJORITY_LABELS:
        raise LabelCountError(
            f"Settling by majority needs at least {MIN_MAJORITY_LABELS} labels for each episode,"
            f" and this study has {study.labels_per_episode}."
        )
    with write_transaction():
        study.rubric = get_current_rubric(project)
        try:
            study.save()
        except IntegrityError as error:
            raise StudyNameError(f"There is a study named {name} already.") from error
        for user in users:
            study.participants.create(name=user.username, user=user)
        rounds.store_round(study, plan)
        audit.record_event(project, by, f"drew the study {name}, of {plan.size} episodes")
    return study


def set_holdout(study: Study, is_held_aside: bool, *, by: User | None) -> None:
    if study.is_holdout != is_held_aside:
        study.is_holdout = is_held_aside
        study.save(update_fields=["is_holdout"])
        action = "held aside" if is_held_aside else "stopped holding aside"
        audit.record_event(study.project, by, f"{action} the study {study.name}")


def save_round_settings(study: Study, changes: Mapping[str, Any], *, by: User | None) -> None:
    """Store `changes` to ROUND_SETTINGS. A different margin resumes a stopped study."""
    with edit_study(study):
        study.refresh_from_db()
        current = {name: getattr(study, name) for name in ROUND_SETTINGS}
        rounds.configure_rounds(study, **{**current, **changes})
        study.save(update_fields=[*ROUND_SETTINGS, "next_round_at", "stopped_at"])
        action = f"changed the schedule or the margin of the study {study.name}"
        audit.record_event(study.project, by, action)


def declare_random_sample(study: Study, where: str, frame: Ids, *, by: User | None) -> None:
    """Declare `study` a random sample of `frame`, in which all labels have equal weight."""
    with edit_study(study):
        if study.strata.exists():
            raise InputError("This study has a frame already.")
        sampled_ids = np.fromiter(study.items.values_list("episode", flat=True), np.int64)
        if outside := int((~np.isin(sampled_ids, frame)).sum()):
            raise InputError(
                f"The filter leaves out {outside} of the study's episodes, so the study can't be"
                " a sample of what it selects."
            )
        study.items.update(stratum=rounds.add_stratum(study, Quota("All episodes", frame, 0)))
        study.where, study.design = where, DECLARED
        study.save(update_fields=["where", "design"])
        action = f"declared the study {study.name} a random sample of {len(frame)} episodes"
        audit.record_event(study.project, by, action)


def delete_study(study: Study, *, by: User | None) -> None:
    """Delete `study`. Raises InputError if it has a label, so that no work is lost."""
    with lock_study(study.pk):
        if study.items.filter(assignments__labels__isnull=False).exists():
            raise InputError("This study has labels, so it stays.")
        study.delete()
        audit.record_event(study.project, by, f"deleted the study {study.name}")


def _resolve_annotators(project: Project, names: Sequence[str]) -> list[User]:
    if not names:
        raise AnnotatorsError("Name at least one annotator.")
    try:
        users = [find_member(project, name).user for name in names]
    except InputError as error:
        raise AnnotatorsError(f"{error} Add them first.") from error
    if len(set(users)) < len(users):
        raise AnnotatorsError(f"annotators must name each person once, not {', '.join(names)}.")
    return users


def _resolve_label_count(kind: str, expected: int | None, annotator_count: int) -> int:
    if kind == Study.Kind.CALIBRATION:
        if annotator_count < 2:
            raise AnnotatorsError("A calibration round compares people, so it needs two or more.")
        if expected not in (None, annotator_count):
            raise LabelCountError(
                f"In a calibration round all {annotator_count} annotators label each episode,"
                f" so it can't have {expected} labels for each. Leave the number out."
            )
        return annotator_count
    if expected and expected > annotator_count:
        raise AnnotatorsError(f"{expected} labels for each episode need {expected} annotators.")
    return expected or min(2, annotator_count)


def get_study_or_404(project: Project, name: str) -> Study:
    return get_object_or_404(project.studies.select_related("rubric"), name=name)
