"""The filter keys for schema failures and suites."""

from annotator.monitoring import schema_failures
from annotator.monitoring.models import ANY_TOOL
from annotator.monitoring.suites.cases import find_suite, load_cases
from annotator.monitoring.suites.groups import CaseGroups, group_cases
from annotator.raters.known_values import list_tools
from annotator.raters.matching import resolve_value
from annotator.raters.registry import FilterKey
from annotator.raters.table import RaterTable
from evaluation.errors import InputError
from evaluation.stats.codes import Mask


def resolve_tool(table: RaterTable, name: str) -> str:
    return name if name == ANY_TOOL else resolve_value("tool", name, list_tools(table))


def _select_schema_failures(table: RaterTable, name: str) -> Mask:
    return schema_failures.find_failed(table, resolve_tool(table, name))


def _select_schema_checked(table: RaterTable, name: str) -> Mask:
    return schema_failures.find_checked(table, resolve_tool(table, name))


def _select_suite(table: RaterTable, text: str) -> Mask:
    name, is_narrowed, rest = text.partition("~")
    suite = find_suite(table.project, name)
    cases = load_cases(suite)
    if not is_narrowed:
        return table.build_mask(cases.ids.tolist())
    evaluator, _, group = rest.rpartition("~")
    baselines = dict(zip(suite.evaluators, cases.baseline, strict=True))
    if evaluator not in baselines or group not in CaseGroups._fields:
        raise InputError(
            f"After suite:{name}~ comes one of {', '.join(baselines)}, then ~ and one of"
            f" {', '.join(CaseGroups._fields)}."
        )
    groups = group_cases(table, suite, cases, evaluator, baselines[evaluator])
    return table.build_mask(cases.ids[getattr(groups, group)].tolist())


FILTERS = [
    FilterKey(
        "schema-failure",
        _select_schema_failures,
        "A call or result broke this tool's schema; * is any tool",
        list_tools,
    ),
    FilterKey(
        "schema-checked",
        _select_schema_checked,
        "The schema evaluator checked a call to this tool; * is any tool",
        list_tools,
    ),
    FilterKey(
        "suite",
        _select_suite,
        "In this suite: NAME, or NAME~EVALUATOR~regressed",
        lambda table: table.project.suites.values_list("name", flat=True),
        reads_labels=True,
    ),
]
