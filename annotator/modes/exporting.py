"""Failure modes, for exports and releases."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q, QuerySet

from annotator.modes.catalog import ModeCatalog
from annotator.modes.models import ModeAssignment, ModeSource
from annotator.projects.models import Project
from annotator.raters.selection import Selection

MODE_COLUMNS = ("modes", "modes_assigned_by_model")


def load_mode_names(selection: Selection) -> dict[str, dict[int, list[str]]]:
    """Return, for each of MODE_COLUMNS, the sorted names of each selected episode's modes."""
    table = selection.table
    columns: list[dict[int, list[str]]] = [defaultdict(list) for _ in MODE_COLUMNS]
    for mode in sorted(ModeCatalog(table).list_active(), key=lambda mode: mode.name):
        for names, mask in zip(columns, (mode.mask, mode.match_model_assigned()), strict=True):
            for pk in table.ids[mask & selection.mask].tolist():
                names[pk].append(mode.name)
    return dict(zip(MODE_COLUMNS, columns, strict=True))


def list_portable_sources(project: Project, episode_ids: Collection[int]) -> QuerySet[ModeSource]:
    """Return the stored sources, except those that a model assigned to none of `episode_ids`."""
    assignments = ModeAssignment.objects.filter(source__project=project)
    pairs = assignments.values_list("source", "episode")
    assigned_ids = {source for source, episode in pairs if episode in episode_ids}
    is_portable = ~Q(kind=ModeSource.Kind.MODEL) | Q(pk__in=assigned_ids)
    return project.mode_sources.filter(is_portable).order_by("pk")
