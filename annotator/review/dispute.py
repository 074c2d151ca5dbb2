"""Choose what a case page opens on: the human verdict, and the evaluators that dispute it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from annotator.core.formatting import format_quantity
from annotator.episodes.models import Episode
from annotator.raters.table import HUMAN, RaterTable
from annotator.review.case import Rating, StudyLabels
from annotator.review.focus import Focus
from annotator.review.listing import list_outcomes
from annotator.review.suspect_queue import OPPOSITES
from annotator.review.suspects import find_suspect_labels
from evaluation.verdict import Outcome

MAX_UNNAMED_RATINGS = 3  # on one side of a dispute
MAX_OTHER_NOTES = 2  # on one step; above this they are counted


class HumanVerdict(NamedTuple):
    labels: StudyLabels
    axis: str
    outcome: str | None  # "conflict", or None while labels are pending
    item_id: int
    is_adjudicated: bool
    is_referred: bool


@dataclass(frozen=True)
class Dispute:
    human: HumanVerdict | None
    sides: list[list[Rating]]  # the evaluators beside the human verdict, or beside each other

    @property
    def ratings(self) -> list[Rating]:
        return [rating for side in self.sides for rating in side]

    @property
    def contradicting(self) -> list[Rating]:
        opposite = OPPOSITES.get(self.human.outcome) if self.human else None
        return [rating for rating in self.ratings if opposite and rating.outcome == opposite]

    @property
    def steps(self) -> set[int]:
        """The steps that the shown evaluators and annotators point to."""
        assignments = self.human.labels.assignments if self.human else []
        labels = [a.latest for a in assignments if a.latest and not a.participant.excluded_reason]
        return {step for source in (*labels, *self.ratings) for step in source.steps}  # type: ignore[attr-defined]


def find_dispute(
    table: RaterTable,
    episode: Episode,
    focus: Focus,
    ratings: list[Rating],
    labels: list[StudyLabels],
) -> Dispute:
    """Return the human verdict on `episode`, and the evaluators to show beside it.

    Those are the ones that `focus` names, else those that contradict people, else those that fail
    the episode. With no human verdict, the failing ones are shown beside the passing ones.
    """
    by_name = {rating.name: rating for rating in ratings}
    named = [by_name[name] for name in focus.evaluators if name in by_name]
    human = _find_human_verdict(table, episode, focus, named, labels)
    # An evaluator that gives a reason comes first, since the others have nothing to read.
    current = sorted((r for r in ratings if r.is_current), key=lambda r: not r.main_verdict.reason)
    failing = [r for r in current if r.outcome == Outcome.FAIL][:MAX_UNNAMED_RATINGS]
    if human is None:
        passing = [r for r in current if r.outcome == Outcome.PASS][:MAX_UNNAMED_RATINGS]
        shown = named or (failing and failing + passing)
        sides = [
            [r for r in shown if (r.outcome == Outcome.PASS) == side] for side in (False, True)
        ]
        return Dispute(None, list(filter(None, sides)))
    opposite = OPPOSITES.get(human.outcome)
    if focus.names_suspects and human.labels.study == table.study:
        reliable = find_suspect_labels(table, human.axis).evaluators
        current = [by_name[entry.name] for entry in reliable if entry.name in by_name]
    contradicting = [
        rating
        for rating in current
        if opposite and rating.outcome == opposite and rating.version.applies_to_axis(human.axis)
    ]
    named.sort(key=lambda rating: rating.outcome != opposite)
    shown = named or contradicting[:MAX_UNNAMED_RATINGS] or failing
    return Dispute(human, [shown] if shown else [])


def _find_human_verdict(
    table: RaterTable,
    episode: Episode,
    focus: Focus,
    named: list[Rating],
    labels: list[StudyLabels],
) -> HumanVerdict | None:
    """Return the verdict in `table`'s study or, if that lacks one, in the newest with labels."""
    if not labels:
        return None
    study_labels = next((entry for entry in labels if entry.study == table.study), labels[0])
    if study_labels.study != table.study:
        table = RaterTable(table.project, study_labels.study)
    answers = table.answers
    assert answers is not None
    answered = [axis.key for axis in study_labels.axes if axis.key in answers.axes]
    preferred = [*focus.axes, *(rating.version.spec.get("axis") for rating in named), *answered]
    index = int(answers.episodes.searchsorted(episode.pk))
    axis = next((key for key in preferred if key in answered), None)
    if axis is None or episode.pk not in answers.episodes[index : index + 1]:
        return None
    row_indices, _ = table.locate_ids(answers.episodes[index : index + 1])
    return HumanVerdict(
        study_labels,
        axis,
        outcome=list_outcomes(table, f"{HUMAN}.{axis}", row_indices)[0],
        item_id=int(answers.items[index]),
        is_adjudicated=bool(answers.axes[axis].adjudicated[index]),
        is_referred=bool(answers.axes[axis].referred[index]),
    )


def build_step_notes(
    dispute: Dispute, ratings: list[Rating], labels: list[StudyLabels]
) -> dict[int, list[str]]:
    """Return, by step, a note for each annotator or evaluator that flagged it."""
    notes: defaultdict[int, dict[str, None]] = defaultdict(dict)
    annotators: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for assignment in (entry for study in labels for entry in study.assignments):
        for step in assignment.latest.steps if assignment.latest else []:
            annotators[step][assignment.participant.name] = None
    for step, names in annotators.items():
        notes[step][f"marked by {', '.join(names)}"] = None
    disputed_names = {rating.name for rating in dispute.ratings}
    other_notes: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for rating in ratings:
        for verdict in rating.repeats:
            if verdict.outcome in (Outcome.FAIL, Outcome.UNSURE):
                text = f"{rating.name}: {rating.describe_finding(verdict) or verdict.outcome}"
                for step in verdict.steps:
                    if rating.name in disputed_names:
                        notes[step][text] = None
                    elif rating.is_current:
                        other_notes[step].setdefault(rating.name, text)
    for step, texts in other_notes.items():
        if len(texts) > MAX_OTHER_NOTES:
            notes[step][f"flagged by {format_quantity(len(texts), 'other evaluator')}"] = None
        else:
            notes[step] |= dict.fromkeys(texts.values())
    return {step: list(texts) for step, texts in notes.items()}
