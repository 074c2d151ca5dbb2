from django.urls import path

from annotator.modes import dashboards, views
from annotator.modes.api import Modes
from annotator.reports.views import create_dashboard_view

show_ranking = create_dashboard_view("modes/ranking.html", dashboards.build_ranking_page)
show_mode = create_dashboard_view("modes/mode.html", dashboards.build_mode_page)

pages = [
    path("modes/", show_ranking, name="modes"),
    path("modes/mode/", show_mode, name="mode"),
    path("modes/change/", views.change_mode, name="change-mode"),
    path("modes/propose/", views.propose_modes, name="propose-modes"),
    path("modes/jobs/<int:pk>/control/", views.control_job, name="control-proposing"),
]
api = [path("modes/", Modes.as_view(), name="api-modes")]
