"""Pagination and form rendering for all pages."""

from collections.abc import Sequence
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

PAGE_SIZE = 50


def paginate_items[T](request: HttpRequest, items: Sequence[T] | QuerySet[Any, T]) -> Page[T]:
    """Return the page of `items` that the `page` query parameter selects."""
    return Paginator(items, PAGE_SIZE).get_page(request.GET.get("page"))


def redirect_to_page(request: HttpRequest, route: str, project_name: str) -> HttpResponse:
    """Redirect to the paginated list at `route`, preserving the `page` query parameter."""
    page = request.GET.get("page")
    return redirect(reverse(route, args=[project_name], query={"page": page} if page else None))


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
