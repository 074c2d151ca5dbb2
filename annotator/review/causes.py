"""The causes that diagnoses name: their suggestions, shortcut keys, renaming and merging."""

from itertools import batched
from typing import NamedTuple

from django.db.models import Min

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.renaming import replace_values, rewrite_saved_filters
from annotator.review.diagnoses import normalize_cause, query_diagnoses
from annotator.review.models import Diagnosis
from evaluation.errors import InputError

COMMON_CAUSES = [
    "missed a forbidden write",
    "missed a wrong argument",
    "missed a missing write",
    "trusted what the agent said",
    "punished a right refusal",
    "misread the policy",
    "too strict on wording",
    "gold breaks the policy",
    "the user went off script",
]
GOLD_CAUSE = "gold breaks the policy"


class CauseExistsError(InputError):
    """The new name is another cause's, and a merge was not requested."""


class RenameResult(NamedTuple):
    cause: str
    is_merge: bool
    filter_count: int  # saved filters that were rewritten


def list_used_causes(project: Project) -> list[str]:
    """Return the causes of `project`'s diagnoses, in the order of their first use."""
    causes = query_diagnoses(project).values("cause").annotate(first_id=Min("pk"))
    return [row["cause"] for row in causes.order_by("first_id")]


def list_known_causes(project: Project) -> list[str]:
    return list(dict.fromkeys([*sorted(list_used_causes(project)), *COMMON_CAUSES]))


def assign_shortcuts(used_causes: list[str]) -> dict[int, str]:
    """Return the cause of each digit key. A cause keeps its key once it has been used.

    Each new cause replaces the last of COMMON_CAUSES that has not been used before it.
    """
    shortcuts = dict(enumerate(COMMON_CAUSES, start=1))
    free_keys = list(shortcuts)
    for cause in used_causes:
        if free_keys:
            key = next((key for key in free_keys if shortcuts[key] == cause), free_keys[-1])
            shortcuts[key] = cause
            free_keys.remove(key)
    return shortcuts


def rename_cause(
    project: Project, old_name: str, new_name: str, *, merge: bool, by: User
) -> RenameResult:
    """Rename a cause in all diagnoses and saved filters of `project`.

    Raises CauseExistsError if `new_name` is in use and `merge` is false.
    """
    new_name = normalize_cause(new_name)
    if new_name == old_name:
        raise InputError(f"The cause already has the name “{new_name}”.")
    diagnoses = query_diagnoses(project)

    def rewrite_filter(where: str) -> str:
        return rename_cause_in_filter(where, old_name, new_name)

    with write_transaction():
        project.lock_row()
        if not diagnoses.filter(cause=old_name).exists():
            raise InputError(f"No review has the cause “{old_name}”. It may have been renamed.")
        existing_count = diagnoses.filter(cause=new_name).values("episode").distinct().count()
        if existing_count and not merge:
            raise CauseExistsError(
                f"“{new_name}” is already the cause of {format_quantity(existing_count)}."
                f" Merge “{old_name}” into it? A merge can't be undone."
            )
        diagnoses.filter(cause=old_name).update(cause=new_name)
        if existing_count:
            _merge_duplicates(project, new_name)
        filter_count = rewrite_saved_filters(project, rewrite_filter)
        # The names are left out, since a cause may quote an episode that is erased later.
        audit.record_event(
            project, by, "merged two causes" if existing_count else "renamed a cause"
        )
    return RenameResult(new_name, existing_count > 0, filter_count)


def rename_cause_in_filter(where: str, old_name: str, new_name: str) -> str:
    def rename_value(value: str) -> str:
        party, _, cause = value.partition("~")
        return f"{party}~{new_name}" if cause.casefold() == old_name.casefold() else value

    return replace_values(where, "wrong", rename_value)


def _merge_duplicates(project: Project, cause: str) -> None:
    """Keep one diagnosis of `cause` per episode, party and reviewer, with all their comments."""
    originals: dict[tuple[int, str, int | None, str], Diagnosis] = {}
    duplicate_ids = []
    for row in query_diagnoses(project).filter(cause=cause).order_by("pk"):
        original = originals.setdefault(
            (row.episode_id, row.party, row.evaluator_id, row.reviewer), row
        )
        if original is not row:
            duplicate_ids.append(row.pk)
            if row.comment not in ("", original.comment):
                original.comment = f"{original.comment}\n{row.comment}".strip()
                original.save(update_fields=["comment"])
    for batch in batched(duplicate_ids, 1000):
        Diagnosis.objects.filter(pk__in=batch).delete()
