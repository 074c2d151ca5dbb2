from django.urls import URLPattern, path

from annotator.ingest import views
from annotator.ingest.decoding import LOGS, TRACES

global_routes = [
    path("v1/traces", views.receive_telemetry, {"signal": TRACES}, name="otlp-traces"),
    path("v1/logs", views.receive_telemetry, {"signal": LOGS}, name="otlp-logs"),
]
pages = [
    path("data/receiver/", views.show_receiver_status, name="receiver-status"),
    path("data/receiver/token/", views.create_ingest_token, name="create-ingest-token"),
    path("evaluators/<int:pk>/live/", views.change_live_judge, name="live-judge"),
]
api: list[URLPattern] = []
