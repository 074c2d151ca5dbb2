from django.urls import path

from annotator.tuning import api as api_views
from annotator.tuning import views

_VERSION = "evaluators/versions/<int:pk>/"

pages = [
    path(_VERSION, views.show_version, name="evaluator-version"),
    path(f"{_VERSION}promote/", views.make_version_current, name="promote-version"),
    path(f"{_VERSION}experiments/", views.create_experiment, name="start-experiment"),
    path(f"{_VERSION}experiments/forecast/", views.show_forecast, name="forecast-experiment"),
    path("evaluators/experiments/<int:pk>/", views.show_experiment, name="experiment"),
    path(
        "evaluators/experiments/jobs/<int:pk>/", views.control_experiment, name="control-experiment"
    ),
]
api = [
    path("experiments/", api_views.Experiments.as_view(), name="api-experiments"),
    path("experiments/estimate/", api_views.Forecast.as_view(), name="api-experiment-estimate"),
    path("experiments/<int:pk>/", api_views.OneExperiment.as_view(), name="api-experiment"),
]
