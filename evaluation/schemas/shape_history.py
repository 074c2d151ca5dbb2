"""Track the shapes of a tool's results, and test whether a change is more than chance."""

from math import comb
from typing import NamedTuple

from msgspec import Struct

from evaluation.schemas.shape import ROOT, Shape, is_fields_path

MIN_STABLE_COUNT = 5  # episodes of one shape before a new type or name is drift at once
MIN_ODDS = 10_000  # against an optional field's absences all coming last by chance
MAX_PATHS = 1000
MAX_TRAITS = 200


class Occurrence(NamedTuple):
    episode: str
    step: int
    started_at: str | None


class Trait(Struct, array_like=True):
    """A field or type that was always present or always absent, until a possible recent change."""

    is_present: bool
    stable_since: int  # the path's `result_count` when the trait last became stable
    changed_at: int = 0
    first_change: Occurrence | None = None
    is_optional: bool = False  # it changed and then reverted


class Change(NamedTuple):
    first: Occurrence
    text: str


class PathHistory(Struct, array_like=True):
    result_count: int = 0  # trials of one task that give one shape count once
    episode_count: int = 0
    last_episode: str = ""
    traits: dict[str, Trait] = {}


def record_shape(
    histories: dict[str, PathHistory],
    shape: Shape,
    occurrence: Occurrence,
    *,
    is_new: bool,
    known_drift: bool,
) -> list[Change]:
    """Add `shape` to `histories`, and return the changes that it confirms as drift."""
    visited = {}
    for path, traits in shape.items():
        if path in histories or len(histories) < MAX_PATHS:
            visited[path] = histories.setdefault(path, PathHistory())
            _update_history(visited[path], traits, occurrence, is_new)
    is_abrupt = known_drift or any(
        _is_abrupt(path, history, occurrence) for path, history in visited.items()
    )
    changes = []
    for path, history in visited.items():
        for trait_name, trait in history.traits.items():
            if trait.first_change and (
                (is_abrupt and trait.first_change == occurrence) or _is_persistent(trait, history)
            ):
                changes.append(
                    Change(trait.first_change, _describe_change(path, trait_name, trait))
                )
                history.traits[trait_name] = Trait(not trait.is_present, trait.changed_at)
    return changes


def _update_history(
    history: PathHistory, traits: set[str], occurrence: Occurrence, is_new: bool
) -> None:
    for trait_name in sorted(traits - history.traits.keys())[: MAX_TRAITS - len(history.traits)]:
        history.traits[trait_name] = Trait(is_present=not history.episode_count, stable_since=0)
    for trait_name, trait in history.traits.items():
        is_unchanged = (trait_name in traits) == trait.is_present
        # A change that reverts before it is stable is noise, and was already reported once.
        just_changed = (
            trait.stable_since and history.result_count - trait.stable_since < MIN_STABLE_COUNT
        )
        if (trait.first_change and is_unchanged) or (just_changed and not is_unchanged):
            trait.first_change, trait.is_optional = None, True
        elif not (is_unchanged or trait.first_change or trait.is_optional):
            trait.first_change, trait.changed_at = occurrence, history.result_count
    history.result_count += is_new
    history.episode_count += history.last_episode != occurrence.episode
    history.last_episode = occurrence.episode


def _is_persistent(trait: Trait, history: PathHistory) -> bool:
    before, since = trait.changed_at - trait.stable_since, history.result_count - trait.changed_at
    # Where other fields come and go, this one is likelier to be optional too.
    odds = MIN_ODDS**2 if any(other.is_optional for other in history.traits.values()) else MIN_ODDS
    return before >= MIN_STABLE_COUNT and since > 1 and comb(before + since, since) >= odds


def _is_abrupt(path: str, history: PathHistory, occurrence: Occurrence) -> bool:
    """Return whether an unseen trait replaced another at a path that had never varied."""
    changed = [trait for trait in history.traits.values() if trait.first_change == occurrence]
    removed_count = sum(trait.is_present for trait in changed)
    if history.episode_count <= MIN_STABLE_COUNT or not 0 < removed_count < len(changed):
        return False
    if not is_fields_path(path):
        # A sentence in place of JSON is often just "nothing found".
        return not (path == ROOT and "text" in history.traits)
    # Deeper down, and where most fields go, it may be another kind of record.
    stable_count = sum(
        trait.is_present and not trait.is_optional for trait in history.traits.values()
    )
    return path in (f"{ROOT}.", f"{ROOT}[].") and removed_count <= stable_count / 2


def _describe_change(path: str, trait_name: str, trait: Trait) -> str:
    if is_fields_path(path):
        return f"{path}{trait_name} is {'gone' if trait.is_present else 'new'}"
    return f"{path} is {'no longer' if trait.is_present else 'now'} of type {trait_name}"
