"""Cursor pagination of the rows that belong to a filter's episodes.

The cursor is a primary key, so pages never overlap.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from django.db.models import Model, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from annotator.projects.models import Project
from annotator.raters.selection import Selection, select_episodes

SCAN_BATCH_SIZE = 5000


class FilterQuery(serializers.Serializer[Any]):
    where = serializers.CharField(default="", allow_blank=True, help_text="A filter.")
    study = serializers.CharField(default="", allow_blank=True, help_text="Whose labels.")


class PageQuery(FilterQuery):
    cursor = serializers.IntegerField(default=0, min_value=0, max_value=2**62)
    limit = serializers.IntegerField(default=100, min_value=1, max_value=1000)


class Page(serializers.Serializer[Any]):
    next = serializers.CharField(allow_null=True, help_text="The next page's URL.")
    results = serializers.ListField(child=serializers.DictField())


CursorRows = list[tuple[int, dict[str, Any]]]  # each row after its cursor
RowLoader = Callable[[Selection, str, int, int], CursorRows]  # the rest are study, cursor and limit


def build_page_response(request: Request, project: Project, load_rows: RowLoader) -> Response:
    query = PageQuery(data=request.query_params)
    query.is_valid(raise_exception=True)
    where, study, cursor, limit = (
        query.validated_data[name] for name in ("where", "study", "cursor", "limit")
    )
    rows = load_rows(
        select_episodes(project, where, study, with_superseded=True), study, cursor, limit + 1
    )
    next_url = None
    if len(rows) > limit:
        next_url = replace_query_param(request.build_absolute_uri(), "cursor", rows[limit - 1][0])
    return Response({"next": next_url, "results": [row for _, row in rows[:limit]]})


def filter_page_rows[M: Model](
    rows: QuerySet[M], episode_lookup: str, selection: Selection, cursor: int, limit: int
) -> QuerySet[M]:
    """Return up to `limit` of the `rows` after `cursor` whose episode is in `selection`.

    `episode_lookup` is the ORM path from a row to its episode.
    """
    rows = rows.order_by("pk")

    def scan_keys(after: int) -> Iterator[int]:
        while batch := list(
            rows.filter(pk__gt=after).values_list("pk", episode_lookup)[:SCAN_BATCH_SIZE]
        ):
            keys, episodes = np.array(batch).T
            yield from keys[np.isin(episodes, selection.ids)].tolist()
            after = batch[-1][0]

    return rows.filter(pk__in=list(islice(scan_keys(cursor), limit)))
