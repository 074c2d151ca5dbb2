from django.urls import URLPattern, path

from annotator.jobs import views

global_routes = [path("healthz", views.check_health, name="health")]
pages = [path("jobs/<int:pk>/", views.show_job_progress, name="job")]
api: list[URLPattern] = []
