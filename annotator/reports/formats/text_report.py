"""Render a report as plain text for a terminal."""

from collections.abc import Iterator
from textwrap import fill

from annotator.reports.common.cells import Cell
from annotator.reports.common.formatting import escape_unprintable
from annotator.reports.common.sections import Finding, Section, Table, iter_tables
from annotator.reports.contents import (
    describe_methods,
    list_all_findings,
    list_all_sections,
    summarise_report,
)
from annotator.reports.report import Report

LINE_WIDTH = 100


def render_text(report: Report) -> str:
    scope = report.scope
    lines = [f"Dissensus report on {scope.project.name}: {summarise_report(report)}"]
    lines += [f"Filter: {scope.selection.where}"] if scope.selection.where else []
    lines += ["", *map(_format_finding, list_all_findings(report))]
    for section in list_all_sections(report):
        lines += _format_section(section)
    lines += ["", "Methods", "=======", _wrap_text(describe_methods(report))]
    return "\n".join(map(escape_unprintable, "\n".join(lines).split("\n")))


def _format_section(section: Section) -> Iterator[str]:
    yield from ("", section.title, "=" * len(section.title))
    yield from (_wrap_text(text) for text in (section.intro, section.warning) if text)
    yield from map(_format_finding, section.findings)
    for table in iter_tables([section]):
        yield from ("", table.title) if table.title != section.title else ("",)
        yield from _format_table(table)
        yield from [_wrap_text(table.note)] if table.note else []


def _format_finding(finding: Finding) -> str:
    return _wrap_text(f"- {finding.full_text}", "  ")


def _format_table(table: Table) -> Iterator[str]:
    columns = []
    for heading, first in table.rows[0].items() if table.rows else ():
        texts = [_format_cell(row[heading]) for row in table.rows]
        width = max(map(len, [heading, *texts]))
        align = str.rjust if first.is_number else str.ljust
        columns.append([align(text, width) for text in (heading, "-" * width, *texts)])
    return ("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _format_cell(cell: Cell) -> str:
    return f"{cell.text} ({cell.annotation})" if cell.annotation else cell.text


def _wrap_text(text: str, indent: str = "") -> str:
    return fill(text, LINE_WIDTH, subsequent_indent=indent, break_on_hyphens=False)
