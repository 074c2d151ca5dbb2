"""What formats yield, and its conversion to episodes without reference to stored ones."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.readers import limits
from evaluation.readers.assembly.conversations import Conversation
from evaluation.readers.assembly.episodes import build_episode, is_empty_episode
from evaluation.readers.assembly.linking import Part, link_parts, merge_parts
from evaluation.readers.records import READ_ERRORS, describe_error
from evaluation.readers.scores import clear_graded_outcomes

NO_CONVERSATION_MESSAGE = "The file holds no conversation: no messages or tool calls were recorded."


class ParsedEpisode(NamedTuple):
    """An episode whose steps depend on the dialects, so that another READER_VERSION may differ."""

    episode: Episode
    is_window: bool = False  # it is from a session's requests, which may omit older history


# A bare Episode is exact. A Conversation may be completed by spans from other sources.
Entry = Episode | ParsedEpisode | Conversation


def assemble_entries(entries: Iterable[Entry]) -> Iterator[Episode]:
    """Yield the episodes of `entries`. Those of traces come last, when all spans are known."""
    conversations, is_empty = [], True
    for entry in entries:
        if isinstance(entry, Conversation):
            conversations.append(entry)
        else:
            is_empty = False
            yield entry.episode if isinstance(entry, ParsedEpisode) else entry
    # Each file of a zip file names a run.
    groups = link_parts([Part(part, source=part.run) for part in conversations])
    episodes = (build_episode(merge_parts(group)) for group in groups)
    for episode in clear_graded_outcomes(
        episode for episode in episodes if not is_empty_episode(episode)
    ):
        is_empty = False
        yield check_limits(episode)
    if is_empty:
        raise InputError(NO_CONVERSATION_MESSAGE)


def set_default_run(entry: Entry, run: str | None) -> Entry:
    target = entry.episode if isinstance(entry, ParsedEpisode) else entry
    target.run = target.run or run
    return entry


def check_limits(episode: Episode) -> Episode:
    """Return `episode`, or raise an InputError that names it."""
    try:
        limits.check_episode(episode)
    except READ_ERRORS as error:
        raise InputError(f"Episode {episode.id[:100]}: {describe_error(error)}") from error
    return episode
