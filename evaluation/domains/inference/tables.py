"""Choose the sources that describe the records that writes refer to, and group them in tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evaluation.domains.functions import format_key
from evaluation.domains.inference.sources import (
    ID_WORDS,
    Source,
    find_sources,
    format_access,
    is_identifier_name,
    is_key_value,
    split_words,
)
from evaluation.domains.pack import Domain
from evaluation.episode import Episode

MIN_MATCH_FRACTION = 0.25  # of an argument's values; agents also write without a lookup
MAX_CONFLICT_FRACTION = 0.2
_ACKNOWLEDGEMENTS = {"ok", "success", "succeeded"}


class Reference(NamedTuple):
    """An argument of a writing tool, which may name a record."""

    tool: str
    name: str
    expression: str | None  # None: it is inside a list


class Usage(NamedTuple):
    episode_index: int
    step: int
    key: str


@dataclass
class Table:
    sources: list[Source]  # the first is the one that writes refer to
    references: dict[Reference, set[str]] = field(default_factory=dict)  # with their values


def find_tables(episodes: Sequence[Episode], domain: Domain) -> list[Table]:
    write_steps = [[write.step for write in domain.get_writes(episode)] for episode in episodes]
    sources = [s for s in find_sources(episodes, domain) if _is_consistent(s, write_steps, domain)]
    tables: list[Table] = []
    for reference, usages in _collect_usages(episodes, domain).items():
        counts = {source: _count_matches(source, reference, usages) for source in sources}
        matching = [s for s in sources if counts[s] >= MIN_MATCH_FRACTION * len(usages)] or [
            source for source in sources if _is_lookup_by_name(source, reference, domain)
        ]
        if not matching:
            continue
        best = max(matching, key=lambda s: (bool(s.fields), counts[s], len(s.fields)))
        table = next((table for table in tables if best in table.sources), None)
        if table is None:
            related = [s for s in sources if s is not best and _has_same_records(best, s)]
            tables.append(table := Table([best, *related]))
        table.references[reference] = {usage.key for usage in usages}
    return tables


def _collect_usages(episodes: Sequence[Episode], domain: Domain) -> dict[Reference, list[Usage]]:
    usages = defaultdict(list)
    for index, episode in enumerate(episodes):
        for step, call, _ in domain.get_writes(episode):
            for name, expression, value in _walk_arguments("", "args", call.arguments):
                usage = Usage(index, step, format_key(value))
                usages[Reference(call.tool, name, expression)].append(usage)
    return usages


def _walk_arguments(
    name: str, expression: str | None, value: Any
) -> Iterator[tuple[str, str | None, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk_arguments(key, expression and format_access(expression, key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _walk_arguments(name, None, item)
    elif is_key_value(value):
        yield name, expression, value


def _count_matches(source: Source, reference: Reference, usages: list[Usage]) -> int:
    """Return how many of `usages` name a record that `source` had given before the write.

    Small numbers are equal by chance, so for them the names must agree too.
    """
    nouns = [word.removesuffix("s") for word in split_words(reference.name) if word not in ID_WORDS]
    context = " ".join(split_words(f"{source.key_name} {source.location.name}"))
    is_named = any(noun in context for noun in nouns) or (
        not nouns and any(word in context for word in split_words(reference.tool)[1:])
    )
    is_plausible = is_named or is_identifier_name(reference.name)
    return sum(
        source.first_steps.get((usage.episode_index, usage.key), usage.step) < usage.step
        for usage in usages
        if is_named or not usage.key.isdigit() or (is_plausible and len(usage.key) > 3)
    )


def _is_lookup_by_name(source: Source, reference: Reference, domain: Domain) -> bool:
    """Return whether `source` is a read whose key has the argument's name, such as `order_id`."""
    is_specific = is_identifier_name(reference.name) and len(split_words(reference.name)) > 1
    is_read = not domain.is_writing_tool(source.location.tool)
    return is_specific and is_read and source.key_name == reference.name


def _is_consistent(source: Source, write_steps: list[list[int]], domain: Domain) -> bool:
    """Return whether a key gives the same record whenever no write came in between.

    A key that doesn't is part of a larger one. A write's bare acknowledgement is no record either.
    """
    if domain.is_writing_tool(source.location.tool):
        records = (sighting.record for sighting in source.sightings)
        return all(
            isinstance(record, dict) and str(record.get("status")).lower() not in _ACKNOWLEDGEMENTS
            for record in records
        )
    first_records: dict[tuple[int, int, str | None], Any] = {}
    repeat_count = conflict_count = 0
    for sighting in source.sightings:
        write_count = sum(step < sighting.step for step in write_steps[sighting.episode_index])
        key = sighting.episode_index, write_count, source.get_key(sighting)
        repeat_count += key in first_records
        conflict_count += first_records.setdefault(key, sighting.record) != sighting.record
    is_lookup = source.location.kind == "record"  # polling a record also shows changes
    return is_lookup or conflict_count <= MAX_CONFLICT_FRACTION * repeat_count


def _has_same_records(first: Source, second: Source) -> bool:
    """Return whether two sources describe one kind of record, so that their fields can merge."""
    shared_count = len(first.fields & second.fields)
    if first.key_name != second.key_name and first.key_origin == second.key_origin:
        return False
    if first.first_steps.keys().isdisjoint(second.first_steps):
        return shared_count >= max(3, 0.8 * len(first.fields | second.fields))
    return shared_count >= max(2, 0.5 * min(len(first.fields), len(second.fields)))
