"""The API routes that annotators may call. Every response is blind."""

from typing import Any, cast
from uuid import UUID

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.labeling import labels
from annotator.labeling.axes import omit_blank_answers
from annotator.labeling.blind import load_blind_episode
from annotator.labeling.leasing import lease_next_assignment
from annotator.labeling.models import MAX_MARKED_STEPS, MAX_NOTE_LENGTH
from annotator.labeling.participant_context import (
    get_assignee_or_404,
    get_participant_or_404,
    get_seat_or_404,
)
from annotator.labeling.serializers import AnswerField, BoundedListField, RubricVersion
from annotator.projects.api_base import ProjectAPIView, StrictAPIView
from annotator.projects.models import Role, User
from annotator.reports.margins import lease_within_margin

CONFLICT_RESPONSE = OpenApiResponse(description="The study has moved on; `detail` says how.")


class HandoutSerializer(serializers.Serializer[Any]):
    assignment = serializers.UUIDField()
    episode = serializers.DictField(help_text="id, steps, policy and tools; scenario if shown")


class LabelContentSerializer(serializers.Serializer[Any]):
    answers = serializers.DictField(
        child=AnswerField(allow_null=True),
        help_text="By axis: pass, fail or unsure; an option or a list of them; an integer; or text",
    )
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH)
    steps = BoundedListField(
        child=serializers.IntegerField(),
        default=list,
        max_length=MAX_MARKED_STEPS,
        help_text="Those at fault, from 1",
    )


class LabelSerializer(LabelContentSerializer):
    seconds = serializers.FloatField(
        required=False, min_value=0, max_value=10**6, help_text="Default: since it was handed out"
    )
    submission = serializers.UUIDField(
        required=False, write_only=True, help_text="A retry with the same one changes nothing"
    )
    rubric_version = serializers.IntegerField(
        required=False, write_only=True, help_text="The one that you read; refused if it is stale"
    )
    previous = LabelContentSerializer(
        required=False,
        allow_null=True,
        write_only=True,
        help_text="The label that you last read, or null for none; a 409 if another is stored",
    )

    def validate_previous(self, previous: dict[str, Any] | None) -> labels.LabelContent | None:
        if previous is None:
            return None
        steps = sorted(set(previous["steps"]))
        answers = omit_blank_answers(previous["answers"])
        return labels.LabelContent(answers, previous["note"], steps)


class SkipSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=MAX_NOTE_LENGTH)


class Conflict(APIException):
    status_code = 409


class NextView(StrictAPIView):
    @extend_schema(
        summary="Get the next episode to label",
        description="It stays the same until it is labelled or skipped.",
        request=None,
        responses={200: HandoutSerializer, 204: OpenApiResponse(description="Nothing is left.")},
    )
    def post(self, request: Request, project: str, study: str) -> HttpResponse:
        context = get_seat_or_404(cast(User, request.user), project, study)
        if (lease := lease_within_margin(context, lease_next_assignment)) is None:
            return HttpResponse(status=204)
        episode = load_blind_episode(
            lease.episode, lease.key, shows_scenario=context.shows_scenario
        )
        body = msgspec.json.encode({"assignment": lease.key, "episode": episode})
        return HttpResponse(body, content_type="application/json")


class StudyRubricView(ProjectAPIView):
    role = Role.ANNOTATOR

    @extend_schema(summary="Read the questions that a study asks", responses=RubricVersion)
    def get(self, request: Request, project: str, study: str) -> Response:
        if not self.member.can_view_verdicts:
            get_participant_or_404(self.member, study)
        study_row = get_object_or_404(self.project.studies, name=study)
        return Response(RubricVersion(study_row.rubric).data)


class AssignmentView(StrictAPIView):
    def handle_exception(self, exc: Exception) -> Response:
        is_conflict = isinstance(exc, labels.StudyConflictError)
        return super().handle_exception(Conflict(str(exc)) if is_conflict else exc)


class LabelView(AssignmentView):
    @extend_schema(
        summary="Save or change your label",
        request=LabelSerializer,
        responses={200: LabelSerializer, 409: CONFLICT_RESPONSE},
    )
    def put(self, request: Request, assignment: UUID) -> Response:
        context = get_assignee_or_404(cast(User, request.user), assignment)
        serializer = LabelSerializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        label = labels.save_label(context, assignment, **serializer.validated_data)
        return Response(serializer.to_representation(label))


class SkipView(AssignmentView):
    @extend_schema(
        summary="Skip an episode, with a reason",
        request=SkipSerializer,
        responses={204: None, 409: CONFLICT_RESPONSE},
    )
    def put(self, request: Request, assignment: UUID) -> Response:
        context = get_assignee_or_404(cast(User, request.user), assignment)
        serializer = SkipSerializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        labels.skip_assignment(context, assignment, serializer.validated_data["reason"])
        return Response(status=204)
