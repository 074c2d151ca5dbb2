"""Request and response serializers of the study API."""

from typing import Any, get_args

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as fields

from annotator.labeling.axes import AxisType
from annotator.labeling.forms import KINDS
from annotator.labeling.models import MAX_NOTE_LENGTH, Study
from annotator.labeling.participants import MAX_EXCLUSION_REASON_LENGTH
from annotator.labeling.plan import DESIGNS, PICKED
from annotator.labeling.rubrics import MAX_AXES, MAX_OPTIONS
from annotator.labeling.studies import MAX_ANNOTATORS, MAX_SEED, MAX_SIZE

Serializer = fields.Serializer[Any]
MARGIN_HELP = "The margin of error to stop at, in percentage points"


class BoundedListField(fields.ListField):
    """Checks `max_length` before the items, so that a long list is one error, found quickly."""

    def to_internal_value(self, data: Any) -> list[Any]:
        if isinstance(data, list) and self.max_length and len(data) > self.max_length:
            raise fields.ValidationError(
                f"This list has {len(data):,} items. The limit is {self.max_length:,}."
            )
        return super().to_internal_value(data)


@extend_schema_field(
    {
        "oneOf": [
            {"type": "string"},
            {"type": "integer"},
            {"type": "array", "items": {"type": "string"}},
        ]
    }
)
class AnswerField(fields.Field[Any, Any, Any, Any]):
    """Accepts any JSON value, which `clean_answers` then validates against its axis."""

    def to_internal_value(self, data: Any) -> Any:
        return data.replace("\r\n", "\n").strip() if isinstance(data, str) else data

    def to_representation(self, value: Any) -> Any:
        return value


class PageQuery(Serializer):
    cursor = fields.IntegerField(default=0, min_value=0, max_value=MAX_SEED)
    limit = fields.IntegerField(default=50, min_value=1, max_value=500)


class SampleRequest(Serializer):
    where = fields.CharField(default="", allow_blank=True)
    size = fields.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_SIZE,
        help_text="Of a round. Required unless `margin` is given, or `design` is picked",
    )
    design = fields.ChoiceField(list(DESIGNS), default="random")
    kind = fields.ChoiceField(KINDS, default=Study.Kind.MAIN.value)
    is_held_aside = fields.BooleanField(default=False)
    margin = fields.FloatField(required=False, allow_null=True, help_text=MARGIN_HELP)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "size" not in attrs and attrs.get("margin") is None and attrs["design"] != PICKED:
            raise fields.ValidationError({"size": "This field is required."})
        return attrs


class StudyRequest(SampleRequest):
    name = fields.CharField(max_length=80)
    annotators = BoundedListField(child=fields.CharField(max_length=150), max_length=MAX_ANNOTATORS)
    labels_per_episode = fields.IntegerField(required=False, min_value=1)
    seed = fields.IntegerField(required=False, min_value=0, max_value=MAX_SEED)
    shows_scenario = fields.BooleanField(default=False)
    settles_by_majority = fields.BooleanField(default=False)
    every = fields.ChoiceField(Study.Interval.choices, default="", allow_blank=True)


class StudyChange(Serializer):
    is_held_aside = fields.BooleanField(required=False, help_text="Only an owner can clear it")
    random_sample_of = fields.CharField(
        required=False, allow_blank=True, help_text="An owner declares it a sample of this filter"
    )
    every = fields.ChoiceField(Study.Interval.choices, required=False, allow_blank=True)
    round_size = fields.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=MAX_SIZE
    )
    margin = fields.FloatField(required=False, allow_null=True, help_text=MARGIN_HELP)


class RoundRequest(Serializer):
    size = fields.IntegerField(min_value=1, max_value=MAX_SIZE)
    number = fields.IntegerField(
        required=False,
        min_value=2,
        help_text="Rejected unless it is the next round's, so that a retry draws nothing",
    )


class DrawnRound(Serializer):
    number = fields.IntegerField(source="round_number")
    size = fields.IntegerField()
    new_frame_size = fields.IntegerField(help_text="The episodes that it added to the frame")
    top_up_size = fields.IntegerField(help_text="Its draws from the strata of earlier rounds")
    left_out = fields.DictField(child=fields.IntegerField())


class Newcomer(Serializer):
    name = fields.CharField(max_length=150)


class Exclusion(Newcomer):
    reason = fields.CharField(max_length=MAX_EXCLUSION_REASON_LENGTH)


class StratumQuota(Serializer):
    name = fields.CharField()
    size = fields.IntegerField()
    draw = fields.IntegerField()


class SamplePlan(Serializer):
    frame_size = fields.IntegerField()
    size = fields.IntegerField()
    margin = fields.FloatField(allow_null=True, help_text="Half the width of a 95% interval")
    strata = StratumQuota(many=True, source="quotas")
    left_out = fields.DictField(child=fields.IntegerField())


class StudyFacts(Serializer):
    name = fields.CharField()
    kind = fields.CharField()
    where = fields.CharField()
    design = fields.CharField()
    seed = fields.IntegerField(allow_null=True)
    labels_per_episode = fields.IntegerField()
    rubric = fields.IntegerField(source="rubric.version")
    shows_scenario = fields.BooleanField()
    is_held_aside = fields.BooleanField(source="is_holdout")
    settles_by_majority = fields.BooleanField()
    every = fields.CharField(help_text="day, week or empty")
    round_size = fields.IntegerField(allow_null=True)
    next_round_at = fields.DateTimeField(allow_null=True)
    margin = fields.FloatField(allow_null=True, help_text=MARGIN_HELP)
    stopped_at = fields.DateTimeField(allow_null=True)
    created_at = fields.DateTimeField()


class StudyPage(Serializer):
    count = fields.IntegerField()
    next = fields.URLField(allow_null=True)
    results = StudyFacts(many=True)


class StudyProgress(Serializer):
    episodes = fields.IntegerField()
    complete = fields.IntegerField()
    labels = fields.IntegerField()
    labels_needed = fields.IntegerField()
    open_conflicts = fields.IntegerField()
    adjudicated = fields.IntegerField()


class AnnotatorRate(Serializer):
    n = fields.IntegerField()
    value = fields.FloatField(allow_null=True)
    low = fields.FloatField(allow_null=True)
    high = fields.FloatField(allow_null=True)


class StudyAnnotator(Serializer):
    name = fields.CharField()
    labels = fields.IntegerField()
    skipped = fields.IntegerField()
    median_seconds = fields.FloatField(allow_null=True)
    could_see_verdicts = fields.BooleanField()
    excluded_reason = fields.CharField()
    pass_rates = fields.DictField(child=AnnotatorRate())


class StudyAgreement(Serializer):
    axis = fields.CharField()
    pair = fields.ListField(child=fields.CharField(), help_text="Empty for everyone together")
    n = fields.IntegerField(source="compared")
    agreement = fields.FloatField(source="figures.raw.value", allow_null=True)
    low = fields.FloatField(source="figures.raw.low", allow_null=True)
    high = fields.FloatField(source="figures.raw.high", allow_null=True)
    kappa = fields.FloatField(source="figures.kappa", allow_null=True)
    ac1 = fields.FloatField(source="figures.ac1", allow_null=True)
    alpha = fields.FloatField(allow_null=True)
    level = fields.CharField(help_text="Of `alpha`: nominal, ordinal or masi")


class StudyStratum(Serializer):
    name = fields.CharField()
    size = fields.IntegerField()
    drawn = fields.IntegerField(help_text="By all rounds")
    complete = fields.IntegerField()


class StudyRound(Serializer):
    number = fields.IntegerField()
    created_at = fields.DateTimeField()
    drawn = fields.IntegerField()
    complete = fields.IntegerField()
    is_pending = fields.BooleanField(help_text="Its strata are in no estimate yet")
    strata = StudyStratum(many=True, help_text="Those that it added")


class StudyPrecision(Serializer):
    margin = fields.FloatField(allow_null=True, help_text="So far, in percentage points")
    remaining_labels = fields.IntegerField(
        source="remaining_label_count", allow_null=True, help_text="A forecast, for its `margin`"
    )


class StudySummary(Serializer):
    study = StudyFacts()
    progress = StudyProgress()
    annotators = StudyAnnotator(many=True)
    agreement = StudyAgreement(many=True)
    rounds = StudyRound(many=True)
    precision = StudyPrecision()


class ConflictLabel(Serializer):
    id = fields.IntegerField(source="label.pk")
    annotator = fields.CharField()
    answers = fields.DictField(child=AnswerField(), source="label.answers")
    note = fields.CharField(source="label.note")
    steps = fields.ListField(child=fields.IntegerField(), source="label.steps")


class OpenConflict(Serializer):
    id = fields.IntegerField()
    episode = fields.CharField()
    axes = fields.ListField(child=fields.CharField(), help_text="Those on which the labels differ")
    labels = ConflictLabel(many=True)


class ConflictPage(Serializer):
    count = fields.IntegerField()
    next = fields.URLField(allow_null=True)
    results = OpenConflict(many=True)


class Ruling(Serializer):
    answers = fields.DictField(child=AnswerField(), help_text="For each axis that differs")
    reason = fields.CharField(max_length=MAX_NOTE_LENGTH)
    labels = BoundedListField(
        max_length=MAX_ANNOTATORS,
        child=fields.IntegerField(),
        required=False,
        write_only=True,
        help_text="The ids of the labels that you read; rejected if they have changed, or if a"
        " colleague has settled the conflict",
    )


class RubricAxis(Serializer):
    key = fields.CharField(max_length=30)
    title = fields.CharField(max_length=40)
    question = fields.CharField(max_length=300)
    guidance = fields.CharField(default="", allow_blank=True, max_length=20_000)
    type = fields.ChoiceField(get_args(AxisType), default="verdict")
    options = BoundedListField(
        child=fields.CharField(), required=False, max_length=MAX_OPTIONS, help_text="Of a choice"
    )
    multiple = fields.BooleanField(required=False, help_text="A choice takes a list of options")
    min = fields.IntegerField(required=False, help_text="Of a scale")
    max = fields.IntegerField(required=False, help_text="Of a scale")
    after_no = BoundedListField(
        child=fields.CharField(),
        required=False,
        max_length=MAX_AXES,
        help_text="Keys of earlier verdict axes; it is asked only if one of them is `fail`",
    )


class RubricVersion(Serializer):
    version = fields.IntegerField(
        required=False, help_text="In a PUT, the version that you edited; rejected if it is stale"
    )
    axes = fields.ListSerializer[Any](child=RubricAxis(), max_length=MAX_AXES)
    guidance = fields.CharField(default="", allow_blank=True, max_length=20_000)
