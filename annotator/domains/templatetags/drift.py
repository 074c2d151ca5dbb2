from django import template

from annotator.projects.models import Project
from annotator.schemas.drift import get_open_drifts

register = template.Library()


@register.inclusion_tag("domains/drift_notice.html")
def drift_notice(project: Project) -> dict[str, object]:
    drifts = get_open_drifts(project)
    first = drifts.first()
    return {"project": project, "drift": first, "others": drifts.count() - 1 if first else 0}
