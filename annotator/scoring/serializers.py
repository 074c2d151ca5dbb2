"""Serializers of the evaluators' API."""

from typing import Any

from rest_framework import serializers as s

from annotator.jobs.models import Job
from annotator.scoring.paid_jobs import ACTIONS
from annotator.scoring.spending import sum_charges


class Version(s.Serializer[Any]):
    name = s.CharField(source="evaluator.name")
    version = s.CharField(source="name")
    kind = s.CharField(source="evaluator.kind")
    spec = s.JSONField()
    is_draft = s.BooleanField()


class VersionQuery(s.Serializer[Any]):
    all = s.BooleanField(default=False, help_text="Also drafts and earlier versions.")


class NewVersionQuery(s.Serializer[Any]):
    draft = s.BooleanField(default=False, help_text="Add a judge's version as a draft.")


class Promotion(s.Serializer[Any]):
    evaluator = s.CharField(help_text="A draft or an earlier version, such as judge@3.")


class JudgingQuery(s.Serializer[Any]):
    evaluator = s.CharField(help_text="A judge or a cascade: judge, or judge@3.")
    where = s.CharField(default="", allow_blank=True)
    retry_errors = s.BooleanField(default=False)


class JudgingOrder(JudgingQuery):
    budget_usd = s.FloatField(default=None, allow_null=True)


class JudgingControl(s.Serializer[Any]):
    action = s.ChoiceField(ACTIONS)
    budget_usd = s.FloatField(default=None, allow_null=True, help_text="For resume: a new total.")


class JudgingForecast(s.Serializer[Any]):
    episodes = s.IntegerField()
    calls = s.IntegerField()
    cost_usd = s.FloatField(allow_null=True, help_text="Null if the price is unknown.")
    waiting = s.IntegerField(help_text="Episodes that a cascade's first stage hasn't rated.")


class PaidJobState(s.Serializer[Any]):
    id = s.IntegerField()
    state = s.CharField()
    done = s.IntegerField()
    total = s.IntegerField(allow_null=True)
    message = s.CharField()
    budget_usd = s.FloatField(allow_null=True)
    spent_usd = s.SerializerMethodField(help_text="Null if the price of any call is unknown.")

    def get_spent_usd(self, job: Job) -> float | None:
        spend = sum_charges(job.charges.all())
        return None if spend.unpriced else spend.known_usd


class JudgingState(PaidJobState):
    evaluator = s.CharField(source="judging.version.pinned_name")


def validate_data(serializer_class: type[s.Serializer[Any]], data: Any) -> dict[str, Any]:
    serializer = serializer_class(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
