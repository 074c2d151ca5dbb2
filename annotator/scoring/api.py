"""List and add evaluators; estimate, start, read and control their jobs."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.jobs.models import Job
from annotator.projects.api_base import ProjectAPIView
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.scoring import judging, paid_jobs
from annotator.scoring import serializers as shapes
from annotator.scoring.judge_requests import RequestPlanner
from annotator.scoring.registration import add_evaluator
from annotator.scoring.versions import (
    find_version,
    get_current_versions,
    list_versions,
    promote_version,
)
from annotator.transfer.evaluator_names import is_reserved_name


class Evaluators(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(
        operation_id="list_evaluators",
        parameters=[shapes.VersionQuery],
        responses=shapes.Version(many=True),
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The current version of each."""
        is_all = shapes.validate_data(shapes.VersionQuery, request.query_params)["all"]
        versions = (
            list_versions(self.project) if is_all else get_current_versions(self.project).values()
        )
        return Response(shapes.Version(versions, many=True).data)

    @extend_schema(
        operation_id="add_evaluator",
        parameters=[shapes.NewVersionQuery],
        request=OpenApiTypes.OBJECT,
        responses={200: shapes.Version, 201: shapes.Version},
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Takes a spec. A change makes a new version; the current spec again answers 200."""
        is_draft = shapes.validate_data(shapes.NewVersionQuery, request.query_params)["draft"]
        version, is_new = add_evaluator(
            self.project,
            self.member.user,
            request.data,
            is_reserved=is_reserved_name,
            is_draft=is_draft,
        )
        return Response(shapes.Version(version).data, 201 if is_new else 200)


class Promotions(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(
        operation_id="promote_version", request=shapes.Promotion, responses=shapes.Version
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Make a draft or an earlier version current."""
        name = shapes.validate_data(shapes.Promotion, request.data)["evaluator"]
        promote_version(version := find_version(self.project, name), self.member.user)
        return Response(shapes.Version(version).data)


class Forecast(ProjectAPIView):
    @extend_schema(
        operation_id="estimate_judging",
        parameters=[shapes.JudgingQuery],
        responses=shapes.JudgingForecast,
    )
    def get(self, request: Request, **_: Any) -> Response:
        """What a job would have to do, and about what it would cost."""
        planner, ids = _resolve_query(
            self.project, shapes.validate_data(shapes.JudgingQuery, request.query_params)
        )
        return Response(shapes.JudgingForecast(planner.forecast_cost(ids)).data)


class Judgings(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(
        operation_id="start_judging",
        request=shapes.JudgingOrder,
        responses={201: shapes.JudgingState},
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Start a judge or a cascade on the episodes that it hasn't rated. This spends money."""
        params = shapes.validate_data(shapes.JudgingOrder, request.data)
        planner, ids = _resolve_query(self.project, params)
        paid_jobs.require_provider_worker(planner.judge.provider)
        job = judging.start_judging(planner, self.member.user, ids, params["budget_usd"])
        return Response(shapes.JudgingState(job).data, 201)


class OneJudging(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(operation_id="read_judging", responses=shapes.JudgingState)
    def get(self, request: Request, pk: int, **_: Any) -> Response:
        """How far a job is, and what it has spent."""
        return Response(shapes.JudgingState(self._get_job_or_404(pk)).data)

    @extend_schema(
        operation_id="control_judging", request=shapes.JudgingControl, responses=shapes.JudgingState
    )
    def post(self, request: Request, pk: int, **_: Any) -> Response:
        """Pause, resume or cancel a job. Calls in flight are still stored."""
        params = shapes.validate_data(shapes.JudgingControl, request.data)
        paid_jobs.control_job(self._get_job_or_404(pk), self.member.user, **params)
        return self.get(request, pk)

    def _get_job_or_404(self, pk: int) -> Job:
        return get_object_or_404(self.project.jobs, pk=pk, kind=judging.JUDGING)


def _resolve_query(project: Project, params: dict[str, Any]) -> tuple[RequestPlanner, list[int]]:
    version = find_version(project, params["evaluator"])
    planner = judging.create_planner(version, retry_errors=params["retry_errors"])
    return planner, select_episodes(project, params["where"]).ids.tolist()
