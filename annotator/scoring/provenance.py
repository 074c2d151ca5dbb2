"""Record the episodes that tuned a judge's version, and those behind each guideline and example."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from annotator.core.cache import invalidate_cache
from annotator.episodes.models import Episode
from annotator.scoring.models import EvaluatorVersion, TuningEpisode
from annotator.scoring.versions import list_versions
from evaluation.evaluators.judge.presets import DEFAULT_PROMPT


def compute_text_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def list_guidance_texts(spec: Mapping[str, Any]) -> list[str]:
    """Return the guidelines and the examples' excerpts of a stored spec."""
    return [*spec.get("guidelines", []), *(entry["excerpt"] for entry in spec.get("examples", []))]


def record_tuning(
    version: EvaluatorVersion, episode_ids: Iterable[int], sources: Mapping[str, Iterable[int]]
) -> None:
    """Add `episode_ids` to those that tuned `version`. Call it in a transaction.

    `sources` has the ids of the episodes behind a guideline or an excerpt, by its text.
    """
    digests: dict[int, set[str]] = {pk: set() for pk in episode_ids}
    for pk, stored in version.tuning_episodes.values_list("episode", "text_digests"):
        digests.setdefault(pk, set()).update(stored)
    for text, source_ids in sources.items():
        for pk in source_ids:
            digests.setdefault(pk, set()).add(compute_text_digest(text))
    version.tuning_episodes.all().delete()
    TuningEpisode.objects.bulk_create(
        TuningEpisode(version=version, episode_id=pk, text_digests=sorted(digests[pk]))
        for pk in Episode.objects.only("pk").in_bulk(digests)
    )
    invalidate_cache(version, is_append=True, is_tuned=True)


def load_sources(version: EvaluatorVersion) -> dict[str, list[int]]:
    """Return the ids of the episodes behind each guideline and excerpt of `version`."""
    rows = list(version.tuning_episodes.order_by("episode").values_list("episode", "text_digests"))
    return {
        text: [pk for pk, digests in rows if digest in digests]
        for text in list_guidance_texts(version.spec)
        for digest in [compute_text_digest(text)]
    }


def inherit_tuning(version: EvaluatorVersion, base: EvaluatorVersion | None) -> None:
    """Copy to the new `version` the tuning of `base`, and of any version that it derives from.

    A spec from a file doesn't name its origin, so that is inferred from its texts. A reworded
    guideline or excerpt keeps its sources. A spec that existed untuned inherits nothing.
    """
    others = [other for other in list_versions(version.evaluator.project_id) if other != version]
    untuned = [other for other in others if not other.is_tuned]
    if any(other.typed_spec == version.typed_spec for other in untuned):
        return
    texts = list_guidance_texts(version.spec)
    untuned_texts = {DEFAULT_PROMPT, *(text for other in untuned for text in _list_texts(other))}
    for other in (other for other in others if other.is_tuned):
        sources = load_sources(other)
        matches = {text: _find_original(text, sources) for text in texts}
        inherited = {text: sources[original] for text, original in matches.items() if original}
        if other == base or any(inherited.values()) or _is_derived(version, other, untuned_texts):
            record_tuning(
                version, other.tuning_episodes.values_list("episode", flat=True), inherited
            )


def _list_texts(version: EvaluatorVersion) -> list[str]:
    return [version.spec.get("prompt") or DEFAULT_PROMPT, *list_guidance_texts(version.spec)]


def _is_derived(
    version: EvaluatorVersion, tuned: EvaluatorVersion, untuned_texts: set[str]
) -> bool:
    """Return whether `version` has the spec of `tuned`, or a text that is nearest to one of its."""
    if replace(version.typed_spec, name=tuned.typed_spec.name) == tuned.typed_spec:
        return True
    tuned_texts = set(_list_texts(tuned)) - untuned_texts
    return bool(tuned_texts) and any(
        _find_original(text, tuned_texts | untuned_texts) in tuned_texts
        for text in _list_texts(version)
    )


def _find_original(text: str, originals: Iterable[str]) -> str | None:
    """Return the one of `originals` that shares most words with `text`, if it shares 60%."""
    by_words = {tuple(original.split()): original for original in originals}
    matches = get_close_matches(tuple(text.split()), list(by_words), n=1)
    return by_words[tuple(matches[0])] if matches else None
