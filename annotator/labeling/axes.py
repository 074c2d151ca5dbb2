"""The types of rubric axis, and the answers that each accepts."""

import reprlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from evaluation.errors import InputError

AxisType = Literal["verdict", "choice", "scale", "text"]
type Answer = str | int | list[str]
type Answers = dict[str, Answer]

VERDICT_ANSWERS = ("pass", "fail", "unsure")
# In code points. Even as surrogate pairs they fit an xlsx cell (32,767).
MAX_TEXT_LENGTH = 10_000


class AnswersError(InputError):
    field = "answers"


class Axis(msgspec.Struct, omit_defaults=True, frozen=True):
    """One question of a rubric.

    Its answer is `pass`, `fail` or `unsure` (verdict), one of `options` or with `multiple` a list
    of them (choice), an integer from `min` to `max` (scale), or a string (text).

    Attributes:
        after_no: Keys of verdict axes. If not empty, it is asked only when one of them is `fail`.
    """

    key: str
    title: str
    question: str
    guidance: str = ""
    type: AxisType = "verdict"
    options: tuple[str, ...] = ()
    multiple: bool = False
    min: int | None = None
    max: int | None = None
    after_no: tuple[str, ...] = ()

    @property
    def points(self) -> range:
        """The values of a scale; empty for another type."""
        return range(0) if self.min is None or self.max is None else range(self.min, self.max + 1)

    def is_asked(self, answers: Mapping[str, Any]) -> bool:
        return not self.after_no or any(answers.get(key) == "fail" for key in self.after_no)

    def clean_answer(self, answer: Any) -> Answer:
        """Return `answer` in its stored form. Raises AnswersError if it is not valid."""
        is_text = isinstance(answer, str)
        if self.type == "verdict" and is_text and answer.strip() in VERDICT_ANSWERS:
            return str(answer.strip())
        if self.type == "scale" and type(answer) in (int, float) and answer in self.points:
            return int(answer)
        if self.type == "text" and is_text:
            return self._clean_text(answer)
        if self.multiple and isinstance(answer, list):
            if all(option in self.options for option in answer):
                return [option for option in self.options if option in answer]
        elif not self.multiple and answer in self.options:
            return str(answer)
        raise AnswersError(
            f"The answer to {self.key} must be {self.describe_answers()},"
            f" not {reprlib.repr(answer)}."
        )

    def describe_answers(self) -> str:
        """Return the valid answers as a noun phrase, for an error message."""
        options = ", ".join(map(repr, self.options))
        return {
            "verdict": "pass, fail or unsure",
            "choice": f"a list of any of {options}" if self.multiple else f"one of {options}",
            "scale": f"a whole number from {self.min} to {self.max}",
            "text": "text",
        }[self.type]

    def _clean_text(self, answer: str) -> str:
        text = answer.replace("\r\n", "\n").strip()
        if len(text) > MAX_TEXT_LENGTH:
            raise AnswersError(
                f"The answer to {self.key} has {len(text):,} characters."
                f" The limit is {MAX_TEXT_LENGTH:,}."
            )
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise AnswersError(f"The answer to {self.key} contains a NUL or a lone surrogate.")
        return text


def clean_answers(
    answers: Mapping[str, Any], axes: Sequence[Axis], agreed: Mapping[str, Any] | None = None
) -> Answers:
    """Return `answers` in their stored form, in which blank text is omitted.

    Raises AnswersError unless each of `axes` that is asked has a valid answer, and no other axis
    has one. Text is optional. `agreed` has answers to other axes, which `after_no` may refer to.
    """
    by_key = {axis.key: axis for axis in axes}
    if unknown := [key for key in answers if key not in by_key]:
        raise AnswersError(f"{reprlib.repr(unknown[0])} is not asked. Answer {', '.join(by_key)}.")
    given = omit_blank_answers(answers)
    cleaned = {key: by_key[key].clean_answer(answer) for key, answer in given.items()}
    asked = [axis for axis in axes if axis.is_asked({**(agreed or {}), **cleaned})]
    if missing := [axis.key for axis in asked if axis.key not in cleaned and axis.type != "text"]:
        raise AnswersError(f"Answer {', '.join(missing)} too.")
    for key in cleaned:
        if by_key[key] not in asked:
            raise AnswersError(describe_condition(by_key[key]))
    return cleaned


def omit_blank_answers(answers: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: answer
        for key, answer in answers.items()
        if (answer.strip() if isinstance(answer, str) else answer is not None)
    }


def describe_condition(axis: Axis) -> str:
    return f"{axis.key} is asked only when the answer to {' or '.join(axis.after_no)} is fail (No)."


def drop_text_answers(answers: Answers, axes: Iterable[Axis]) -> Answers:
    """Return the `answers` that annotators can disagree on, which excludes free text."""
    text_keys = {axis.key for axis in axes if axis.type == "text"}
    return {key: answer for key, answer in answers.items() if key not in text_keys}


def fold_option(text: str) -> str:
    """Return the form in which options are compared: without case or repeated whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def format_answer(answer: Answer) -> str:
    """Return `answer` as plain text."""
    return ("; ".join(answer) or "None of these") if isinstance(answer, list) else str(answer)
