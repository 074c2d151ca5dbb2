"""Add an evaluator, or a new version of one, from its spec."""

from collections.abc import Callable
from typing import Any

import msgspec

from annotator.core.database import write_transaction
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.models import EvaluatorVersion, Router
from annotator.scoring.provenance import inherit_tuning
from annotator.scoring.questions import pin_question
from annotator.scoring.versions import (
    add_version,
    create_next_version,
    get_current_versions,
    get_versions_by_name,
)
from evaluation.errors import InputError
from evaluation.evaluators.registry import get_local_evaluators
from evaluation.evaluators.specs import JudgeSpec, SpecError, parse_spec


def add_evaluator(
    project: Project,
    user: User | None,
    fields: Any,
    *,
    is_reserved: Callable[[str], bool],
    is_draft: bool = False,
    base: EvaluatorVersion | None = None,
) -> tuple[EvaluatorVersion, bool]:
    """Return the version for `fields`, and whether it is new.

    `is_reserved` identifies the names that filters use. `base` is the version that was edited,
    by default the current one.
    """
    with write_transaction():
        project.lock_row()
        name, kind, spec = _parse_plugin_spec(fields) or _parse_and_pin_spec(project, fields)
        if is_reserved(name):
            raise SpecError("name", f"{name} has a meaning of its own in filters")
        if name in get_local_evaluators() and name != kind:
            raise SpecError("name", f"{name} is a built-in or installed evaluator")
        previous = get_current_versions(project).get(name)
        # Typed specs are compared, since a stored one lacks the fields that were added later.
        if previous and spec and previous.typed_spec == parse_spec(spec):
            return previous, False
        if is_draft:
            if not (previous and previous.typed_spec.is_judge and kind == previous.evaluator.kind):
                raise InputError(f"Only an existing judge can have a draft, and {name} is not one.")
            return add_draft(base or previous, user, spec)
        version = add_version(project, name, kind, spec)
        if version != previous:
            _inherit_router(version, previous)
            if version.typed_spec.is_judge:
                inherit_tuning(version, base or previous)
            audit.record_event(project, user, f"added the evaluator {version.pinned_name}")
    return version, version != previous


def add_draft(
    base: EvaluatorVersion, user: User | None, spec: dict[str, Any]
) -> tuple[EvaluatorVersion, bool]:
    """Return the draft with `spec`, and whether it is new. Lock the project's row first."""
    evaluator, typed_spec = base.evaluator, parse_spec(spec)
    for draft in evaluator.versions.filter(is_draft=True):
        if draft.typed_spec == typed_spec:
            return draft, False
    draft = create_next_version(evaluator, spec, is_draft=True)
    inherit_tuning(draft, base)
    audit.record_event(evaluator.project, user, f"added the draft {draft.pinned_name}")
    return draft, True


def _parse_plugin_spec(fields: Any) -> tuple[str, str, dict[str, Any]] | None:
    kind = str(fields.get("kind")) if isinstance(fields, dict) else ""
    if kind not in get_local_evaluators():
        return None
    if fields != {"name": kind, "kind": kind}:
        raise SpecError("", f"an installed evaluator's is just {{name: {kind}, kind: {kind}}}")
    return kind, kind, {}


def _parse_and_pin_spec(project: Project, fields: Any) -> tuple[str, str, dict[str, Any]]:
    if not isinstance(fields, dict):
        raise SpecError("", "it must list fields, such as name, kind and model")
    spec = parse_spec(fields)
    if isinstance(spec, JudgeSpec):
        spec = pin_question(project, spec)
    if spec.member_names:
        versions = get_versions_by_name(project)
        spec = spec.pin_members({name: version.pinned_name for name, version in versions.items()})
        if spec.judge_name and not versions[spec.judge_name].evaluator.spec_class.is_judge:
            raise SpecError("judge", f"{spec.judge_name} is not a judge that runs here")
    spec_fields = msgspec.to_builtins(spec)
    parse_spec(spec_fields)  # judge and judge@3 may have turned out to be the same member
    return spec.name, spec_fields["kind"], spec_fields


def _inherit_router(version: EvaluatorVersion, previous: EvaluatorVersion | None) -> None:
    """Copy the router of `previous`. It depends only on the first stage, not threshold or judge."""
    if previous and version.typed_spec.is_trainable and version.members == previous.members:
        for router in Router.objects.filter(version=previous):
            router.version = version
            router.save(force_insert=True)
