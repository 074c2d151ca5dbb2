"""A study's margin of error so far, and the rule that stops it at the margin that was requested."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotator.labeling import rounds
from annotator.labeling.models import Study
from annotator.labeling.participant_context import ParticipantContext
from annotator.labeling.studies import save_round_settings
from annotator.projects.models import User
from annotator.raters.designs import TARGET_AXIS
from annotator.raters.extending import FrameExhaustedError, plan_round
from annotator.raters.frames import OUTSIDE_FRAME, StudyFrame
from annotator.raters.table import RaterTable
from annotator.reports.runs.corrected import LabelledFrame
from annotator.reports.runs.metrics import find_infra_errors
from evaluation.stats.codes import MISSING
from evaluation.stats.corrected import MIN_LABELLED
from evaluation.stats.planning import count_remaining_labels, get_margin
from evaluation.stats.proportion import Estimate

CHECK_INTERVAL = 10  # in items of the study's queue
MIN_TOP_UP_SIZE = 10


@dataclass(frozen=True)
class MarginStatus:
    margin: float | None  # so far, in percentage points; None with too few labels
    remaining_label_count: int | None  # a forecast; None if the study has no margin to reach


def estimate_pass_rate(frame: StudyFrame) -> Estimate:
    """Return the corrected pass rate of the frame on TARGET_AXIS, as reports headline it."""
    if (weights := frame.compute_weights()) is None:
        return Estimate()
    rows = np.flatnonzero((frame.get_strata() != OUTSIDE_FRAME) & ~find_infra_errors(frame.table))
    return LabelledFrame(frame, weights).correct_rate(rows, TARGET_AXIS)


def compute_margin_status(study: Study, frame: StudyFrame) -> MarginStatus:
    estimate = estimate_pass_rate(frame)
    margin = get_margin(estimate) if estimate.n >= MIN_LABELLED else None
    remaining_label_count = None
    if study.margin is not None:
        label_count = frame.count_by_stratum(frame.item_strata[frame.answers.complete]).sum()
        remaining_count = min(
            0 if study.stopped_at else count_remaining_labels(estimate, study.margin / 100),
            int(frame.sizes.sum() - label_count),
        )
        # Incomplete episodes already have some of their labels.
        labels = frame.answers.axes[TARGET_AXIS].labels[:, ~frame.answers.complete]
        label_counts = np.sort((labels != MISSING).sum(axis=0))[::-1][:remaining_count]
        remaining_label_count = remaining_count * study.labels_per_episode - int(label_counts.sum())
    return MarginStatus(margin and margin * 100, remaining_label_count)


def apply_margin(study: Study, *, can_draw: bool = True) -> None:
    """Stop `study` if it has reached its margin. Otherwise top it up, if its queue is too short.

    A study with a schedule waits for its next round instead.
    """
    if study.margin is None or study.stopped_at:
        return
    frame = StudyFrame(RaterTable(study.project, study))
    estimate = estimate_pass_rate(frame)
    remaining_count = count_remaining_labels(estimate, study.margin / 100)
    if remaining_count == 0 and not frame.find_pending_rounds():
        rounds.stop_study(study)
    elif can_draw and not study.every:
        backlog_count = int(frame.table.backlog.sum())
        # With too few labels the prediction is the worst case, so it waits for those that are due.
        is_predictable = estimate.n >= MIN_LABELLED
        if backlog_count == 0 or (is_predictable and remaining_count > backlog_count):
            _top_up(study, remaining_count - backlog_count if is_predictable else MIN_LABELLED)


def change_round_settings(study: Study, changes: Mapping[str, Any], *, by: User | None) -> None:
    """Change the schedule or the margin of `study`, and apply the margin at once."""
    save_round_settings(study, changes, by=by)
    apply_margin(study)
    study.refresh_from_db()


def _top_up(study: Study, size: int) -> None:
    if rounds.count_active_annotators(study) >= study.labels_per_episode:
        with suppress(FrameExhaustedError, rounds.StaleRoundError):
            plan = plan_round(study, max(size, MIN_TOP_UP_SIZE), matches=np.zeros(0, np.int64))
            rounds.add_round(study, plan, by=None)


def lease_within_margin[T](
    context: ParticipantContext, lease: Callable[[ParticipantContext], T]
) -> T:
    """Call `lease`, and apply the study's margin, if any, at intervals and on an empty queue."""
    if not context.is_seeking_margin:
        return lease(context)
    studies = Study.objects.select_related("project", "rubric")
    if context.next_item_position % CHECK_INTERVAL == 0:
        apply_margin(studies.get(pk=context.study), can_draw=False)
    if leases := lease(context):
        return leases
    apply_margin(studies.get(pk=context.study))
    return lease(context)
