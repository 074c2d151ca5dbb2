"""The forms that start and resume a simulation."""

from typing import Any

from django import forms

from evaluation.errors import InputError
from evaluation.sandbox.experiment import MAX_TRIALS, Experiment, parse_experiment


class ResumeForm(forms.Form):
    """An empty `budget_usd` keeps the simulation's budget."""

    budget_usd = forms.FloatField(label="Total budget in US dollars", required=False, min_value=0)


class SimulationForm(forms.Form):
    model = forms.CharField(
        label="The agent's model",
        required=False,
        help_text="Leave it empty for the scripted agent, which costs nothing.",
    )
    trials = forms.IntegerField(
        label="Trials of each task", min_value=1, max_value=MAX_TRIALS, initial=Experiment().trials
    )
    checker = forms.ChoiceField(
        label="The gate's checker",
        choices=[
            ("rules", "The pack's rules"),
            ("rules-first", "Rules first, then a model"),
            ("model", "A model"),
        ],
    )
    gate_model = forms.CharField(label="The checker's model", required=False)
    digest = forms.ChoiceField(
        label="What that model is shown",
        choices=[("ledger", "The ledger digest"), ("recent", "The recent digest")],
    )
    provider = forms.ChoiceField(required=False)
    budget_usd = forms.FloatField(
        label="Budget in US dollars",
        required=False,
        min_value=0,
        help_text="It stops before an episode that would go over. Empty sets no limit.",
    )

    experiment: Experiment

    def __init__(self, data: Any, providers: list[str]) -> None:
        super().__init__(data)
        if providers:
            self.fields["provider"] = forms.ChoiceField(choices=[(p, p) for p in providers])
        else:
            self.fields = {"trials": self.fields["trials"]}

    def clean(self) -> None:
        if self.errors:
            return
        spec = {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}
        try:
            self.experiment = parse_experiment(spec)
        except InputError as error:
            self.add_error(None, str(error))
