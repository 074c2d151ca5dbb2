"""List episodes, runs, verdicts and labels for the API, a page at a time."""

from collections.abc import Sequence
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from annotator.projects.models import Project
from annotator.raters.pagination import CursorRows, filter_page_rows
from annotator.raters.selection import Selection, select_episodes
from annotator.review.listing import list_rows
from annotator.scoring.models import Verdict
from annotator.transfer import export_tables
from annotator.transfer.exporting import get_requested_study
from annotator.transfer.serializers import EpisodePage, EpisodeQuery


def paginate_episodes(request: Request, project: Project) -> Response:
    """Return the page of episodes that the request's `where`, `cursor` and `limit` select."""
    query = EpisodeQuery(data=request.query_params)
    query.is_valid(raise_exception=True)
    parameters = query.validated_data
    selection = select_episodes(project, parameters["where"], parameters["study"])
    remaining_ids = selection.ids[selection.ids > parameters["cursor"]]
    ids = remaining_ids[: parameters["limit"]]
    next_url = None
    if len(remaining_ids) > len(ids):
        next_url = replace_query_param(request.build_absolute_uri(), "cursor", int(ids[-1]))
    rows = list_rows(selection.table, ids, selection.table.rater_names)
    return Response(EpisodePage({"count": len(selection), "next": next_url, "results": rows}).data)


def list_runs(selection: Selection, study: str, cursor: int, limit: int) -> CursorRows:
    counts = selection.table.facts.run.count_values(selection.mask)
    page = sorted((run for run in counts if run.pk > cursor), key=lambda run: run.pk)[:limit]
    return [
        (
            run.pk,
            {"run": run.name, "domain": run.domain_name or None, "model": run.model or None}
            | {"episodes": counts[run]},
        )
        for run in page
    ]


def list_verdicts(selection: Selection, study: str, cursor: int, limit: int) -> CursorRows:
    project = selection.table.project
    versions = export_tables.load_version_cells(project)
    # The selection is scoped to the project. A join would sort all of the project's verdicts.
    rows = filter_page_rows(Verdict.objects.all(), "episode", selection, cursor, limit)
    episodes = sorted({row.episode_id for row in rows})
    episode_rows = next(export_tables.iter_episode_cells(project, episodes), {})

    def build_cells(row: Verdict) -> Sequence[Any]:
        key_cells = episode_rows[row.episode_id][: len(export_tables.KEY_COLUMNS)]
        result_cells = export_tables.decode_verdict_cells(row.content)
        return (*key_cells, *versions[row.version_id], row.repeat, *result_cells)

    columns = export_tables.VERDICT_COLUMNS
    return [(row.pk, dict(zip(columns, build_cells(row), strict=True))) for row in rows]


def list_labels(selection: Selection, study: str, cursor: int, limit: int) -> CursorRows:
    project = selection.table.project
    assignments = export_tables.find_counted_labels(project, get_requested_study(selection, study))
    axes = export_tables.list_label_axes(project)
    page = filter_page_rows(assignments, "item__episode", selection, cursor, limit)
    columns = export_tables.list_label_columns(axes)
    rows = export_tables.iter_label_cells(page, axes, key_field="pk")
    return [(pk, dict(zip(columns, cells, strict=True))) for pk, cells in rows]
