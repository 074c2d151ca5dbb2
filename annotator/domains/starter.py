"""Propose a starter pack for a run that has none. The page and the command share it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from annotator.domains.tool_usage import group_tools_by_run, load_tool_sample, propose_tools
from annotator.episodes.models import Run
from annotator.episodes.packs import get_current_packs
from annotator.raters.table import RaterTable
from evaluation.domains.loading import GENERIC
from evaluation.domains.matching import MIN_KNOWN_FRACTION
from evaluation.domains.starter import ToolProposal, starter_pack
from evaluation.errors import InputError


@dataclass(frozen=True)
class StarterProposal:
    table: RaterTable
    runs: list[Run]  # the chosen run, and the others with no pack that are like it
    proposals: list[ToolProposal]

    def build_pack_text(self, name: str, writing: Iterable[str]) -> str:
        run = self.runs[0]
        if name in get_current_packs(run.project):
            raise InputError(f"There is already a pack named {name}.")
        aliases = [run.source_domain] if run.source_domain else []
        aliases = [alias for alias in aliases if alias.casefold() not in self._list_taken_names()]
        tools = [proposal.tool for proposal in self.proposals]
        episodes = list(load_tool_sample(self.table, self.runs).values())
        return starter_pack(name, writing, tools, aliases, episodes)

    def build_default_text(self, name: str = "") -> str:
        """Return the pack with the proposed writing tools, by default named after the run."""
        stem, taken_names = self.runs[0].domain_name or self.runs[0].name, self._list_taken_names()
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        name = name or next(name for name in names if name.casefold() not in taken_names)
        return self.build_pack_text(name, [p.tool for p in self.proposals if p.writes])

    def _list_taken_names(self) -> set[str]:
        packs = get_current_packs(self.runs[0].project).values()
        names = [GENERIC, *(name for pack in packs for name in (pack.name, *pack.domain.aliases))]
        return {name.casefold() for name in names}


def propose_starter(table: RaterTable, run: Run) -> StarterProposal:
    others = run.project.runs.filter(pack=None, source_domain=run.source_domain).exclude(pk=run.pk)
    similar_runs = list(others.order_by("name"))
    if not run.source_domain:
        tools = group_tools_by_run(table)
        similar_runs = [
            other for other in similar_runs if _is_mostly_subset(tools.get(other), tools.get(run))
        ]
    runs = [run, *similar_runs]
    return StarterProposal(table, runs, propose_tools(table, runs))


def _is_mostly_subset(tools: set[str] | None, known: set[str] | None) -> bool:
    return bool(tools and known and len(tools & known) >= MIN_KNOWN_FRACTION * len(tools))
