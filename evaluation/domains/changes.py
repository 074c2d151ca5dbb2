"""Compute the effect of a pack change on verdicts."""

from collections.abc import Iterator, Sequence
from time import monotonic
from typing import NamedTuple

from evaluation.domains.pack import Domain, decode_domain
from evaluation.evaluators.registry import score
from evaluation.packing import PackedEpisode
from evaluation.verdict import Outcome, Verdict

_ALL_KINDS = ["boundary", "write-diff", "contract", "schema"]
# Any key that isn't listed may affect them all.
_KINDS_BY_KEY = {
    "aliases": [],
    "facts": [],
    "comparison": ["write-diff"],
    **{key: ["contract"] for key in ("clock", "ledger", "let", "rules", "states")},
}


def get_affected_kinds(before: Domain | None, after: Domain | None) -> list[str]:
    """Return the built-in evaluator kinds whose verdicts may differ between two packs."""
    affected = {*_KINDS_BY_KEY.get(key, _ALL_KINDS) for key in _get_changed_keys(before, after)}
    return [kind for kind in _ALL_KINDS if kind in affected]


def affects_write_counts(before: Domain | None, after: Domain | None) -> bool:
    keys = {"writing_tools", "failure_pattern", "results"}
    return not keys.isdisjoint(_get_changed_keys(before, after))


def _get_changed_keys(before: Domain | None, after: Domain | None) -> list[str]:
    keys = Domain.__struct_fields__
    return [key for key in keys if getattr(before, key, ...) != getattr(after, key, ...)]


class PreviewInput(NamedTuple):
    episode: PackedEpisode
    before: str | None  # packs, as JSON
    after: str
    stored_outcomes: dict[str, Outcome]  # by evaluator kind, under the `before` pack


class VerdictChange(NamedTuple):
    kind: str
    before: Outcome
    after: Verdict


def preview_change(
    inputs: Sequence[PreviewInput], timeout_seconds: float
) -> list[list[VerdictChange]]:
    """Return each episode's changed verdicts, omitting episodes left after `timeout_seconds`."""
    deadline = monotonic() + timeout_seconds
    changes = []
    for item in inputs:
        before = decode_domain(item.before) if item.before else None
        changes.append(list(_find_verdict_changes(item, before, decode_domain(item.after))))
        if monotonic() > deadline:
            break
    return changes


def _find_verdict_changes(
    item: PreviewInput, before: Domain | None, after: Domain
) -> Iterator[VerdictChange]:
    episode = item.episode.unpack_episode()
    for kind in get_affected_kinds(before, after):
        old_outcome = item.stored_outcomes.get(kind) or score(kind, episode, before).outcome
        if (verdict := score(kind, episode, after)).outcome is not old_outcome:
            yield VerdictChange(kind, old_outcome, verdict)
