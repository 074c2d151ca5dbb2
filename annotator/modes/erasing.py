"""Remove what a model wrote about erased episodes. Their assignments go with the episodes.

`sources` is a project's ModeSource rows, in the database or in a backup.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from annotator.modes.models import ModeSource


def delete_unassigned_proposals(sources: QuerySet[Any]) -> None:
    sources.filter(kind=ModeSource.Kind.MODEL, assignments=None).delete()


def clear_proposal_texts(sources: QuerySet[Any], has_phrase: Callable[[str], bool]) -> None:
    """Replace each name and description of a model's proposals for which `has_phrase` is true."""
    for source in sources.filter(kind=ModeSource.Kind.MODEL):
        if has_phrase(source.original_name):
            source.original_name = f"mode {source.pk}"
        if has_phrase(source.name):
            source.name = source.original_name
        if has_phrase(source.description):
            source.description = ""
        source.former_names = [name for name in source.former_names if not has_phrase(name)]
        source.save(update_fields=["original_name", "name", "description", "former_names"])
