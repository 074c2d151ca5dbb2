"""Accept, rename, merge, split, dismiss and restore failure modes."""

from collections.abc import Iterable

from annotator.core.database import write_transaction
from annotator.labeling.axes import fold_option
from annotator.modes.catalog import FailureMode, ModeCatalog, State
from annotator.modes.models import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH, ModeSource
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.selection import select_episodes
from evaluation.errors import InputError

# The audit log omits names, since a model's may quote an episode that is erased later.
AUDIT_VERBS = {
    "accept": "accepted",
    "rename": "renamed",
    "merge": "merged",
    "split": "split",
    "dismiss": "dismissed",
    "restore": "restored",
}
ACTIONS = tuple(AUDIT_VERBS)
CONFIRMATIONS = {action: f"{verb.capitalize()} {{}}." for action, verb in AUDIT_VERBS.items()} | {
    "rename": "Saved {}.",
    "merge": "Merged into {}.",
    "split": "Split off {}.",
}


def change_mode(
    project: Project,
    user: User | None,
    *,
    mode: str,
    action: str,
    name: str = "",
    description: str | None = None,
    where: str = "",
    study: str = "",
) -> str:
    """Apply `action` to the mode named `mode`, and return its name afterwards.

    Args:
        name: The new name for `rename`, the mode to merge into for `merge`, and the original name
            of the source to separate for `split`.
        description: For `rename`. None keeps the current one.
        where: With `study`, it says whose labels the modes come from.
    """
    if action not in ACTIONS:
        raise InputError(f"action must be one of {', '.join(ACTIONS)}, not {action[:40]!r}.")
    table = select_episodes(project, where, study).table
    ModeCatalog(table)  # fills the caches, so that the transaction is short
    with write_transaction():
        project.lock_row()
        catalog = ModeCatalog(table)
        changed = catalog.get_mode(mode)
        sources = changed.sources
        if action == "rename":
            _rename_mode(catalog, changed, name, description)
        elif action == "merge":
            sources = _merge_mode(changed, catalog.get_mode(name))
        elif action == "split":
            sources = _split_source(catalog, changed, name)
        for source in sources:
            source.project = project
            source.state = State.DISMISSED if action == "dismiss" else State.ACCEPTED
            fields = ["name", "former_names", "description", "state", "is_merged"]
            source.save(update_fields=fields if source.pk else None)
        audit.record_event(project, user, f"{AUDIT_VERBS[action]} a failure mode")
    return changed.name if action != "split" else sources[0].name


def clean_text(field: str, text: str, max_length: int) -> str:
    """Return `text` on one line. Raises InputError if it is too long or not printable."""
    line = " ".join(text.split())
    if len(line) > max_length:
        raise InputError(f"The {field} has {len(line):,} characters. The limit is {max_length}.")
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in line):
        raise InputError(f"The {field} {line!a} contains a control character.")
    return line


def _rename_mode(
    catalog: ModeCatalog, mode: FailureMode, name: str, description: str | None
) -> None:
    if not (name := clean_text("name", name, MAX_NAME_LENGTH)):
        raise InputError("The name is empty.")
    if (other := catalog.find_mode(name)) and other is not mode:
        raise InputError(f"There is a mode named {other.name} already. Merge into it instead.")
    _set_name(mode.sources, name)
    if description is not None:
        mode.sources[0].description = clean_text("description", description, MAX_DESCRIPTION_LENGTH)


def _merge_mode(mode: FailureMode, target: FailureMode) -> list[ModeSource]:
    if target is mode:
        raise InputError(f"{mode.name} can't be merged into itself.")
    _set_name(mode.sources, target.name)
    for source in mode.sources:
        source.is_merged = True
    return [*mode.sources, *target.sources]


def _split_source(catalog: ModeCatalog, mode: FailureMode, original_name: str) -> list[ModeSource]:
    sources = [s for s in mode.sources if s.is_merged and s.original_name == original_name]
    if not sources:
        raise InputError(
            f"No source named {original_name[:MAX_NAME_LENGTH]} was merged into {mode.name}."
        )
    if other := catalog.find_mode(original_name):
        raise InputError(f"There is a mode named {other.name} already. Rename that one first.")
    for source in sources:
        source.name, source.is_merged = source.original_name, False
        # A name that it had as part of the mode stays with the mode.
        shared_names = {*kept.former_names for kept in mode.sources if kept not in sources}
        source.former_names = [name for name in source.former_names if name not in shared_names]
    return sources


def _set_name(sources: Iterable[ModeSource], name: str) -> None:
    for source in sources:
        names = dict.fromkeys([*source.former_names, source.name])
        source.former_names = [old for old in names if fold_option(old) != fold_option(name)]
        source.name = name
