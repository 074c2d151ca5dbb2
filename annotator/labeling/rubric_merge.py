"""Three-way merge of a rubric edit with the version that was saved in the meantime."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from annotator.labeling.models import Rubric

type Axis = dict[str, Any]


class MergeConflict(NamedTuple):
    """A part of the rubric that both sides changed, and its text in the saved version."""

    description: str
    saved_text: str


@dataclass
class MergedRubric:
    axes: list[Axis] = field(default_factory=list)
    guidance: str = ""
    conflicts: list[MergeConflict] = field(default_factory=list)


def merge_rubric(base: Rubric, saved: Rubric, axes: list[Axis], guidance: str) -> MergedRubric:
    """Apply the edit from `base` to `axes` and `guidance` on top of `saved`.

    Where both changed a field, the edit's text is used and `conflicts` has the saved text. An axis
    that one side deleted and the other changed is kept.
    """
    merged = MergedRubric()

    def merge_value(name: str, base_value: Any, saved_value: Any, edited_value: Any) -> Any:
        if edited_value == base_value:
            return saved_value
        if saved_value not in (base_value, edited_value):
            lines = saved_value if isinstance(saved_value, list) else [saved_value]
            saved_text = "\n".join(str(line) for line in lines if line is not None)
            merged.conflicts.append(MergeConflict(f"You both changed {name}.", saved_text))
        return edited_value

    merged.guidance = merge_value("the general guidance", base.guidance, saved.guidance, guidance)
    base_axes, saved_axes, edited_axes = (
        {axis["key"]: axis for axis in version} for version in (base.axes, saved.axes, axes)
    )
    for key in saved_axes | edited_axes:
        base_axis = base_axes.get(key, {})
        if key in saved_axes and key in edited_axes:
            versions = base_axis, saved_axes[key], edited_axes[key]
            values = {
                name: merge_value(f"the {name} of {key}", *(axis.get(name) for axis in versions))
                for name in edited_axes[key] | saved_axes[key]
            }
            merged.axes.append({name: value for name, value in values.items() if value is not None})
        elif (axis := saved_axes.get(key) or edited_axes[key]) != base_axis:
            merged.axes.append(axis)
            if base_axis:
                description = f"One of you deleted {key} and the other changed it, so it is kept."
                merged.conflicts.append(MergeConflict(description, ""))
    return merged
