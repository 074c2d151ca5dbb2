"""Columns of gate replays, simulation trials and cascade routes, aligned with a RaterTable."""

from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from annotator.core.cache import AppendOnly, derive_version, get_or_compute
from annotator.gating.models import ReplayProgress, Trial
from annotator.gating.replays import ReplayPendingError, load_replay_tags
from annotator.raters.facts import CategoricalColumn
from annotator.raters.table import RaterTable
from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.combining.cascade import Route
from evaluation.gates.tags import TagCounts
from evaluation.stats.codes import Floats, Mask
from evaluation.verdict import Outcome

AUDIT_PASSED, AUDIT_FAILED = "audit-passed", "audit-failed"


@dataclass(frozen=True)
class ReplayColumns:
    column: CategoricalColumn[str]
    tags: dict[str, dict[str, int]]  # each of the column's values, decoded
    pending: int

    def count_tags(self, mask: Mask) -> TagCounts:
        counts = np.bincount(self.column.codes[mask], minlength=len(self.tags)).tolist()
        return TagCounts(zip(self.tags.values(), counts, strict=True))

    def list_details(self, key: str) -> set[str]:
        """Return what follows ~ in the tags of `key`: rules for gate, facts for digest."""
        tags = chain.from_iterable(self.tags.values())
        return {tag.partition("~")[2] for tag in tags if tag.startswith(f"{key}:")} - {""}

    def match_tag(self, tag: str) -> Mask:
        if self.pending:  # a partial answer could make a negated term select, or erase, too much
            raise ReplayPendingError(
                f"The replay has {self.pending:,} episodes to go. Try again in a moment, or run"
                " `dissensus gate replay`, which waits for it."
            )
        return self.column.match_predicate(lambda text: tag in self.tags[text])


def load_replays(table: RaterTable) -> ReplayColumns:
    project = table.project

    def load_columns(previous: ReplayColumns | None = None) -> ReplayColumns:
        start = len(previous.column.codes) if previous and not previous.pending else 0
        start = start if start <= len(table) else 0
        tags, pending_count = load_replay_tags(project, int(table.ids[start - 1]) if start else 0)
        ids = table.ids[start:].tolist()
        column = CategoricalColumn.from_values(tags.get(pk, "{}") for pk in ids)
        if previous and start:
            column = previous.column.concatenate(column)
        decoded = {text: msgspec.json.decode(text) for text in column.values}
        return ReplayColumns(column, decoded, pending_count)

    # A stored replay changes only with its pack, which starts a new generation of the table.
    progress = AppendOnly(derive_version([ReplayProgress.objects.filter(project=project)]))
    return get_or_compute(
        ("replays", project.pk), load_columns, depends_on=[table, progress], extend=load_columns
    )


@dataclass(frozen=True)
class TrialColumns:
    simulation: CategoricalColumn[str]
    condition: CategoricalColumn[str]
    valid_write_blocked: Mask
    check_failed: Mask
    cost_usd: Floats  # NaN where unknown


def load_trials(table: RaterTable) -> TrialColumns:
    def load_columns() -> TrialColumns:
        fields = (
            "simulation__name",
            "condition",
            "valid_write_blocked",
            "check_failed",
            "cost_usd",
        )
        rows = Trial.objects.filter(simulation__project=table.project).values_list("pk", *fields)
        by_episode = {row[0]: row[1:] for row in rows}
        aligned_rows = [
            by_episode.get(pk, ("", "", False, False, None)) for pk in table.ids.tolist()
        ]
        names, conditions, blocked, failed, costs = (
            list(zip(*aligned_rows, strict=True)) or [()] * 5
        )
        return TrialColumns(
            CategoricalColumn.from_values(names),
            CategoricalColumn.from_values(conditions),
            np.array(blocked, bool),
            np.array(failed, bool),
            np.array(costs, float),
        )

    return get_or_compute(("trials", table.project.pk), load_columns, depends_on=[table])


class _RouteDetails(msgspec.Struct):
    route: str = ""
    audit: str = ""


class _RoutedVerdict(msgspec.Struct):
    details: _RouteDetails = msgspec.field(default_factory=_RouteDetails)


def load_routes(table: RaterTable, cascade: EvaluatorVersion) -> dict[str, Mask]:
    def load_masks() -> dict[str, Mask]:
        decode = msgspec.json.Decoder(_RoutedVerdict).decode
        rows = cascade.verdicts.filter(repeat=0).values_list("episode", "content").iterator()
        decoded = [(pk, decode(content).details) for pk, content in rows]
        ids_by_route = {
            str(route): [pk for pk, details in decoded if details.route == route] for route in Route
        }
        for route, outcome in ((AUDIT_PASSED, Outcome.PASS), (AUDIT_FAILED, Outcome.FAIL)):
            ids_by_route[route] = [pk for pk, details in decoded if details.audit == outcome]
        return {route: table.build_mask(ids) for route, ids in ids_by_route.items()}

    return get_or_compute(("routes", cascade.pk), load_masks, depends_on=[table, cascade])
