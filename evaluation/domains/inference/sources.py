"""Find where tool results keep records, and the field that identifies each record."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evaluation.domains.functions import flatten_list, format_key
from evaluation.domains.pack import Domain
from evaluation.domains.result_parsing import parse_result
from evaluation.episode import Call, Episode

MAX_DEPTH = 3
MAX_RECORDS = 200  # of one list or map
MIN_KEY_PRESENCE = 0.9

ID_WORDS = {"id", "ids", "ref", "reference", "number", "numbers", "no", "code", "key", "uuid"}
_NATURAL_KEY_WORDS = {"sku", "isbn", "iban", "slug", "email", "username", "path", "symbol"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CEL_KEYWORDS = {"in", "true", "false", "null"}


class Location(NamedTuple):
    tool: str
    path: str  # a CEL path from `result` to a record, or to a list or map of records
    name: str  # the last field of `path`, or else the tool
    kind: str  # "record", "list" or "map"


class Sighting(NamedTuple):
    episode_index: int
    step: int
    call: Call
    record: Any  # a dict, or the text of a result
    map_key: str | None


@dataclass(eq=False)
class Source:
    """The records at one location, and the expression for their key."""

    location: Location
    key_name: str
    key_origin: str  # "it": a field; "args": an argument of the call; "map": the map's key
    sightings: list[Sighting]

    def get_key(self, sighting: Sighting) -> str | None:
        if self.key_origin == "map":
            return sighting.map_key
        fields = sighting.record if self.key_origin == "it" else sighting.call.arguments
        value = fields.get(self.key_name) if isinstance(fields, dict) else None
        return format_key(value) if is_key_value(value) else None

    @cached_property
    def first_steps(self) -> dict[tuple[int, str], int]:
        """The step at which each (episode index, key) was first seen."""
        steps = {(s.episode_index, self.get_key(s)): s.step for s in reversed(self.sightings)}
        return {(index, key): step for (index, key), step in steps.items() if key is not None}

    @cached_property
    def fields(self) -> set[str]:
        return {*s.record for s in self.sightings if isinstance(s.record, dict)}

    def build_entry_fields(self) -> dict[str, str]:
        """Return the `key`, `each` and `value` of a ledger entry for these records."""
        path = self.location.path
        if self.key_origin == "map":
            return {"each": f"{path}.map(k, k)", "key": "it", "value": f"{path}[it]"}
        key = format_access(self.key_origin, self.key_name)
        if path == "result" and self.location.kind != "map":
            return {"key": key}
        return {"each": f"[{path}]" if self.location.kind == "record" else path, "key": key}


def find_sources(episodes: Sequence[Episode], domain: Domain) -> list[Source]:
    """Return a source for each location whose records have an identifying key."""
    sightings: dict[Location, list[Sighting]] = defaultdict(list)
    for index, episode in enumerate(episodes):
        for step, call in episode.agent_calls():
            if domain.is_successful(call):
                root = Location(call.tool, "result", call.tool, "record")
                for location, key, record in _walk_value(root, parse_result(call.result), 0):
                    sightings[location].append(Sighting(index, step, call, record, key))
    sources = (_choose_key(location, items) for location, items in sightings.items())
    return [source for source in sources if source]


def split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_identifier_name(name: str) -> bool:
    return not ID_WORDS.isdisjoint(split_words(name)[-1:])


def is_data_key(key: str) -> bool:
    """Return whether an object's `key` looks like an id or an address, not a field's name."""
    return bool(re.search(r"\d\d|@|^[\W\d]*[A-Z]?\d", key))


def is_key_value(value: Any) -> bool:
    return type(value) in (str, int) and 0 < len(str(value)) <= 200


def format_access(target: str, field: str) -> str:
    """Return the CEL expression for `field` of `target`."""
    is_plain = re.fullmatch(r"[A-Za-z]\w*", field, re.ASCII) and field not in _CEL_KEYWORDS
    return f"{target}.{field}" if is_plain else f"{target}[{json.dumps(field, ensure_ascii=False)}]"


def _walk_value(
    location: Location, value: Any, depth: int
) -> Iterator[tuple[Location, str | None, Any]]:
    """Yield (location, map key, record) for the records in `value`, outside nested lists."""
    if isinstance(value, list):
        items = flatten_list(value)[:MAX_RECORDS]
        yield from ((location._replace(kind="list"), None, i) for i in items if isinstance(i, dict))
    elif isinstance(value, dict) and _is_map_of_records(value):
        for key, item in list(value.items())[:MAX_RECORDS]:
            yield location._replace(kind="map"), key, item
    elif isinstance(value, dict):
        yield location, None, value
        for name, item in value.items() if depth < MAX_DEPTH else ():
            if not is_data_key(name):
                child = location._replace(path=format_access(location.path, name), name=name)
                yield from _walk_value(child, item, depth + 1)
    elif isinstance(value, str) and not depth:
        yield location, None, value


def _is_map_of_records(value: dict[str, Any]) -> bool:
    """Return whether the keys of `value` are data, not field names."""
    return bool(value) and all(
        isinstance(item, dict) and (is_data_key(key) or key in item.values())
        for key, item in value.items()
    )


def _choose_key(location: Location, sightings: list[Sighting]) -> Source | None:
    """Return the source with the most likely primary key, so that no foreign key names a record."""
    counts = Counter(name for s in sightings if isinstance(s.record, dict) for name in s.record)
    candidates = [Source(location, name, "it", sightings) for name in counts]
    if location.kind == "map":
        candidates.append(Source(location, "id", "map", sightings))
    elif location.kind == "record" and (
        location.path == "result" or location.name in ("data", "result")
    ):
        names = dict.fromkeys(name for s in sightings for name in s.call.arguments)
        # With several arguments, one of them doesn't determine the result.
        candidates += [Source(location, n, "args", sightings) for n in names if len(names) == 1]
    scores = {source: _score_key(source) for source in candidates if _is_unique_key(source)}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] else None


def _is_unique_key(source: Source) -> bool:
    keys = [(s.episode_index, s.step, source.get_key(s)) for s in source.sightings]
    present = [key for key in keys if key[2] is not None]
    return len(set(present)) >= MIN_KEY_PRESENCE * len(keys)


def _score_key(source: Source) -> int:
    """Return how strongly the key's name and use suggest a primary key; 0 if they don't."""
    if source.key_origin == "map":
        return 3
    words, sample = split_words(source.key_name), source.sightings[0]
    key = source.get_key(sample)
    if key is not None and key == sample.map_key:
        return 10
    is_looked_up = source.location.kind == "record" and key in {
        format_key(value) for value in sample.call.arguments.values()
    }
    subject = re.split(r" (?:by|for|of) ", " ".join(split_words(source.location.name)))[0]
    is_named_after_record = all(word in subject for word in words if word not in ID_WORDS)
    if is_identifier_name(source.key_name):
        is_primary = is_named_after_record and words != ["code"]
        return 2 + 4 * is_primary + 2 * is_looked_up + (source.key_origin == "it")
    is_subject = is_named_after_record and source.location.path == "result"
    if is_looked_up and (is_subject or len(sample.call.arguments) == 1):
        return 2 + (source.key_origin == "it")
    return int(words == ["name"] or not _NATURAL_KEY_WORDS.isdisjoint(words[-1:]))
