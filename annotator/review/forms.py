from collections.abc import Iterable
from typing import Any

from django import forms

from annotator.raters.facts import UNKNOWN
from annotator.raters.selection import Selection
from annotator.review.columns import list_answering_evaluators
from annotator.review.diagnoses import (
    MAX_BULK_EPISODES,
    MAX_CAUSE_LENGTH,
    NON_EVALUATOR_PARTIES,
    Blamed,
)
from annotator.review.focus import find_focus
from annotator.review.models import Diagnosis
from annotator.scoring.models import Evaluator


def get_blamed_value(blamed: Blamed) -> str:
    """Return the value of the `blamed` field. An evaluator's name could equal a party's."""
    return str(blamed.pk) if isinstance(blamed, Evaluator) else blamed.value


class CauseForm(forms.Form):
    blamed = forms.ChoiceField(label="Who was wrong")
    cause = forms.CharField(max_length=MAX_CAUSE_LENGTH)

    def __init__(self, evaluators: Iterable[Evaluator], *args: Any) -> None:
        super().__init__(*args)
        parties: list[Blamed] = [*evaluators, *NON_EVALUATOR_PARTIES]
        self.parties = {get_blamed_value(party): party for party in parties}
        self.fields["blamed"].choices = [(value, value) for value in self.parties]  # type: ignore[attr-defined]

    def clean_blamed(self) -> Blamed:
        return self.parties[self.cleaned_data["blamed"]]


class DiagnosisForm(CauseForm):
    comment = forms.CharField(max_length=5000, required=False)


class BulkCauseForm(CauseForm):
    """Sets a cause on the posted `episode` ids or, with `all`, on every episode of `selection`."""

    all = forms.IntegerField(required=False)  # the episode count that the page showed

    def __init__(self, selection: Selection, *args: Any) -> None:
        super().__init__((v.evaluator for v in selection.table.evaluators.values()), *args)
        self.selection = selection

    def list_options(self) -> dict[str, str]:
        """Return the title of each party that applies to the selected episodes, by form value."""
        table = self.selection.table
        answering = list_answering_evaluators(table, self.selection.mask)
        options = {get_blamed_value(table.evaluators[name].evaluator): name for name in answering}
        has_gold = table.facts.numbers["gold_writes"][self.selection.mask] != UNKNOWN
        if has_gold.any() or "native" in answering:
            options[Diagnosis.Party.GOLD] = "Gold"
        if table.study:
            options[Diagnosis.Party.ANNOTATOR] = "Annotator"
        return options

    def find_named_value(self) -> str:
        """Return the form value of the filter's evaluator, if it names exactly one."""
        names = find_focus(self.selection).evaluators
        version = self.selection.table.find_version(names[0]) if len(names) == 1 else None
        return get_blamed_value(version.evaluator) if version else ""

    def clean(self) -> None:
        if (shown_count := self.cleaned_data.get("all")) is None:
            values = self.data.getlist("episode")  # type: ignore[attr-defined]
            ids = [int(value) for value in values if value.isdecimal() and len(value) < 19]
        elif shown_count == len(self.selection):
            ids = self.selection.ids.tolist()
        else:
            raise forms.ValidationError(
                f"The filter now matches {len(self.selection):,} episodes, not {shown_count:,}."
                " Reload the list."
            )
        if not ids:
            raise forms.ValidationError("Select at least one episode.")
        if len(ids) > MAX_BULK_EPISODES:
            raise forms.ValidationError(
                f"{len(ids):,} episodes are selected. The limit is {MAX_BULK_EPISODES:,}."
            )
        self.cleaned_data["episode_ids"] = ids


class RenameCauseForm(forms.Form):
    cause = forms.CharField(max_length=MAX_CAUSE_LENGTH, strip=False)
    new_name = forms.CharField(max_length=MAX_CAUSE_LENGTH)
    merge = forms.BooleanField(required=False)


def describe_errors(form: forms.Form) -> str:
    """Return the errors of `form` as one message that names their fields."""
    return " ".join(
        f"{form[name].label}: {error}" if name in form.fields else str(error)
        for name, errors in form.errors.items()
        for error in errors
    )
