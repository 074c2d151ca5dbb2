"""Normalise a write to its effect on the database, so that equal effects compare equal."""

from dataclasses import dataclass
from typing import Any

import msgspec

from evaluation.differences import Difference, find_differences
from evaluation.domains.sections import Comparison, ToolComparison
from evaluation.episode import Action, Call


@dataclass(frozen=True, eq=False)
class Effect:
    source: Action | Call
    position: int  # the step of a call; the index of a gold write
    rules: ToolComparison
    arguments: dict[str, Any]
    record: bytes
    key: tuple[str, bytes]

    @property
    def tool(self) -> str:
        return self.source.tool


def build_effect(source: Action | Call, position: int, comparison: Comparison) -> Effect:
    rules = comparison.get_for_tool(source.tool)
    arguments = normalize_arguments(source.arguments, rules)
    record = encode_canonical({name: source.arguments.get(name) for name in rules.record})
    return Effect(
        source, position, rules, arguments, record, (source.tool, encode_canonical(arguments))
    )


def normalize_arguments(raw: dict[str, Any], rules: ToolComparison) -> dict[str, Any]:
    ignored = rules.ignore + [
        name
        for name, condition in rules.ignore_if.items()
        if all(raw.get(other) == value for other, value in condition.items())
    ]
    arguments = {
        name: _select_fields(name, raw[name], rules) for name in raw if name not in ignored
    }
    for group in _find_unordered_groups(arguments, rules):
        rows = sorted(_zip_rows(arguments, group), key=encode_canonical)
        arguments |= {name: [row[index] for row in rows] for index, name in enumerate(group)}
    return arguments


def encode_canonical(value: Any) -> bytes:
    return msgspec.json.encode(_normalize_numbers(value), order="sorted")


def diff_arguments(gold: Effect, actual: Effect) -> list[Difference]:
    """Return the differences, with gold on the left. Items common to unordered lists are equal."""
    expected, observed = dict(gold.arguments), dict(actual.arguments)
    for group in _find_unordered_groups(expected, gold.rules):
        if group in _find_unordered_groups(observed, gold.rules):
            # Paths then use indexes in the order that the agent sent.
            observed |= {
                name: _select_fields(name, actual.source.arguments[name], gold.rules)
                for name in group
            }
            rows = _align_rows(_zip_rows(observed, group), _zip_rows(expected, group))
            for index, name in enumerate(group):
                expected[name] = [row[index] if row else msgspec.UNSET for row in rows]
    # In paired lists, another order is another pairing, so each item is reported.
    is_atomic = None if gold.rules.paired else is_reordering
    return list(find_differences(expected, observed, is_atomic=is_atomic))


def is_reordering(left: Any, right: Any) -> bool:
    """Return whether both are lists with the same items in different orders."""
    if not (isinstance(left, list) and isinstance(right, list)):
        return False
    left_items, right_items = list(map(encode_canonical, left)), list(map(encode_canonical, right))
    return left_items != right_items and sorted(left_items) == sorted(right_items)


def _align_rows(actual: list[list[Any]], expected: list[list[Any]]) -> list[list[Any] | None]:
    """Return `expected` reordered so that each row has the index of its equal in `actual`."""
    unmatched, aligned = list(expected), []
    for row in actual:
        aligned.append(unmatched.pop(unmatched.index(row)) if row in unmatched else None)
    return [row or (unmatched.pop(0) if unmatched else None) for row in aligned] + unmatched


def _find_unordered_groups(arguments: dict[str, Any], rules: ToolComparison) -> list[list[str]]:
    groups = [[name] for name in rules.unordered] + rules.paired
    return [
        group
        for group in groups
        if all(isinstance(arguments.get(name), list) for name in group)
        and len({len(arguments[name]) for name in group}) == 1
    ]


def _zip_rows(arguments: dict[str, Any], group: list[str]) -> list[list[Any]]:
    return [list(row) for row in zip(*(arguments[name] for name in group), strict=True)]


def _select_fields(argument: str, value: Any, rules: ToolComparison) -> Any:
    if argument in rules.keep and isinstance(value, list):
        return [_select_fields(argument, item, rules) for item in value]
    if argument in rules.keep and isinstance(value, dict):
        return {name: value[name] for name in rules.keep[argument] if name in value}
    return value


def _normalize_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _normalize_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_normalize_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
