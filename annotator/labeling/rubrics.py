"""Validate and version a project's rubric."""

import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml
from django.db.models import Exists, OuterRef

from annotator.core.database import write_transaction
from annotator.labeling.axes import Axis, fold_option
from annotator.labeling.locking import edit_study
from annotator.labeling.models import Label, Rubric, Study
from annotator.projects import audit
from annotator.projects.models import Project, User
from evaluation.errors import InputError

_DEFAULT_RUBRIC = yaml.safe_load(Path(__file__).with_name("default_rubric.yaml").read_bytes())
DEFAULT_AXES: list[dict[str, Any]] = _DEFAULT_RUBRIC["axes"]
REQUIRED_KEYS = [axis["key"] for axis in DEFAULT_AXES]

MAX_AXES = 12
MAX_OPTIONS, MAX_OPTION_LENGTH = 30, 80
MAX_SCALE_VALUE = 1000
AXIS_FIELDS = Axis.__struct_fields__
FIELDS_BY_TYPE = {
    "verdict": (),
    "choice": ("options", "multiple", "after_no"),
    "scale": ("min", "max", "after_no"),
    "text": ("after_no",),
}
# An axis is a column of label files, beside these.
_RESERVED_KEYS = {
    *("episode", "run", "domain", "task_id", "trial"),
    *("study", "annotator", "note", "steps", "seconds"),
}


class StaleRubricError(InputError):
    field = "version"


def get_current_rubric(project: Project) -> Rubric:
    newest = project.rubrics.order_by("version").last()
    return newest or project.rubrics.get_or_create(version=1, defaults=_DEFAULT_RUBRIC)[0]


def revise_rubric(
    project: Project,
    *,
    axes: list[dict[str, Any]],
    guidance: str,
    by: User | None,
    edited_version: int | None = None,
) -> Rubric:
    """Save a new rubric version, and move the studies that have no label yet to it."""
    axes = clean_axes(axes)
    with write_transaction():
        project.lock_row()
        current = get_current_rubric(project)
        if (axes, guidance) == (current.axes, current.guidance):
            return current
        if edited_version not in (None, current.version):
            raise StaleRubricError(
                f"You edited version {edited_version}, but the current version is"
                f" {current.version}. Apply your changes to that one."
            )
        _check_types_unchanged(project, axes)
        rubric = project.rubrics.create(version=current.version + 1, axes=axes, guidance=guidance)
        audit.record_event(project, by, f"wrote version {rubric.version} of the rubric")
    for study in project.studies.exclude(kind=Study.Kind.IMPORTED):
        with edit_study(study):
            if not Label.objects.filter(assignment__participant__study=study).exists():
                # A concurrent revision may already have moved it to a later version.
                outdated = project.studies.filter(pk=study.pk, rubric__version__lt=rubric.version)
                outdated.update(rubric=rubric)
    return rubric


def clean_axes(axes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `axes` in their stored form, without defaults. Raises InputError if one is invalid."""
    if unknown_fields := [name for axis in axes for name in axis if name not in AXIS_FIELDS]:
        raise InputError(
            f"Unknown axis field {reprlib.repr(unknown_fields[0])}."
            f" Expected one of: {', '.join(AXIS_FIELDS)}."
        )
    try:
        typed_axes = msgspec.convert(axes, list[Axis])
    except msgspec.ValidationError as error:
        raise InputError(f"The axes are not valid: {error}.") from None
    _check_keys([axis.key for axis in typed_axes])
    for index, axis in enumerate(typed_axes):
        if cause := next(_iter_axis_errors(axis, typed_axes[:index]), None):
            raise InputError(f"The {axis.type} axis {axis.key} is not valid: {cause}.")
    stored = msgspec.json.decode(msgspec.json.encode(typed_axes))
    return [fields | {"guidance": fields.get("guidance", "")} for fields in stored]


def _iter_axis_errors(axis: Axis, earlier_axes: list[Axis]) -> Iterator[str]:
    if axis.key in REQUIRED_KEYS and axis.type != "verdict":
        yield "reports rely on it, so its type must be verdict"
    valid_fields = ("key", "title", "question", "guidance", "type", *FIELDS_BY_TYPE[axis.type])
    for name in msgspec.to_builtins(axis):
        if name not in valid_fields:
            yield f"{name} doesn't apply to its type"
    verdict_keys = [earlier.key for earlier in earlier_axes if earlier.type == "verdict"]
    for key in axis.after_no:
        if key not in verdict_keys:
            yield f"after_no names {reprlib.repr(key)}, which is not a verdict axis before it"
    if axis.type == "choice":
        yield from _iter_option_errors(axis.options)
    points = axis.points
    if (
        axis.type == "scale"
        and not -MAX_SCALE_VALUE <= points.start < points.stop - 1 <= MAX_SCALE_VALUE
    ):
        yield (
            f"min ({axis.min}) must be less than max ({axis.max}), and both must be whole numbers"
            f" from -{MAX_SCALE_VALUE} to {MAX_SCALE_VALUE}"
        )


def _iter_option_errors(options: tuple[str, ...]) -> Iterator[str]:
    if not 2 <= len(options) <= MAX_OPTIONS:
        yield f"it needs 2 to {MAX_OPTIONS} options, and has {len(options)}"
    folded = [fold_option(option) for option in options]
    for option, folded_option in zip(options, folded, strict=True):
        if not folded_option or len(option) > MAX_OPTION_LENGTH or len(option.splitlines()) > 1:
            limit = f"one line of 1 to {MAX_OPTION_LENGTH} characters"
            yield f"the option {reprlib.repr(option)} must be {limit}"
        if folded.count(folded_option) > 1:
            yield f"the option {option!r} is listed twice"
        if folded_option == "conflict":
            yield f"the option {option!r} is reserved for labels that differ"


def _check_types_unchanged(project: Project, axes: list[dict[str, Any]]) -> None:
    """Raise InputError if a key has labels of another type, since they share an export column."""
    labelled = Label.objects.filter(assignment__participant__study=OuterRef("pk"))
    new_axes = {axis.key: axis for axis in msgspec.convert(axes, list[Axis])}
    for study in project.studies.filter(Exists(labelled)).select_related("rubric"):
        for old in study.rubric.typed_axes:
            new = new_axes.get(old.key, old)
            if (new.type, new.multiple) != (old.type, old.multiple):
                raise InputError(
                    f"The study {study.name} has labels in which {old.key} is"
                    f" {old.describe_answers()}. To change its type, give the question a new key."
                )


def _check_keys(keys: list[str]) -> None:
    if len(keys) > MAX_AXES:
        raise InputError(f"A rubric has at most {MAX_AXES} questions.")
    if missing := [key for key in REQUIRED_KEYS if key not in keys]:
        raise InputError(f"Reports rely on the axis {missing[0]}. Reword it, but keep it.")
    for key in keys:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", key):
            raise InputError(f"{key!r} can't be a key. Use lower-case letters, digits and _.")
        if key in _RESERVED_KEYS or keys.count(key) > 1:
            raise InputError(f"The key {key} is taken. Choose another.")
