"""Resolve a filter to the list of episodes that an erasure would delete."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from django.apps import apps
from django.apps.registry import Apps

from annotator.core.formatting import format_quantity
from annotator.core.snapshots import list_backups
from annotator.episodes.summary import compute_digest
from annotator.labeling.models import Assignment
from annotator.projects.models import Project
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import (
    Expression,
    FilterError,
    Group,
    Term,
    list_terms,
    parse_expression,
    requires_term,
)
from annotator.raters.table import RaterTable
from annotator.raters.tokens import tokenize_filter
from annotator.transfer.erase_backups import (
    WAITING,
    EpisodeIdentity,
    UnreadableBackupError,
    find_project_pk,
    get_rows,
    load_identities,
    open_backup,
    resolve_field_name,
)
from annotator.transfer.erase_waiting import (
    ConversationKey,
    WaitingTrace,
    load_conversation_keys,
    scan_waiting_traces,
)
from annotator.transfer.mentions import (
    Mention,
    Mentions,
    Phrases,
    merge_mentions,
    scan_annotations,
    scan_transcripts,
)
from annotator.transfer.phrases import Phrase, extract_texts
from evaluation.errors import InputError
from evaluation.stats.codes import Mask

BATCH_SIZE = 2000
LIST_CHANGED = "What the filter selects has changed, so nothing was erased. Review the list again."


class ListedEpisode(NamedTuple):
    identity: EpisodeIdentity
    pk: int | None  # None: it is waiting, or is erased from backups only
    run: str
    first_message: str
    mentions: list[Mention]
    is_earlier_form: bool
    is_waiting: bool = False  # a received trace in the database, which is not an episode yet

    @property
    def is_backup_only(self) -> bool:
        return self.pk is None and not self.is_waiting


@dataclass(frozen=True)
class ErasurePlan:
    episodes: list[ListedEpisode]
    ids: list[int]  # of the live episodes, in deletion order
    label_count: int
    phrases: Phrases
    backup_names: list[str]  # of the backups that hold any of the episodes
    warnings: list[str]
    last_episode: int  # the newest that existed when the list was made

    @property
    def fingerprint(self) -> str:
        """A digest of the list, with which a confirmation proves what it confirms."""
        listed = [(episode.identity, episode.pk) for episode in self.episodes]
        return compute_digest(repr((listed, self.label_count)).encode())

    def has_phrase(self, text: str) -> bool:
        phrases = self.phrases.values()
        return any(phrase.find_excerpt(part) for part in extract_texts(text) for phrase in phrases)

    def __str__(self) -> str:
        summary = format_quantity(len(self.ids), "episode")
        if form_count := sum(bool(row.pk and row.is_earlier_form) for row in self.episodes):
            summary += f" ({format_quantity(form_count, 'earlier form')})"
        summary += f" and {format_quantity(self.label_count, 'label')}"
        if waiting_count := sum(row.is_waiting for row in self.episodes):
            summary += f", plus {format_quantity(waiting_count, 'waiting trace')}"
        if backup_only_count := sum(row.is_backup_only for row in self.episodes):
            summary += f", plus {format_quantity(backup_only_count, 'episode')} in backups only"
        return summary


def plan_erasure(project: Project, where: str) -> ErasurePlan:
    """List the episodes that match `where` and those they supersede, including in backups."""
    expression = _parse_erasure_filter(where)
    phrases = _compile_phrases(expression)
    # Read first, so that a trace that is assembled meanwhile is seen in one form at least.
    last_episode = project.find_last_episode_id()
    waiting = scan_waiting_traces(apps, project.pk, phrases)
    identities = load_identities(apps, project.pk)
    mentions = merge_mentions(
        scan_transcripts(apps, identities, phrases), scan_annotations(apps, project.pk, phrases)
    )

    def match_phrase(table: RaterTable, text: str) -> Mask:
        return np.isin(table.ids, [pk for pk in mentions if text in mentions[pk]])

    selection = select_episodes(project, where, with_superseded=True, match_phrase=match_phrase)
    successors = _load_successors(apps, project.pk)
    selected = {*selection.ids.tolist(), *_select_after_cutoff(project, expression, mentions)}
    episodes = _list_episodes(apps, selected, successors, mentions)
    # Superseded episodes are deleted first, since only their successors lead to them.
    ids = [episode.pk for episode in episodes if episode.pk]
    ids.sort(key=lambda pk: -_count_successors(successors, pk))

    get_keys = cache(lambda: load_conversation_keys(ids))
    episodes += _list_waiting_traces(waiting, expression, get_keys)
    listed = {episode.identity: episode for episode in episodes}
    live_identities = set(identities.values())
    backup_names, warnings = [], []
    for path in list_backups():
        try:
            with open_backup(path) as registry:
                copies = _list_backup_episodes(
                    registry, project.name, expression, phrases, live_identities, listed
                )
                project_pk = find_project_pk(registry, project.name)
                waiting = scan_waiting_traces(registry, project_pk, phrases)
        except UnreadableBackupError as error:
            warnings.append(str(error))
            continue
        copies += _list_waiting_traces(waiting, expression, get_keys)
        backup_names += [path.name] if copies else []
        for copy in copies:
            listed.setdefault(copy.identity, copy._replace(pk=None, is_waiting=False))
    return ErasurePlan(
        list(listed.values()),
        ids,
        _count_labels(ids),
        phrases,
        backup_names,
        warnings,
        last_episode,
    )


def _parse_erasure_filter(where: str) -> Expression:
    """Parse `where`, rejecting each form that could select more than its author meant."""
    expression = parse_expression(where, merge_words=True)
    terms = list_terms(expression)
    if not terms or any(not value.strip() for t in terms if t.key is None for value in t.values):
        raise FilterError("An empty filter would erase every episode. Say which to erase.")
    if not requires_term(expression, _is_restrictive):
        raise FilterError(
            f"The filter {where} would erase every episode that it doesn't exclude."
            " Add a phrase or a term that selects the episodes, such as run:NAME."
        )
    for term in terms:
        if term.is_unquoted_text and len(term.values) > 1:
            raise FilterError(
                f"The comma in {','.join(term.values)} is ambiguous. Put one phrase in quotation"
                " marks, or write OR between several."
            )
    for first, second in pairwise(tokenize_filter(where, merge_words=True)):
        if _is_phrase(first.value) and _is_phrase(second.value):
            raise FilterError(
                f"{where[first.start : second.end]} is ambiguous. Put one phrase in one pair of"
                " quotation marks, or write AND or OR between two phrases."
            )
    return expression


def _is_phrase(value: Term | str) -> bool:
    return isinstance(value, Term) and value.key is None and not value.negated


def _is_restrictive(term: Term) -> bool:
    return _is_phrase(term) or term.key not in (None, "labels")


def _compile_phrases(expression: Expression) -> Phrases:
    text_terms = [term for term in list_terms(expression) if term.key is None]
    try:
        return {text: Phrase(text) for term in text_terms for text in term.values}
    except InputError as error:
        raise FilterError(str(error)) from error


def _list_backup_episodes(
    registry: Apps,
    project_name: str,
    expression: Expression,
    phrases: Phrases,
    live_identities: Collection[EpisodeIdentity],
    listed_identities: Collection[EpisodeIdentity],
) -> list[ListedEpisode]:
    """Return the open backup's copies of listed episodes, and its own matches of the phrases."""
    if (project_pk := find_project_pk(registry, project_name)) is None:
        return []
    identities = load_identities(registry, project_pk)
    annotations = scan_annotations(registry, project_pk, phrases)
    # The other transcripts were scanned in the live database.
    ids = [pk for pk in identities if identities[pk] not in live_identities or pk in annotations]
    mentions = merge_mentions(scan_transcripts(registry, ids, phrases), annotations)
    selected = {
        pk
        for pk in mentions
        if _matches_values(expression, {None: mentions[pk], "episode": [identities[pk].key]})
    }
    selected |= {pk for pk in identities if identities[pk] in listed_identities}
    return _list_episodes(registry, selected, _load_successors(registry, project_pk), mentions)


def _select_after_cutoff(project: Project, expression: Expression, mentions: Mentions) -> list[int]:
    """Return the matches that arrived while a command waited, by the terms that need no verdict."""
    if project.episode_cutoff is None:
        return []
    rows = project.episodes.filter(pk__gt=project.episode_cutoff)
    return [
        pk
        for pk, key, run_name in rows.values_list("pk", "key", "run__name")
        if _matches_values(
            expression, {None: mentions.get(pk, {}), "episode": [key], "run": [run_name]}
        )
    ]


def _list_waiting_traces(
    traces: Mapping[str, WaitingTrace],
    expression: Expression,
    get_listed_keys: Callable[[], set[ConversationKey]],
) -> list[ListedEpisode]:
    """Return the `traces` that match `expression`, or that continue a listed episode."""
    return [
        ListedEpisode(
            EpisodeIdentity(trace_id, WAITING),
            None,
            trace.run_name,
            "",
            list(trace.mentions.values()),
            is_earlier_form=False,
            is_waiting=True,
        )
        for trace_id, trace in sorted(traces.items())
        if _matches_values(
            expression, {None: trace.mentions, "episode": [trace_id], "run": [trace.run_name]}
        )
        or not trace.keys.isdisjoint(get_listed_keys())
    ]


def _matches_values(expression: Expression, values: Mapping[str | None, Collection[str]]) -> bool:
    """Evaluate terms by `values`, whose key None has the phrases found. Other terms are false."""
    if isinstance(expression, Group):
        quantifier = any if expression.is_or else all
        return quantifier(_matches_values(operand, values) for operand in expression.operands)
    if expression.key not in values:
        return False
    return any(value in values[expression.key] for value in expression.values) != expression.negated


def _list_episodes(
    registry: Apps, selected: set[int], successors: Mapping[int, int], mentions: Mentions
) -> list[ListedEpisode]:
    superseded_ids = _find_superseded_ids(successors, selected)
    rows = get_rows(registry, "episodes.Episode").order_by("pk")
    preview_field = resolve_field_name(rows, "first_message_preview")
    columns = rows.values_list("pk", "key", "digest", "run__name", preview_field)
    return [
        ListedEpisode(
            EpisodeIdentity(key, digest),
            pk,
            run_name,
            first_message,
            list(mentions.get(pk, {}).values()),
            pk in superseded_ids,
        )
        for batch in batched(sorted(selected | superseded_ids), BATCH_SIZE)
        for pk, key, digest, run_name, first_message in columns.filter(pk__in=batch)
    ]


def _load_successors(registry: Apps, project_pk: int) -> dict[int, int]:
    episodes = registry.get_model("episodes.Episode")._base_manager
    superseded = episodes.filter(project=project_pk, superseded_by__isnull=False)
    return dict(superseded.values_list("pk", "superseded_by"))


def _find_superseded_ids(successors: Mapping[int, int], ids: set[int]) -> set[int]:
    superseded_ids: set[int] = set()
    while ids := {pk for pk, successor in successors.items() if successor in ids} - superseded_ids:
        superseded_ids |= ids
    return superseded_ids


def _count_successors(successors: Mapping[int, int], pk: int) -> int:
    count = 0
    while pk := successors.get(pk, 0):
        count += 1
    return count


def _count_labels(ids: list[int]) -> int:
    labelled = Assignment.objects.filter(latest__isnull=False)
    return sum(
        labelled.filter(item__episode__in=batch).count() for batch in batched(ids, BATCH_SIZE)
    )
