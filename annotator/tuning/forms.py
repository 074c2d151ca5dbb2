from typing import Any

from django import forms

from evaluation.errors import InputError
from evaluation.tuning.splits import Split

SCORED_SPLITS = [Split.TUNING.value, Split.HOLDOUT.value]


class ExperimentForm(forms.Form):
    """The parameters of `start_experiment`. With no `split`, it is an alignment."""

    study = forms.CharField(required=False)
    axis = forms.CharField(required=False)
    split = forms.ChoiceField(choices={name: name for name in SCORED_SPLITS}, required=False)
    budget_usd = forms.FloatField(label="Budget in dollars", required=False, min_value=0)

    def get_values(self) -> dict[str, Any]:
        """Return the cleaned data, or raise InputError."""
        if self.is_valid():
            return self.cleaned_data
        raise InputError(
            " ".join(f"{field.label}: {message}" for field in self for message in field.errors)
        )
