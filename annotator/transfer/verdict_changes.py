"""Compare a file's verdicts with the stored ones, and decide which version each goes to."""

import re
from collections.abc import Collection
from itertools import batched, count
from typing import Any, NamedTuple

import msgspec

from annotator.core.formatting import format_quantity
from annotator.episodes.models import Episode
from annotator.projects.models import Project
from annotator.scoring.models import IMPORTED, EvaluatorVersion, Verdict
from annotator.scoring.versions import list_versions
from annotator.transfer.evaluator_names import FIRST_VERSION
from annotator.transfer.import_summary import ImportSummary
from evaluation import verdict as core
from evaluation.evaluators.specs import get_spec_class
from evaluation.tables.table import CellError, InvalidCellsError, Row

REPLACES = "replaces"  # in the spec of a version that --new-version made: its predecessor's name
BATCH_SIZE = 5000

type VerdictKey = tuple[int, int]  # the episode's primary key and the repeat
type VerdictRows = dict[VerdictKey, VerdictRow]
type RowsByVersion = dict[str, VerdictRows]  # "" holds the rows that name no version


class VerdictRow(NamedTuple):
    row: Row
    verdict: core.Verdict


class VersionPlan(NamedTuple):
    """Verdicts to store in one version, which is created if it doesn't exist."""

    evaluator: str
    version: str
    spec: dict[str, Any]
    rows: VerdictRows


class _Comparison(NamedTuple):
    new: VerdictRows
    equal_count: int
    differing: dict[VerdictKey, core.Verdict]  # the stored verdicts
    omitted: list[VerdictKey]


class VerdictPlanner:
    """Collects a `VersionPlan` for each version that an import writes to."""

    def __init__(self, project: Project, summary: ImportSummary, *, new_version: bool) -> None:
        self.summary, self.new_version = summary, new_version
        self.versions = list_versions(project)
        self.plans: list[VersionPlan] = []
        self.errors: list[CellError] = []
        self.local_count = 0

    def plan_versions(self, evaluators: dict[str, RowsByVersion]) -> list[VersionPlan]:
        """Return the plans in the order of creation, or raise RefusedCellsError."""
        for name, rows_by_version in evaluators.items():
            self._plan_evaluator(name, rows_by_version)
        if self.errors:
            raise InvalidCellsError(self.errors)
        if self.local_count:
            self.summary.notes.append(
                f"Left out {format_quantity(self.local_count, 'verdict')} of evaluators"
                f" that run here."
            )
        return self.plans

    def _plan_evaluator(self, name: str, rows_by_version: RowsByVersion) -> None:
        stored = {entry.name: entry for entry in self.versions if entry.evaluator.name == name}
        current = next(reversed(stored.values()), None)
        groups = dict(rows_by_version)
        if "" in groups:
            default = current.name if current and REPLACES in current.spec else FIRST_VERSION
            self._merge_rows(groups.setdefault(default, {}), groups.pop(""))
        # Stored versions come first, in their order, so the last is the one that ends up current.
        ordered = [version for version in stored if version in groups]
        ordered += sorted(groups.keys() - stored.keys(), key=_get_natural_sort_key)
        kind = current.evaluator.kind if current else IMPORTED
        is_correction = self.new_version and kind == IMPORTED
        is_named_new = ordered[-1] in rows_by_version and ordered[-1] not in stored
        corrected = ordered.pop() if is_correction and current else None
        for version in ordered:
            self._plan_additions(name, kind, version, stored.get(version), groups[version])
        if current and corrected:
            used_names = {*stored, *groups}
            version = (
                corrected if is_named_new else _get_next_version_name(current.name, used_names)
            )
            self._plan_new_version(current, version, groups[corrected], is_named=is_named_new)

    def _merge_rows(self, target: VerdictRows, rows: VerdictRows) -> None:
        for key, verdict_row in rows.items():
            try:
                add_verdict_row(target, key, verdict_row)
            except CellError as error:
                self.errors.append(error)

    def _plan_additions(
        self, name: str, kind: str, version: str, stored: EvaluatorVersion | None, rows: VerdictRows
    ) -> None:
        """Plan the rows that `stored` lacks. An export names evaluators that run here too."""
        comparison = _compare_verdicts(stored, rows)
        self.summary.known += comparison.equal_count + len(comparison.differing)
        if stored:
            self._check_outcomes(stored, rows, comparison)
        if not get_spec_class(kind).is_model_based:
            self.local_count += len(comparison.new)
        elif kind != IMPORTED:
            cause = f"{name} is an evaluator that runs here. Map the file's to another name."
            self.errors += [
                CellError(row, "evaluator", cause) for row, _ in comparison.new.values()
            ]
        else:
            if stored:
                self._report_kept(stored, rows, comparison)
            if comparison.new:
                self.summary.added += len(comparison.new)
                self._add_plan(VersionPlan(name, version, {}, comparison.new))

    def _check_outcomes(
        self, stored: EvaluatorVersion, rows: VerdictRows, comparison: _Comparison
    ) -> None:
        remedy = "give these another evaluator's name."
        if stored.evaluator.kind == IMPORTED:
            remedy = (
                f"import with --new-version to store the file as a new version"
                f" ({len(comparison.differing):,} changed, {comparison.equal_count:,} unchanged,"
                f" {len(comparison.new):,} added, {len(comparison.omitted):,} withdrawn)."
            )
        for key, verdict in comparison.differing.items():
            if verdict.outcome != rows[key].verdict.outcome:
                cause = (
                    f"{stored.pinned_name} already says {verdict.outcome} for this episode."
                    f" Verdicts are never overwritten: {remedy}"
                )
                self.errors.append(CellError(rows[key].row, "verdict", cause))

    def _report_kept(
        self, stored: EvaluatorVersion, rows: VerdictRows, comparison: _Comparison
    ) -> None:
        """Report stored verdicts that differ from the file, unless it only has new rows."""
        if len(comparison.new) == len(rows):
            return
        causes = []
        if comparison.differing:
            differing = format_quantity(len(comparison.differing), "verdict")
            causes.append(f"{differing} whose reason or other fields differ in the file")
        if comparison.omitted:
            causes.append(
                f"{format_quantity(len(comparison.omitted), 'verdict')} that the file omits"
            )
        if not causes:
            return
        self.summary.kept += len(comparison.differing) + len(comparison.omitted)
        self.summary.notes.append(
            f"{stored.pinned_name} keeps {', and '.join(causes)}."
            " To store the file as it is, import with --new-version."
        )
        differences = self._describe_differences(stored, rows, comparison)
        self.summary.kept_values += [f"Stays as stored: {line}" for line in differences]
        omitted = self._describe_keys(stored, comparison.omitted).values()
        self.summary.kept_values += [f"Stays: {line}" for line in omitted]

    def _plan_new_version(
        self, current: EvaluatorVersion, version: str, rows: VerdictRows, *, is_named: bool
    ) -> None:
        """Plan `rows` as the successor of `current`, unless they equal its verdicts."""
        comparison = _compare_verdicts(current, rows)
        self.summary.known += comparison.equal_count
        if not (is_named or comparison.new or comparison.differing or comparison.omitted):
            return
        self.summary.added += len(comparison.new)
        self.summary.changed += len(comparison.differing)
        self.summary.withdrawn += len(comparison.omitted)
        differences = self._describe_differences(current, rows, comparison)
        self.summary.differences += [f"Changed: {line}" for line in differences]
        omitted = self._describe_keys(current, comparison.omitted).values()
        self.summary.differences += [f"Withdrawn: {line}" for line in omitted]
        name = current.evaluator.name
        self._add_plan(VersionPlan(name, version, {REPLACES: current.name}, rows))
        self.summary.notes.append(
            f"{name}@{version} becomes the current version, with the file's"
            f" {format_quantity(len(rows), 'verdict')}. {current.pinned_name} stays as it is."
        )
        newest = {entry.evaluator.name: entry for entry in self.versions}
        if dependents := [
            key for key, entry in newest.items() if current.pinned_name in entry.members
        ]:
            self.summary.notes.append(
                f"Still pinned to {current.pinned_name}: {', '.join(dependents)}."
            )

    def _add_plan(self, plan: VersionPlan) -> None:
        self.plans.append(plan)
        is_first = plan.version == FIRST_VERSION
        self.summary.targets.append(
            plan.evaluator if is_first else f"{plan.evaluator}@{plan.version}"
        )

    def _describe_differences(
        self, stored: EvaluatorVersion, rows: VerdictRows, comparison: _Comparison
    ) -> list[str]:
        subjects = self._describe_keys(stored, comparison.differing)
        return [
            f"{subjects[key]}: {_describe_change(verdict, rows[key].verdict)}"
            for key, verdict in comparison.differing.items()
        ]

    def _describe_keys(
        self, stored: EvaluatorVersion, keys: Collection[VerdictKey]
    ) -> dict[VerdictKey, str]:
        episode_keys: dict[int, str] = {}
        for batch in batched({episode for episode, _ in keys}, BATCH_SIZE):
            episodes = Episode.including_hidden.filter(pk__in=batch)
            episode_keys.update(episodes.values_list("pk", "key"))
        return {
            (episode, repeat): f"{episode_keys.get(episode)}, {stored.evaluator.name}"
            + (f", repeat {repeat}" if repeat else "")
            for episode, repeat in keys
        }


def add_verdict_row(rows: VerdictRows, key: VerdictKey, verdict_row: VerdictRow) -> None:
    """Add `verdict_row` to `rows`. Raise CellError if `key` already has a different verdict."""
    first = rows.setdefault(key, verdict_row)
    if first.verdict != verdict_row.verdict:
        cause = (
            f"Row {first.row.number} has another verdict of this evaluator on this episode."
            " Tell them apart by a repeat or a version."
        )
        raise CellError(verdict_row.row, "verdict", cause)


def _compare_verdicts(version: EvaluatorVersion | None, rows: VerdictRows) -> _Comparison:
    new, omitted, shared = dict(rows), [], {}
    keys = Verdict.objects.filter(version=version).order_by("episode", "repeat")
    for pk, episode, repeat in keys.values_list("pk", "episode", "repeat"):
        if new.pop((episode, repeat), None):
            shared[pk] = (episode, repeat)
        else:
            omitted.append((episode, repeat))
    differing = {}
    decoder = msgspec.json.Decoder(core.Verdict)
    for batch in batched(shared, BATCH_SIZE):
        for pk, content in Verdict.objects.filter(pk__in=batch).values_list("pk", "content"):
            if (verdict := decoder.decode(content)) != rows[shared[pk]].verdict:
                differing[shared[pk]] = verdict
    return _Comparison(new, len(shared) - len(differing), differing, omitted)


def _describe_change(stored: core.Verdict, incoming: core.Verdict) -> str:
    names = [n for n in stored.__struct_fields__ if getattr(stored, n) != getattr(incoming, n)]
    outcome = f"{stored.outcome} → {incoming.outcome}"
    return ", ".join(outcome if name == "outcome" else name for name in names)


def _get_next_version_name(current: str, used_names: Collection[str]) -> str:
    """Return an unused name that sorts after `current`: 2 for 1, v3 for v2, beta-r2 for beta."""
    numbered = re.fullmatch(r"(v?|.*-r)([0-9]{1,9})", current)
    prefix, number = (numbered[1], int(numbered[2])) if numbered else (f"{current[:85]}-r", 1)
    names = (f"{prefix}{suffix}" for suffix in count(number + 1))
    return next(name for name in names if name not in used_names)


def _get_natural_sort_key(version: str) -> list[str]:
    """Return a key by which v10 sorts after v9."""
    return [part.zfill(20) for part in re.split(r"(\d+)", version)]
