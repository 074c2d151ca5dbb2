"""Preview the verdicts that a pack would change, before it is saved."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from annotator.domains.saving import PackDraft
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.episodes.models import Episode, Run
from annotator.schemas.versions import apply_saved_tools
from annotator.scoring.models import Verdict
from annotator.scoring.pending import is_rescoring
from annotator.scoring.versions import list_local_versions
from evaluation.domains.changes import (
    PreviewInput,
    VerdictChange,
    get_affected_kinds,
    preview_change,
)
from evaluation.isolation import run_isolated
from evaluation.stats.codes import OUTCOMES
from evaluation.verdict import Outcome

MAX_SAMPLE_SIZE = 2500
MAX_BYTES = 50_000_000
TIMEOUT_SECONDS = 5
MAX_LISTED_EPISODES = 50


@dataclass(frozen=True)
class PackPreview:
    total: int  # episodes that saving would have scored again
    sample_size: int  # episodes evaluated: a random sample if below `total`
    changed_count: int
    counts: list[tuple[tuple[str, Outcome, Outcome], int]]  # by evaluator, before and after
    listed_episodes: list[tuple[Episode, list[VerdictChange]]]


def preview_pack(draft: PackDraft) -> PackPreview:
    bindings = {
        run.pk: (run, pack.resolved)
        for run, pack in draft.get_new_bindings().items()
        if get_affected_kinds(run.domain, pack.domain)
    }
    episodes = draft.project.episodes
    rows = sorted(episodes.filter(run__in=bindings, superseded_by=None).values_list("pk", "run"))
    sample = random.Random(0).sample(rows, min(len(rows), MAX_SAMPLE_SIZE))
    inputs = _load_inputs(draft, {pk: bindings[run] for pk, run in sample})
    results = run_isolated(preview_change, list(inputs.values()), TIMEOUT_SECONDS) if inputs else []
    changes_by_id = {pk: changes for pk, changes in zip(inputs, results, strict=False) if changes}
    all_changes = (change for changes in changes_by_id.values() for change in changes)
    counts = Counter((change.kind, change.before, change.after.outcome) for change in all_changes)
    shown = (
        episodes.filter(pk__in=list(changes_by_id)[:MAX_LISTED_EPISODES])
        .select_related("run")
        .order_by("pk")
    )
    listed = [(row, changes_by_id[row.pk]) for row in shown]
    return PackPreview(len(rows), len(results), len(changes_by_id), counts.most_common(), listed)


def _load_inputs(draft: PackDraft, sample: dict[int, tuple[Run, str]]) -> dict[int, PreviewInput]:
    inputs, byte_count = {}, 0
    for batch in batched(sample, LOAD_BATCH_SIZE):
        packed = apply_saved_tools(draft.project, load_packed(batch))
        outcomes = _load_stored_outcomes(draft, batch)
        for pk in filter(packed.__contains__, batch):
            run, after = sample[pk]
            inputs[pk] = PreviewInput(
                packed[pk], run.pack.resolved if run.pack else None, after, outcomes[pk]
            )
            byte_count += len(packed[pk].content)
        if byte_count > MAX_BYTES:
            break
    return inputs


def _load_stored_outcomes(draft: PackDraft, ids: Sequence[int]) -> dict[int, dict[str, Outcome]]:
    outcomes: dict[int, dict[str, Outcome]] = defaultdict(dict)
    if not is_rescoring(draft.project):
        verdicts = Verdict.objects.filter(
            version__in=list_local_versions(draft.project), episode__in=ids
        )
        for pk, kind, code in verdicts.values_list("episode", "version__evaluator__kind", "code"):
            outcomes[pk][kind] = OUTCOMES[code]
    return outcomes
