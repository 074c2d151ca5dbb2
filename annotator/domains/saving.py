"""Add or edit a pack, and choose a run's pack."""

from collections.abc import Sequence
from dataclasses import dataclass

from annotator.domains.rescoring import bind_runs, bind_to_newest, pack_transaction
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Pack, Run
from annotator.episodes.packs import get_current_packs
from annotator.projects import audit
from annotator.projects.models import Project, User
from evaluation.domains.inheritance import resolve_with_descendants
from evaluation.domains.matching import match_pack
from evaluation.errors import InputError
from evaluation.isolation import run_isolated

MATCH_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class PackDraft:
    """A valid pack that is not saved yet, and what saving it would do."""

    project: Project
    name: str
    current: dict[str, Pack]  # the project's packs when this was read
    versions: dict[str, Pack]  # unsaved: its own if it changed, and those that inherit the change
    runs_to_bind: list[Run]  # runs with no pack, which get this one

    @property
    def pack(self) -> Pack:
        return self.versions.get(self.name) or self.current[self.name]

    def get_new_bindings(self) -> dict[Run, Pack]:
        bound = self.project.runs.filter(pack__name__in=self.versions).prefetch_related("pack")
        bindings = {run: self.versions[run.domain_name] for run in bound}
        return bindings | dict.fromkeys(self.runs_to_bind, self.pack)


def draft_pack(project: Project, text: str, *, for_runs: Sequence[Run] = ()) -> PackDraft:
    """Validate `text` and return its draft, or raise PackError. Examples run in a subprocess."""
    text = text.replace("\r\n", "\n")
    current = get_current_packs(project)
    known = {name: (pack.source, pack.resolved) for name, pack in current.items()}
    resolved_packs = run_isolated(resolve_with_descendants, text, known)
    name = next(iter(resolved_packs))
    versions = {}
    for pack_name, resolved in resolved_packs.items():
        source = text if pack_name == name else current[pack_name].source
        if known.get(pack_name) != (source, resolved):
            number = current[pack_name].version + 1 if pack_name in current else 1
            versions[pack_name] = Pack(
                project=project, name=pack_name, version=number, source=source, resolved=resolved
            )
    matching_runs = _find_matching_runs(project, name, current, versions)
    return PackDraft(
        project, name, current, versions, list(dict.fromkeys([*for_runs, *matching_runs]))
    )


def save_pack(draft: PackDraft, by: User | None) -> list[Run]:
    """Save the draft's versions and bind its runs. Return the runs that will be rescored."""
    project = draft.project
    with pack_transaction(project):
        if get_current_packs(project) != draft.current:
            raise InputError("Another pack was saved at the same moment. Save this one again.")
        for pack in draft.versions.values():
            pack.save()
            audit.record_event(project, by, f"saved version {pack.version} of the {pack.name} pack")
        unbound = list(
            project.runs.filter(pk__in=[run.pk for run in draft.runs_to_bind], pack=None)
        )
        bind_runs(project, dict.fromkeys(unbound, draft.pack))
        return bind_to_newest(project) + unbound


def format_save_message(draft: PackDraft, runs: list[Run]) -> str:
    saved = [f"version {pack.version} of {pack.name}" for pack in draft.versions.values()]
    message = f"Saved {', '.join(saved)}." if saved else f"The {draft.name} pack is unchanged."
    if not runs:
        return message
    return f"{message} Scoring again: {runs[0].name if len(runs) == 1 else f'{len(runs):,} runs'}."


def choose_pack(run: Run, pack: Pack | None, by: User | None) -> str:
    name = f"the {pack.name}" if pack else "no"
    with pack_transaction(run.project):
        run.refresh_from_db()
        if run.pack != pack:
            bind_runs(run.project, {run: pack})
            audit.record_event(run.project, by, f"bound the run {run.name} to {name} pack")
    return f"The run {run.name} has {name} pack."


def _find_matching_runs(
    project: Project, name: str, current: dict[str, Pack], versions: dict[str, Pack]
) -> list[Run]:
    """Return the runs with no pack that match the pack `name`.

    A change to rules alone matches none, so a run that was unbound on purpose stays unbound.
    """
    packs = current | versions
    if name in current and _get_match_criteria(current[name]) == _get_match_criteria(packs[name]):
        return []
    domains = [pack.domain for pack in packs.values()]
    matching_runs = []
    for run in project.runs.filter(pack=None):
        ids = run.episodes.order_by("pk").values_list("pk", flat=True)[:MATCH_SAMPLE_SIZE]
        match = match_pack([episode for _, episode in load_episodes(ids)], domains)
        if match and match.name == name:
            matching_runs.append(run)
    return matching_runs


def _get_match_criteria(pack: Pack) -> tuple[list[str], ...]:
    return pack.domain.aliases, pack.domain.writing_tools, pack.domain.reading_tools
