"""Ids for episodes whose source has none that is globally unique."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from evaluation.episode import Episode

_UNIQUE_ID = re.compile(
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|^(chatcmpl-|resp_|msg_)\w{20}", re.IGNORECASE
)


def compute_digest(*values: Any) -> str:
    """Return a hash of `values` that is independent of whitespace and key order."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:24]


def find_unique_id(*candidates: Any) -> str | None:
    """Return the first globally unique id. "1" or "session-a" can recur in another file."""
    texts = (value for value in candidates if isinstance(value, str) and len(value) <= 100)
    return next(filter(_UNIQUE_ID.search, texts), None)


def is_digest(text: str) -> bool:
    """Return whether `text` has the form of a result of `compute_digest`."""
    return bool(re.fullmatch(r"[0-9a-f]{24}", text))


def is_derived_id(episode_id: str) -> bool:
    """Return whether `episode_id` is from `compute_digest`, or ends with a prefix of a digest."""
    return is_digest(episode_id) or bool(re.fullmatch(r".+-[0-9a-f]{8}", episode_id))


def number_duplicates(episodes: Iterable[Episode]) -> Iterator[Episode]:
    """Append a counter to repeated episode ids, since identical records are separate trials."""
    seen: Counter[str] = Counter()
    for episode in episodes:
        seen[episode.id] += 1
        if seen[episode.id] > 1:
            episode.id += f"-{seen[episode.id]}"
        yield episode
