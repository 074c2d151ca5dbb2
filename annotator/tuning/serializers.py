"""Serializers of the experiments' API."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from annotator.scoring.serializers import PaidJobState
from annotator.tuning.forms import SCORED_SPLITS
from annotator.tuning.models import Experiment
from annotator.tuning.results import load_result


class ExperimentQuery(s.Serializer[Any]):
    evaluator = s.CharField(help_text="The judge to align, or with split the draft to score.")
    study = s.CharField(default="", allow_blank=True)
    axis = s.CharField(default="", allow_blank=True, help_text="For a judge that has none.")
    split = s.ChoiceField(SCORED_SPLITS, default="")


class ExperimentOrder(ExperimentQuery):
    budget_usd = s.FloatField(default=None, allow_null=True)


class ExperimentForecast(s.Serializer[Any]):
    episodes = s.DictField(source="episode_counts", child=s.IntegerField(), help_text="By split.")
    calls = s.IntegerField()
    cost_usd = s.FloatField(allow_null=True, help_text="Null if the price is unknown.")


class ExperimentRate(s.Serializer[Any]):
    value = s.FloatField(allow_null=True)
    low = s.FloatField(allow_null=True)
    high = s.FloatField(allow_null=True)


class ExperimentFigures(s.Serializer[Any]):
    episodes = s.IntegerField(source="agreement.n")
    correct = s.IntegerField(source="correct_count")
    agreement = ExperimentRate()
    failure_recall = ExperimentRate()
    false_alarms = ExperimentRate()


class FlippedEpisode(s.Serializer[Any]):
    episode = s.CharField(source="episode.key")
    human = s.CharField()
    before = s.CharField(allow_null=True)
    after = s.CharField(allow_null=True)


class ExperimentResult(s.Serializer[Any]):
    conclusion = s.CharField(
        allow_null=True, help_text="better, worse or inconclusive; null outside the holdout."
    )
    before = ExperimentFigures(source="comparison.before")
    after = ExperimentFigures(source="comparison.after")
    before_usd = s.FloatField(allow_null=True, help_text="Per episode.")
    after_usd = s.FloatField(allow_null=True, help_text="Per episode.")
    difference = ExperimentRate(source="comparison.difference")
    p = s.FloatField(source="comparison.difference.p", allow_null=True)
    significance_level = s.FloatField()
    look = s.IntegerField(source="look_number", help_text="0 outside the holdout.")
    flipped = FlippedEpisode(many=True)


class ExperimentState(s.Serializer[Any]):
    id = s.IntegerField()
    baseline = s.CharField(source="baseline.pinned_name")
    draft = s.CharField(source="draft.pinned_name", allow_null=True)
    study = s.CharField(source="study.name")
    axis = s.CharField()
    split = s.CharField()
    validation_scores = s.ListField(
        child=s.FloatField(), help_text="The baseline's agreement, then each candidate's."
    )
    job = PaidJobState(allow_null=True)
    result = s.SerializerMethodField()

    @extend_schema_field(ExperimentResult(allow_null=True))
    def get_result(self, experiment: Experiment) -> Any:
        return ExperimentResult(result).data if (result := load_result(experiment)) else None
