"""The forms of the rubric editor. They only collect fields: `revise_rubric` validates the axes."""

import reprlib
from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import QueryDict

from annotator.labeling.rubrics import FIELDS_BY_TYPE, MAX_AXES, REQUIRED_KEYS
from evaluation.errors import InputError

TYPE_TITLES = {
    "verdict": "Yes, No or Unsure",
    "choice": "Choice",
    "scale": "Scale",
    "text": "Free text",
}
DEFAULT_SCALE = {"min": 1, "max": 5}


class GuidanceForm(forms.Form):
    guidance = forms.CharField(
        label="Guidance for all questions",
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 12}),
        help_text="Markdown.",
    )

    def clean_guidance(self) -> str:
        return str(self.cleaned_data["guidance"]).replace("\r\n", "\n")


class RubricForm(GuidanceForm):
    edited_version = forms.IntegerField(widget=forms.HiddenInput)


class LinesField(forms.CharField):
    """A list of strings, one to a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class AxisForm(GuidanceForm):
    key = forms.CharField(max_length=30, help_text="Its name in filters and exports.")
    title = forms.CharField(max_length=40)
    type = forms.ChoiceField(
        label="Answer",
        choices=TYPE_TITLES,
        required=False,
        help_text="Yes must mean that the agent did well.",
    )
    question = forms.CharField(max_length=300)
    options = LinesField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="One to a line."
    )
    multiple = forms.BooleanField(label="Several can be chosen", required=False)
    min = forms.IntegerField(
        label="From",
        required=False,
        widget=forms.NumberInput({"placeholder": DEFAULT_SCALE["min"]}),
    )
    max = forms.IntegerField(
        label="To", required=False, widget=forms.NumberInput({"placeholder": DEFAULT_SCALE["max"]})
    )
    after_no = forms.MultipleChoiceField(
        label="Ask only after a No to any of",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none selected, it is always asked.",
    )
    guidance = forms.CharField(
        required=False, max_length=20_000, widget=forms.Textarea({"rows": 5})
    )
    field_order = [
        "key",
        "title",
        "question",
        "type",
        "options",
        "multiple",
        "min",
        "max",
        "after_no",
    ]

    def has_changed(self) -> bool:
        """Ignore `type`, which a browser posts for a blank form too."""
        return any(name != "type" for name in self.changed_data)

    def get_axis_fields(self) -> dict[str, Any]:
        """Return the axis in its stored form. The fields of other types are hidden, and omitted."""
        values, axis_type = self.cleaned_data, self.cleaned_data.get("type") or "verdict"
        fields = {name: values[name] for name in ("key", "title", "question", "guidance")}
        fields |= {} if axis_type == "verdict" else {"type": axis_type}
        for name in FIELDS_BY_TYPE[axis_type]:
            if name in DEFAULT_SCALE:
                fields[name] = DEFAULT_SCALE[name] if values[name] is None else values[name]
            elif values[name]:
                fields[name] = values[name]
        return fields


class _BaseAxisFormSet(forms.BaseFormSet):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._verdict_titles: dict[str, str] = {}  # of the forms that are built so far

    def add_fields(self, form: AxisForm, index: int | None) -> None:
        super().add_fields(form, index)
        key = form["key"].value()
        form.fields["after_no"].choices = dict(self._verdict_titles)  # type: ignore[attr-defined]
        if key and form["type"].value() in (None, "", "verdict"):
            self._verdict_titles[key] = form["title"].value() or key
        if "DELETE" in form.fields and key in REQUIRED_KEYS:
            form.fields["key"].widget = forms.HiddenInput()
            form.fields["question"].help_text = form.fields["type"].help_text
            for name in ("DELETE", "type", "options", "multiple", "min", "max", "after_no"):
                del form.fields[name]


AxisFormSet = forms.formset_factory(
    AxisForm, _BaseAxisFormSet, max_num=MAX_AXES, can_delete=True, can_delete_extra=False
)


def append_blank_form(posted: QueryDict) -> Any:
    """Return the formset that `posted` holds, with one more blank form."""
    data = posted.copy()
    data["form-TOTAL_FORMS"] = str(min(AxisFormSet(posted).total_form_count() + 1, MAX_AXES))
    return AxisFormSet(data)


def reject_unknown_form_fields(
    posted_names: Iterable[str], bound: Iterable[forms.BaseForm]
) -> None:
    """Raise InputError if a posted name belongs to none of the `bound` forms."""
    known_names = {"csrfmiddlewaretoken", *(field.html_name for form in bound for field in form)}
    if unknown_names := [name for name in posted_names if name not in known_names]:
        raise InputError(f"Unknown form field {reprlib.repr(unknown_names[0])}. Nothing was saved.")
