"""Compare a file's labels with a study's, and decide which to append."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.text import Truncator

from annotator.core.formatting import format_quantity
from annotator.labeling.axes import Answers, describe_condition, drop_text_answers, format_answer
from annotator.labeling.models import (
    MAX_MARKED_STEPS,
    MAX_NOTE_LENGTH,
    Assignment,
    Label,
    Participant,
    Rubric,
    Study,
)
from annotator.transfer.import_summary import ImportSummary
from evaluation.tables.table import CellError, InvalidCellsError, Row

type LabelKey = tuple[int, str]  # the episode's primary key and the annotator's name


class LabelContent(NamedTuple):
    answers: Answers
    note: str
    steps: list[int]

    def merge_onto(self, stored: LabelContent) -> LabelContent:
        """Return `stored` with each non-empty value of this label applied."""
        return LabelContent(
            stored.answers | self.answers, self.note or stored.note, self.steps or stored.steps
        )

    def omit_answers(self, keys: set[str]) -> LabelContent:
        answers = {key: answer for key, answer in self.answers.items() if key not in keys}
        return self._replace(answers=answers)


EMPTY_LABEL = LabelContent({}, "", [])  # once stored, it records a withdrawal


class LabelRow(NamedTuple):
    row: Row
    content: LabelContent


@dataclass
class StudyRows:
    """The rows of a file that belong to one study."""

    labels: dict[LabelKey, LabelRow] = field(default_factory=dict)
    annotators: set[str] = field(default_factory=set)

    def add_row(self, key: LabelKey, label_row: LabelRow) -> None:
        """Add `label_row`. Raise CellError if another row gives `key` a different label."""
        self.annotators.add(key[1])
        first = self.labels.setdefault(key, label_row)
        if not first.content.answers:
            self.labels[key] = label_row
        elif label_row.content.answers and label_row.content != first.content:
            cause = f"Row {first.row.number} has another label of theirs for this episode."
            raise CellError(label_row.row, "annotator", f"{cause} Keep the one that stands.")


class LabelChange(NamedTuple):
    content: LabelContent
    has_new_answers: bool  # False if only free text or the steps differ


def plan_label_changes(
    study: Study | None,
    study_name: str,
    rows: StudyRows,
    summary: ImportSummary,
    *,
    rubric: Rubric,
    replace: bool,
) -> dict[LabelKey, LabelChange]:
    """Return the labels to append to `study`, and count them in `summary`.

    With `replace`, `rows` are the complete labels of their annotators. Without it, an empty cell or
    an omitted row leaves the stored value as it is.
    """
    if study and study.kind != Study.Kind.IMPORTED:
        _check_drawn_study(study, rows, summary, replace=replace)
        return {}
    changes = {}
    new_rows = dict(rows.labels)
    errors: list[CellError] = []
    kept_counts: Counter[str] = Counter()
    latest = Label.objects.filter(pk__in=Assignment.objects.values("latest"))
    for key, episode_key, stored in _read_labels(latest, study, rows.annotators):
        label_row = new_rows.pop(key, None)
        incoming = label_row.content if label_row else EMPTY_LABEL
        subject = f"{episode_key}, {key[1]}"
        if replace:
            content = incoming if incoming.answers else EMPTY_LABEL
        else:
            content = incoming.merge_onto(stored)
            # A stored answer is withdrawn with the `fail` that it followed.
            unasked_keys = set(_list_unasked_keys(content, rubric)) - set(incoming.answers)
            content = content.omit_answers(unasked_keys)
            if content != incoming:
                kept = stored.omit_answers(unasked_keys)
                summary.kept += 1
                kept_counts.update(_list_omitted_nouns(kept, incoming))
                summary.kept_values.append(f"Stays: {subject}: {_describe_omitted(kept, incoming)}")
        if content == stored:
            summary.known += incoming != EMPTY_LABEL
            continue
        before, after = (
            drop_text_answers(label.answers, rubric.typed_axes) for label in (stored, content)
        )
        changes[key] = LabelChange(content, has_new_answers=before != after)
        if content == EMPTY_LABEL:
            summary.withdrawn += 1
            summary.differences.append(
                f"Withdrawn: {subject}: {_describe_omitted(stored, content)}"
            )
        else:
            summary.changed += 1
            summary.differences.append(f"Changed: {subject}: {_describe_change(stored, content)}")
        if label_row:
            errors += _list_limit_errors(label_row, stored)
            errors += _list_condition_errors(label_row.row, content, rubric)
    additions = {key: entry for key, entry in new_rows.items() if entry.content.answers}
    errors += [*_list_limit_errors(entry, EMPTY_LABEL) for entry in additions.values()]
    errors += [*_list_condition_errors(*entry, rubric) for entry in additions.values()]
    if errors:
        raise InvalidCellsError(errors)
    if unanswered_count := len(new_rows) - len(additions):
        summary.notes.append(f"Left out {format_quantity(unanswered_count, 'row')} with no answer.")
    changes |= {key: LabelChange(entry.content, True) for key, entry in additions.items()}
    summary.added += len(additions)
    summary.targets += [f"the study {study_name}"] if changes else []
    if kept_counts:
        omitted = ", ".join(format_quantity(count, noun) for noun, count in kept_counts.items())
        summary.notes.append(
            f"Kept in {study_name}, although the file omits them: {omitted}."
            " To withdraw them, import with --replace."
        )
    excluded = Participant.objects.filter(study=study).exclude(excluded_reason="")
    for name in sorted(
        {name for _, name in changes} & {participant.name for participant in excluded}
    ):
        summary.notes.append(f"{name} is excluded from {study_name}, so theirs don't count.")
    return changes


def _read_labels(
    labels: QuerySet[Label], study: Study | None, annotators: set[str]
) -> Iterator[tuple[LabelKey, str, LabelContent]]:
    """Yield the key, the episode's id and the content of each label by one of `annotators`."""
    fields = ("assignment__item__episode", "assignment__item__episode__key")
    records = labels.filter(assignment__item__study=study).order_by("assignment")
    for episode, episode_key, name, *content in records.values_list(
        *fields, "assignment__participant__name", *LabelContent._fields
    ):
        if name in annotators:
            yield (episode, name), episode_key, LabelContent(*content)


def _check_drawn_study(
    study: Study, rows: StudyRows, summary: ImportSummary, *, replace: bool
) -> None:
    """Reject each row that matches no label of `study`. An older export may hold an earlier one."""
    unmatched = {key: entry for key, entry in rows.labels.items() if entry.content.answers}
    for key, _, stored in _read_labels(Label.objects.all(), study, rows.annotators):
        if key in unmatched and unmatched[key].content.merge_onto(stored) == stored:
            del unmatched[key]
            summary.known += 1
    if unmatched:
        cause = (
            f"The study {study.name} is labelled here, and has no such label. Name another study to"
            " import the file into."
        )
        raise InvalidCellsError([CellError(row, "study", cause) for row, _ in unmatched.values()])
    if replace:
        summary.notes.append(
            f"{study.name} is labelled here, so --replace withdraws nothing in it."
        )


def _list_limit_errors(label_row: LabelRow, stored: LabelContent) -> list[CellError]:
    """Return an error for each new value past its limit. A stored one may predate the limit."""
    row, content = label_row
    errors = []
    if len(content.note) > MAX_NOTE_LENGTH and content.note != stored.note:
        cause = f"The note is longer than the limit of {MAX_NOTE_LENGTH:,} characters."
        errors.append(CellError(row, "note", cause))
    if len(content.steps) > MAX_MARKED_STEPS and content.steps != stored.steps:
        errors.append(CellError(row, "steps", f"The limit is {MAX_MARKED_STEPS:,} marked steps."))
    return errors


def _list_unasked_keys(content: LabelContent, rubric: Rubric) -> list[str]:
    """Return the keys of the answers in `content` whose `after_no` condition isn't met."""
    axes = (axis for axis in rubric.typed_axes if axis.after_no and axis.key in content.answers)
    return [axis.key for axis in axes if not axis.is_asked(content.answers)]


def _list_condition_errors(row: Row, content: LabelContent, rubric: Rubric) -> list[CellError]:
    return [
        CellError(row, key, f"{describe_condition(rubric.axes_by_key[key])} Leave it empty.")
        for key in _list_unasked_keys(content, rubric)
    ]


def _list_omitted_nouns(stored: LabelContent, incoming: LabelContent) -> list[str]:
    if not incoming.answers:
        return ["label"]
    nouns = ["answer" for axis in stored.answers if axis not in incoming.answers]
    nouns += ["note"] if stored.note and not incoming.note else []
    return nouns + ([] if incoming.steps else ["marked step"] * len(stored.steps))


def _shorten_text(text: str) -> str:
    return Truncator(" ".join(text[:200].split())).chars(40)


def _format_values(content: LabelContent) -> dict[str, str]:
    """Return the label's non-empty values by column, shortened for display."""
    note = content.note and f'"{_shorten_text(content.note)}"'
    steps = Truncator(" ".join(map(str, content.steps))).chars(40) if content.steps else ""
    values = {key: _shorten_text(format_answer(answer)) for key, answer in content.answers.items()}
    values |= {"note": note, "steps": steps}
    return {column: value for column, value in values.items() if value}


def _describe_omitted(stored: LabelContent, incoming: LabelContent) -> str:
    incoming_values = _format_values(incoming)
    values = _format_values(stored).items()
    return ", ".join(
        f"{column} {value}" for column, value in values if column not in incoming_values
    )


def _describe_change(stored: LabelContent, content: LabelContent) -> str:
    before, after = _format_values(stored), _format_values(content)
    columns = [
        axis
        for axis in stored.answers | content.answers
        if stored.answers.get(axis) != content.answers.get(axis)
    ]
    columns += [
        name for name in ("note", "steps") if getattr(stored, name) != getattr(content, name)
    ]
    return ", ".join(
        f"{column} {before.get(column, 'empty')} → {after.get(column, 'withdrawn')}"
        for column in columns
    )
