"""Store and load the spans from which current episodes were assembled."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import batched
from operator import itemgetter
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from annotator.core.database import insert_rows
from annotator.episodes.models import SpanBatch
from annotator.episodes.summary import compute_digest
from annotator.projects.models import Project
from evaluation.readers.assembly.conversations import Conversation, group_by_trace, intern_repeats
from evaluation.readers.assembly.linking import compute_turn_keys
from evaluation.readers.spans import Span, pack_spans, unpack_spans

RETENTION = timedelta(days=7)  # of spans that belong to no episode
QUERY_SIZE = 200
# Many conversations can share a key, such as a greeting. Only the latest are candidates.
MAX_MATCHES_PER_KEY = 5
MAX_TURN_MATCHES = QUERY_SIZE * MAX_MATCHES_PER_KEY


@dataclass(eq=False)
class StoredConversation:
    """The spans of an episode, or those of a trace that has no step yet."""

    conversation: Conversation
    episode_id: int | None
    batch_ids: list[int]


def hash_key(key: str | None) -> str | None:
    return compute_digest(key.encode(errors="replace"), 24) if key else None


def find_stored_traces(project: Project, trace_ids: Iterable[str]) -> dict[str, str | None]:
    """Return those of `trace_ids` that have stored spans, each with its episode's run, if any."""
    ids_by_key = {hash_key(trace_id): trace_id for trace_id in trace_ids}
    rows = SpanBatch.objects.filter(project=project).values_list("trace_key", "episode__run__name")
    return {
        ids_by_key[key]: run_name
        for keys in batched(ids_by_key, QUERY_SIZE)
        for key, run_name in rows.filter(trace_key__in=keys)
    }


class SpanLoader:
    """Loads each stored conversation at most once, and detects later changes to them."""

    def __init__(self, project: Project) -> None:
        self._batches = SpanBatch.objects.filter(project=project)
        self._loaded: set[int | str] = set()
        self._lookups: list[tuple[QuerySet[SpanBatch, Any], list[Any]]] = []

    def load_matches(self, column: str, values: Iterable[str | None]) -> list[StoredConversation]:
        """Return the conversations not loaded yet that have one of `values` in the key `column`."""
        owners: defaultdict[str, dict[int | str, None]] = defaultdict(dict)  # ordered sets
        is_exact = column in ("trace_key", "session_key")
        for keys in batched({key for value in values if (key := hash_key(value))}, QUERY_SIZE):
            matches = self._batches.filter(**{f"{column}__in": keys})
            query = matches.values_list(column, "episode", "trace_key", "pk")
            rows = _fetch_latest(query if is_exact else query.order_by("-pk")[:MAX_TURN_MATCHES])
            if is_exact:
                self._lookups.append((query, rows))
            for key, episode_id, trace_key, _ in rows:
                if len(owners[key]) < MAX_MATCHES_PER_KEY or column == "trace_key":
                    owners[key][episode_id or trace_key] = None
        new_owners = {*matches for matches in owners.values()} - self._loaded
        self._loaded |= new_owners
        return list(self._load_conversations(new_owners))

    def is_stale(self) -> bool:
        """Return whether spans of the traces or sessions looked up were since added or erased."""
        return any(_fetch_latest(query) != rows for query, rows in self._lookups)

    def _load_conversations(self, owners: Collection[int | str]) -> Iterator[StoredConversation]:
        episode_ids = sorted(owner for owner in owners if isinstance(owner, int))
        trace_keys = sorted(owner for owner in owners if isinstance(owner, str))
        for ids in batched(episode_ids, QUERY_SIZE):
            yield from _unpack_batches(SpanBatch.objects.filter(episode__in=ids))
        for keys in batched(trace_keys, QUERY_SIZE):
            matches = _unpack_batches(self._batches.filter(trace_key__in=keys))
            yield from (stored for stored in matches if stored.episode_id is None)


def _fetch_latest(query: QuerySet[SpanBatch, Any]) -> list[Any]:
    return sorted(query.all(), key=itemgetter(-1), reverse=True)


def _unpack_batches(batches: QuerySet[SpanBatch]) -> Iterable[StoredConversation]:
    stored: dict[int | str, StoredConversation] = {}
    rows = batches.values_list("pk", "episode", "trace_key", "episode__run__name", "content")
    for pk, episode_id, trace_key, run, content in sorted(rows, key=itemgetter(0)):
        empty = StoredConversation(Conversation([], run), episode_id, [])
        entry = stored.setdefault(episode_id or trace_key, empty)
        entry.conversation.spans += intern_repeats(unpack_spans(bytes(content)))
        entry.batch_ids.append(pk)
    return stored.values()


def build_batch_rows(conversation: Conversation, new_spans: list[Span]) -> list[dict[str, Any]]:
    """Return a row for each trace of `new_spans`, with the keys of their whole `conversation`."""
    keys = compute_turn_keys(conversation)
    return [
        {
            "trace_key": hash_key(trace_id),
            "session_key": hash_key(conversation.session),
            "history_key": hash_key(keys.history),
            "end_key": hash_key(keys.end),
            "reply_key": hash_key(keys.reply),
            "content": pack_spans(spans),
        }
        for trace_id, spans in group_by_trace(new_spans).items()
    ]


def insert_batches(project: Project, rows: list[dict[str, Any]]) -> None:
    """Insert `rows`, and delete the expired spans that belong to no episode."""
    now = timezone.now()
    shared = {"project_id": project.pk, "created_at": connection.ops.adapt_datetimefield_value(now)}
    if any(row["episode_id"] is None for row in rows):
        get_unassembled_batches(project).filter(created_at__lt=now - RETENTION).delete()
    insert_rows(SpanBatch, [row | shared for row in rows])


def get_unassembled_batches(project: Project) -> QuerySet[SpanBatch]:
    return SpanBatch.objects.filter(project=project, episode=None)
