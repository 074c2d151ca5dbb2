"""The filter terms `human.AXIS:VALUE` and `annotator.NAME.AXIS:VALUE` on non-verdict axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from annotator.labeling.axes import Axis, fold_option
from annotator.labeling.coded_answers import CodedAnswers, Codes
from annotator.raters.bounds import parse_bounds
from annotator.raters.matching import build_unknown_error, resolve_value
from annotator.raters.table import ANNOTATOR, HUMAN, RaterTable
from evaluation.errors import InputError
from evaluation.stats.codes import MISSING, Mask

MAX_SUGGESTED_POINTS = 11


def find_coded_axis(table: RaterTable, key: str) -> Axis | None:
    """Return the choice, scale or text axis that the filter key `key` reads, if any."""
    prefix, _, axis_key = key.rpartition(".")
    if prefix != HUMAN and not prefix.startswith(f"{ANNOTATOR}."):
        return None
    return table.find_coded_axis(axis_key)


def list_answer_values(axis: Axis, key: str) -> list[str]:
    """Return the values to suggest for the filter key `key`, which reads `axis`."""
    points = axis.points if len(axis.points) <= MAX_SUGGESTED_POINTS else []
    can_conflict = key == f"{HUMAN}.{axis.key}" and axis.type != "text"
    return [*axis.options, *map(str, points), "any", "none", *["conflict"] * can_conflict]


def select_answers(table: RaterTable, axis: Axis, key: str, value: str) -> Mask:
    """Return the episodes that match `key:value`. An option precedes a keyword of the same name."""
    keywords = [word for word in list_answer_values(axis, key) if word.isalpha()]
    if axis.type == "choice":
        folded_options = {fold_option(option): option for option in axis.options}
        value = folded_options.get(fold_option(value)) or resolve_value(
            f"option of {axis.key}", value, list_answer_values(axis, key)
        )
    keyword = value if value in keywords and value not in axis.options else None
    predicate = (lambda _: True) if keyword else _build_predicate(axis, value)
    name = key.removeprefix(f"{ANNOTATOR}.").rpartition(".")[0]
    is_human, answers = key == f"{HUMAN}.{axis.key}", table.answers
    if not is_human and name not in (annotators := answers.annotators if answers else []):
        raise build_unknown_error("annotator in this study", name, annotators)
    if answers is None:
        return np.full(len(table), keyword == "none")
    coded = answers.coded_axes[axis.key]
    codes = _get_human_codes(coded) if is_human else coded.labels[[answers.annotators.index(name)]]
    conflict = coded.conflict & is_human
    if keyword == "conflict":
        return table.build_mask(answers.episodes[conflict])
    if keyword == "none":
        return ~table.build_mask(answers.episodes[(codes != MISSING).any(axis=0) | conflict])
    return table.build_mask(answers.episodes[coded.match_codes(codes, predicate).any(axis=0)])


def _get_human_codes(coded: CodedAnswers) -> Codes:
    """Return the rows of codes that `human.AXIS` reads. For text, that is every annotator's."""
    return coded.labels if coded.axis.type == "text" else coded.human[np.newaxis]


def _build_predicate(axis: Axis, value: str) -> Callable[[Any], bool]:
    if axis.type == "text":
        phrase = fold_option(value)
        return lambda text: phrase in fold_option(text)
    if axis.type == "choice":
        return lambda answer: value in answer if axis.multiple else value == answer
    bounds = parse_bounds(value, r"-?\d{1,15}", "a whole number", int)

    def is_within_bounds(point: int) -> bool:
        return all(compare(point, bound) for compare, bound in bounds)

    if not any(map(is_within_bounds, axis.points)):
        raise InputError(f"{value} is outside the scale {axis.key}, {axis.min} to {axis.max}.")
    return is_within_bounds
