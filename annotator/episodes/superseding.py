"""Detect when an imported conversation is a later version of a stored one, and supersedes it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import batched

import msgspec

from annotator.episodes.loading import load_packed
from annotator.episodes.models import Episode, Import, SpanBatch
from evaluation import episode as core
from evaluation.readers.episode_ids import is_digest
from evaluation.readers.json_values import as_list
from evaluation.readers.metadata import are_compatible, get_user_id, normalize_masking


def find_superseded(
    staged: Import, successor_keys: Mapping[str, str], *, has_named_run: bool
) -> dict[int, int]:
    """Map the id of each episode that publishing `staged` supersedes to its successor's id.

    `successor_keys` maps keys likewise, as the episodes' `supersedes` declare them. `has_named_run`
    is whether the user put a file that is all new into a run by name.
    """
    successors: dict[int, int] = {}
    for old, new in (
        *_resolve_keys(staged, successor_keys),
        *_find_longer_forms(staged, has_named_run),
    ):
        latest = new
        while latest in successors:
            latest = successors[latest]
        if old not in successors and latest != old:  # which would be a cycle
            successors[old] = new
    return successors


def _resolve_keys(staged: Import, successor_keys: Mapping[str, str]) -> list[tuple[int, int]]:
    rows = Episode.including_hidden.filter(project=staged.project_id)
    ids = {
        key: pk
        for keys in batched({*successor_keys, *successor_keys.values()}, 500)
        for key, pk, successor in rows.filter(key__in=keys).values_list(
            "key", "pk", "superseded_by"
        )
        if successor is None
    }
    return [(ids[old], ids[new]) for old, new in successor_keys.items() if {old, new} <= ids.keys()]


def _find_longer_forms(staged: Import, has_named_run: bool) -> list[tuple[int, int]]:
    rows = Episode.including_hidden.filter(project=staged.project_id)
    staged_rows = Episode.including_hidden.filter(origin=staged)
    groups: defaultdict[str, list[int]] = defaultdict(list)
    # With a subquery or an ordering, SQLite would scan all of the project's episodes.
    for hashes in batched({*staged_rows.values_list("conversation", flat=True)} - {""}, 500):
        related_rows = rows.filter(conversation__in=hashes)
        for conversation, pk, successor in related_rows.values_list(
            "conversation", "pk", "superseded_by"
        ):
            if successor is None:
                groups[conversation].append(pk)
    return [
        *_find_continuations(sorted(ids), has_named_run) for ids in groups.values() if len(ids) > 1
    ]


def _find_continuations(ids: list[int], has_named_run: bool) -> Iterator[tuple[int, int]]:
    """Yield (earlier id, later id) for each episode and the longest one that it continues.

    Many episodes can share a first message, so they are matched by hashes of their steps, and only
    the matches are compared in full.
    """
    prefixes: dict[int, list[int]] = {}
    # Of one user's identical episodes in a run, only the first counts: the rest are trials.
    ids_by_final_hash: dict[int, dict[Hashable, int]] = defaultdict(dict)
    run_ids: dict[int, int] = {}
    for batch in batched(ids, 100):
        run_ids.update(Episode.including_hidden.filter(pk__in=batch).values_list("pk", "run"))
        for pk, packed in sorted(load_packed(batch).items()):
            episode = packed.unpack_episode()
            steps = normalize_masking(episode).steps
            prefixes[pk] = list(_hash_prefixes(steps))
            results_hash = hash(tuple(step.result for step in steps if isinstance(step, core.Call)))
            user_id = get_user_id(episode.metadata)
            variant = (
                results_hash,
                user_id,
                run_ids[pk] if has_named_run or episode.task_id else None,
            )
            ids_by_final_hash[prefixes[pk][-1]].setdefault(variant, pk)

    @lru_cache(maxsize=4)
    def load_cached(pk: int) -> core.Episode:
        return load_packed([pk])[pk].unpack_episode()

    def is_same_conversation(pk: int, other_pk: int) -> bool:
        longer, earlier = load_cached(pk), load_cached(other_pk)
        if not is_continuation(longer, earlier):
            return False
        if _has_only_opening_in_common(longer, earlier):  # each run makes its own trial of a task
            return run_ids[pk] == run_ids[other_pk] or not (has_named_run or earlier.task_id)
        # Stored spans are linked when they arrive, so these were found to be different trials.
        return not (
            _have_different_traces(longer, earlier)
            and SpanBatch.objects.filter(episode__in=(pk, other_pk)).exists()
        )

    for pk, hashes in prefixes.items():
        shorter = (
            other_pk
            for prefix in reversed(hashes)
            for other_pk in ids_by_final_hash.get(prefix, {}).values()
        )
        for other_pk in shorter:
            if other_pk != pk and is_same_conversation(pk, other_pk):
                yield other_pk, pk
                break


def is_continuation(longer: core.Episode, earlier: core.Episode) -> bool:
    """Return whether `longer` extends `earlier`. Episodes of different models never do."""
    if not are_compatible(longer.model, earlier.model):
        return False
    if _has_only_opening_in_common(longer, earlier):
        tool_names = {tool.name for tool in earlier.tools}
        if tool_names and tool_names.isdisjoint(tool.name for tool in longer.tools):
            return False
        if not are_compatible(get_user_id(longer.metadata), get_user_id(earlier.metadata)):
            return False
    return core.extends(*map(normalize_masking, (longer, earlier)))


def _has_only_opening_in_common(first: core.Episode, second: core.Episode) -> bool:
    """Return whether no id links the two, so that their `conversation` is a hash of its opening."""
    shares_id = first.id.startswith(second.id) or second.id.startswith(first.id)
    has_session = "session_id" in first.metadata
    return is_digest(first.conversation or "") and not (shares_id or has_session)


def _have_different_traces(first: core.Episode, second: core.Episode) -> bool:
    first_ids, second_ids = (
        set(map(str, as_list(episode.metadata.get("trace_ids")))) for episode in (first, second)
    )
    return bool(first_ids and second_ids) and first_ids.isdisjoint(second_ids)


def _hash_prefixes(steps: Iterable[core.Step]) -> Iterator[int]:
    prefix_hash = 0
    yield prefix_hash
    for step in steps:
        if isinstance(step, core.Message):
            prefix_hash = hash((prefix_hash, step.role, step.text))
        else:
            prefix_hash = hash(
                (prefix_hash, step.tool, msgspec.json.encode(step.arguments, order="sorted"))
            )
        yield prefix_hash
