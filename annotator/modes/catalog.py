"""A project's failure modes, each with its rows of the rater table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from annotator.labeling.axes import fold_option
from annotator.modes import occurrences as loaders
from annotator.modes.models import ModeSource
from annotator.modes.occurrences import Kind, Occurrence, Occurrences
from annotator.modes.sources import (
    build_source,
    iter_choice_occurrences,
    iter_choice_sources,
    iter_declared_sources,
    match_human_failures,
    match_human_passes,
)
from annotator.raters.facts import Integers
from annotator.raters.matching import build_unknown_error
from annotator.raters.table import RaterTable
from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.findings import list_rule_ids
from evaluation.stats.codes import FAIL, Mask

State = ModeSource.State
type SourceKey = tuple[str, str]

REDUNDANT_EVALUATORS = {"boundary"}  # write-diff finds the same failures, and names the write


@dataclass(eq=False)
class FailureMode:
    """The sources that share a name.

    Attributes:
        rows: The table rows of each occurrence of those sources.
        evaluators: The names of the evaluators whose verdicts they come from.
    """

    table: RaterTable
    sources: list[ModeSource] = field(default_factory=list)
    rows: dict[Occurrence, Integers] = field(default_factory=dict)
    evaluators: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.sources[0].name

    @property
    def description(self) -> str:
        return next((source.description for source in self.sources if source.description), "")

    @property
    def state(self) -> str:
        states = {source.state for source in self.sources}
        return next(s for s in (State.DISMISSED, State.PROPOSED, State.ACCEPTED) if s in states)

    @property
    def kinds(self) -> list[ModeSource.Kind]:
        return [Kind(kind) for kind in dict.fromkeys(source.kind for source in self.sources)]

    @property
    def tools(self) -> list[str]:
        return sorted({occurrence.tool for occurrence in self.rows} - {""})

    @property
    def reads_labels(self) -> bool:
        return any(occurrence.label_fraction is not None for occurrence in self.rows)

    @cached_property
    def mask(self) -> Mask:
        return self.match_occurrences(self.rows)

    def match_occurrences(self, occurrences: Iterable[Occurrence]) -> Mask:
        mask = np.zeros(len(self.table), bool)
        for occurrence in occurrences:
            mask[self.rows[occurrence]] = True
        return mask

    def match_tool(self, tool: str) -> Mask:
        return self.match_occurrences(key for key in self.rows if key.tool == tool)

    def match_applicable(self) -> Mask:
        """Return the episodes that could have this mode. A rule needs a pack that has it."""
        rule_ids = {source.identifier for source in self.sources}
        return self.table.facts.run.match_predicate(
            lambda run: (
                self.kinds != [Kind.RULE]
                or not rule_ids.isdisjoint(list_rule_ids(filter(None, [run.domain])))
            )
        )

    def match_model_assigned(self) -> Mask:
        """Return the episodes that have this mode only because a model assigned it."""
        is_detected = self.match_occurrences(key for key in self.rows if key.kind != Kind.MODEL)
        return self.mask & ~is_detected


class ModeCatalog:
    """Every mode that `table` knows, including dismissed ones and those with no episode."""

    def __init__(self, table: RaterTable) -> None:
        self.table = table
        stored = list(table.project.mode_sources.order_by("pk"))
        self._sources = {source.source_key: source for source in iter_declared_sources(table)}
        self._sources |= {source.source_key: source for source in stored}
        self._rows: defaultdict[SourceKey, dict[Occurrence, Integers]] = defaultdict(dict)
        self._evaluators: defaultdict[SourceKey, set[str]] = defaultdict(set)
        for name, version in table.evaluators.items():
            if version.typed_spec.is_local and name not in REDUNDANT_EVALUATORS:
                self._add_occurrences(loaders.load_verdict_occurrences(version), name)
        proposals = [source for source in stored if source.kind == Kind.MODEL]
        self._add_occurrences(loaders.load_model_occurrences(table, proposals), *list_judges(table))
        marked_tools = loaders.load_marked_tools(table)
        self._add_choices(marked_tools)
        self._add_marked_calls(marked_tools)
        self._modes = self._group_sources()

    def __iter__(self) -> Iterator[FailureMode]:
        return iter(self._modes.values())

    def list_active(self) -> list[FailureMode]:
        """Return the modes that have occurred and are not dismissed."""
        return [mode for mode in self if mode.rows and mode.state != State.DISMISSED]

    def list_episode_modes(self, episode_id: int) -> list[tuple[str, bool]]:
        """Return the name of each mode of an episode, and whether only a model assigned it."""
        row = self.table.locate_ids(np.array([episode_id]))[0]
        return [
            (mode.name, bool(mode.match_model_assigned()[row].any()))
            for mode in self.list_active()
            if mode.mask[row].any()
        ]

    def find_mode(self, name: str, *, with_former_names: bool = False) -> FailureMode | None:
        folded_name = fold_option(name)
        renamed = (
            mode
            for mode in self
            for source in mode.sources
            if with_former_names and folded_name in map(fold_option, source.former_names)
        )
        return self._modes.get(folded_name) or next(renamed, None)

    def get_mode(self, name: str, *, with_former_names: bool = False) -> FailureMode:
        """Return the mode `name`, ignoring case. Raises InputError if there is none."""
        if mode := self.find_mode(name, with_former_names=with_former_names):
            return mode
        raise build_unknown_error("failure mode", name, [mode.name for mode in self if mode.rows])

    def match_any(self) -> Mask:
        """Return the episodes that have a source which is not dismissed."""
        mask = np.zeros(len(self.table), bool)
        for key, occurrence_rows in self._rows.items():
            if self._sources[key].state != State.DISMISSED:
                mask[np.concatenate(list(occurrence_rows.values()))] = True
        return mask

    def match_unexplained(self) -> Mask:
        """Return the failed episodes with no mode. The human verdict overrides evaluators'."""
        table = self.table
        is_failed = match_human_failures(table)
        for name in table.evaluators:
            is_failed |= table.get_column(name) == FAIL
        return is_failed & ~match_human_passes(table) & ~self.match_any()

    def _add_occurrences(self, occurrences: Occurrences, *evaluators: str) -> None:
        for occurrence, ids in occurrences.items():
            key = occurrence.kind, occurrence.identifier
            if len(rows := self.table.locate_ids(ids)[0]):
                if key not in self._sources:
                    self._sources[key] = build_source(*key)
                previous_rows = self._rows[key].get(occurrence, rows[:0])
                self._rows[key][occurrence] = np.concatenate([previous_rows, rows])
                self._evaluators[key].update(evaluators)

    def _add_choices(self, marked_tools: dict[int, list[str]]) -> None:
        for source, column in iter_choice_sources(self.table):
            self._sources.setdefault(source.source_key, source)
            if column:
                pairs = iter_choice_occurrences(self.table, source, column, marked_tools)
                self._add_occurrences(loaders.group_occurrences(pairs))

    def _add_marked_calls(self, marked_tools: dict[int, list[str]]) -> None:
        """Add a source for each marked tool, in the failed episodes that have no other."""
        if not marked_tools:
            return
        is_unexplained = match_human_failures(self.table) & ~self.match_any()
        pairs = (
            (Occurrence(Kind.MARKED, tool, tool, 1.0), pk)
            for pk in self.table.ids[is_unexplained].tolist()
            for tool in marked_tools.get(pk, [])
        )
        self._add_occurrences(loaders.group_occurrences(pairs))
        for tool in {*tools for tools in marked_tools.values()}:
            self._sources.setdefault((Kind.MARKED, tool), build_source(Kind.MARKED, tool))

    def _group_sources(self) -> dict[str, FailureMode]:
        modes: dict[str, FailureMode] = {}
        # A source that was merged into a mode doesn't give it its description.
        for source in sorted(self._sources.values(), key=lambda source: source.is_merged):
            mode = modes.setdefault(fold_option(source.name), FailureMode(self.table))
            mode.sources.append(source)
            mode.rows |= self._rows.get(source.source_key, {})
            mode.evaluators |= self._evaluators.get(source.source_key, set())
        return modes


def list_judges(table: RaterTable) -> dict[str, EvaluatorVersion]:
    """Return the current evaluators whose reasons a model or another system wrote, by name."""
    return {
        name: version
        for name, version in table.evaluators.items()
        if version.typed_spec.is_model_based and not version.typed_spec.is_derived
    }
