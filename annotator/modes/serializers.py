"""Serializers of the failure modes' API."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from annotator.modes.editing import ACTIONS
from annotator.modes.ranking import CountBasis, ModeMetrics, ModeMisses


class ModeQuery(s.Serializer[Any]):
    where = s.CharField(default="", allow_blank=True, help_text="A filter.")
    study = s.CharField(default="", allow_blank=True, help_text="Whose labels to use.")


class ModeChange(ModeQuery):
    mode = s.CharField(help_text="The mode's current name.")
    action = s.ChoiceField(ACTIONS)
    name = s.CharField(
        default="",
        allow_blank=True,
        help_text="The new name, the mode to merge into, or the merged source to split off.",
    )
    description = s.CharField(default=None, allow_blank=True, help_text="For rename.")


class ModeName(s.Serializer[Any]):
    name = s.CharField()


class Period(s.Serializer[Any]):
    start = s.DateField()
    end = s.DateField()
    episodes = s.IntegerField()
    share = s.FloatField(allow_null=True)


class Misses(s.Serializer[ModeMisses]):
    evaluator = s.CharField()
    scored = s.IntegerField(source="scored.n")
    missed = s.IntegerField(source="missed.n")


class Mode(s.Serializer[ModeMetrics]):
    name = s.CharField(source="mode.name")
    description = s.CharField(source="mode.description")
    state = s.CharField(source="mode.state", help_text="accepted or proposed.")
    sources = s.ListField(source="mode.kinds", child=s.CharField())
    where = s.CharField(source="episodes.where", help_text="The filter for its episodes.")
    episodes = s.IntegerField(source="episodes.n")
    model_assigned = s.IntegerField(source="model_assigned.n")
    count = s.IntegerField(source="estimated_count", help_text="`episodes`, unless it is weighted.")
    basis = s.ChoiceField([basis.value for basis in CountBasis])
    share = s.FloatField(source="share.value", allow_null=True)
    tools = s.SerializerMethodField()
    trend = s.SerializerMethodField()
    misses = s.SerializerMethodField()

    def get_tools(self, metrics: ModeMetrics) -> dict[str, int]:
        return {tool: episodes.n for tool, episodes in metrics.tools}

    @extend_schema_field(Period(many=True))
    def get_trend(self, metrics: ModeMetrics) -> list[dict[str, Any]]:
        return [
            {
                "start": period.start,
                "end": period.end,
                "episodes": metrics.count_period(period).n,
                "share": share.value,
            }
            for period, share in metrics.period_shares
        ]

    @extend_schema_field(Misses(many=True))
    def get_misses(self, metrics: ModeMetrics) -> list[Any]:
        misses = map(metrics.count_misses, metrics.scope.evaluators)
        return [Misses(item).data for item in misses if item.scored.n]


class Ranking(s.Serializer[Any]):
    modes = Mode(many=True)
    unexplained = s.IntegerField(source="unexplained.n", help_text="Failed, and with no mode.")
