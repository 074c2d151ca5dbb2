"""Store and remove verdicts. Everything that changes them goes through here.

A combination's verdicts change in the same transaction as its members', so they are never stale:
a hybrid's are derived again, and a cascade's are withdrawn until `rerouting` replaces them.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from annotator.core.cache import invalidate_cache
from annotator.core.database import insert_rows, replace_nul
from annotator.scoring.members import Combination, find_dependents, load_member_verdicts
from annotator.scoring.models import MAX_FINDING_LENGTH, EvaluatorVersion, OutdatedVerdict, Verdict
from evaluation import verdict as core
from evaluation.stats.codes import CODES

BATCH_SIZE = 500


class NewVerdict(NamedTuple):
    version_id: int
    episode_id: int
    verdict: core.Verdict
    repeat: int = 0


@transaction.atomic
def store_verdicts(verdicts: Sequence[NewVerdict]) -> None:
    """Insert `verdicts` idempotently: the first for an episode, version and repeat is kept."""
    dependents = _invalidate_with_dependents(
        {verdict.version_id for verdict in verdicts}, is_append=True
    )
    _insert_verdicts(verdicts)
    _update_combinations(dependents, {verdict.episode_id for verdict in verdicts})


@transaction.atomic
def remove_verdicts(verdicts: QuerySet[Verdict]) -> None:
    dependents = _invalidate_with_dependents(
        set(verdicts.values_list("version", flat=True).distinct())
    )
    episodes = set(verdicts.values_list("episode", flat=True)) if dependents else set()
    verdicts.delete()
    _update_combinations(dependents, episodes)


@transaction.atomic
def derive_hybrids(hybrids: list[Combination], episodes: Collection[int]) -> None:
    """Derive the verdicts of `hybrids` that were added after their members' verdicts."""
    _invalidate_versions(hybrid.version.pk for hybrid in hybrids)
    _update_combinations(hybrids, episodes)


def _update_combinations(combinations: list[Combination], episodes: Collection[int]) -> None:
    for combination in combinations:
        is_cascade = combination.version.typed_spec.has_routes
        for batch in batched(episodes, BATCH_SIZE):
            (_withdraw_outdated if is_cascade else _derive_hybrid)(combination, batch)


def _derive_hybrid(combination: Combination, episodes: Sequence[int]) -> None:
    version, members = combination
    _delete_derived(version, version.verdicts.filter(episode__in=episodes))
    items = load_member_verdicts(members, episodes).items()
    combine_verdicts = version.typed_spec.combine_verdicts
    _insert_verdicts(
        [NewVerdict(version.pk, pk, combine_verdicts(verdicts)) for pk, verdicts in items]
    )


def _withdraw_outdated(cascade: Combination, episodes: Sequence[int]) -> None:
    """Move the verdicts that were routed by other first-stage outcomes to OutdatedVerdict."""
    version, first_stage = cascade
    rows = list(version.verdicts.filter(episode__in=episodes))
    current_verdicts = load_member_verdicts(first_stage, list({row.episode_id for row in rows}))
    current_outcomes = {
        episode_id: {name: verdict.outcome for name, verdict in verdicts.items()}
        for episode_id, verdicts in current_verdicts.items()
    }
    outdated_rows = [
        row
        for row in rows
        if row.decoded.details.get("members") != current_outcomes.get(row.episode_id)
    ]
    OutdatedVerdict.objects.bulk_create(
        OutdatedVerdict(
            version=version, episode_id=row.episode_id, repeat=row.repeat, content=row.content
        )
        for row in outdated_rows
    )
    _delete_derived(version, version.verdicts.filter(pk__in=[row.pk for row in outdated_rows]))
    if version.outdated_verdicts.filter(episode__in=episodes, is_pending=True).exists():
        version.evaluator.project.request_scoring()


def _delete_derived(version: EvaluatorVersion, verdicts: QuerySet[Verdict]) -> None:
    """Delete `verdicts`. If there were any, cached columns of `version` can't be extended."""
    if verdicts.delete()[0]:
        invalidate_cache(version)


def _insert_verdicts(verdicts: Sequence[NewVerdict]) -> None:
    rows = [
        {
            "version_id": version_id,
            "episode_id": episode_id,
            "repeat": repeat,
            "code": CODES[verdict.outcome],
            "finding": replace_nul(verdict.finding[:MAX_FINDING_LENGTH]),
            "cost_usd": verdict.usage.cost_usd if verdict.usage else None,
            "content": msgspec.json.encode(verdict),
        }
        for version_id, episode_id, verdict, repeat in verdicts
    ]
    insert_rows(Verdict, rows, ignore_conflicts=True)


def _invalidate_with_dependents(
    version_ids: set[int], *, is_append: bool = False
) -> list[Combination]:
    dependents = find_dependents(version_ids)
    _invalidate_versions(
        version_ids | {dependent.version.pk for dependent in dependents}, is_append=is_append
    )
    return dependents


def _invalidate_versions(version_ids: Iterable[int], *, is_append: bool = False) -> None:
    # One at a time and in order, so that two writers on PostgreSQL can't deadlock.
    for version_id in sorted(version_ids):
        invalidate_cache(EvaluatorVersion(pk=version_id), is_append=is_append)
