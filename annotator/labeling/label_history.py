"""Load and compare the participants' labels of an episode."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from annotator.labeling.axes import Answers
from annotator.labeling.models import Label, Rubric


@dataclass(frozen=True)
class LabelHistory:
    """One annotator's latest label of an item, and its earlier versions."""

    annotator: str
    label: Label
    earlier: list[Label]  # newest first


def load_label_histories(item_ids: Iterable[int]) -> dict[int, list[LabelHistory]]:
    """Return, by item id, the history of each participant whose latest label counts."""
    labels = Label.objects.filter(
        assignment__item__in=item_ids,
        assignment__latest__isnull=False,
        assignment__participant__excluded_reason="",
    )
    by_assignment: dict[int, list[Label]] = defaultdict(list)
    for label in labels.select_related("assignment__participant").order_by(
        "assignment__participant", "-pk"
    ):
        by_assignment[label.assignment_id].append(label)
    by_item: dict[int, list[LabelHistory]] = defaultdict(list)
    for latest, *earlier in by_assignment.values():
        assignment = latest.assignment
        by_item[assignment.item_id].append(
            LabelHistory(assignment.participant.name, latest, earlier)
        )
    return by_item


def list_differing_axes(histories: list[LabelHistory], rubric: Rubric) -> list[str]:
    """Return the keys of the axes on which the labels have different answers. Text never does."""

    def is_differing(key: str) -> bool:
        answers = [entry.label.answers[key] for entry in histories if key in entry.label.answers]
        return any(answer != answers[0] for answer in answers)

    return [
        axis.key for axis in rubric.typed_axes if axis.type != "text" and is_differing(axis.key)
    ]


def list_axes_to_adjudicate(
    histories: list[LabelHistory], rubric: Rubric, referred_axes: list[str] | None
) -> list[str]:
    """Return the keys of the axes that differ or are among `referred_axes`, in rubric order.

    They include a follow-up that no annotator was asked, since the adjudicator may answer No.
    """
    keys = {*list_differing_axes(histories, rubric), *(referred_axes or [])}
    keys |= {
        axis.key
        for axis in rubric.typed_axes
        if axis.type != "text"
        and not keys.isdisjoint(axis.after_no)
        and not any(axis.is_asked(history.label.answers) for history in histories)
    }
    return [axis.key for axis in rubric.typed_axes if axis.key in keys]


def collect_agreed_answers(histories: list[LabelHistory], differing_keys: list[str]) -> Answers:
    """Return the labels' answers on the axes other than `differing_keys`."""
    answers = {**entry.label.answers for entry in histories}
    return {key: answer for key, answer in answers.items() if key not in differing_keys}


def group_marks_by_step(histories: list[LabelHistory]) -> dict[int, list[str]]:
    marks: dict[int, list[str]] = defaultdict(list)
    for history in histories:
        for step in history.label.steps:
            marks[step].append(f"Marked by {history.annotator}")
    return marks
