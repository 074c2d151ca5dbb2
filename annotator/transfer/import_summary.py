"""The counts of an import or its preview, their description, and their audit entry."""

from dataclasses import dataclass, field

from django.template.defaultfilters import pluralize

from annotator.core.formatting import format_quantity
from annotator.projects import audit
from annotator.projects.models import Project, User

MAX_DETAILS = 20

MAX_TARGETS_LENGTH = 300


@dataclass
class ImportSummary:
    noun: str
    added: int = 0
    changed: int = 0
    withdrawn: int = 0
    known: int = 0
    kept: int = 0  # stored records that stay although the file omits them or differs from them
    targets: list[str] = field(default_factory=list)  # the runs, evaluators or studies written to
    notes: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)  # one for each changed or withdrawn record
    kept_values: list[str] = field(default_factory=list)  # one for each kept record
    incomplete: int = 0  # added episodes that could not be read whole
    incomplete_reasons: dict[str, int] = field(default_factory=dict)  # episode counts by reason
    is_preview: bool = False

    def format_message(self) -> str:
        return " ".join([f"{self.format_counts()}.", *self.notes])

    def format_counts(self) -> str:
        verb = "would add" if self.is_preview else "added"
        text = f"{verb} {format_quantity(self.added, self.noun)}"
        if self.changed:
            text += f" and {format_quantity(self.changed, 'change')}"
        if self.targets:
            text += f" to {', '.join(self.targets)}"
        if self.withdrawn:
            verb = "would withdraw" if self.is_preview else "withdrew"
            text += f", and {verb} {format_quantity(self.withdrawn, self.noun)}"
        if self.known:
            text += f"; {self.known:,} {pluralize(self.known, 'was,were')} already there"
        return text

    def list_details(self) -> list[str]:
        """Return a line for each record that changes and, in a preview, for each that is kept."""
        kept_values = self.kept_values if self.is_preview else []
        return [*_truncate_lines(self.differences), *_truncate_lines(kept_values)]

    def format_report(self) -> str:
        return "\n".join([self.format_message(), *self.list_details()])


def _truncate_lines(lines: list[str]) -> list[str]:
    remaining_count = len(lines) - MAX_DETAILS
    if remaining_count <= 0:
        return lines
    return [*lines[:MAX_DETAILS], f"… and {remaining_count:,} more."]


@dataclass(frozen=True)
class ImportOrigin:
    user: User | None = None  # None at the command line
    is_api: bool = False


COMMAND_LINE = ImportOrigin()


def record_import(
    project: Project, origin: ImportOrigin, file_name: str, summary: ImportSummary
) -> None:
    """Write the audit entry for `summary`, in the transaction that stores the import.

    API requests that only add records share an entry, since a client may send one per episode.
    """
    source = "through the API" if origin.is_api else f"from {file_name}"
    if origin.is_api and not (summary.changed or summary.withdrawn):
        targets = (
            f" into {', '.join(summary.targets)[:MAX_TARGETS_LENGTH]}" if summary.targets else ""
        )
        action = f"imported {summary.noun}s{targets} {source}"
        audit.record_repeated(project, origin.user, action, summary.added)
    else:
        action = f"imported {summary.noun}s {source}: {summary.format_counts()}"
        audit.record_event(project, origin.user, action)
