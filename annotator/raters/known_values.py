"""The names that a project knows, which a filter accepts even if no episode has them.

Each generator yields what is already in memory first, so that a common name costs no query.
"""

import re
from collections.abc import Iterator

import msgspec

from annotator.episodes.models import AgentContext
from annotator.episodes.packs import get_current_packs
from annotator.labeling.answers import find_study
from annotator.labeling.models import Study
from annotator.projects.models import Project
from annotator.raters.matching import build_unknown_error
from annotator.raters.table import HUMAN, RaterTable
from annotator.scoring.models import EvaluatorVersion
from evaluation.domains.pack import Domain
from evaluation.episode import Tool
from evaluation.errors import InputError
lazy from evaluation.evaluators.findings import list_findings

MAX_AGENT_CONTEXTS = 200  # the newest; an agent with a templated prompt has one for each episode


def resolve_study(project: Project, name: str) -> Study:
    try:
        return find_study(project, name)
    except InputError:
        names = project.studies.values_list("name", flat=True)
        raise build_unknown_error("study", name, names) from None


def list_studies(table: RaterTable) -> Iterator[str]:
    yield from table.project.studies.values_list("name", flat=True)


def list_simulations(table: RaterTable) -> Iterator[str]:
    yield from table.project.simulations.values_list("name", flat=True)


def list_runs(table: RaterTable) -> Iterator[str]:
    yield from (run.name for run in table.facts.run.values)
    yield from table.project.runs.values_list("name", flat=True)


def list_domains(table: RaterTable) -> Iterator[Domain]:
    yield from (run.domain for run in table.facts.run.values if run.domain)
    yield from (pack.domain for pack in get_current_packs(table.project).values())


def list_domain_names(table: RaterTable) -> Iterator[str]:
    yield from (run.domain_name for run in table.facts.run.values)
    yield from get_current_packs(table.project)


def list_facts(table: RaterTable) -> Iterator[str]:
    """Yield each ledger table of a pack, alone and with each field that the pack's rules read."""
    for domain in list_domains(table):
        conditions = (f"{rule.when} {rule.require}" for rule in domain.rules)
        fields = set(re.findall(r"\.\??(\w+)", " ".join([*conditions, *domain.let.values()])))
        for entry in domain.ledger:
            yield from (entry.into, *(f"{entry.into}.{field}" for field in fields))


def list_tools(table: RaterTable) -> Iterator[str]:
    """Yield the tools that were called, or that a pack, a saved schema or an episode defines."""
    yield from sorted({tool for tools in table.facts.tools.values for tool in tools.split("\n")})
    for domain in list_domains(table):
        yield from (*domain.writing_tools, *domain.reading_tools)
    for tool_list in table.project.tool_lists.all():
        yield from (tool.name for tool in tool_list.tools)
    contexts = AgentContext.objects.filter(project=table.project).order_by("-pk")[
        :MAX_AGENT_CONTEXTS
    ]
    for content in contexts.values_list("content", flat=True):
        _, tools = msgspec.json.decode(content, type=tuple[msgspec.Raw, list[Tool]])
        yield from (tool.name for tool in tools)


def list_verdicts(table: RaterTable, rater: str) -> Iterator[str]:
    """Yield the values that a term for `rater` takes."""
    yield from ("pass", "fail", "unsure", "none")
    if version := table.find_version(rater):
        yield from ("skipped", "error")
        yield from _list_version_findings(table, version)
    elif rater.startswith(f"{HUMAN}."):
        yield "conflict"


def _list_version_findings(table: RaterTable, version: EvaluatorVersion) -> Iterator[str]:
    """Yield the findings that `version` can give, and those that any of its versions gave."""
    yield from list_findings(version.evaluator.kind, list_domains(table))
    for sibling in table.versions:
        if sibling.evaluator == version.evaluator:
            stored = sibling.verdicts.exclude(finding="")
            yield from stored.values_list("finding", flat=True).distinct()
    for name in version.typed_spec.member_names:
        if member := table.find_version(name):
            yield from _list_version_findings(table, member)
