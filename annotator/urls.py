"""The root URL configuration: each app's `global_routes`, and its per-project `pages` and `api`."""

from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from annotator.demo import urls as demo
from annotator.domains import urls as domains
from annotator.episodes import urls as episodes
from annotator.gating import urls as gating
from annotator.ingest import urls as ingest
from annotator.jobs import urls as jobs
from annotator.labeling import urls as labeling
from annotator.modes import urls as modes
from annotator.monitoring import urls as monitoring
from annotator.projects import urls as projects
from annotator.reports import urls as reports
from annotator.review import urls as review
from annotator.scoring import urls as scoring
from annotator.transfer import urls as transfer
from annotator.tuning import urls as tuning

APPS = [
    projects,
    jobs,
    episodes,
    scoring,
    gating,
    labeling,
    domains,
    review,
    reports,
    modes,
    monitoring,
    tuning,
    transfer,
    ingest,
    demo,
]

urlpatterns = [
    *(route for app in APPS for route in getattr(app, "global_routes", [])),
    path("p/<slug:project>/", include([route for app in APPS for route in app.pages])),
    path("api/projects/<slug:project>/", include([route for app in APPS for route in app.api])),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", login_not_required(SpectacularSwaggerSplitView.as_view()), name="api-docs"),
]

handler400 = "annotator.projects.views.errors.handle_bad_request"
handler404 = "annotator.projects.views.errors.handle_not_found"
