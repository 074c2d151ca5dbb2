"""Gate replay metrics: the recorded writes that a check would have blocked."""

from typing import Any, NamedTuple

from annotator.raters.columns import load_replays
from annotator.raters.selection import Selection
from annotator.raters.syntax import format_term
from annotator.reports.common.scope import Scope
from evaluation.gates.digests import DIGESTS
from evaluation.gates.replay import WriteKind
from evaluation.gates.tags import AUDITED_TAG, ERROR, TagCount

GOLD_KINDS = {WriteKind.FORBIDDEN, WriteKind.WRONG, WriteKind.VALID}


class KindLabel(NamedTuple):
    title: str
    description: str


KIND_LABELS = {
    WriteKind.FORBIDDEN: KindLabel("Forbidden writes", "Committed, where gold has no write"),
    WriteKind.WRONG: KindLabel("Wrong writes", "Committed, where gold has other writes"),
    WriteKind.VALID: KindLabel("Valid writes", "Committed, and gold has it too"),
    WriteKind.FAILED: KindLabel("Failed calls", "The call failed, and changed nothing"),
    WriteKind.BLOCKED: KindLabel("Blocked live", "A live gate blocked the call"),
    WriteKind.UNKNOWN: KindLabel(
        "Not compared with gold", "The episode has no gold, or the call had no result or no effect"
    ),
}
NO_GOLD_LABELS = KIND_LABELS | {
    WriteKind.UNKNOWN: KindLabel("Executed writes", "The call succeeded, or has no recorded result")
}


class ReplayCell(NamedTuple):
    writes: int
    episodes: int
    url: str
    share: float | None  # of some total of writes


def summarise_replays(selection: Selection) -> dict[str, Any]:
    """Return the template context: the writes of `selection` by kind, rule, digest and fact."""
    table, replay_columns = selection.table, load_replays(selection.table)
    tag_counts, scope = replay_columns.count_tags(selection.mask), Scope(selection)

    def build_cell(count: TagCount, total: TagCount | None = None) -> ReplayCell:
        key, _, value = count.tag.partition(":")
        url = scope.count(count.episodes, format_term(key, value)).url
        fraction = count.writes / total.writes if total and total.writes else None
        return ReplayCell(count.writes, count.episodes, url, fraction)

    def build_headline(tag: str, total_tag: str) -> list[ReplayCell]:
        return [
            build_cell(tag_counts[tag], tag_counts[total_tag]),
            build_cell(tag_counts[total_tag]),
        ]

    kinds, facts, audited = (
        tag_counts.group_by_kind(),
        tag_counts.group_by_fact(),
        tag_counts[AUDITED_TAG],
    )
    has_errors = any(tag_counts[f"gate:{kind}.{ERROR}"].writes for kind in WriteKind)
    present_kinds = [kind for kind, _, _ in kinds]
    has_gold = not GOLD_KINDS.isdisjoint(present_kinds)
    labels = KIND_LABELS if has_gold else NO_GOLD_LABELS
    return {
        "has_episodes": len(table) > 0,
        "pending_count": replay_columns.pending,
        "forbidden": build_headline("gate:forbidden.block", "gate:forbidden"),
        "valid": build_headline("gate:valid.block", "gate:valid"),
        "uncompared": build_headline("gate:unknown.block", "gate:unknown"),
        "has_gold": has_gold,
        "blocked": build_cell(tag_counts[f"gate:{WriteKind.BLOCKED}"]),
        "has_errors": has_errors,
        "kinds": [
            (
                *labels[kind],
                build_cell(total),
                [build_cell(c, total) for c in counts[: 3 + has_errors]],
            )
            for kind, total, counts in kinds
        ],
        "rules": [
            (
                rule,
                outcome,
                [
                    build_cell(c)
                    for c, kind in zip(counts, WriteKind, strict=True)
                    if kind in present_kinds
                ],
            )
            for rule, outcome, counts in tag_counts.group_by_rule()
        ],
        "digests": {name: build_cell(tag_counts[f"digest:{name}"], audited) for name in DIGESTS},
        "facts": [(fact, [build_cell(c, audited) for c in counts]) for fact, counts in facts],
    }
