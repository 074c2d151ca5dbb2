"""The form controls of a rubric's questions, and the answers that they post."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.http import QueryDict
from msgspec.structs import asdict

from annotator.episodes.transcript.markup import render_markdown
from annotator.labeling.axes import Answer, Answers, Axis, format_answer


class AnswerButton(NamedTuple):
    value: str
    text: str
    keystrokes: str
    is_checked: bool


def build_question(axis: Axis, answer: Answer | None = None) -> dict[str, Any]:
    """Return the template context of `axis`, with `answer` filled in."""
    posted_values = (answer or [""]) if isinstance(answer, list) else [str(answer)]
    buttons = [
        AnswerButton(value, text, keystrokes, answer is not None and value in posted_values)
        for value, text, keystrokes in _list_buttons(axis)
    ]
    return asdict(axis) | {
        "guidance": render_markdown(axis.guidance),
        "buttons": buttons,
        "answer": answer,
    }


def _list_buttons(axis: Axis) -> list[tuple[str, str, str]]:
    """Return each button's value, text and keystrokes. No keystrokes are a prefix of others.

    An axis whose answer is typed into a field has none: text, or a scale that digits don't cover.
    """
    if axis.type == "verdict":
        return [("pass", "Yes", "y"), ("fail", "No", "n"), ("unsure", "Unsure", "s")]
    if axis.type == "scale":
        has_digits = set(axis.points) <= set(range(10)) or set(axis.points) <= set(range(1, 11))
        return [(str(point), str(point), str(point % 10)) for point in axis.points if has_digits]
    width = len(str(len(axis.options)))
    buttons = [
        (option, option, str(number).zfill(width))
        for number, option in enumerate(axis.options, start=1)
    ]
    return [*buttons, ("", format_answer([]), "0" * width)] if axis.multiple else buttons


def read_posted_answers(posted: QueryDict, axes: Iterable[Axis]) -> Answers:
    """Return the answers in `posted` with their JSON types. `clean_answers` validates them."""
    answers: Answers = {}
    for axis in axes:
        values = posted.getlist(f"answer-{axis.key}")
        if axis.multiple and values:
            answers[axis.key] = [value for value in values if value]
        elif values and (value := values[-1]):
            is_point = axis.type == "scale" and re.fullmatch(r"-?\d{1,9}", value)
            answers[axis.key] = int(value) if is_point else value
    return answers
