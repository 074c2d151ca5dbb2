"""Estimate, start, read and control a judge's alignments and the scorings of its drafts."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.projects.api_base import ProjectAPIView
from annotator.projects.models import Role
from annotator.scoring.paid_jobs import control_job, require_provider_worker
from annotator.scoring.serializers import JudgingControl, validate_data
from annotator.scoring.versions import find_version
from annotator.tuning import serializers as shapes
from annotator.tuning.forecast import forecast_experiment
from annotator.tuning.models import Experiment
from annotator.tuning.page_context import query_experiments
from annotator.tuning.planning import get_judge_spec, plan_experiment, start_experiment


class Forecast(ProjectAPIView):
    @extend_schema(
        operation_id="estimate_experiment",
        parameters=[shapes.ExperimentQuery],
        responses=shapes.ExperimentForecast,
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The split, and about what it would cost. With too few labels, it answers 400."""
        params = validate_data(shapes.ExperimentQuery, request.query_params)
        version = find_version(self.project, params["evaluator"])
        plan = plan_experiment(version, params["study"], params["axis"], params["split"])
        return Response(shapes.ExperimentForecast(forecast_experiment(plan)).data)


class Experiments(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(
        operation_id="start_experiment",
        request=shapes.ExperimentOrder,
        responses={201: shapes.ExperimentState},
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Align a judge, or with split score a draft. This spends money."""
        params = validate_data(shapes.ExperimentOrder, request.data)
        version = find_version(self.project, params.pop("evaluator"))
        require_provider_worker(get_judge_spec(version).provider)
        job = start_experiment(version, self.member.user, study_name=params.pop("study"), **params)
        return Response(shapes.ExperimentState(job.experiment).data, 201)


class OneExperiment(ProjectAPIView):
    write_role = Role.OWNER

    @extend_schema(operation_id="read_experiment", responses=shapes.ExperimentState)
    def get(self, request: Request, pk: int, **_: Any) -> Response:
        """Its progress and spend, and its result once it has one."""
        return Response(shapes.ExperimentState(self._get_experiment_or_404(pk)).data)

    @extend_schema(
        operation_id="control_experiment", request=JudgingControl, responses=shapes.ExperimentState
    )
    def post(self, request: Request, pk: int, **_: Any) -> Response:
        """Pause, resume or cancel its job."""
        params = validate_data(JudgingControl, request.data)
        if (job := self._get_experiment_or_404(pk).job) is None:
            raise Http404
        control_job(job, self.member.user, **params)
        return self.get(request, pk)

    def _get_experiment_or_404(self, pk: int) -> Experiment:
        return get_object_or_404(query_experiments(), study__project=self.project, pk=pk)
