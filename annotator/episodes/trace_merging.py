"""Merge arriving spans with the stored spans of their conversations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from annotator.episodes.models import SpanBatch
from annotator.episodes.span_batches import (
    QUERY_SIZE,
    SpanLoader,
    StoredConversation,
    build_batch_rows,
    insert_batches,
)
from annotator.episodes.summary import hash_conversation_key
from annotator.episodes.versions import (
    IS_OUTDATED,
    StoredVersion,
    adopt_version,
    create_version,
    find_taken_ids,
    has_same_content,
    load_versions,
)
from annotator.projects.models import Project
from evaluation.episode import Episode
from evaluation.readers.assembly.conversations import Conversation
from evaluation.readers.assembly.episodes import build_episode, covers_episode, is_empty_episode
from evaluation.readers.assembly.linking import Part, compute_turn_keys, link_parts
from evaluation.readers.entries import check_limits
from evaluation.readers.limits import is_within_size_limit
from evaluation.readers.scores import clear_graded_outcomes
from evaluation.readers.spans import Span


@dataclass(eq=False)
class _Group:
    """The stored and the arriving parts of one conversation."""

    stored: list[StoredConversation] = field(default_factory=list)
    arriving: list[Conversation] = field(default_factory=list)

    @cached_property
    def stored_spans(self) -> list[Span]:
        return [*part.conversation.spans for part in self.stored]

    @cached_property
    def new_spans(self) -> list[Span]:
        versions = defaultdict(list)
        for span in self.stored_spans:
            versions[span.trace_id, span.id, span.start].append(span)
        arriving = (*part.spans for part in self.arriving)
        return [
            span for span in arriving if span not in versions[span.trace_id, span.id, span.start]
        ]

    @cached_property
    def conversation(self) -> Conversation:
        parts = [part.conversation for part in self.stored] + self.arriving
        if len(parts) == 1:
            return parts[0]
        return Conversation(self.stored_spans + self.new_spans, parts[-1].run)

    @property
    def source(self) -> tuple[str | None] | _Group | None:
        """Groups of one source are different conversations. New spans may link a stored one."""
        if not self.new_spans:
            return None
        return self if self.stored or len(self.arriving) > 1 else (self.conversation.run,)

    @property
    def has_new_ids(self) -> bool:
        stored_ids = {(span.trace_id, span.id) for span in self.stored_spans}
        return any((span.trace_id, span.id) not in stored_ids for span in self.new_spans)


class _PendingWrite(NamedTuple):
    episode_key: str | None  # None: the conversation has no step yet
    rows: list[dict[str, Any]]
    moved_ids: list[int]  # of stored batches that belong to another episode, or to none


class TraceMerger:
    """Assembles arriving and stored spans. Nothing is written until `store_spans`."""

    def __init__(self, project: Project) -> None:
        self.project, self.loader = project, SpanLoader(project)
        self.unassembled_count = 0  # of arriving traces that have no step yet
        self._writes: list[_PendingWrite] = []

    def merge_conversations(self, conversations: list[Conversation]) -> list[Episode]:
        """Return each conversation's episode: the stored one, or else one that supersedes it."""
        groups = self._group_with_stored(conversations)
        batches = map(self._resolve_batch, batched(groups, QUERY_SIZE))
        return clear_graded_outcomes([*episodes for episodes in batches])

    def store_spans(self) -> None:
        """Store the new spans. Call it in the transaction that publishes the episodes."""
        for writes in batched(self._writes, QUERY_SIZE):
            keys = [write.episode_key for write in writes if write.episode_key]
            ids = dict(self.project.episodes.filter(key__in=keys).values_list("key", "pk"))
            rows = []
            for key, new_rows, moved_ids in writes:
                episode_id = ids[key] if key else None
                rows += [row | {"episode_id": episode_id} for row in new_rows]
                if moved_ids:
                    SpanBatch.objects.filter(pk__in=moved_ids).update(episode=episode_id)
            insert_batches(self.project, rows)

    def _group_with_stored(self, conversations: list[Conversation]) -> list[_Group]:
        """Link by trace id first, since stored spans may have the session or the first request."""
        load = self.loader.load_matches
        stored = load("trace_key", (*part.trace_ids for part in conversations))
        groups = _link_groups(stored, [_Group(arriving=[part]) for part in conversations])
        changed = [group.conversation for group in groups if group.new_spans]
        keys = list(map(compute_turn_keys, changed))
        stored = [
            *load("session_key", (conversation.session for conversation in changed)),
            *load("end_key", (key.history for key in keys)),
            *load("reply_key", (key.history for key in keys)),
            *load("history_key", (*(key.end, key.reply) for key in keys)),
        ]
        return [group for group in _link_groups(stored, groups) if group.arriving]

    def _resolve_batch(self, groups: Sequence[_Group]) -> Iterator[Episode]:
        built = [*_build_episodes(group) for group in groups]
        episodes = self.project.episodes
        stored = (*group.stored for group, _ in built)
        owner_ids = [part.episode_id for part in stored if part.episode_id]
        owners = {old.pk: old for old in load_versions(episodes.filter(pk__in=owner_ids))}
        spanless = self._load_spanless([group.conversation for group, _ in built])
        taken_ids = find_taken_ids(self.project, (episode.id for _, episode in built))
        for group, episode in built:
            conversation = group.conversation
            if is_empty_episode(episode):
                self.unassembled_count += len(conversation.traces)
                self._add_write(group, None, None)
                continue
            former = [owners[part.episode_id] for part in group.stored if part.episode_id in owners]
            former += [
                old
                for key in dict.fromkeys(_list_keys(conversation))
                for old in spanless[key]
                if covers_episode(conversation, old.episode)
            ]
            if same := _find_same_version(group, episode, former):
                episode.supersedes = [old.episode.id for old in former if old.is_current]
                episode = adopt_version(episode, same.episode)
            else:
                episode = create_version(episode, [old.episode for old in former], taken_ids)
            taken_ids.add(episode.id)
            self._add_write(group, episode.id, same.pk if same else None)
            yield check_limits(episode)

    def _load_spanless(self, conversations: list[Conversation]) -> dict[str, list[StoredVersion]]:
        """Return by conversation key the episodes that were stored without their spans."""
        hashes = {hash_conversation_key(key) for part in conversations for key in _list_keys(part)}
        rows = self.project.episodes.filter(IS_OUTDATED | Q(superseded_by=None))
        rows = rows.exclude(Exists(SpanBatch.objects.filter(episode=OuterRef("pk"))))
        versions = defaultdict(list)
        for batch in batched(hashes, 10 * QUERY_SIZE):
            for version in load_versions(rows.filter(conversation__in=batch)):
                versions[version.episode.conversation or ""].append(version)
        return versions

    def _add_write(self, group: _Group, episode_key: str | None, episode_id: int | None) -> None:
        moved = (part for part in group.stored if not episode_id or part.episode_id != episode_id)
        moved_ids = [*part.batch_ids for part in moved] if episode_key else []
        if (rows := build_batch_rows(group.conversation, group.new_spans)) or moved_ids:
            self._writes.append(_PendingWrite(episode_key, rows, moved_ids))


def _link_groups(stored: list[StoredConversation], groups: list[_Group]) -> list[_Group]:
    groups = [_Group(stored=[part]) for part in stored] + groups
    by_conversation = {group.conversation: group for group in groups}
    parts = [Part(group.conversation, group.source) for group in groups]
    linked = ([by_conversation[part] for part in parts] for parts in link_parts(parts))
    return [
        _Group([*group.stored for group in members], [*group.arriving for group in members])
        for members in linked
    ]


def _build_episodes(group: _Group) -> list[tuple[_Group, Episode]]:
    """Return the group's episode. A session that has outgrown the limit continues in a new one."""
    episode = build_episode(group.conversation)
    if not group.stored or is_within_size_limit(episode):
        return [(group, episode)]
    parts = (_Group(arriving=[part]) for part in group.arriving)
    return [(part, build_episode(part.conversation)) for part in parts]


def _list_keys(conversation: Conversation) -> list[str]:
    return list(filter(None, [conversation.session, *conversation.trace_ids]))


def _find_same_version(
    group: _Group, episode: Episode, former: list[StoredVersion]
) -> StoredVersion | None:
    """Return the stored version that `episode` doesn't change, if there is one."""
    owner_ids = {part.episode_id for part in group.stored}
    for old in sorted(former, key=lambda old: not old.is_current):
        if old.pk in owner_ids:
            gains_metadata = group.has_new_ids and episode.metadata != old.episode.metadata
            is_same = has_same_content(episode, old.episode) and not gains_metadata
            if is_same or (not group.new_spans and len(former) == 1):
                return old
        elif has_same_content(episode, old.episode):
            return old
    # A longer form has superseded all of them, and would be counted beside a new version.
    is_outgrown = former and not any(old.is_current or old.pk in owner_ids for old in former)
    return former[-1] if is_outgrown else None
