"""Resolve a combination's members, and load one verdict per member and episode."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotator.episodes.models import Episode
from annotator.scoring.models import Evaluator, EvaluatorVersion, Verdict
from annotator.scoring.versions import get_versions_by_name
from evaluation import verdict as core
from evaluation.evaluators.specs import list_kinds
from evaluation.stats.codes import CODES
from evaluation.stats.repeats import majority

Members = dict[str, EvaluatorVersion]  # by the names in the combination's spec


class Combination(NamedTuple):
    version: EvaluatorVersion
    members: Members


def resolve_members(version: EvaluatorVersion, by_name: Mapping[str, EvaluatorVersion]) -> Members:
    return {name: by_name[name] for name in version.members}


def list_hybrids(project_id: int) -> list[Combination]:
    return _list_combinations(project_id, list_kinds(lambda spec: spec.is_derived))


def find_dependents(version_ids: Collection[int]) -> list[Combination]:
    """Return the combinations that a change to the verdicts of `version_ids` affects.

    Those are the hybrids and cascades that read them, directly or not, and any cascade among them.
    """
    kinds = list_kinds(lambda spec: spec.is_derived or spec.has_routes)
    evaluators = Evaluator.objects.filter(
        kind__in=kinds, project__evaluators__versions__in=version_ids
    )
    changed_ids, dependents = set(version_ids), []
    for project_id in evaluators.values_list("project", flat=True).distinct():
        for combination in _list_combinations(project_id, kinds):
            version, members = combination
            is_changed_cascade = version.typed_spec.has_routes and version.pk in changed_ids
            if is_changed_cascade or any(member.pk in changed_ids for member in members.values()):
                changed_ids.add(version.pk)
                dependents.append(combination)
    return dependents


def _list_combinations(project_id: int, kinds: list[str]) -> list[Combination]:
    """Return every version of `kinds`, oldest first, which puts each after its members."""
    by_name = get_versions_by_name(project_id)
    versions = {
        version.pk: version for version in by_name.values() if version.evaluator.kind in kinds
    }
    return [
        Combination(version, resolve_members(version, by_name))
        for _, version in sorted(versions.items())
    ]


def filter_rated_by_all(members: Members, episodes: QuerySet[Episode]) -> QuerySet[Episode]:
    return episodes.filter(*map(_has_verdict, members.values()))


def find_underived_episodes(combination: Combination, episodes: QuerySet[Episode]) -> list[int]:
    ready = filter_rated_by_all(combination.members, episodes)
    return list(ready.exclude(_has_verdict(combination.version)).values_list("pk", flat=True))


def load_member_verdicts(
    members: Members, ids: Sequence[int]
) -> dict[int, dict[str, core.Verdict]]:
    """Return the members' verdicts by episode id, for episodes that every member has rated.

    Including early failures alone would bias the combination's rates.
    """
    repeats: dict[tuple[int, int], list[Verdict]] = defaultdict(list)
    for row in Verdict.objects.filter(version__in=members.values(), episode__in=ids):
        repeats[row.episode_id, row.version_id].append(row)
    return {
        pk: {
            name: _get_majority_verdict(repeats[pk, member.pk]) for name, member in members.items()
        }
        for pk in ids
        if all((pk, member.pk) in repeats for member in members.values())
    }


def describe_missing_verdicts(versions: list[EvaluatorVersion], ids: list[int]) -> Iterator[str]:
    """Yield a message per hybrid member with missing verdicts. A hybrid never starts a member."""
    for version in (version for version in versions if version.evaluator.spec_class.is_derived):
        by_name = get_versions_by_name(version.evaluator.project_id)
        for name, member in resolve_members(version, by_name).items():
            if unrated := set(ids) - set(member.verdicts.values_list("episode", flat=True)):
                hint = f" Start it with: dissensus evaluate {name}" * member.evaluator.costs_money
                yield f"{version.pinned_name} waits for {name} on {len(unrated):,} episodes.{hint}"


def _get_majority_verdict(repeats: list[Verdict]) -> core.Verdict:
    if len(repeats) == 1:
        return repeats[0].decoded
    counts = np.bincount([row.code for row in repeats], minlength=len(CODES) + 1)
    [code] = majority(counts[np.newaxis])
    agreeing = sorted((row for row in repeats if row.code == code), key=lambda row: row.repeat)
    tie = core.Verdict(core.Outcome.UNSURE, reason="Its repeats disagree.")
    return agreeing[0].decoded if agreeing else tie


def _has_verdict(version: EvaluatorVersion) -> Exists:
    return Exists(version.verdicts.filter(episode=OuterRef("pk")))
