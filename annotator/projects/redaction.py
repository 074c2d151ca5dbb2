"""Read and change a project's redaction settings."""

import msgspec

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.projects import audit
from annotator.projects.models import Project, User
from evaluation.errors import InputError
from evaluation.redaction.config import Redaction, decode_redaction


def load_redaction(project_id: int) -> Redaction:
    """Return the stored settings, which may be newer than those of a long job's `Project`."""
    stored = Project.objects.values_list("redaction_json", flat=True).get(pk=project_id)
    return decode_redaction(stored)


def save_redaction(
    project: Project, redaction: Redaction, *, by: User | None, previous_json: str | None = None
) -> None:
    """Store `redaction`. Raises InputError if `previous_json` is given and is outdated."""
    with write_transaction():
        project.lock_row()
        project.refresh_from_db(fields=["redaction_json"])
        current = project.redaction
        if previous_json not in (None, project.redaction_json) and redaction != current:
            raise InputError(
                f"The settings were changed to {describe_redaction(current)} since this page was"
                " opened. Save again to replace them."
            )
        if redaction != current:
            project.redaction_json = msgspec.json.encode(redaction).decode()
            project.save(update_fields=["redaction_json"])
            audit.record_event(project, by, f"set redaction to {describe_redaction(redaction)}")


def describe_redaction(redaction: Redaction) -> str:
    """Return the level and the counts of additions. A pattern may itself be sensitive."""
    counts = {"added field": len(redaction.fields), "added pattern": len(redaction.patterns)}
    additions = " and ".join(
        format_quantity(count, noun) for noun, count in counts.items() if count
    )
    return f"{redaction.level} (with {additions})" if additions else redaction.level
