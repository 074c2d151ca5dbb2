from django.urls import path, re_path

from annotator.transfer import api as routes
from annotator.transfer import views

global_routes = [
    path("api/episode-schema/", routes.EpisodeSchema.as_view(), name="episode-schema"),
]
pages = [
    path("data/", views.show_data_page, name="data"),
    path("data/upload/", views.upload_files, name="upload"),
    path("data/export/<slug:kind>/", views.download_export, name="export"),
    path("data/release/", views.download_release, name="release"),
    path("data/runs/<int:pk>/name/", views.submit_run_name, name="rename-run"),
    path("data/erase/", views.erase_episodes, name="erase"),
]
api = [
    path("episodes/", routes.Episodes.as_view(), name="api-episodes"),
    path("runs/", routes.Runs.as_view(), name="api-runs"),
    path("verdicts/", routes.Verdicts.as_view(), name="api-verdicts"),
    path("labels/", routes.Labels.as_view(), name="api-labels"),
    path("export/<slug:kind>/", routes.Export.as_view(), name="api-export"),
    path("release/", routes.Release.as_view(), name="api-release"),
    path("erase/", routes.Erase.as_view(), name="api-erase"),
    re_path(r"^run/(?P<run>[^\x00]+)/name/$", routes.RenameRun.as_view(), name="api-rename-run"),
]
