"""Bulk writes, shared by label imports and release restores."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, models
from django.db.models import Max, OuterRef, QuerySet, Subquery

from annotator.core.database import insert_rows
from annotator.labeling.models import Assignment, Label


def insert_with_defaults(model: type[models.Model], rows: Sequence[dict[str, Any]]) -> None:
    """Insert `rows`, which are keyed by column. Omitted columns share one default value."""
    if not rows:
        return
    blank = model()
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    defaults = {
        field.attname: field.get_db_prep_save(field.pre_save(blank, add=True), connection)
        for field in fields
        if field.attname not in rows[0]
    }
    insert_rows(model, [row | defaults for row in rows])


def update_latest_labels(assignments: QuerySet[Assignment]) -> None:
    """Point each assignment at its newest label, or at none if that label is a withdrawal."""
    # Grouped, or PostgreSQL walks back through all labels for each, before it has statistics.
    labels = Label.objects.filter(assignment=OuterRef("pk")).values("assignment")
    newest = labels.annotate(newest=Max("pk")).values("newest")
    assignments.update(latest=Subquery(newest))
    assignments.filter(latest__answers={}).update(latest=None)
