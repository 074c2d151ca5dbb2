"""The episodes in which each source occurs, as read from verdicts, labels and assignments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import msgspec
import numpy as np
from django.db.models import Max

from annotator.core.cache import AppendOnly, get_or_compute
from annotator.core.database import filter_after, read_columns, replace_nul
from annotator.episodes.loading import load_episodes
from annotator.labeling.models import Assignment
from annotator.modes.models import MAX_NAME_LENGTH, ModeAssignment, ModeSource
from annotator.raters.facts import Integers
from annotator.raters.table import RaterTable
from annotator.scoring.models import EvaluatorVersion
from evaluation.episode import Episode
from evaluation.stats.codes import FAIL

Kind = ModeSource.Kind

# The other findings of `native` say that the state is wrong, and write-diff says how.
NATIVE_FINDINGS = ("communication_failed", "assertions_failed")


class Occurrence(NamedTuple):
    """A source, and the tool at fault in it.

    Attributes:
        label_fraction: None unless it comes from labels, which cover only a sample. Then it is
            the fraction of the episode's annotators who chose it.
    """

    kind: str
    identifier: str
    tool: str = ""
    label_fraction: float | None = None


type Occurrences = dict[Occurrence, Integers]  # the primary keys of each one's episodes
type MarkedTools = dict[tuple[int, tuple[int, ...]], list[str]]  # by episode and steps

HAS_REASON = Occurrence("reason", "")


class _Problem(msgspec.Struct, gc=False):
    tool: str = ""
    finding: str = ""
    rule: str = ""
    status: str = ""
    soft: bool = False
    stopped: bool = False


class _Details(msgspec.Struct, gc=False):
    rules: list[_Problem] = []
    problems: list[_Problem | str] = []
    tools: list[str] = []


class _BuiltinVerdict(msgspec.Struct, gc=False):
    finding: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class _OtherVerdict(msgspec.Struct, gc=False):
    finding: str = ""
    reason: str = ""


_decode_builtin = msgspec.json.Decoder(_BuiltinVerdict).decode
_decode_other = msgspec.json.Decoder(_OtherVerdict).decode


def load_verdict_occurrences(version: EvaluatorVersion) -> Occurrences:
    """Return what the failing verdicts of `version` found. A judge's give only HAS_REASON."""
    kind, is_model_based = version.evaluator.kind, version.typed_spec.is_model_based

    def extend_occurrences(cached: tuple[int, Occurrences]) -> tuple[int, Occurrences]:
        new_rows = filter_after(version.verdicts.all(), cached[0])
        if (last_id := new_rows.aggregate(last=Max("pk"))["last"]) is None:
            return cached
        failures = new_rows.filter(pk__lte=last_id, code=FAIL)
        if kind == "native":
            failures = failures.filter(finding__in=NATIVE_FINDINGS)
        ids: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for episode_id, content in failures.values_list("episode", "content").iterator():
            for fields in _parse_verdict("judge" if is_model_based else kind, content):
                ids[fields].append(episode_id)
        occurrences = dict(cached[1])
        for (source_kind, identifier, tool), new_ids in ids.items():
            key = Occurrence(source_kind, identifier, tool)
            occurrences[key] = np.union1d(occurrences.get(key, new_ids[:1]), new_ids)
        return last_id, occurrences

    return get_or_compute(
        ("mode occurrences", version.pk),
        lambda: extend_occurrences((0, {})),
        depends_on=[version],
        extend=extend_occurrences,
    )[1]


def _parse_verdict(evaluator_kind: str, content: bytes | memoryview) -> list[tuple[str, str, str]]:
    """Return the source kind, identifier and tool of each failure in a verdict."""
    if evaluator_kind not in ("contract", "write-diff", "schema"):
        other = _decode_other(content)
        if evaluator_kind == "judge":
            return [HAS_REASON[:3]] if other.reason.strip() else []
        return (
            [(Kind.FINDING, replace_nul(other.finding[:MAX_NAME_LENGTH]), "")]
            if other.finding
            else []
        )
    verdict = _decode_builtin(content)
    details = verdict.details
    if evaluator_kind == "contract":
        return [
            (Kind.RULE, problem.rule, problem.tool)
            for problem in details.rules
            if problem.status == "violated" and not (problem.soft or problem.stopped)
        ]
    if evaluator_kind == "write-diff":
        pairs = zip_longest(details.problems, details.tools, fillvalue="")
        return [(Kind.WRITE, str(status), tool) for status, tool in pairs]
    return [
        (Kind.FINDING, problem.finding, problem.tool)
        for problem in details.problems
        if isinstance(problem, _Problem) and problem.finding == verdict.finding
    ]


def load_model_occurrences(table: RaterTable, sources: Sequence[ModeSource]) -> Occurrences:
    """Return a model's assignments to `sources`."""

    def load_assignments() -> Occurrences:
        identifiers = {source.pk: source.identifier for source in sources}
        rows = ModeAssignment.objects.filter(source__in=identifiers)
        columns = read_columns(rows, "episode", "source", "tools", "is_sampled")
        return group_occurrences(
            (Occurrence(Kind.MODEL, identifiers[source], tool, 1.0 if is_sampled else None), pk)
            for pk, source, tools, is_sampled in zip(*columns, strict=True)
            for tool in tools.split("\n")
        )

    key = ("mode assignments", table.project.pk)
    return get_or_compute(key, load_assignments, depends_on=[table, *sources]) if sources else {}


def group_occurrences(pairs: Iterable[tuple[Occurrence, int]]) -> Occurrences:
    ids = defaultdict(list)
    for occurrence, episode_id in pairs:
        ids[occurrence].append(episode_id)
    return {occurrence: np.unique(values) for occurrence, values in ids.items()}


class FailingLabel(NamedTuple):
    episode_id: int
    steps: list[int]
    texts: list[str]  # its note and its answers on text axes


def iter_failing_labels(table: RaterTable) -> Iterator[FailingLabel]:
    """Yield the counted labels of `table.study` that answer No on a verdict axis."""
    if (study := table.study) is None:
        return
    verdict_keys = study.rubric.axis_keys
    text_keys = [axis.key for axis in study.rubric.typed_axes if axis.type == "text"]
    assignments = Assignment.objects.filter(
        participant__study=study, participant__excluded_reason="", latest__isnull=False
    )
    fields = ("item__episode", "latest__answers", "latest__steps", "latest__note")
    for episode_id, answers, steps, note in assignments.order_by("pk").values_list(*fields):
        if "fail" in map(answers.get, verdict_keys):
            texts = [note.strip(), *map(answers.get, text_keys)]
            yield FailingLabel(episode_id, steps, list(filter(None, texts)))


def load_marked_tools(table: RaterTable) -> dict[int, list[str]]:
    """Return, by episode, the tools of the calls that annotators marked as being at fault."""
    if (study := table.study) is None:
        return {}

    def update_tools(previous: MarkedTools) -> MarkedTools:
        marked_steps = defaultdict(set)
        for label in iter_failing_labels(table):
            marked_steps[label.episode_id].update(label.steps)
        keys = {pk: (pk, tuple(sorted(steps))) for pk, steps in marked_steps.items() if steps}
        tools = {key: previous[key] for key in keys.values() if key in previous}
        for row, episode in load_episodes(pk for pk, key in keys.items() if key not in previous):
            tools[keys[row.pk]] = list_step_tools(episode, keys[row.pk][1])
        return tools

    # Episodes never change, so after a new label only its episode is loaded.
    marked_tools = get_or_compute(
        ("marked tools", study.pk),
        lambda: update_tools({}),
        depends_on=[table, AppendOnly(study.cache_version)],
        extend=update_tools,
    )
    return {episode_id: tools for (episode_id, _), tools in marked_tools.items() if tools}


def list_step_tools(episode: Episode, steps: Iterable[int]) -> list[str]:
    """Return the tools that the agent called at `steps`."""
    numbers = set(steps)
    return sorted({call.tool for number, call in episode.agent_calls() if number in numbers})
