"""The evaluator editor's forms. They only collect a spec's fields: `parse_spec` validates them."""

from typing import Any

import yaml
from django import forms

from annotator.labeling.axes import Axis
from annotator.scoring.models import EvaluatorVersion
from annotator.scoring.previews import MAX_PREVIEW_EPISODES
from evaluation.errors import InputError
from evaluation.evaluators.judge.presets import DEFAULT_PROMPT, PRESETS
from evaluation.evaluators.spec_yaml import read_yaml
from evaluation.llm.providers import DEFAULT_PROVIDER

Fields = dict[str, Any]

JUDGE_INPUT_LABELS = {
    "conversation": "The conversation",
    "tool_calls": "Tool calls and their results",
    "policy": "The policy",
    "state": "The pack's state machine and ledger",
    "each_write": "Each write in a call of its own, with the ledger and only the steps before it",
}
CHECKBOXES = forms.CheckboxSelectMultiple(attrs={"class": "ticks"})


class SpecForm(forms.Form):
    kind: str
    name = forms.CharField(max_length=64)

    def __init__(self, data: Any, spec: Fields, versions: list[EvaluatorVersion]) -> None:
        super().__init__(data, initial=self.build_initial(spec))
        self.spec = spec
        self.fields["name"].disabled = "name" in spec
        self.set_evaluator_choices(
            [version for version in versions if version.evaluator.name != spec.get("name")]
        )

    def build_initial(self, spec: Fields) -> Fields:
        return spec

    def set_evaluator_choices(self, versions: list[EvaluatorVersion]) -> None:
        """Set the choices of the fields that refer to other evaluators."""

    def get_spec_fields(self) -> Fields:
        return {**self.spec, **self.cleaned_data, "kind": self.kind}

    def add_input_error(self, error: InputError) -> None:
        self.add_error(error.field if error.field in self.fields else None, str(error))

    def set_choices(self, field: str, versions: list[EvaluatorVersion]) -> None:
        choice_field = self.fields[field]
        assert isinstance(choice_field, forms.ChoiceField)
        choice_field.choices = [(version.pinned_name, version.pinned_name) for version in versions]


class JudgeForm(SpecForm):
    kind = "judge"
    model = forms.CharField(help_text="Such as gpt-4.1.")
    sees = forms.MultipleChoiceField(
        label="It sees",
        choices=JUDGE_INPUT_LABELS,
        widget=CHECKBOXES,
        initial=PRESETS["policy"].sees,
        help_text="It never sees gold, the reward or labels.",
    )
    axis = forms.ChoiceField(
        label="It is asked about",
        required=False,
        help_text="An axis is asked in the current rubric's wording, with its guidance.",
    )
    prompt = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 7}),
        initial=DEFAULT_PROMPT,
        help_text="Sent as it is. The question and the answer's format are added after it.",
    )
    guidelines = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 4}),
        required=False,
        help_text="One to a line. They are added after the prompt.",
    )
    examples = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 8, "class": "mono", "spellcheck": "false"}),
        required=False,
        help_text="A YAML list, each with an excerpt, a verdict (pass or fail) and a reason.",
    )
    repeats = forms.IntegerField(initial=1, help_text="Two or more show consistency.")
    provider = forms.CharField(
        initial=DEFAULT_PROVIDER, help_text="Its address and key are in the worker's environment."
    )
    temperature = forms.FloatField(required=False, initial=0, help_text="Empty: not sent.")
    context_tokens = forms.IntegerField(required=False, help_text="Empty: the listed window.")
    max_output_tokens = forms.IntegerField(required=False)
    input_price = forms.FloatField(
        required=False, help_text="Dollars per million tokens. Empty: the list price."
    )
    output_price = forms.FloatField(required=False)

    def set_axis_choices(self, axes: list[Axis]) -> None:
        titles = {axis.key: f"{axis.title}: {axis.question}" for axis in axes}
        if (key := self.spec.get("axis")) and key not in titles:
            titles[key] = f"{key} (no longer in the rubric)"
        self.fields["axis"].choices = {"": "The whole episode", **titles}  # type: ignore[attr-defined]

    def build_initial(self, spec: Fields) -> Fields:
        prices = {f"{side}_price": usd for side, usd in (spec.get("prices") or {}).items()}
        examples = spec.get("examples")
        return {
            **spec,
            **prices,
            "guidelines": "\n".join(spec.get("guidelines", [])),
            "examples": (examples and yaml.safe_dump(examples, allow_unicode=True, sort_keys=False))
            or "",
        }

    def clean_examples(self) -> Any:
        try:
            return read_yaml(self.cleaned_data["examples"]) or []
        except InputError as error:
            raise forms.ValidationError(str(error)) from None

    def get_spec_fields(self) -> Fields:
        fields = super().get_spec_fields()
        prices = {side: fields.pop(f"{side}_price") for side in ("input", "output")}
        if fields.get("preset") == "per-write" and "each_write" not in fields["sees"]:
            del fields["preset"]
        return fields | {
            "axis": fields["axis"] or None,
            # Only a judge with no axis keeps its own question.
            "question": ""
            if fields["axis"] or self.spec.get("axis")
            else fields.get("question", ""),
            "prompt": fields["prompt"].replace("\r\n", "\n"),
            "prices": None if set(prices.values()) == {None} else prices,
        }


class HybridForm(SpecForm):
    kind = "hybrid"
    members = forms.MultipleChoiceField(
        widget=CHECKBOXES,
        initial=["contract@1", "schema@1"],
        help_text="It fails when any member fails, and passes when all that apply pass.",
    )

    def set_evaluator_choices(self, versions: list[EvaluatorVersion]) -> None:
        self.set_choices("members", _sort_selected_first(self.spec.get("members", []), versions))


class CascadeForm(SpecForm):
    kind = "cascade"
    first_stage = forms.MultipleChoiceField(
        widget=CHECKBOXES,
        initial=["contract@1", "schema@1"],
        help_text="A clear pass or fail ends here. A pass is clear if the first of them applied.",
    )
    judge = forms.ChoiceField(help_text="It is asked about the rest.")
    audit_share = forms.FloatField(
        initial=0.05, help_text="Of the clear passes, sent too, to measure what is missed."
    )
    threshold = forms.FloatField(
        label="Router threshold",
        required=False,
        help_text="Such as 0.6: a verdict that a trained router trusts less goes to the judge."
        " Empty: no router.",
    )

    def build_initial(self, spec: Fields) -> Fields:
        return spec | (spec.get("router") or {})

    def set_evaluator_choices(self, versions: list[EvaluatorVersion]) -> None:
        selected = self.spec.get("first_stage") or self.fields["first_stage"].initial
        self.set_choices("first_stage", _sort_selected_first(selected, versions))
        judges = [version for version in versions if version.evaluator.spec_class.is_judge]
        self.set_choices("judge", judges[::-1])

    def get_spec_fields(self) -> Fields:
        fields = super().get_spec_fields()
        threshold = fields.pop("threshold")
        return fields | {"router": None if threshold is None else {"threshold": threshold}}


def _sort_selected_first(
    names: list[str], versions: list[EvaluatorVersion]
) -> list[EvaluatorVersion]:
    """Sort `names` first: a browser submits checkboxes in page order, and the spec is ordered."""
    order = {name: index for index, name in enumerate(names)}
    return sorted(versions, key=lambda version: order.get(version.pinned_name, len(order)))


SPEC_FORMS = {form.kind: form for form in (JudgeForm, HybridForm, CascadeForm)}


class PreviewForm(forms.Form):
    where = forms.CharField(label="Among", required=False)
    count = forms.IntegerField(
        label="Episodes", min_value=1, max_value=MAX_PREVIEW_EPISODES, initial=3
    )

    where.widget.attrs["placeholder"] = "All episodes, or a filter"


class StartForm(forms.Form):
    where = forms.CharField(label="On", required=False)
    budget_usd = forms.FloatField(label="Budget in dollars", required=False, min_value=0)
    retry_errors = forms.BooleanField(label="Ask again about errors", required=False)

    where.widget.attrs["placeholder"] = "All episodes, or a filter such as is:labelled"

    def get_valid_data(self) -> dict[str, Any]:
        """Return `cleaned_data`. Raises InputError that names each invalid field."""
        if self.is_valid():
            return self.cleaned_data
        raise InputError(
            " ".join(f"{field.label}: {message}" for field in self for message in field.errors)
        )


class BreakEvenForm(forms.Form):
    set_up_usd = forms.FloatField(label="Set-up cost in dollars", min_value=0, max_value=1e12)
    days = forms.IntegerField(
        label="To be repaid in days", min_value=1, max_value=36500, initial=90
    )
