"""Render report tables in Python, since a template is ten times slower per cell."""

from html import escape

from django import template
from django.utils.safestring import SafeString

from annotator.reports.common.cells import Bar, Cell
from annotator.reports.common.scope import EpisodeCount
from annotator.reports.common.sections import Table

register = template.Library()


@register.filter
def link_count(count: EpisodeCount) -> SafeString:
    if url := count.url:
        return SafeString(f'<a class="count" href="{escape(url)}">{count.n:,}</a>')
    return SafeString(f"{count.n:,}" if count.n else '<span class="muted">0</span>')


@register.simple_tag
def render_table(table: Table, show_all: bool = False) -> SafeString:
    if not table.rows:
        return SafeString("")
    rows = table.rows if show_all else table.rows[: table.max_rows]
    head = "".join(
        f'<th scope="col"{_get_alignment(cell)}>{escape(table.labels.get(heading, heading))}</th>'
        for heading, cell in rows[0].items()
    )
    widths = [max(len(row[heading].annotation) for row in rows) for heading in rows[0]]
    body = "".join(
        f"<tr>{''.join(map(_render_cell, row.values(), widths, strict=True))}</tr>" for row in rows
    )
    truncation_note = f"<caption>The first {len(rows):,} rows. The CSV has all.</caption>"
    caption = truncation_note if len(rows) < len(table.rows) else ""
    return SafeString(
        f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _render_cell(cell: Cell, annotation_width: int) -> str:
    content = link_count(cell.episodes) if cell.episodes else escape(cell.text)
    if cell.url:
        title = f' title="{escape(cell.tooltip)}"' if cell.tooltip else ""
        content = f'<a href="{escape(cell.url)}"{title}>{content}</a>'
    if cell.is_emphasized:
        content = f"<strong>{content}</strong>"
    if cell.bar:
        content = f'{_render_bar(cell.bar)}<span class="bar-value">{content}</span>'
    if cell.is_flagged:
        content += f' <span class="badge warning">{escape(cell.annotation)}</span>'
    elif annotation_width:
        # Annotations of equal width keep the numbers before them aligned.
        width = (
            f' style="min-width:{min(annotation_width, annotation_width * 0.9 + 0.6):.1f}ch"'
            if cell.is_number
            else ""
        )
        content += f" <small{width}>{escape(cell.annotation)}</small>"
    return f"<td{_get_alignment(cell)}>{content}</td>"


def _render_bar(bar: Bar) -> str:
    tick = "" if bar.tick_fraction is None else f'<i style="left:{bar.tick_fraction:.1%}"></i>'
    return f'<span class="rate-bar" style="--fraction:{bar.fraction:.1%}">{tick}</span>'


def _get_alignment(cell: Cell) -> str:
    return ' class="number"' if cell.is_number else ""
