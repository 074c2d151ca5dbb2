"""Index the records in tool results by id. Detection is structural, so it needs no domain pack."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from annotator.episodes.transcript.values import is_date, is_nested
from evaluation.episode import Call

_ID_KEY = re.compile(r"(?i:(?:^|(.+)_)(?:id|uuid|sku|number))$|(.+)I[dD]$")
_NAME_KEYS = ("name", "full_name", "display_name", "title")
# A lamp's variants are lamps, but a customer's cards are not customers.
_VARIANT_FIELDS = ("variants", "variations", "skus")
_PRIORITY_KEY = re.compile("price|amount|total_due|cost|balance|status|available$|options", re.I)
_AMOUNT = re.compile("amount|charged|refunded|paid", re.I)
_EVENT_LIST = re.compile("history|transaction|payment(?=s)|charge|refund", re.I)
_MAX_SUMMARY_FIELDS = 4
_MAX_GROUP_SIZE = 6
_MAX_ACKNOWLEDGEMENT_SIZE = 3  # fields
_MAX_DEPTH = 6


class Occurrence(NamedTuple):
    """One occurrence of a record in a tool result."""

    step: int
    record: dict[str, Any]
    id_key: str
    name: str  # its own, or for a variant that of its product
    parent_field: str  # empty for a top-level result or one of its rows
    is_keyed_by_id: bool  # stored under its id, so the entity itself and not a reference
    call: Call

    def matches_dates(self, dates: dict[str, Any]) -> bool:
        """Return whether no date conflicts with `dates`: a flight's price varies by day."""
        return all(
            (self.record.get(key) or self.call.arguments.get(key) or date) == date
            for key, date in dates.items()
        )


class RecordIndex:
    def __init__(self) -> None:
        self._by_id: defaultdict[str, list[Occurrence]] = defaultdict(list)

    def add_result(self, step: int, call: Call, result: Any) -> None:
        for record, parent_field, parent_key, parent in _walk_records(
            _add_requested_id(result, call)
        ):
            key = _find_id_key(record, parent_field or call.tool, parent_key, call)
            if key is not None:
                is_keyed_by_id = str(record[key]) == parent_key
                name = get_record_name(record) or (
                    get_record_name(parent) if parent_field in _VARIANT_FIELDS else ""
                )
                occurrence = Occurrence(step, record, key, name, parent_field, is_keyed_by_id, call)
                self._by_id[str(record[key])].append(occurrence)

    def resolve_argument(
        self, key: str, value: Any, before: int, siblings: dict[str, Any]
    ) -> Occurrence | None:
        """Return the record that an argument refers to, from results before the step `before`."""
        if not _can_be_id(value):
            return None
        dates = {name: item for name, item in siblings.items() if is_date(item)}
        matches = [
            occurrence
            for occurrence in self._by_id.get(str(value), ())
            if occurrence.step < before
            and occurrence.matches_dates(dates)
            and _can_refer_to(key, value, occurrence)
            and not _is_transaction(occurrence)
        ]
        return max(
            matches, key=lambda s: (s.is_keyed_by_id or not s.parent_field, s.step), default=None
        )

    def find_previous_version(self, call: Call, record: dict[str, Any]) -> Occurrence | None:
        record = _add_requested_id(record, call)
        key = _find_id_key(record, call.tool, "", call)
        if key is None:
            return None
        return next(
            (
                occurrence
                for occurrence in reversed(self._by_id.get(str(record[key]), ()))
                if occurrence.id_key == key and _is_same_entity_type(occurrence.record, record)
            ),
            None,
        )


def summarize_record(record: dict[str, Any], shown_values: Collection[Any]) -> dict[str, Any]:
    """Return the most informative fields of `record`, except its name and `shown_values`."""
    fields = [
        (key, value)
        for key, value in islice(record.items(), 100)
        if key not in _NAME_KEYS
        and _is_brief(value)
        and (
            _PRIORITY_KEY.search(key)
            or not (is_nested(value) or _is_reference(key) or value in shown_values)
        )
    ]
    fields.sort(key=lambda field: not _PRIORITY_KEY.search(field[0]))
    return dict(fields[:_MAX_SUMMARY_FIELDS])


def get_record_name(record: dict[str, Any]) -> str:
    for key in _NAME_KEYS:
        name = record.get(key)
        if isinstance(name, dict):
            name = " ".join(part for part in islice(name.values(), 4) if isinstance(part, str))
        if name and isinstance(name, str):
            return name
    return ""


def _add_requested_id(result: Any, call: Call) -> Any:
    """Return `result` with the id that `call` fetched it by, if it is a record that omits it.

    A result with few fields is an acknowledgement, not a record.
    """
    id_arguments = {key: value for key, value in call.arguments.items() if _is_reference(key)}
    is_record = isinstance(result, dict) and len(result) > _MAX_ACKNOWLEDGEMENT_SIZE
    if is_record and len(id_arguments) == 1 and not any(map(_is_reference, result)):
        return id_arguments | result
    return result


def _walk_records(
    value: Any, parent_field: str = "", parent_key: str = "", parent: Any = None, depth: int = 0
) -> Iterator[tuple[dict[str, Any], str, str, dict[str, Any]]]:
    """Yield (record, parent field, the key it is stored under, parent record) for each record."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        for item in filter(is_nested, value):
            yield from _walk_records(item, parent_field, "", parent, depth + 1)
    elif isinstance(value, dict):
        yield value, parent_field, parent_key, parent or {}
        for key, item in value.items():
            if isinstance(item, dict) and key in item.values():
                yield from _walk_records(item, parent_field, key, parent, depth + 1)
            elif is_nested(item):
                yield from _walk_records(item, key, "", value, depth + 1)


def _find_id_key(record: dict[str, Any], context: str, parent_key: str, call: Call) -> str | None:
    """Return the key of the record's own id, as opposed to a reference to another record."""
    keys = [
        key
        for key, value in record.items()
        if _can_be_id(value) and _get_entity_type(key) is not None
    ]

    def rank_key(key: str) -> tuple[bool, ...]:
        kind = _get_entity_type(key) or ""
        is_named = kind.replace("_", "") in context.lower().replace("_", "")
        is_requested = record[key] in call.arguments.values()
        is_keyed = record[key] == parent_key
        return (
            not is_keyed,
            bool(kind),
            not is_named,
            not _is_reference(key),
            not (is_named or is_requested),
        )

    return min(keys, key=rank_key, default=None)


@lru_cache(maxsize=1024)
def _get_entity_type(key: str) -> str | None:
    """Return the entity type of an id field: "order" for order_id, "" for id, else None."""
    match = _ID_KEY.match(key[-80:])
    return (match[1] or match[2] or "").lower() if match else None


def _is_reference(key: str) -> bool:
    return _get_entity_type(key) is not None and not key.lower().endswith("number")


def _can_refer_to(key: str, value: Any, occurrence: Occurrence) -> bool:
    """Return whether the argument `key` with `value` can refer to `occurrence`.

    A short number may be a quantity or another entity's id, so the entity types must match.
    """
    if len(str(value)) > 6 or not str(value).isdigit():
        return True
    kind = _get_entity_type(key.removesuffix("s"))
    record_type = (
        _get_entity_type(occurrence.id_key) or occurrence.parent_field or occurrence.call.tool
    )
    return bool(kind) and str(kind).rpartition("_")[2] in record_type.lower()


def _is_transaction(occurrence: Occurrence) -> bool:
    """Return whether the record is a payment that only refers to its id, such as a card's.

    Its amount says nothing about that card. A row of `payments` is what its `payment_id` names;
    a row of `payment_history` is not.
    """
    amounts = {
        key: value
        for key, value in occurrence.record.items()
        if _AMOUNT.search(key) and type(value) in (int, float)
    }
    kind = (_get_entity_type(occurrence.id_key) or "").replace("_", "")
    if occurrence.is_keyed_by_id or not amounts or not kind or get_record_name(occurrence.record):
        return False
    if occurrence.parent_field:
        return not occurrence.parent_field.lower().replace("_", "").removesuffix("s").endswith(kind)
    is_echo = any(occurrence.call.arguments.get(key) == value for key, value in amounts.items())
    event_list = _EVENT_LIST.search(occurrence.call.tool)
    return is_echo or bool(event_list and event_list[0].lower() != kind)


def _is_same_entity_type(earlier: dict[str, Any], later: dict[str, Any]) -> bool:
    """Return whether two records have the same type: a refund with an order id isn't an order."""
    first_id = next(filter(_is_reference, later), None)
    if first_id is not None and first_id not in earlier:
        return False
    return len(earlier.keys() & later.keys()) > max(1, len(later) / 2)


def _can_be_id(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _is_brief(value: Any) -> bool:
    if isinstance(value, dict):
        return 0 < len(value) <= _MAX_GROUP_SIZE and not any(map(is_nested, value.values()))
    return value is not None and not isinstance(value, list) and len(str(value)) <= 60
