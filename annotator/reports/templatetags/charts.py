from django import template
from django.urls import reverse

from annotator.reports.charts import plotly_script

register = template.Library()


@register.simple_tag
def plotly_url() -> str:
    """Return the Plotly script's URL, which holds its version so that browsers can cache it."""
    return reverse("plotly", args=[plotly_script.get_version()])
