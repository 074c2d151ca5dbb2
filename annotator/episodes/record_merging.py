"""Match the episodes of request logs and evaluation logs with their stored versions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Q

from annotator.episodes.summary import hash_conversation
from annotator.episodes.superseding import is_continuation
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
from evaluation.episode import Episode, Message
from evaluation.readers.assembly.windows import MAX_OPEN_WINDOWS, absorb_windows, contains_window
from evaluation.readers.entries import ParsedEpisode, check_limits
from evaluation.readers.episode_ids import is_derived_id
from evaluation.readers.metadata import are_compatible


def merge_records(project: Project, entries: Sequence[ParsedEpisode]) -> Iterator[Episode]:
    """Yield the episode of each entry: itself, a stored one, or the successor of stored ones."""
    ids = [episode.id for episode, _ in entries]
    taken_ids = find_taken_ids(project, ids)
    outdated_rows = project.episodes.filter(IS_OUTDATED, key__in=taken_ids)
    outdated = {old.episode.id: old for old in load_versions(outdated_rows)}
    outdated |= _match_samples(project, [e for e, _ in entries if e.id not in taken_ids])
    sessions = _load_sessions(project, [episode for episode, is_window in entries if is_window])
    for episode, is_window in entries:
        others = sessions[episode.conversation] if is_window else []
        if old := outdated.get(episode.id):
            yield _replace_outdated(episode, old, taken_ids)
        elif others := [other for other in others if are_compatible(episode.model, other.model)]:
            yield _join_stored_windows(project, episode, others)
        else:
            yield episode


def _replace_outdated(episode: Episode, old: StoredVersion, taken_ids: set[str]) -> Episode:
    if not old.is_current or has_same_content(episode, old.episode):
        return adopt_version(episode, old.episode)
    # One more step may be a misreading. More show that the file is an earlier export.
    if len(old.episode.steps) > len(episode.steps) + 1 and is_continuation(old.episode, episode):
        return episode
    return create_version(episode, [old.episode], taken_ids)


def _match_samples(project: Project, episodes: list[Episode]) -> dict[str, StoredVersion]:
    """Return by id the outdated versions of evaluation samples whose id is a hash of the steps."""
    samples: dict[tuple[str | None, int | None, str | None], Episode] = {
        (episode.task_id, episode.trial, episode.started_at): episode
        for episode in episodes
        if episode.task_id and not episode.conversation and is_derived_id(episode.id)
    }
    times = Q(started_at__in=[time for _, _, time in samples if time]) | Q(started_at=None)
    rows = project.episodes.filter(IS_OUTDATED, times, task_id__in={key[0] for key in samples})
    return {
        episode.id: old
        for old in load_versions(rows)
        if (
            episode := samples.get((old.episode.task_id, old.episode.trial, old.episode.started_at))
        )
        and (episode.started_at or _is_other_reading(episode, old.episode))
    }


def _is_other_reading(episode: Episode, stored: Episode) -> bool:
    """Return whether two samples without a start time differ only as two readings of one do.

    Identical steps under another id are from another evaluation.
    """
    first, second = (
        (sample.model, sample.metadata, [s for s in sample.steps if isinstance(s, Message)])
        for sample in (episode, stored)
    )
    return first == second and is_derived_id(stored.id) and episode.steps != stored.steps


def _load_sessions(project: Project, episodes: list[Episode]) -> dict[str | None, list[Episode]]:
    """Return by conversation key the latest current episodes of the sessions of `episodes`."""
    rows = project.episodes.filter(conversation__in=set(map(hash_conversation, episodes)))
    ids = defaultdict(list)
    for conversation, pk in rows.filter(superseded_by=None).values_list("conversation", "pk"):
        ids[conversation].append(pk)
    latest_ids = [*sorted(group)[-MAX_OPEN_WINDOWS:] for group in ids.values()]
    sessions = defaultdict(list)
    for old in load_versions(project.episodes.filter(pk__in=latest_ids)):
        if "trace_ids" not in old.episode.metadata:
            sessions[old.episode.conversation].append(old.episode)
    return sessions


def _join_stored_windows(project: Project, episode: Episode, others: list[Episode]) -> Episode:
    for other in others:
        if episode.id == other.id and has_same_content(episode, other):
            return episode
        is_absorbed = episode.id in other.supersedes and len(episode.steps) <= len(other.steps)
        if is_absorbed or contains_window(other, episode):
            return adopt_version(episode, other)
    inner = [o for o in others if o.id in episode.supersedes or contains_window(episode, o)]
    # A form that begins another is matched when the import is published.
    overlapping = [
        other
        for other in others
        if other not in inner
        and not (is_continuation(episode, other) or is_continuation(other, episode))
    ]
    unabsorbed = list(overlapping)
    joined = absorb_windows(episode, unabsorbed)
    inner += [other for other in overlapping if other not in unabsorbed]
    if not inner:
        return episode
    return check_limits(create_version(joined, inner, find_taken_ids(project, [joined.id])))
