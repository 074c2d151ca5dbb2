from django import forms


class LiveJudgeForm(forms.Form):
    where = forms.CharField(
        required=False,
        max_length=2000,
        label="New episodes that match",
        widget=forms.TextInput({"placeholder": "all"}),
    )
    percent = forms.FloatField(min_value=0.01, max_value=100, label="Percent of them")
    daily_budget_usd = forms.FloatField(min_value=0, label="Budget a day, in $")
