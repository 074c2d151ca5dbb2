from django.urls import URLPattern, path

from annotator.episodes import views

pages = [path("settings/redaction/", views.edit_redaction, name="redaction")]
api: list[URLPattern] = []
