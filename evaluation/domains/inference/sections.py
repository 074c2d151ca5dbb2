"""Build a starter pack's ledger, facts, clock and dropped rules from episodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from evaluation.domains import history
from evaluation.domains.checker import check_episode
from evaluation.domains.inference.sources import (
    ID_WORDS,
    Source,
    format_access,
    is_data_key,
    is_identifier_name,
    split_words,
)
from evaluation.domains.inference.tables import Table, find_tables
from evaluation.domains.pack import Domain
from evaluation.domains.results import Status
from evaluation.episode import Episode
from evaluation.gates.digests import get_policy_text

MAX_TABLES = 30
MAX_FACTS = 200
MAX_FACTS_PER_RECORD = 6
MAX_FACT_LENGTH = 40
MIN_CONFIRMED_FRACTION = 1 / 3  # a request can contain a word such as "sure" by chance

CONFIRMED = "confirmed"
CLOCK = (
    r"(?i)(?:current (?:date|time)|today)[^\n\d]{0,30}"
    r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)"
)
_CONFIRMATION_DEMAND = re.compile(r"\bconfirm(?!ed|ation (?:number|code|e-?mail))|consent", re.I)
_FILLER_WORDS = {"get", "list", "search", "find", "fetch", "read", "lookup", "details", "new", "by"}
_GENERIC_WORDS = {"data", "result", "results", "items", "records", "info"}
_PERSONAL_FIELD = re.compile(
    r"\b(?:(?:first|last|full|sur) ?name|e ?mail|phone|address|dob|birth|password|token|secret)\b"
)


def infer_sections(episodes: Sequence[Episode], domain: Domain) -> dict[str, Any]:
    """Return the non-empty ones of `drop`, `clock`, `ledger` and `facts`, as YAML data.

    `domain` extends the generic rules and lists the tools. No value of a record is copied.
    """
    taken_names = {*domain.let, *history.VARIABLES["after"], "args", "bytes"}
    ledger: list[dict[str, Any]] = []
    facts: list[dict[str, Any]] = []
    for table in find_tables(episodes, domain)[:MAX_TABLES]:
        name = _choose_table_name(table, taken_names)
        taken_names.add(name)
        ledger += _build_entries(name, table)
        facts += _build_facts(name, table)
    has_clock = any(replace(domain, clock=CLOCK).get_current_time(e) for e in episodes)
    sections = {
        "drop": [CONFIRMED] if _lacks_confirming_turns(episodes, domain) else [],
        "clock": CLOCK if has_clock else None,
        "ledger": ledger,
        "facts": facts[:MAX_FACTS],
    }
    return {key: value for key, value in sections.items() if value}


def _lacks_confirming_turns(episodes: Sequence[Episode], domain: Domain) -> bool:
    """Return whether few writes follow a yes, and no policy asks for one."""
    if any(_CONFIRMATION_DEMAND.search(get_policy_text(episode)) for episode in episodes):
        return False
    domain = replace(domain, rules=[rule for rule in domain.rules if rule.id == CONFIRMED])
    statuses = Counter(
        result.status
        for episode in episodes
        for result in check_episode(episode, domain)
        if result.rule == CONFIRMED
    )
    return statuses[Status.SATISFIED] < MIN_CONFIRMED_FRACTION * statuses.total()


def _choose_table_name(table: Table, taken_names: set[str]) -> str:
    source = table.sources[0]
    arguments = {reference.name for reference in table.references}
    names = [source.key_name, source.location.name, *(arguments if len(arguments) == 1 else ())]
    names.append(source.location.tool)
    if not is_identifier_name(source.key_name):
        del names[0]
    ignored = ID_WORDS | _FILLER_WORDS | _GENERIC_WORDS
    stems = ("_".join(word for word in split_words(name) if word not in ignored) for name in names)
    stem = next(filter(None, stems), "record")[:50]
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(ss|x|ch|sh)$", r"\1e", stem))
    plural = plural.removesuffix("s") + "s"
    candidates = (f"{plural}_{number}" if number > 1 else plural for number in count(1))
    return next(name for name in candidates if name not in taken_names)


def _build_entries(name: str, table: Table) -> list[dict[str, Any]]:
    tools_by_fields = defaultdict(list)
    for source in table.sources:
        tools_by_fields[tuple(source.build_entry_fields().items())].append(source.location.tool)
    return [
        {"into": name, "from": sorted(set(tools)), **dict(fields)}
        for fields, tools in tools_by_fields.items()
    ]


def _build_facts(name: str, table: Table) -> Iterator[dict[str, Any]]:
    tools_by_argument = defaultdict(list)
    keys_by_argument: dict[str, set[str]] = defaultdict(set)
    for (tool, argument, expression), keys in table.references.items():
        keys_by_argument[argument] |= keys
        if expression and not {"{", "}"} & set(expression):
            tools_by_argument[argument, expression].append(tool)
    for (argument, expression), tools in tools_by_argument.items():
        fields = _choose_fact_fields(table.sources[0], keys_by_argument[argument])
        record = f"{name}[{expression}]"
        subject = [word for word in split_words(argument) if word not in ID_WORDS]
        for field in fields if table.sources[0].fields else [""]:
            words = dict.fromkeys([*subject, *(split_words(field) or field.split())])
            text = format_access(record, field) if field else record
            label = " ".join(words).capitalize() or "Record"
            yield {"label": label, "text": f"{{{text}}}", "tools": sorted(tools)}


def _choose_fact_fields(source: Source, keys: set[str]) -> list[str]:
    """Return the short fields that a policy may depend on: a status, then those that repeat."""
    values: dict[str, list[Any]] = defaultdict(list)
    # One tool may return records of several kinds.
    referenced = [sighting for sighting in source.sightings if source.get_key(sighting) in keys]
    for sighting in referenced or source.sightings:
        for field, value in sighting.record.items() if isinstance(sighting.record, dict) else ():
            if value is not None:
                values[field].append(value)
    fields = [
        field
        for field, items in values.items()
        if field != source.key_name
        and not (is_identifier_name(field) or is_data_key(field))
        and not {"{", "}"} & set(field)
        and not _PERSONAL_FIELD.search(" ".join(split_words(field)))
        and all(not isinstance(v, dict | list) and len(str(v)) <= MAX_FACT_LENGTH for v in items)
    ]

    def rank_field(field: str) -> tuple[bool, bool, int]:
        is_time = re.match(r"\d{4}-\d\d-\d\d", str(values[field][0]))
        is_status = {"status", "state"} & set(split_words(field))
        return not is_status, not is_time, len(set(values[field]))

    return sorted(fields, key=rank_field)[:MAX_FACTS_PER_RECORD]
