"""Give a judge the rubric's wording of its axis.

The wording is copied into the spec, so all verdicts of one version answer the same question.
"""

from msgspec.structs import replace

from annotator.labeling.models import Rubric
from annotator.labeling.rubrics import get_current_rubric
from annotator.projects.models import Project
from evaluation.evaluators.specs import EvaluatorSpec, JudgeSpec, SpecError


def pin_question(project: Project, spec: JudgeSpec) -> JudgeSpec:
    """Return `spec` with the current rubric's wording of its axis, unless it has a `question`.

    Raises SpecError if `spec.axis` is not a verdict axis of that rubric.
    """
    if spec.axis is None:
        return spec
    rubric = get_current_rubric(project)
    if (question := _format_question(rubric, spec.axis)) is None:
        keys = ", ".join(rubric.axis_keys)
        raise SpecError("axis", f"the rubric has no verdict axis {spec.axis}. Choose from {keys}")
    return replace(spec, question=spec.question or question)


def has_outdated_question(project: Project, spec: EvaluatorSpec) -> bool:
    """Return whether `spec` is a judge whose axis the current rubric words differently."""
    if not isinstance(spec, JudgeSpec) or spec.axis is None:
        return False
    return _format_question(get_current_rubric(project), spec.axis) not in (None, spec.question)


def _format_question(rubric: Rubric, key: str) -> str | None:
    """Return what annotators read for the verdict axis `key`, or None if `rubric` has none."""
    for axis in rubric.verdict_axes:
        if axis.key == key:
            general = rubric.guidance and f"Guidance for all questions:\n{rubric.guidance}"
            return "\n\n".join(filter(None, [axis.question, axis.guidance, general]))
    return None
