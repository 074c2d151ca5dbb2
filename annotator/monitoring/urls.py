from django.urls import URLPattern, path

from annotator.monitoring import views

pages = [
    path("monitor/", views.show_agreement, name="monitor"),
    path("monitor/failures/", views.show_failures, name="monitor-failures"),
    path("monitor/schemas/", views.show_schema_failures, name="monitor-schemas"),
    path("monitor/<int:pk>/", views.show_monitor, name="saved-monitor"),
    path("monitor/<int:pk>/delete/", views.remove_monitor, name="delete-monitor"),
    path("monitor/suites/", views.list_suites, name="suites"),
    path("monitor/suites/<slug:name>/", views.show_suite, name="suite"),
    path("monitor/suites/<slug:name>/accept/", views.accept_suite_baseline, name="accept-baseline"),
    path("monitor/suites/<slug:name>/delete/", views.remove_suite, name="delete-suite"),
]
api: list[URLPattern] = []
