"""Render the episode list's repeated parts in Python. As templates, they took half of its time."""

from collections.abc import Callable
from html import escape
from urllib.parse import quote

from django import template
from django.http import QueryDict
from django.utils.safestring import SafeString

from annotator.core.formatting import UNDEFINED, render_badge
from annotator.review.answer_columns import CONFLICT
from annotator.review.columns import REVIEWS, SUMMARY, ColumnKind, ColumnLayout, ListColumn
from annotator.review.listing import EpisodeRow, EpisodeTable
from evaluation.verdict import Outcome

register = template.Library()

SUMMARY_OUTCOMES = [Outcome.PASS, Outcome.FAIL, Outcome.UNSURE, Outcome.ERROR]
EPISODE_COLUMN = ListColumn("run", "Episode", ColumnKind.FIELD)
GROUP_TITLES = {
    ColumnKind.HUMAN: "People",
    ColumnKind.ANSWER: "People",
    ColumnKind.EVALUATOR: "Evaluators",
    ColumnKind.SUMMARY: "Other columns",
    ColumnKind.FIELD: "Other columns",
}
FIELD_CLASSES = {"run": "opening", "steps": "number", "writes": "number"}


@register.simple_tag(name="episode_headings")
def render_headings(layout: ColumnLayout, query: QueryDict) -> SafeString:
    """Render the heading cells, each with a link that sorts by its column."""
    sort, query = query.get("sort", ""), query.copy()
    for name in ("sort", "page"):
        query.pop(name, None)
    prefix = escape(f"?{query.urlencode()}&" if query else "?")
    cells = []
    for column in (EPISODE_COLUMN, *layout.shown):
        key = column.key
        order = {key: "ascending", f"-{key}": "descending"}.get(sort)
        attribute = f' aria-sort="{order}"' if order else ""
        css_class = FIELD_CLASSES.get(key, key) if column.kind is ColumnKind.FIELD else column.kind
        content = (
            f'<a href="{prefix}sort={"-" * (sort == key)}{quote(key)}">{escape(column.title)}</a>'
        )
        if column is EPISODE_COLUMN:
            content = (
                '<input type="checkbox" id="select-page" aria-label="Select all on this page">'
                + content
            )
        cells.append(f'<th scope="col" class="{css_class}"{attribute}>{content}</th>')
    return SafeString("".join(cells))


@register.simple_tag(name="episode_rows")
def render_rows(table: EpisodeTable, list_url: str, query: str) -> SafeString:
    renderers = [_create_cell_renderer(table, column) for column in table.layout.shown]
    list_url, query = escape(list_url), escape(query)
    rows = []
    for row in table.rows:
        episode = row.episode
        preview = escape(episode.first_message_preview or episode.key)
        trial = "" if episode.trial is None else f" · trial {episode.trial}"
        rows.append(
            f'<tr id="episode-{episode.pk}"><td class="opening">'
            f'<input type="checkbox" name="episode" value="{episode.pk}" aria-label="Select">'
            f'<a class="truncate" href="{list_url}{episode.pk}/{query}">{preview}</a>'
            f'<div class="help truncate">{escape(episode.run.name)}{trial}</div></td>'
            f"{''.join([render(row) for render in renderers])}</tr>"
        )
    return SafeString("\n".join(rows))


@register.simple_tag(name="verdict_summary")
def render_summary(verdicts: dict[str, str | None], evaluators: list[str]) -> SafeString:
    """Render how many of `evaluators` gave each outcome. A tooltip names them."""
    names: dict[str | None, list[str]] = {}
    for name in evaluators:
        names.setdefault(verdicts[name], []).append(name)
    badges = [
        f'<span class="badge {outcome}" title="{escape(", ".join(names[outcome]))}">'
        f"{len(names[outcome])}<span> {outcome}</span></span>"
        for outcome in SUMMARY_OUTCOMES
        if outcome in names
    ]
    return SafeString(" ".join(badges) or render_badge(None))


@register.simple_tag(name="column_choices")
def render_column_choices(layout: ColumnLayout) -> SafeString:
    """Render a checkbox for each available column, in a fieldset for each group."""
    shown_keys = {column.key for column in layout.shown}
    groups: dict[str, list[str]] = {}
    for column in layout.available:
        # With every evaluator shown the summary is empty. It returns when one is unchecked.
        is_checked = column.key in shown_keys or (column.key == SUMMARY and not layout.summarized)
        groups.setdefault(GROUP_TITLES[column.kind], []).append(
            f'<label class="choice"><input type="checkbox" name="column"'
            f' value="{escape(column.key)}"{" checked" * is_checked}>'
            f" {escape(column.title)}</label>"
        )
    return SafeString(
        "".join(
            f'<fieldset class="field"><legend>{title}</legend>'
            f"<div>{''.join(labels)}</div></fieldset>"
            for title, labels in groups.items()
        )
    )


def _create_cell_renderer(table: EpisodeTable, column: ListColumn) -> Callable[[EpisodeRow], str]:
    key = column.key
    if column.is_rater:
        start = '<td class="human">' if column.kind is ColumnKind.HUMAN else "<td>"
        return lambda row: f"{start}{render_badge(row.verdicts[key])}</td>"
    if column.kind is ColumnKind.ANSWER:
        return lambda row: _render_answer(table.answers[key].get(row.episode.pk, ""))
    evaluators = table.layout.summarized
    renderers: dict[str, Callable[[EpisodeRow], str]] = {
        SUMMARY: lambda row: f'<td class="summary">{render_summary(row.verdicts, evaluators)}</td>',
        REVIEWS: lambda row: _render_text(
            "reviews", "; ".join(table.reviews.get(row.episode.pk, []))
        ),
        "task": lambda row: _render_text("task", row.episode.task_id),
        "steps": lambda row: _render_number(row.episode.steps),
        "writes": lambda row: _render_number(row.episode.committed_writes),
    }
    return renderers[key]


def _render_answer(text: str) -> str:
    return f"<td>{render_badge(text)}</td>" if text == CONFLICT else _render_text("answer", text)


def _render_text(css_class: str, text: str) -> str:
    text = escape(text)
    return f'<td class="{css_class} truncate" title="{text}">{text or UNDEFINED}</td>'


def _render_number(number: int | None) -> str:
    return f'<td class="number">{UNDEFINED if number is None else number}</td>'
