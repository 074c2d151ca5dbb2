from typing import Any

from django import forms

from annotator.episodes.models import Pack, Run
from annotator.episodes.packs import get_current_packs
from annotator.projects.models import Project
from evaluation.llm.model_settings import ModelSettings, parse_model_settings
from evaluation.llm.providers import DEFAULT_PROVIDER


class ToolListForm(forms.Form):
    """Uploads a tools/list file. Only the operator may supply a server's URL or command."""

    file = forms.FileField(label="A tools/list reply")
    target = forms.ChoiceField(label="For")
    since = forms.CharField(
        label="In force from (UTC; now if empty)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )

    def __init__(self, project: Project, *args: Any) -> None:
        super().__init__(*args)
        packs = {f"pack {name}": pack for name, pack in get_current_packs(project).items()}
        runs = {f"run {run.pk}": run for run in project.runs.order_by("name")}
        self.targets: dict[str, Pack | Run] = {**packs, **runs}
        self.fields["target"].choices = [  # type: ignore[attr-defined]
            ("", "Choose…"),
            ("Every run of a pack", [(key, pack.name) for key, pack in packs.items()]),
            ("One run", [(key, run.name) for key, run in runs.items()]),
        ]

    def clean_target(self) -> Pack | Run:
        return self.targets[self.cleaned_data["target"]]


class DraftForm(forms.Form):
    model = forms.CharField(help_text="Such as gpt-4.1. Rules need a capable one.")
    provider = forms.CharField(
        initial=DEFAULT_PROVIDER, help_text="Its address and key are in the worker's environment."
    )
    policy = forms.CharField(
        required=False,
        widget=forms.Textarea(attrs={"rows": 6}),
        help_text="Empty: the most common policy or system prompt of the run's episodes.",
    )
    input_price = forms.FloatField(
        required=False, help_text="Dollars per million tokens. Empty: the list price."
    )
    output_price = forms.FloatField(required=False)
    budget_usd = forms.FloatField(required=False, min_value=0)

    def get_settings(self) -> ModelSettings:
        names = ("model", "provider", "input_price", "output_price")
        return parse_model_settings(*(self.cleaned_data[name] for name in names))
