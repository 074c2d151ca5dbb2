"""The differences between two versions' specs, with the cases behind each guideline and example."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import msgspec

from annotator.episodes.models import Episode
from annotator.scoring.models import EvaluatorVersion
from annotator.scoring.provenance import load_sources

ADDED, REMOVED, UNCHANGED = "+", "-", " "


class DiffLine(NamedTuple):
    sign: str
    text: str
    cases: list[Episode]


def compare_specs(old: EvaluatorVersion, new: EvaluatorVersion) -> dict[str, list[DiffLine]]:
    """Return the lines of each field that differs. Guidelines and examples are always included."""
    old_fields, new_fields = (msgspec.to_builtins(entry.typed_spec) for entry in (old, new))
    sources = load_sources(new) if new.is_tuned else {}
    episodes = Episode.objects.in_bulk({pk for ids in sources.values() for pk in ids})
    differences = {}
    for field, value in new_fields.items():
        before, after = _split_value(field, old_fields[field]), _split_value(field, value)
        if before != after or (after and field in ("guidelines", "examples")):
            source_texts = dict(after)
            differences[field] = [
                DiffLine(sign, text, [episodes[pk] for pk in ids if pk in episodes])
                for sign, text in _diff_lines(
                    *([line for line, _ in side] for side in (before, after))
                )
                for ids in [sources.get(source_texts.get(text, ""), [])]
            ]
    return differences


def format_differences(differences: dict[str, list[DiffLine]]) -> str:
    lines = []
    for field, entries in differences.items():
        lines.append(f"{field}:")
        for sign, text, cases in entries:
            lines += [f"{sign} {line}" for line in text.splitlines()]
            lines += [f"    from {', '.join(case.key for case in cases)}"] * bool(cases)
    return "\n".join(lines)


def _split_value(field: str, value: Any) -> list[tuple[str, str]]:
    """Return the lines of `value`, each with the text by which its sources are stored."""
    if field == "guidelines":
        return [(text, text) for text in value]
    if field == "examples":
        return [
            (
                f"{entry['excerpt']}\nVerdict: {entry['verdict']}. {entry['reason']}",
                entry["excerpt"],
            )
            for entry in value
        ]
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return [(line, "") for line in text.splitlines()]


def _diff_lines(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            yield from ((REMOVED, line) for line in before[start:end])
        sign = UNCHANGED if tag == "equal" else ADDED
        yield from ((sign, line) for line in after[new_start:new_end])
