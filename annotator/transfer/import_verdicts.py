"""Import a table of verdicts atomically. A stored verdict is never overwritten."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from annotator.core.database import write_transaction
from annotator.projects.models import Project
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.transfer.evaluator_names import (
    get_or_create_imported_version,
    is_reserved_name,
    sanitize_name,
)
from annotator.transfer.import_summary import (
    COMMAND_LINE,
    ImportOrigin,
    ImportSummary,
    record_import,
)
from annotator.transfer.options import ImportOptions
from annotator.transfer.table_import import open_table, process_rows, require_any_column
from annotator.transfer.verdict_changes import (
    RowsByVersion,
    VerdictPlanner,
    VerdictRow,
    add_verdict_row,
)
from evaluation import verdict as core
from evaluation.errors import InputError
from evaluation.nesting import decode_with_depth_limit
from evaluation.tables.cells import parse_count, parse_dollars, parse_steps
from evaluation.tables.table import CellError, Row, Table, quote_cell

COLUMNS = (
    *("evaluator", "version", "repeat", "verdict", "finding", "reason", "steps", "model"),
    *("input_tokens", "output_tokens", "cost_usd", "latency_ms", "details"),
)
MAX_REPEAT = 32_767


def import_verdicts(
    project: Project, path: Path, options: ImportOptions, origin: ImportOrigin = COMMAND_LINE
) -> ImportSummary:
    evaluators, notes = _read_verdict_rows(project, path, options)
    summary = ImportSummary("verdict", notes=notes, is_preview=options.preview)
    if options.preview:
        VerdictPlanner(project, summary, new_version=options.new_version).plan_versions(evaluators)
        return summary
    with write_transaction():
        project.lock_row()
        planner = VerdictPlanner(project, summary, new_version=options.new_version)
        for plan in planner.plan_versions(evaluators):
            pk = get_or_create_imported_version(project, plan.evaluator, plan.version, plan.spec).pk
            store_verdicts(
                [
                    NewVerdict(pk, episode, verdict, repeat)
                    for (episode, repeat), (_, verdict) in plan.rows.items()
                ]
            )
        record_import(project, origin, path.name, summary)
    return summary


def list_evaluators(project: Project, path: Path, options: ImportOptions) -> list[str]:
    """Return the names of the evaluators that the file has rows of."""
    return list(_read_verdict_rows(project, path, options)[0])


def _read_verdict_rows(
    project: Project, path: Path, options: ImportOptions
) -> tuple[dict[str, RowsByVersion], list[str]]:
    """Return the file's rows by evaluator name, and notes for the user."""
    table = open_table(path, options, (*COLUMNS, "score"), {"task": "task_id"})
    require_any_column(table, "verdict", "score")
    if not options.rater:
        require_any_column(table, "evaluator")
    evaluators: dict[str, RowsByVersion] = defaultdict(dict)
    stored_names = dict(project.evaluators.order_by("-pk").values_list("name", "kind"))
    spellings = {name.casefold(): name for name, kind in stored_names.items() if kind == IMPORTED}
    column = "verdict" if "verdict" in table.columns else "score"
    is_empty_withdrawal = options.new_version and not options.scale.has_word("")

    def add_row(row: Row, episode: int) -> None:
        repeat = parse_count(row, "repeat", MAX_REPEAT) or 0
        is_withdrawn = is_empty_withdrawal and not row.get_text(column)
        verdict = None if is_withdrawn else _parse_verdict(row, column, table, options)
        version = sanitize_name(row.get_text("version"))
        name = _get_evaluator_name(row, options)
        name = name if name in stored_names else spellings.get(name.casefold(), name)
        rows = evaluators[name].setdefault(version, {})
        if verdict:
            add_verdict_row(rows, (episode, repeat), VerdictRow(row, verdict))

    return evaluators, process_rows(
        project, table, options, add_row, used_columns=(*COLUMNS, "score")
    )


def _get_evaluator_name(row: Row, options: ImportOptions) -> str:
    raw_name = options.rater or options.map_name(row.get_text("evaluator"))
    name = sanitize_name(unicodedata.normalize("NFKC", raw_name))  # however its accents were typed
    if not name or is_reserved_name(name):
        raise CellError(
            row, "evaluator", f"{quote_cell(raw_name)} can't name an evaluator. Map it."
        )
    return name


def _parse_verdict(row: Row, column: str, table: Table, options: ImportOptions) -> core.Verdict:
    usage = core.Usage(
        row.get_text("model"),
        parse_count(row, "input_tokens"),
        parse_count(row, "output_tokens"),
        parse_dollars(row, "cost_usd", decimal_comma=table.decimal_comma),
        parse_count(row, "latency_ms"),
    )
    details = _parse_details(row)
    if score := row.get_text("score"):
        details.setdefault("score", score)
    return core.Verdict(
        options.scale.parse_cell(row, column, decimal_comma=table.decimal_comma),
        row.get_text("finding"),
        row.cells.get("reason", ""),
        parse_steps(row, "steps"),
        details,
        None if usage == core.Usage() else usage,
    )


def _parse_details(row: Row) -> dict[str, Any]:
    try:
        details: dict[str, Any] = decode_with_depth_limit(
            row.get_text("details") or "{}", dict[str, Any]
        )
    except msgspec.DecodeError, InputError:
        raise CellError(row, "details", "This is not a JSON object.") from None
    return details
