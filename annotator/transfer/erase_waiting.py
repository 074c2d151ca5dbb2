"""Find received traces that are not episodes yet.

Functions take a model registry, so that they also work on a backup.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.apps.registry import Apps

from annotator.core.database import filter_after, read_batches
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import SpanBatch
from annotator.episodes.span_batches import hash_key
from annotator.projects.models import Project
from annotator.transfer.erase_backups import get_fragment_rows
from annotator.transfer.mentions import Mention, Phrases, scan_spans
from evaluation.readers.json_values import as_list
from evaluation.readers.spans import unpack_spans

type ConversationKey = str | tuple[str, str]  # a trace id, or a run's name and a session id


@dataclass
class WaitingTrace:
    run_name: str = ""
    keys: set[ConversationKey] = field(default_factory=set)
    mentions: dict[str, Mention] = field(default_factory=dict)


def scan_waiting_traces(
    registry: Apps, project_pk: int | None, phrases: Phrases
) -> dict[str, WaitingTrace]:
    """Return each waiting trace of the project by its id, with its mentions of `phrases`."""
    traces: dict[str, WaitingTrace] = defaultdict(WaitingTrace)
    rows = get_fragment_rows(registry, project_pk)
    for batch in read_batches(rows, "trace_id", "run_name", "content") if rows is not None else ():
        for trace_id, run_name, content in batch:
            trace, spans = traces[trace_id], unpack_spans(bytes(content))
            trace.run_name = trace.run_name or run_name
            trace.keys |= {trace_id, *((run_name, span.session) for span in spans if span.session)}
            trace.mentions = scan_spans(spans, phrases) | trace.mentions
    return dict(traces)


def load_conversation_keys(episode_ids: Iterable[int]) -> set[ConversationKey]:
    """Return the keys by which a waiting trace belongs to one of the episodes `episode_ids`."""
    keys: set[ConversationKey] = set()
    for row, episode in load_episodes(episode_ids):
        if episode.conversation:
            trace_ids = map(str, as_list(episode.metadata.get("trace_ids")))
            keys |= {episode.conversation, (row.run.name, episode.conversation), *trace_ids}
    return keys


def find_later_versions(
    project: Project, episode_ids: Iterable[int], trace_ids: Iterable[str], last_episode: int
) -> list[int]:
    """Return the episodes above `last_episode` with the content of `episode_ids` or `trace_ids`.

    The receiver goes on assembling traces while a user reviews the list of an erasure.
    """
    later = filter_after(project.episodes.all(), last_episode)
    trace_keys = set(map(hash_key, trace_ids))
    owners = SpanBatch.objects.filter(episode__in=later).values_list("episode", "trace_key")
    ids = {pk for pk, trace_key in owners if trace_key in trace_keys}
    links = list(
        project.episodes.filter(superseded_by__in=later).values_list("pk", "superseded_by")
    )
    ids.update(episode_ids)
    while linked := {pk for link in links if ids.intersection(link) for pk in link} - ids:
        ids |= linked
    return sorted(pk for pk in ids if pk > last_episode)
