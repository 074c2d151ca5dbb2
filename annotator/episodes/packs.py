"""Look up and store a project's domain packs."""

from collections.abc import Mapping, Sequence

import msgspec
from django.db.models import OuterRef, Subquery

from annotator.episodes.models import Pack
from annotator.projects.models import Project
from evaluation.domains.loading import builtin_packs, read_builtin_sources
from evaluation.domains.matching import match_pack
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.errors import InputError

# Built once, since the subqueries take longer to build than to run.
_VERSION_IDS = Pack.objects.filter(project=OuterRef("project"), name=OuterRef("name")).values("pk")
_CURRENT_PACKS = Pack.objects.filter(pk=Subquery(_VERSION_IDS.order_by("-pk")[:1])).order_by(
    Subquery(_VERSION_IDS.order_by("pk")[:1])
)


def get_current_packs(project: Project) -> dict[str, Pack]:
    """Return the newest version of each pack by name, in the order the packs were added."""
    return {pack.name: pack for pack in _CURRENT_PACKS.filter(project=project)}


def find_pack(project: Project, name: str) -> Pack:
    packs = get_current_packs(project)
    for pack in packs.values():
        if name.casefold() in map(str.casefold, (pack.name, *pack.domain.aliases)):
            return pack
    raise InputError(f"There is no domain pack named {name}. There are: {', '.join(packs)}.")


def find_matching_pack(project: Project, episodes: Sequence[Episode]) -> Pack | None:
    packs = get_current_packs(project)
    domain = match_pack(episodes, [pack.domain for pack in packs.values()])
    return packs[domain.name] if domain else None


def list_pack_ancestry(packs: Mapping[str, Pack], name: str | None) -> list[str]:
    """Return `name`, followed by the names of the packs that it extends, nearest first."""
    return (
        [name, *list_pack_ancestry(packs, packs[name].domain.extends)]
        if name and name in packs
        else []
    )


def store_pack(project: Project, source: str, domain: Domain) -> Pack:
    return project.packs.create(
        name=domain.name,
        version=project.packs.filter(name=domain.name).count() + 1,
        source=source,
        resolved=msgspec.json.encode(domain).decode(),
    )


def add_builtin_packs(project: Project) -> None:
    for name, domain in builtin_packs().items():
        store_pack(project, read_builtin_sources()[name], domain)
