from django.urls import path

from annotator.gating import views
from annotator.gating.api import CheckWrite

pages = [
    path("gates/", views.show_replay, name="gates"),
    path("gates/simulations/", views.show_simulation, name="simulations"),
    path("gates/simulations/<slug:name>/", views.show_simulation, name="simulation"),
    path(
        "gates/simulations/<slug:name>/change/", views.change_simulation, name="change-simulation"
    ),
]
api = [path("gate/check/", CheckWrite.as_view(), name="api-gate-check")]
