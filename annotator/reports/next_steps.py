"""The setup steps that a project still needs before its evaluators can be measured."""

from collections.abc import Iterator
from typing import NamedTuple

from annotator.raters.table import RaterTable
from annotator.reports.common.formatting import join_names
from evaluation.domains.starter import has_only_generic_rules


class SetupStep(NamedTuple):
    title: str
    reason: str
    page: str  # a URL's name
    action: str
    command: str = ""  # what follows `dissensus`


def iter_setup_steps(table: RaterTable) -> Iterator[SetupStep]:
    runs = table.facts.run.values
    if not runs:
        reason = "There are none yet."
        yield SetupStep("Import episodes", reason, "data", "Open Data", "import episodes PATH")
        return
    if unbound := [run.name for run in runs if run.pack is None]:
        reason = f"No domain pack fits {join_names(unbound, 3)}, so no write there can be checked."
        yield SetupStep(
            "Confirm which tools write", reason, "packs", "Open Domains", "domain start RUN"
        )
    packs = {run.pack.name: run.pack for run in runs if run.pack}
    if starter_packs := [
        name for name, pack in packs.items() if has_only_generic_rules(pack.domain)
    ]:
        reason = f"No rule in {join_names(starter_packs, 3)} comes from your own policy yet."
        yield SetupStep(
            "Write a first rule", reason, "packs", "Open Domains", "domain add PACK.yaml"
        )
    if all(version.evaluator.spec_class.is_local for version in table.evaluators.values()):
        title, command = "Add or import a judge", "evaluator add SPEC.yaml"
        reason = (
            "A judge reads the conversation and needs no gold. Run one, or import its verdicts."
        )
        yield SetupStep(title, reason, "evaluators", "Open Evaluators", command)
    if not table.project.studies.filter(strata__isnull=False).exists():
        title = "Draw a random sample to label"
        reason = "About 100 labelled episodes give an evaluator's error to within 10 points."
        command = "study create NAME --size 100 --annotators A,B"
        yield SetupStep(title, reason, "new-study", "Draw a sample", command)
    elif table.study is None:
        reason = "No study has a label yet, so evaluators can only be compared with each other."
        yield SetupStep("Label the sample", reason, "studies", "Open Studies")
