"""The API routes that read a full episode, and record diagnoses of who was wrong about it."""

from typing import Any

import msgspec
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.episodes.loading import load_episode
from annotator.projects.api_base import ProjectAPIView
from annotator.raters.pagination import Page, PageQuery, build_page_response, filter_page_rows
from annotator.review.diagnoses import (
    MAX_CAUSE_LENGTH,
    NON_EVALUATOR_PARTIES,
    delete_diagnosis,
    query_diagnoses,
    record_diagnosis,
)
from annotator.review.models import Diagnosis
from annotator.scoring.models import Evaluator


class WholeEpisode(ProjectAPIView):
    @extend_schema(operation_id="read_episode", responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, key: str, **_: Any) -> Response:
        """One episode, as a line of the JSON Lines format."""
        row = get_object_or_404(self.project.episodes.select_related("run"), key=key)
        episode = msgspec.structs.replace(load_episode(row), run=row.run.name)
        return Response(msgspec.to_builtins(episode))


class Review(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    episode = serializers.CharField(source="episode.key")
    blamed = serializers.CharField(help_text="An evaluator's name, `gold` or `annotator`.")
    cause = serializers.CharField(max_length=MAX_CAUSE_LENGTH)
    comment = serializers.CharField(max_length=5000, default="", allow_blank=True)
    reviewer = serializers.CharField(read_only=True)


class Diagnoses(ProjectAPIView):
    @extend_schema(operation_id="list_diagnoses", parameters=[PageQuery], responses=Page)
    def get(self, request: Request, **_: Any) -> Response:
        """Those of the episodes that a filter selects, oldest first."""
        queryset = query_diagnoses(self.project).select_related("episode")
        return build_page_response(
            request,
            self.project,
            lambda selection, _, *paging: [
                (row.pk, Review(row).data)
                for row in filter_page_rows(queryset, "episode", selection, *paging)
            ],
        )

    @extend_schema(operation_id="diagnose", request=Review, responses=Review)
    def post(self, request: Request, **_: Any) -> Response:
        """Adds a cause. Repeating one of yours for the same party updates its comment."""
        serializer = Review(data=request.data)
        serializer.is_valid(raise_exception=True)
        data = serializer.validated_data
        parties: dict[str, Evaluator | Diagnosis.Party] = {
            **{party.value: party for party in NON_EVALUATOR_PARTIES},
            **{evaluator.name: evaluator for evaluator in self.project.evaluators.all()},
        }
        if (blamed := parties.get(data.pop("blamed"))) is None:
            raise serializers.ValidationError({"blamed": [f"Choose from {', '.join(parties)}."]})
        if (episode := self.project.episodes.filter(**data.pop("episode")).first()) is None:
            raise serializers.ValidationError({"episode": ["No episode has this id."]})
        return Response(
            Review(record_diagnosis(episode, blamed=blamed, by=self.member.user, **data)).data
        )


class OneDiagnosis(ProjectAPIView):
    @extend_schema(operation_id="withdraw_diagnosis", responses={204: None})
    def delete(self, request: Request, pk: int, **_: Any) -> Response:
        """The audit log records whose it was."""
        delete_diagnosis(
            get_object_or_404(query_diagnoses(self.project), pk=pk), by=self.member.user
        )
        return Response(status=204)
