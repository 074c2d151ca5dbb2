"""Find the verdicts that a suite is missing, and the commands that produce them."""

import shlex
from collections.abc import Iterator

import numpy as np

from annotator.monitoring.models import Suite
from annotator.raters.facts import Integers
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable
from annotator.scoring.judging import create_planner
from evaluation.stats.codes import ERROR, MISSING, Mask


def find_missing_verdicts(table: RaterTable, name: str, ids: Integers) -> Mask:
    """Return a mask over `ids`. A judge's failed call or incomplete repeats count as missing."""
    if (version := table.find_version(name)) is None:
        return np.ones(len(ids), bool)
    mask: Mask = table.get_column(name)[table.locate_ids(ids)[0]] == MISSING
    if version.evaluator.costs_money:
        unfinished, _ = create_planner(version).find_pending(ids.tolist())
        errors = version.verdicts.filter(code=ERROR).values_list("episode", flat=True)
        return mask | np.isin(ids, [*unfinished, *errors])
    for member in version.members:
        mask |= find_missing_verdicts(table, member, ids)
    return mask


def describe_remedy(table: RaterTable, suite: Suite, name: str, ids: Integers) -> str:
    return " ".join(dict.fromkeys(_iter_remedy_steps(table, suite, name, ids)))


def _iter_remedy_steps(table: RaterTable, suite: Suite, name: str, ids: Integers) -> Iterator[str]:
    if (version := table.find_version(name)) is None:
        yield f"This project has no evaluator {name}. Add it, or import its verdicts."
        return
    members = [
        member for member in version.members if find_missing_verdicts(table, member, ids).any()
    ]
    for member in members:
        yield from _iter_remedy_steps(table, suite, member, ids)
    project = ["--project", suite.project.name] * (suite.project.name != "default")
    if version.evaluator.costs_money:
        errors = version.verdicts.filter(code=ERROR, episode__in=suite.cases.values("episode"))
        options = [
            "--where",
            format_term("suite", suite.name),
            *["--retry-errors"] * errors.exists(),
        ]
        yield f"Run `{shlex.join(['dissensus', 'evaluate', name, *options, *project])}`."
    elif version.typed_spec.is_imported:
        command = shlex.join(["dissensus", "import", "verdicts", "PATH", *project])
        yield f"Import those of {version.pinned_name} with `{command}`."
    elif not members:
        yield f"Run `{shlex.join(['dissensus', 'evaluate', *project])}`."
