"""List and edit failure modes."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.modes import serializers as shapes
from annotator.modes.editing import change_mode
from annotator.modes.ranking import ModeRanking
from annotator.projects.api_base import ProjectAPIView
from annotator.raters.selection import select_episodes
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import Scope


class Modes(ProjectAPIView):
    @extend_schema(
        operation_id="list_modes", parameters=[shapes.ModeQuery], responses=shapes.Ranking
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The failure modes of the selected episodes, most frequent first."""
        query = shapes.ModeQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        scope = Scope(select_episodes(self.project, **query.validated_data), links=False)
        return Response(shapes.Ranking(ModeRanking(scope, load_sampling(scope))).data)

    @extend_schema(operation_id="change_mode", request=shapes.ModeChange, responses=shapes.ModeName)
    def post(self, request: Request, **_: Any) -> Response:
        """Accept, rename, merge, split, dismiss or restore a mode. Answers with its name."""
        change = shapes.ModeChange(data=request.data)
        change.is_valid(raise_exception=True)
        name = change_mode(self.project, self.member.user, **change.validated_data)
        return Response({"name": name})
