"""Template context shared by the pages for labelling, calibration and adjudication."""

from collections.abc import Collection
from typing import Any

from annotator.episodes.transcript.markup import render_markdown
from annotator.labeling.axes import Answers
from annotator.labeling.blind import BlindEpisode
from annotator.labeling.label_history import (
    LabelHistory,
    collect_agreed_answers,
    group_marks_by_step,
    list_differing_axes,
    load_label_histories,
)
from annotator.labeling.models import Item, Rubric, Study
from annotator.labeling.question_fields import build_question


def build_rubric_context(rubric: Rubric) -> dict[str, Any]:
    return {
        "axes": [build_question(axis) for axis in rubric.typed_axes],
        "guidance": render_markdown(rubric.guidance),
        "rubric_version": rubric.version,
    }


def build_comparison_context(
    item: Item, histories: list[LabelHistory], *, is_redacted: bool
) -> dict[str, Any]:
    """Return the template context of the blind episode, with its annotators' labels."""
    study, episode = item.study, BlindEpisode(item.episode_id, is_redacted=is_redacted)
    # A reviewer who labels can read the originals elsewhere, and may have quoted them.
    for label in [*(history.label, *history.earlier) for history in histories]:
        label.note = episode.redactor.redact_value(label.note)
        for axis in study.rubric.typed_axes:
            if axis.type == "text" and axis.key in label.answers:
                label.answers[axis.key] = episode.redactor.redact_value(label.answers[axis.key])
    return build_rubric_context(study.rubric) | {
        "name": study.name,
        "transcript": episode.render_transcript(item, notes=group_marks_by_step(histories)),
        "opinions": histories,
        "differing": list_differing_axes(histories, study.rubric),
    }


def build_decision_questions(
    rubric: Rubric, histories: list[LabelHistory], keys: list[str], answers: Answers
) -> list[dict[str, Any]]:
    """Return the adjudicator's questions on the axes `keys`, with `answers` filled in.

    One that follows an agreed No has no condition, since that answer is not in the form.
    """
    agreed = collect_agreed_answers(histories, keys)
    return [
        build_question(axis, answers.get(axis.key))
        | ({"after_no": ()} if axis.is_asked(agreed) else {})
        for axis in rubric.typed_axes
        if axis.key in keys
    ]


def build_redacted_differences(
    study: Study, item_ids: Collection[int]
) -> dict[int, dict[str, Any]]:
    """Return `build_difference_rows` for annotators: only a row that differs has a preview."""
    rows = build_difference_rows(study, item_ids)
    for pk, episode_id in study.items.filter(pk__in=item_ids).values_list("pk", "episode"):
        rows[pk]["opening"] = (
            BlindEpisode(episode_id).build_preview() if rows[pk]["differing"] else ""
        )
    return rows


def build_difference_rows(study: Study, item_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """Return a table row for each of `item_ids`, keyed by id, in the same order."""
    histories = load_label_histories(item_ids)
    previews = dict(
        study.items.filter(pk__in=item_ids).values_list("pk", "episode__first_message_preview")
    )
    return {
        pk: {
            "opening": previews.get(pk, ""),
            "opinions": histories[pk],
            "differing": list_differing_axes(histories[pk], study.rubric),
        }
        for pk in item_ids
    }
