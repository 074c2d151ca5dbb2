"""The monitor and suite forms. Users enter fractions as percentages."""

from typing import Any

from django import forms

from annotator.monitoring.models import MonitorMeasure, Thresholds
from annotator.monitoring.percentages import parse_percentage
from annotator.raters.table import RaterTable
from evaluation.errors import InputError

MAX_COUNT = 1_000_000
DEFAULT_MINIMUM = 30


class PercentField(forms.CharField):
    """A field that accepts a percentage, with or without its sign, and cleans to a fraction."""

    allow_bare_one = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=30, **kwargs)

    def clean(self, value: Any) -> float | None:
        if not (text := super().clean(value)):
            return None
        try:
            return parse_percentage(text, allow_bare_one=self.allow_bare_one)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class MonitorForm(forms.Form):
    name = forms.CharField(max_length=100)
    threshold = PercentField()
    minimum = forms.IntegerField(
        label="Minimum episodes",
        initial=DEFAULT_MINIMUM,
        min_value=2,
        max_value=MAX_COUNT,
        help_text="The window is the latest day, extended back until it has this many episodes.",
    )

    def __init__(self, measure: MonitorMeasure, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.measure = measure
        field = self.fields["threshold"]
        assert isinstance(field, PercentField)
        field.allow_bare_one = measure.counts_failures
        field.label = f"Alert when clearly {measure.alert_direction} (%)"
        example = "5%" if measure.counts_failures else "80%"
        field.help_text = f"Such as {example}. The whole 95% interval must be past it."

    def clean_threshold(self) -> float:
        threshold: float = self.cleaned_data["threshold"]
        if threshold == (1 if self.measure.counts_failures else 0):
            raise forms.ValidationError(
                f"No rate is {self.measure.alert_direction} {threshold:.0%}."
            )
        return threshold


class MonitorSettingsForm(MonitorForm):
    where = forms.CharField(label="Filter", required=False, help_text="Empty for all episodes.")

    def clean_where(self) -> str | None:
        """Return None, which keeps the saved filter, if the request has no `where` at all."""
        return self.cleaned_data["where"] if "where" in self.data else None


class SuiteForm(forms.Form):
    name = forms.CharField(max_length=80)
    where = forms.CharField(
        label="Freeze from",
        required=False,
        help_text="A filter, such as domain:airline. Only episodes with a human verdict go in.",
    )
    study = forms.ChoiceField(label="Labels")
    axis = forms.ChoiceField()
    evaluators = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked: all that have rated these episodes.",
    )
    min_accuracy = PercentField(
        label="Lowest accuracy (%)", required=False, help_text="Such as 90%."
    )
    min_recall = PercentField(
        label="Lowest failure recall (%)", required=False, help_text="Such as 90%."
    )
    max_regressions = forms.IntegerField(
        label="Most regressions",
        required=False,
        initial=0,
        min_value=0,
        max_value=MAX_COUNT,
        help_text="Episodes with a correct baseline verdict that become wrong.",
    )

    def __init__(self, table: RaterTable, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        studies = list(table.project.studies.select_related("rubric").order_by("-pk"))
        choices = {
            "study": [study.name for study in studies],
            "axis": [axis for study in studies for axis in study.rubric.axis_keys],
            "evaluators": list(table.evaluators),
        }
        for name, values in choices.items():
            field = self.fields[name]
            assert isinstance(field, forms.ChoiceField)
            field.choices = {value: value for value in values}
        self.initial.setdefault("study", table.study.name if table.study else "")

    def clean(self) -> None:
        for name in ("min_accuracy", "min_recall"):
            if self.cleaned_data.get(name) == 0:
                self.add_error(name, "Every evaluator meets 0%. For no limit, leave this empty.")

    def get_freeze_arguments(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        thresholds = Thresholds(*(values.pop(name) for name in Thresholds._fields))
        return values | {"thresholds": thresholds}
