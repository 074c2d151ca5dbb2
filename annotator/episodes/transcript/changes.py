"""Compute the changes that a write made to a record."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from evaluation.differences import find_differences


class Change(NamedTuple):
    field: str
    removed: list[Any]
    added: list[Any]
    in_list: bool = False


def diff_records(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Change]:
    """Yield the changes in the fields of `after`. A field that it omits may be unchanged."""
    for field, new in after.items():
        old = before.get(field, UNSET)
        if old == new or (old in (None, UNSET) and new in (None, [])):
            continue
        if isinstance(new, list) and (isinstance(old, list) or old in (None, UNSET)):
            yield _diff_lists(field, old or [], new)
        else:
            for difference in find_differences(old, new, field):
                yield Change(difference.path, [difference.left], [difference.right])


def _diff_lists(field: str, old: list[Any], new: list[Any]) -> Change:
    removed, added = _subtract_items(old, new), _subtract_items(new, old)
    if removed or added:
        return Change(field, removed, added, in_list=True)
    return Change(field, [old], [new])  # the same items in another order


def _subtract_items(items: list[Any], others: list[Any]) -> list[Any]:
    unmatched = Counter(map(_encode_canonical, others))
    remaining = []
    for item in items:
        fingerprint = _encode_canonical(item)
        unmatched[fingerprint] -= 1
        if unmatched[fingerprint] < 0:
            remaining.append(item)
    return remaining


def _encode_canonical(item: Any) -> bytes:
    return msgspec.json.encode(item, order="sorted")
