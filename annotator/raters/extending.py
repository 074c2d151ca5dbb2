"""Plan and draw a study's further rounds, on request or on its schedule."""

from dataclasses import replace
from math import ceil

import numpy as np
from django.db.models import QuerySet
from django.db.models.functions import Now

from annotator.labeling import rounds
from annotator.labeling.models import Study
from annotator.labeling.plan import PICKED, Plan, Quota, Removal
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.designs import TARGET_AXIS, build_quotas, count_required_draws
from annotator.raters.facts import Integers
from annotator.raters.frames import OUTSIDE_FRAME, StudyFrame
from annotator.raters.sampling import SizeError, apply_exclusions, find_exclusions
from annotator.raters.selection import select_episodes
from annotator.raters.table import RaterTable
from evaluation.errors import InputError
from evaluation.stats.allocation import MIN_PER_STRATUM, allocate_draws, count_minimum_draws
from evaluation.stats.codes import Mask

# A scheduled round waits while more than this fraction of a round is still unlabelled.
MAX_BACKLOG_FRACTION = 0.2


class FrameExhaustedError(InputError):
    """Every episode that the study could draw is drawn."""


def extend_study(study: Study, size: int, *, by: User | None, number: int | None = None) -> Plan:
    """Draw a further round of `size` episodes, and return its plan.

    If `number` is given and is not the next round's, this raises StaleRoundError. A repeated
    request then draws nothing.
    """
    plan = plan_round(study, size)
    plan = replace(plan, round_number=number or plan.round_number)
    rounds.add_round(study, plan, by=by)
    return plan


def plan_round(study: Study, size: int, *, matches: Integers | None = None) -> Plan:
    """Return the plan of the next round of `study`, of `size` episodes or as many as are left.

    Those of the episode ids in `matches` that are new to the study form new strata. By default
    they are its filter's matches. The other draws top up the earlier strata.
    """
    if study.kind != Study.Kind.MAIN:
        raise InputError(
            f"Only a main study has further rounds, and the kind of {study.name} is {study.kind}."
            " Draw a new study."
        )
    if size < 1:
        raise SizeError(f"size is {size}, but a round needs at least one episode.")
    round_number = rounds.get_next_round_number(study)  # first, so that a newer round is detected
    study.refresh_from_db()
    table = RaterTable(study.project, study)
    exclusions = find_exclusions(table, study.kind, is_holdout=study.is_holdout)
    earlier = _EarlierStrata(study, table, np.logical_or.reduce(list(exclusions.values())))
    if matches is None:
        matches = select_episodes(study.project, study.where).ids
    is_new = table.build_mask(matches) & ~earlier.is_known
    new_frame, left_out = apply_exclusions(is_new, exclusions)

    quotas = _plan_new_strata(study, earlier, new_frame, size) if new_frame.any() else []
    quotas += earlier.plan_top_ups(size - sum(quota.draw for quota in quotas))
    if not quotas:
        others = f" The others are left out: {' or '.join(left_out)}." if left_out else ""
        raise FrameExhaustedError(
            f"The study {study.name} has drawn every matching episode that it can.{others}"
        )
    removals = earlier.plan_removals(quotas)
    lost_ids = [removal.episodes for removal in removals if not removal.has_labels]
    if lost_ids:
        is_lost = table.build_mask(np.concatenate(lost_ids))
        left_out = apply_exclusions(is_new | is_lost, exclusions)[1]
    return Plan(study.where, study.design, quotas, left_out, round_number, removals)


class _EarlierStrata:
    """The strata of a study's earlier rounds, and what can still be drawn from each."""

    def __init__(self, study: Study, table: RaterTable, is_excluded: Mask) -> None:
        self.table, self.is_excluded = table, is_excluded
        self.frame = frame = StudyFrame(table)
        answers, in_frame = frame.answers, frame.all_strata != OUTSIDE_FRAME
        is_drawn = table.build_mask(answers.episodes)
        self.is_known = is_drawn | (
            StudyFrame(table, with_superseded=True).all_strata != OUTSIDE_FRAME
        )
        self.is_available = in_frame & ~is_drawn & ~is_excluded
        self.capacities = frame.count_by_stratum(frame.all_strata[self.is_available])
        is_usable = answers.complete | table.backlog
        self.sample_sizes = frame.count_by_stratum(frame.item_strata[is_usable])

    def plan_top_ups(self, size: int) -> list[Quota]:
        """Allocate `size` draws by the strata's frozen rates, and never by their own labels."""
        if size < 1 or not self.capacities.any():
            return []
        frame = self.frame
        rates = np.array([stratum.relative_rate for stratum in frame.records])
        draws = allocate_draws(size, self.capacities, frame.sizes * rates, self.sample_sizes)
        return [
            Quota(
                stratum.name,
                self.table.ids[self.is_available & (frame.all_strata == index)],
                int(draws[index]),
                stratum.relative_rate,
                stratum,
            )
            for index, stratum in enumerate(frame.records)
            if draws[index]
        ]

    def plan_removals(self, quotas: list[Quota]) -> list[Removal]:
        """Return the excluded episodes of the strata that `quotas` top up.

        If they stayed, the stratum's sample would underrepresent them.
        """
        frame, topped_up = self.frame, {quota.stratum for quota in quotas}
        labelled_ids = frame.answers.episodes[frame.answers.complete]
        removals = []
        for index, stratum in enumerate(frame.records):
            if stratum in topped_up:
                episode_ids = self.table.ids[self.is_excluded & (frame.all_strata == index)]
                label_count = int(np.isin(episode_ids, labelled_ids).sum())
                has_labels = label_count >= min(MIN_PER_STRATUM, len(episode_ids))
                removals += [Removal(stratum, episode_ids, has_labels)] if len(episode_ids) else []
        return removals


def _plan_new_strata(
    study: Study, earlier: _EarlierStrata, new_frame: Mask, size: int
) -> list[Quota]:
    table, answers = earlier.table, earlier.frame.answers
    if study.design != PICKED:
        size = _count_new_draws(study, earlier, int(new_frame.sum()), size)
    fractions = np.where(
        answers.complete, answers.axes[TARGET_AXIS].compute_pass_fractions(), np.nan
    )
    labels = earlier.frame.scatter_values(fractions, np.nan)
    quotas = build_quotas(table, new_frame, study.design, size, labels)
    if size < count_required_draws(quotas):
        return build_quotas(table, new_frame, "random", size)
    return quotas


def _count_new_draws(study: Study, earlier: _EarlierStrata, new_count: int, size: int) -> int:
    """Return how many of a round's `size` draws go to its `new_count` new episodes.

    A scheduled study follows a trend, so new episodes come first. In another they get at least
    half, and more if that brings their sampling rate nearer to that of the earlier strata.
    """
    new_fraction = new_count / (new_count + int(earlier.frame.sizes.sum()))
    proportional_count = round((size + int(earlier.sample_sizes.sum())) * new_fraction)
    requested_count = max(
        size if study.every else ceil(size / 2),
        MIN_PER_STRATUM,
        proportional_count,
        size - int(earlier.capacities.sum()),
    )
    # A stratum that lost its sample keeps its whole round out of the estimates, so it is refilled.
    refill_count = int(count_minimum_draws(earlier.capacities, earlier.sample_sizes).sum())
    return min(requested_count, new_count, size - min(refill_count, size // 2))


def find_due_studies() -> QuerySet[Study]:
    return Study.objects.filter(next_round_at__lte=Now(), stopped_at=None).select_related("project")


def count_scheduled_draws(study: Study) -> int:
    """Return the size of the round that fills the queue, or 0 while the annotators are behind."""
    answers, round_size = RaterTable(study.project, study).answers, study.round_size or 0
    if answers is None or rounds.count_active_annotators(study) < study.labels_per_episode:
        return 0
    backlog_count = int(rounds.find_backlog(study, answers).sum())
    return round_size - backlog_count if backlog_count <= MAX_BACKLOG_FRACTION * round_size else 0


def find_projects_with_due_rounds() -> set[Project]:
    return {study.project for study in find_due_studies() if count_scheduled_draws(study)}


def draw_due_rounds(project: Project) -> None:
    """Draw one round for each study of `project` that is due, however long it has been due."""
    for study in find_due_studies().filter(project=project):
        if size := count_scheduled_draws(study):
            try:
                extend_study(study, size, by=None)
            except InputError as error:
                action = f"skipped a scheduled round of the study {study.name}: {error}"
                audit.record_event(project, None, action)
            rounds.advance_schedule(study)
