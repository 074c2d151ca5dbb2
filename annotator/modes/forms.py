from typing import Any

from django import forms

from annotator.jobs.dispatch import list_live_providers
from annotator.projects.models import Project
from annotator.scoring.versions import get_current_versions
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.model_settings import MODEL_PATTERN, ModelSettings
from evaluation.llm.prices import Prices


class ProposalForm(forms.Form):
    where = forms.CharField(label="On", required=False)
    study = forms.CharField(required=False, widget=forms.HiddenInput)
    provider = forms.ChoiceField()
    model = forms.RegexField(
        MODEL_PATTERN,
        strip=True,
        error_messages={"invalid": "A model's name has up to 200 ASCII characters, and no space."},
    )
    input_price = forms.FloatField(required=False, min_value=0, max_value=1e6)
    output_price = forms.FloatField(required=False, min_value=0, max_value=1e6)
    retry_unassigned = forms.BooleanField(
        label="Read again the episodes that got no mode", required=False
    )
    budget_usd = forms.FloatField(label="Budget in dollars", required=False, min_value=0)

    where.widget.attrs["placeholder"] = "All episodes, or a filter such as is:unexplained"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.providers = list_live_providers()
        self.fields["provider"] = forms.ChoiceField(
            choices=[(name, name) for name in self.providers]
        )

    def clean(self) -> None:
        prices = [self.cleaned_data.get(name) for name in ("input_price", "output_price")]
        if prices.count(None) == 1 and not self.errors:
            raise forms.ValidationError("Give both prices, or neither.")

    def get_settings(self) -> ModelSettings:
        data = self.cleaned_data
        has_prices = data["input_price"] is not None
        prices = Prices(data["input_price"], data["output_price"]) if has_prices else None
        return ModelSettings(data["model"], data["provider"], prices)


def get_default_model_fields(project: Project) -> dict[str, Any]:
    """Return the model, provider and prices of the project's newest judge, if it has one."""
    for version in sorted(get_current_versions(project).values(), key=lambda row: -row.pk):
        if isinstance(spec := version.typed_spec, JudgeSpec):
            return {
                "model": spec.model,
                "provider": spec.provider,
                "input_price": spec.prices and spec.prices.input,
                "output_price": spec.prices and spec.prices.output,
            }
    return {}
