"""The API routes that create studies, report their progress and adjudicate their conflicts."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from annotator.labeling import participants, serializers, studies
from annotator.labeling.adjudication import adjudicate_item, list_adjudication_queue
from annotator.labeling.label_history import list_axes_to_adjudicate, load_label_histories
from annotator.labeling.plan import PICKED, Plan
from annotator.labeling.rubrics import get_current_rubric, revise_rubric
from annotator.labeling.studies import get_study_or_404
from annotator.projects.access import require_role
from annotator.projects.api_base import ProjectAPIView
from annotator.projects.models import Project, Role
from annotator.raters.extending import extend_study
from annotator.raters.sampling import SizeError, plan_sample, resolve_size
from annotator.raters.selection import select_episodes
from annotator.reports.margins import change_round_settings
from annotator.reports.studies import load_answers, summarise_study


class Studies(ProjectAPIView):
    @extend_schema(
        operation_id="list_studies",
        parameters=[serializers.PageQuery],
        responses=serializers.StudyPage,
    )
    def get(self, request: Request, **_: Any) -> Response:
        """Oldest first."""
        queryset = self.project.studies.select_related("rubric").order_by("pk")
        ids, page = _paginate_ids(request, list(queryset.values_list("pk", flat=True)))
        return Response(serializers.StudyPage(page | {"results": queryset.filter(pk__in=ids)}).data)

    @extend_schema(
        operation_id="draw_study",
        request=serializers.StudyRequest,
        responses={201: serializers.StudyFacts},
    )
    def post(self, request: Request, **_: Any) -> Response:
        data = _validate_data(serializers.StudyRequest, request.data)
        sample = {key: data.pop(key) for key in ("where", "size", "design") if key in data}
        shared = {key: data[key] for key in ("kind", "is_held_aside", "margin") if key in data}
        plan = _plan_sample(self.project, **sample, **shared)
        study = studies.create_study(
            self.project, plan, round_size=sample.get("size"), by=self.member.user, **data
        )
        return Response(serializers.StudyFacts(study).data, status=201)


class SamplePreview(ProjectAPIView):
    @extend_schema(
        operation_id="preview_sample",
        parameters=[serializers.SampleRequest],
        responses=serializers.SamplePlan,
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The frame and strata that a study would have. It draws nothing."""
        plan = _plan_sample(
            self.project, **_validate_data(serializers.SampleRequest, request.query_params)
        )
        return Response(serializers.SamplePlan(plan).data)


class OneStudy(ProjectAPIView):
    @extend_schema(operation_id="read_study", responses=serializers.StudySummary)
    def get(self, request: Request, study: str, **_: Any) -> Response:
        """Its progress, rounds and margin so far, its annotators, and how well they agree."""
        return Response(
            serializers.StudySummary(summarise_study(get_study_or_404(self.project, study))).data
        )

    @extend_schema(
        operation_id="change_study",
        request=serializers.StudyChange,
        responses=serializers.StudyFacts,
    )
    def patch(self, request: Request, study: str, **_: Any) -> Response:
        study_row, by = get_study_or_404(self.project, study), self.member.user
        data = _validate_data(serializers.StudyChange, request.data)
        if "random_sample_of" in data or data.get("is_held_aside") is False:
            require_role(self.member, Role.OWNER)
        if (where := data.get("random_sample_of")) is not None:
            studies.declare_random_sample(
                study_row, where, select_episodes(self.project, where).ids, by=by
            )
        if changes := {key: data[key] for key in studies.ROUND_SETTINGS if key in data}:
            change_round_settings(study_row, changes, by=by)
        studies.set_holdout(study_row, data.get("is_held_aside", study_row.is_holdout), by=by)
        return Response(serializers.StudyFacts(study_row).data)

    @extend_schema(operation_id="delete_study", responses={204: None})
    def delete(self, request: Request, study: str, **_: Any) -> Response:
        """For owners, and only while it has no label."""
        require_role(self.member, Role.OWNER)
        studies.delete_study(get_study_or_404(self.project, study), by=self.member.user)
        return Response(status=204)


class Rounds(ProjectAPIView):
    @extend_schema(
        operation_id="draw_round",
        request=serializers.RoundRequest,
        responses={201: serializers.DrawnRound},
    )
    def post(self, request: Request, study: str, **_: Any) -> Response:
        """Adds strata for the episodes that match by now, and tops up the earlier strata."""
        study_row = get_study_or_404(self.project, study)
        data = _validate_data(serializers.RoundRequest, request.data)
        plan = extend_study(study_row, by=self.member.user, **data)
        return Response(serializers.DrawnRound(plan).data, status=201)


class Annotators(ProjectAPIView):
    @extend_schema(
        operation_id="add_annotator", request=serializers.Newcomer, responses={204: None}
    )
    def post(self, request: Request, study: str, **_: Any) -> Response:
        study_row, data = (
            get_study_or_404(self.project, study),
            _validate_data(serializers.Newcomer, request.data),
        )
        participants.add_participant(study_row, by=self.member.user, **data)
        return Response(status=204)


class Exclusions(ProjectAPIView):
    role = Role.OWNER

    @extend_schema(
        operation_id="exclude_labels", request=serializers.Exclusion, responses={204: None}
    )
    def post(self, request: Request, study: str, **_: Any) -> Response:
        """One person's labels stop counting, and their places reopen."""
        study_row, data = (
            get_study_or_404(self.project, study),
            _validate_data(serializers.Exclusion, request.data),
        )
        participants.exclude_participant(study_row, by=self.member.user, **data)
        return Response(status=204)


class Conflicts(ProjectAPIView):
    @extend_schema(
        operation_id="list_conflicts",
        parameters=[serializers.PageQuery],
        responses=serializers.ConflictPage,
    )
    def get(self, request: Request, study: str, **_: Any) -> Response:
        """Episodes whose labels differ or were sent to adjudication, and await a decision."""
        study_row = get_study_or_404(self.project, study)
        ids, page = _paginate_ids(request, list_adjudication_queue(load_answers(study_row)))
        histories = load_label_histories(ids)
        items = study_row.items.filter(pk__in=ids).order_by("pk")
        results = [
            {
                "id": pk,
                "episode": key,
                "axes": list_axes_to_adjudicate(histories[pk], study_row.rubric, referred_axes),
                "labels": histories[pk],
            }
            for pk, key, referred_axes in items.values_list("pk", "episode__key", "referred_axes")
        ]
        return Response(serializers.ConflictPage(page | {"results": results}).data)


class Adjudicate(ProjectAPIView):
    @extend_schema(
        operation_id="adjudicate", request=serializers.Ruling, responses=serializers.Ruling
    )
    def put(self, request: Request, study: str, item: int, **_: Any) -> Response:
        """Replaces any earlier decision, which is kept. With `labels`, only your own."""
        item_row = get_object_or_404(get_study_or_404(self.project, study).items, pk=item)
        data, user = _validate_data(serializers.Ruling, request.data), self.member.user
        if "labels" in data:  # they come from the list of open conflicts, which shows no decision
            own_decisions = item_row.adjudications.filter(adjudicator=user.username)
            data["decisions"] = list(own_decisions.values_list("pk", flat=True))
        decision = adjudicate_item(item_row, by=user, **data)
        return Response(serializers.Ruling(decision).data)


class ProjectRubric(ProjectAPIView):
    @extend_schema(operation_id="read_rubric", responses=serializers.RubricVersion)
    def get(self, request: Request, **_: Any) -> Response:
        return Response(serializers.RubricVersion(get_current_rubric(self.project)).data)

    @extend_schema(
        operation_id="revise_rubric",
        request=serializers.RubricVersion,
        responses=serializers.RubricVersion,
    )
    def put(self, request: Request, **_: Any) -> Response:
        """Adds a version. Studies with no label yet move to it."""
        data = _validate_data(serializers.RubricVersion, request.data)
        data["edited_version"] = data.pop("version", None)
        rubric = revise_rubric(self.project, by=self.member.user, **data)
        return Response(serializers.RubricVersion(rubric).data)


def _plan_sample(
    project: Project,
    *,
    size: int | None = None,
    margin: float | None = None,
    design: str,
    is_held_aside: bool,
    **options: Any,
) -> Plan:
    """Return the plan, or reject a `size` that the design `picked` would exceed."""
    size = (size or studies.MAX_SIZE) if design == PICKED else resolve_size(size, margin)
    plan = plan_sample(project, size=size, design=design, is_holdout=is_held_aside, **options)
    if plan.size > size:
        raise SizeError(
            f"The design {plan.design} takes all {plan.size:,} matches, but size is {size:,}."
            " Leave size out, or choose another design."
        )
    return plan


def _validate_data(serializer_class: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    serializer = serializer_class(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def _paginate_ids(request: Request, sorted_ids: list[int]) -> tuple[list[int], dict[str, Any]]:
    query = _validate_data(serializers.PageQuery, request.query_params)
    remaining = [pk for pk in sorted_ids if pk > query["cursor"]]
    ids, next_url = remaining[: query["limit"]], None
    if len(remaining) > len(ids):
        next_url = replace_query_param(request.build_absolute_uri(), "cursor", ids[-1])
    return ids, {"count": len(sorted_ids), "next": next_url}
