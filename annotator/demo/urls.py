from django.urls import URLPattern, path

from annotator.demo.views import create_demo

global_routes = [path("demo/", create_demo, name="demo")]
pages: list[URLPattern] = []
api: list[URLPattern] = []
