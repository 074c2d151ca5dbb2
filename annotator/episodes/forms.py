from collections.abc import Callable
from typing import Any

from django import forms

from annotator.episodes.loading import load_episode
from annotator.projects.models import Project
from evaluation.episode import Episode, Message
from evaluation.errors import InputError
from evaluation.redaction.config import Redaction, check_fields, check_patterns

MAX_SAMPLE_LENGTH = 20_000
LEVEL_CHOICES = {
    "off": "Off",
    "secrets": "Secrets: card numbers, government ids, API keys and passwords",
    "personal": "Personal: also names, emails, phones, street addresses, birth dates, bank"
    " accounts, and ids that contain a name",
}


class LinesField(forms.CharField):
    """A text area whose value is a tuple of its non-empty lines."""

    def __init__(self, check_lines: Callable[[tuple[str, ...]], None], **options: Any) -> None:
        widget = forms.Textarea({"rows": 2, "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)
        self.check_lines = check_lines

    def clean(self, value: Any) -> tuple[str, ...]:
        lines = tuple(filter(None, map(str.strip, super().clean(value).splitlines())))
        try:
            self.check_lines(lines)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        return lines


class RedactionForm(forms.Form):
    level = forms.ChoiceField(choices=LEVEL_CHOICES, widget=forms.RadioSelect)
    added_fields = LinesField(
        check_fields,
        help_text="One name per line, such as loyalty_number or patient.notes. A field’s value is"
        " also redacted wherever else it occurs in the episode.",
    )
    added_patterns = LinesField(
        check_patterns, help_text=r"One RE2 regular expression per line, such as MRN-\d{6}."
    )

    @classmethod
    def from_redaction(cls, redaction: Redaction) -> RedactionForm:
        initial = {
            "level": redaction.level,
            "added_fields": "\n".join(redaction.fields),
            "added_patterns": "\n".join(redaction.patterns),
        }
        return cls(initial=initial)

    def build_redaction(self) -> Redaction:
        data = self.cleaned_data
        return Redaction(data["level"], data["added_fields"], data["added_patterns"])


class PreviewSourceForm(forms.Form):
    """Selects what the redaction preview shows."""

    episode = forms.CharField(
        required=False,
        label="Episode id",
        widget=forms.TextInput({"placeholder": "The newest episode"}),
    )
    sample = forms.CharField(
        required=False,
        max_length=MAX_SAMPLE_LENGTH,
        label="Or sample text or JSON",
        widget=forms.Textarea({"rows": 1}),
    )

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        self.project = project

    def clean_episode(self) -> str:
        key: str = self.cleaned_data["episode"]
        if key and not self.project.episodes.filter(key=key).exists():
            raise forms.ValidationError(f"There is no episode with the id {key}.")
        return key

    def load_source(self) -> Episode | None:
        """Return the sample as an episode, else the requested or newest episode, if any."""
        if sample := self.cleaned_data["sample"]:
            return Episode(id="", steps=[Message("user", sample)])
        key, rows = self.cleaned_data["episode"], self.project.episodes.order_by("pk")
        row = (rows.filter(key=key) if key else rows).last()
        return load_episode(row) if row else None
