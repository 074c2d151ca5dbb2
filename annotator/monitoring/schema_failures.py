"""The episodes that violated each tool's schema, from the schema evaluator's verdicts."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
import numpy as np
from django.db.models import Q

from annotator.core.cache import get_or_compute
from annotator.monitoring.models import ANY_TOOL
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import is_answered
from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.schema import DRIFT
from evaluation.schemas.validation import WARNING_KINDS
from evaluation.stats.codes import ERROR, FAIL, Mask
from evaluation.verdict import Verdict

SCHEMA_EVALUATOR = "schema"
UNCHECKED_FINDINGS = ("unknown_tool", "unusable_schema")

EpisodesByTool = dict[str, list[int]]  # episodes' primary keys


def find_failed(table: RaterTable, tool: str) -> Mask:
    """Return the mask of episodes whose call arguments or results violated `tool`'s schema."""
    failures = _get_findings(table)[0]
    tools = failures if tool == ANY_TOOL else [tool]
    return table.build_mask(pk for name in tools for pk in failures.get(name, []))


def find_checked(table: RaterTable, tool: str) -> Mask:
    """Return the mask of episodes with a call to `tool` that the schema evaluator checked."""
    called = table.facts.tools.match_predicate(
        lambda tools: bool(tools) if tool == ANY_TOOL else tool in tools.split("\n")
    )
    unchecked = table.build_mask(_get_findings(table)[1].get(tool, []))
    mask: Mask = (
        called & is_answered(table.get_column(SCHEMA_EVALUATOR)) & ~unchecked
    ) | find_failed(table, tool)
    return mask


def list_checked_tools(table: RaterTable, mask: Mask) -> list[str]:
    """Return the names of the checked tools, most failures first."""
    codes = np.unique(
        table.facts.tools.codes[mask & is_answered(table.get_column(SCHEMA_EVALUATOR))]
    )
    called = {tool for code in codes for tool in table.facts.tools.values[code].split("\n")}
    failures = _get_findings(table)[0]
    return sorted(
        {*called, *failures} - {""}, key=lambda tool: (-len(failures.get(tool, [])), tool)
    )


def _get_findings(table: RaterTable) -> tuple[EpisodesByTool, EpisodesByTool]:
    version = table.evaluators[SCHEMA_EVALUATOR]
    return get_or_compute(
        ("schema-failures", version.pk),
        lambda: _group_by_tool(_load_verdict_rows(version)),
        depends_on=[version],
    )


def _load_verdict_rows(version: EvaluatorVersion) -> Iterable[tuple[int, bytes | memoryview]]:
    has_problem = Q(code__in=[FAIL, ERROR]) | Q(finding__in=[DRIFT, *UNCHECKED_FINDINGS])
    return version.verdicts.filter(has_problem).values_list("episode", "content").iterator()


def _group_by_tool(
    rows: Iterable[tuple[int, bytes | memoryview]],
) -> tuple[EpisodesByTool, EpisodesByTool]:
    """Return the episodes in which each tool failed, and those in which it couldn't be checked."""
    failures: EpisodesByTool = defaultdict(list)
    unchecked: EpisodesByTool = defaultdict(list)
    for episode, content in rows:
        for problem in msgspec.json.decode(content, type=Verdict).details.get("problems", []):
            if problem["finding"] not in WARNING_KINDS:
                target = unchecked if problem["finding"] in UNCHECKED_FINDINGS else failures
                target[problem["tool"]].append(episode)
    return dict(failures), dict(unchecked)
