from django import forms
from django.contrib.auth.forms import UserCreationForm

from annotator.projects.models import Project, Role, User
from annotator.projects.usernames import normalize_username


# These base classes are generic only in the stubs.
class AccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Shown beside your labels."}

    def clean_username(self) -> str:
        username: str = self.cleaned_data["username"]
        existing_names = User.objects.values_list("username", flat=True)
        if normalize_username(username) in map(normalize_username, existing_names):
            raise forms.ValidationError("A user with that username already exists.")
        return username


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, required=False, label="What it is for")


class ProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Project
        fields = ["name"]
        help_texts = {"name": "Letters, digits, hyphens and underscores."}
