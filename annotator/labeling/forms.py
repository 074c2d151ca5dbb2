"""The forms for drawing a study and its rounds."""

from typing import Any

from django import forms

from annotator.labeling.models import Study
from annotator.labeling.plan import DESIGNS
from annotator.labeling.studies import MAX_SEED, MAX_SIZE
from annotator.projects.models import Project

KINDS = [
    (Study.Kind.MAIN, "Main study"),
    (Study.Kind.CALIBRATION, "Calibration: all label, then compare"),
]


class ScheduleForm(forms.Form):
    every = forms.ChoiceField(
        label="Further rounds",
        required=False,
        choices=[
            ("", "On request"),
            *((value, f"Every {value}") for value in Study.Interval.values),
        ],
    )
    round_size = forms.IntegerField(
        label="Episodes in a scheduled round", required=False, min_value=1, max_value=MAX_SIZE
    )
    margin = forms.FloatField(
        label="Stop at a margin of error",
        required=False,
        help_text="In points: 5 continues until the pass rate is known to ±5%. Empty: no margin.",
    )


class RoundForm(forms.Form):
    size = forms.IntegerField(label="Episodes", min_value=1, max_value=MAX_SIZE)
    number = forms.IntegerField(widget=forms.HiddenInput, min_value=2)


class SampleForm(forms.Form):
    where = forms.CharField(
        label="Draw from",
        required=False,
        help_text="A filter, such as domain:airline writes:>0. Leave it empty for all episodes.",
    )
    size = forms.IntegerField(label="Episodes", min_value=1, max_value=MAX_SIZE)
    design = forms.ChoiceField(label="How", choices=list(DESIGNS.items()))
    kind = forms.ChoiceField(label="Kind", choices=KINDS)
    is_held_aside = forms.BooleanField(
        label="Hold aside",
        required=False,
        help_text="For grading a tuned evaluator. Its tasks stay out of tuning and other studies.",
    )


class StudyForm(forms.Form):
    name = forms.CharField(
        max_length=80,
        help_text="No spaces. Annotators see it, so don't name a model or a verdict.",
    )
    annotators = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)
    labels_per_episode = forms.IntegerField(
        label="Labels for each episode",
        required=False,
        min_value=1,
        help_text="If empty: two, or one when you work alone.",
    )
    every = ScheduleForm.base_fields["every"]
    margin = ScheduleForm.base_fields["margin"]
    seed = forms.IntegerField(
        required=False, min_value=0, max_value=MAX_SEED, help_text="If empty, one is chosen."
    )
    shows_scenario = forms.BooleanField(
        label="Show the simulated user's instructions",
        required=False,
        help_text="They often give the answer away.",
    )
    settles_by_majority = forms.BooleanField(
        label="Settle by strict majority",
        required=False,
        help_text="With three or more labels, a 2–1 vote is a verdict instead of a conflict.",
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        members = project.members.order_by("user__username").values_list("user__username", "role")
        choices = [(name, f"{name} ({role})") for name, role in members]
        self.fields["annotators"].choices = choices  # type: ignore[attr-defined]
