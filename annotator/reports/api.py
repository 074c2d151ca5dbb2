"""The report, and comparisons of two runs or two evaluators."""

from collections.abc import Collection
from typing import Any

import msgspec
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.projects.api_base import ProjectAPIView
from annotator.raters.matching import build_unknown_error
from annotator.raters.selection import select_episodes
from annotator.reports.accuracy.comparison import compare_paired
from annotator.reports.common.menus import list_evaluators
from annotator.reports.formats.json_report import serialize_report
from annotator.reports.report import Report
from annotator.reports.runs.comparison import compute_run_differences


class ReportQuery(serializers.Serializer[Any]):
    where = serializers.CharField(default="", allow_blank=True, help_text="A filter.")
    study = serializers.CharField(default="", allow_blank=True, help_text="Whose labels to use.")
    reference = serializers.CharField(
        default="", allow_blank=True, help_text="human, annotator.NAME or an evaluator."
    )


class PairQuery(ReportQuery):
    first = serializers.CharField()
    second = serializers.CharField()


class _ReportView(ProjectAPIView):
    def load_report(
        self, request: Request, serializer_class: type[ReportQuery]
    ) -> tuple[Report, dict[str, str]]:
        query = serializer_class(data=request.query_params)
        query.is_valid(raise_exception=True)
        params = query.validated_data
        selection = select_episodes(self.project, params["where"], params["study"])
        return Report(selection, params["reference"], links=False), params


class WholeReport(_ReportView):
    @extend_schema(
        operation_id="read_report", parameters=[ReportQuery], responses=OpenApiTypes.OBJECT
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The figures of `dissensus report --format json`. One that is undefined is null."""
        return Response(serialize_report(self.load_report(request, ReportQuery)[0]))


class CompareRuns(_ReportView):
    @extend_schema(
        operation_id="compare_runs", parameters=[PairQuery], responses=OpenApiTypes.OBJECT
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The first run's pass rate less the second's, under each evaluator that scored both."""
        report, params = self.load_report(request, PairQuery)
        runs = {metrics.run.name: metrics for metrics in report.runs}
        first, second = _validate_pair(params, runs, "selected run")
        differences = compute_run_differences(report.scope, runs[first], runs[second])
        return Response({"differences": msgspec.to_builtins(differences)})


class CompareEvaluators(_ReportView):
    @extend_schema(
        operation_id="compare_evaluators", parameters=[PairQuery], responses=OpenApiTypes.OBJECT
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The first evaluator's agreement with the reference less the second's, on each axis."""
        report, params = self.load_report(request, PairQuery)
        names = list_evaluators(report.scope.table)
        comparisons = compare_paired(
            report.scope, report.references, *_validate_pair(params, names, "evaluator")
        )
        differences = {
            comparison.reference.rater: {
                **msgspec.to_builtins(comparison.difference),
                "only_first_right": comparison.only_first_right.n,
                "only_second_right": comparison.only_second_right.n,
            }
            for comparison in comparisons
        }
        return Response({"differences": differences})


def _validate_pair(
    params: dict[str, str], known_names: Collection[str], kind: str
) -> tuple[str, str]:
    for side in ("first", "second"):
        if params[side] not in known_names:
            raise ValidationError(
                {side: [str(build_unknown_error(kind, params[side], known_names))]}
            )
    return params["first"], params["second"]
