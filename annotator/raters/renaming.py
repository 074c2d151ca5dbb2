"""Keep saved filters valid when a run or a cause is renamed."""

from collections.abc import Callable
from typing import Any

from django.apps import apps

from annotator.raters.syntax import format_term
from annotator.raters.tokens import FilterError, Term, tokenize_filter
lazy from annotator.episodes.models import Run  # this module is imported before the models are
lazy from annotator.projects.models import Project


def update_saved_filters(run: Run, old_name: str, **_: Any) -> None:
    """Replace `old_name` in saved filters and strata. Runs in the transaction of the rename."""
    rewrite_saved_filters(run.project, lambda where: rename_run_in_filter(where, run, old_name))
    for study in run.project.studies.filter(design="run"):
        study.strata.filter(name=old_name).update(name=run.name)


def rewrite_saved_filters(project: Project, rewrite: Callable[[str], str]) -> int:
    """Apply `rewrite` to the filters of monitors, studies and live judges. Return how many changed.

    Call it in a transaction.
    """
    changed_count = 0
    for monitor in project.monitors.select_for_update():
        where = monitor.watches.get("where", "")
        if (rewritten := rewrite(where)) != where:
            monitor.watches["where"] = rewritten
            monitor.save(update_fields=["watches"])
            changed_count += 1
    live_judges = apps.get_model("ingest.LiveJudge").objects.filter(evaluator__project=project)
    rows: list[Any] = [*project.studies.all(), *live_judges]
    for row in rows:
        if (rewritten := rewrite(row.where)) != row.where:
            row.where = rewritten
            row.save(update_fields=["where"])
            changed_count += 1
    return changed_count


def rename_run_in_filter(where: str, run: Run, old_name: str) -> str:
    """Return `where` with the new name of `run` in place of `old_name`."""
    other_names = set(run.project.runs.exclude(pk=run.pk).values_list("name", flat=True))

    def rename_value(value: str) -> str:
        is_old_name = value.casefold() == old_name.casefold() and value not in other_names
        return run.name if is_old_name else value

    return replace_values(where, "run", rename_value)


def replace_values(where: str, key: str, replace: Callable[[str], str]) -> str:
    """Return `where` with `replace` applied to each value of `key`, and all else as typed."""
    try:
        tokens = tokenize_filter(where)
    except FilterError:
        return where
    for start, end, leaf in reversed(tokens):
        if isinstance(leaf, Term) and leaf.key == key:
            values = [replace(value) for value in leaf.values]
            if values != leaf.values:
                where = (
                    where[:start] + format_term(key, *values, negated=leaf.negated) + where[end:]
                )
    return where
