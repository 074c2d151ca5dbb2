"""Find, add and promote versions of a project's evaluators."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from annotator.core.cache import invalidate_cache
from annotator.core.database import write_transaction
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.models import Evaluator, EvaluatorVersion, select_current_versions
from evaluation.errors import InputError
from evaluation.evaluators.specs import DEFINABLE_KINDS, strip_version


def list_versions(project: Project | int) -> list[EvaluatorVersion]:
    versions = EvaluatorVersion.objects.filter(evaluator__project=project)
    return list(versions.select_related("evaluator").order_by("evaluator", "pk"))


def get_current_versions(project: Project) -> dict[str, EvaluatorVersion]:
    return select_current_versions(list_versions(project))


def list_local_versions(project: Project) -> list[EvaluatorVersion]:
    current = get_current_versions(project).values()
    return [version for version in current if version.evaluator.spec_class.is_local]


def get_versions_by_name(project: Project | int) -> dict[str, EvaluatorVersion]:
    """Map names to versions: `judge` is the current version, and `judge@3` a pinned one."""
    versions = list_versions(project)
    return select_current_versions(versions) | {entry.pinned_name: entry for entry in versions}


def find_version(project: Project, name: str) -> EvaluatorVersion:
    if version := get_versions_by_name(project).get(name):
        return version
    names = ", ".join(get_current_versions(project))
    raise InputError(f"There is no evaluator {name}. There are: {names}.")


@transaction.atomic
def add_version(project: Project, name: str, kind: str, spec: dict[str, Any]) -> EvaluatorVersion:
    """Return a new version for `spec`, or the current version if its spec is equal."""
    evaluator, _ = project.evaluators.get_or_create(name=name, defaults={"kind": kind})
    if evaluator.kind != kind:
        raise InputError(f"The name {name} is taken by an evaluator of the kind {evaluator.kind}.")
    current = select_current_versions(evaluator.versions.order_by("pk")).get(name)
    if current and current.spec == spec:
        return current
    project.request_scoring()
    return create_next_version(evaluator, spec)


def create_next_version(
    evaluator: Evaluator, spec: dict[str, Any], *, is_draft: bool = False
) -> EvaluatorVersion:
    """Return a new version, which is current unless `is_draft`."""
    if not is_draft:
        evaluator.versions.filter(is_promoted=True).update(is_promoted=False)
    name = str(evaluator.versions.count() + 1)
    return evaluator.versions.create(name=name, spec=spec, is_draft=is_draft)


def promote_version(version: EvaluatorVersion, user: User | None) -> bool:
    """Make `version`, a draft or an earlier version, current. Return False if it already was."""
    evaluator, project = version.evaluator, version.evaluator.project
    if evaluator.kind not in DEFINABLE_KINDS:
        raise InputError(f"{version.pinned_name} is not a judge, a hybrid or a cascade.")
    with write_transaction():
        project.lock_row()
        if (current := evaluator.get_current_version()) == version:
            return False
        # In the order of their keys, as other writers lock versions.
        for entry in sorted([current, version], key=lambda entry: entry.pk):
            invalidate_cache(entry, is_append=True, is_draft=False, is_promoted=entry is version)
        project.request_scoring()
        action = f"made {version.pinned_name} current, in place of {current.pinned_name}"
        audit.record_event(project, user, action)
    return True


def describe_promotion(version: EvaluatorVersion) -> str:
    """Return a message that `version` is current, with the combinations that use another."""
    evaluator = version.evaluator
    outdated = [
        name
        for name, entry in get_current_versions(evaluator.project).items()
        for member in entry.typed_spec.member_names
        if strip_version(member) == evaluator.name and member != version.pinned_name
    ]
    note = f" Still pinned to another version: {', '.join(outdated)}." if outdated else ""
    return f"{version.pinned_name} is the current version.{note}"


def get_version_status(version: EvaluatorVersion, current: Mapping[str, EvaluatorVersion]) -> str:
    """Return "current", "draft" or "earlier". `current` is from `get_current_versions`."""
    if current[version.evaluator.name] == version:
        return "current"
    return "draft" if version.is_draft else "earlier"
