"""Job kinds. An app declares them in `tasks.JOB_KINDS`, and registers that in `AppConfig.ready`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from annotator.jobs.models import Job
from annotator.projects.models import Project

JobFields = dict[str, Any]

_declaration_paths: list[str] = []


@dataclass(frozen=True)
class Planner:
    """Finds the pending work of a maintenance job kind, which no user starts.

    Attributes:
        find_projects: Returns the projects with pending work. Every worker polls it.
        plan_project: Returns the fields of each job to create. Default: one job, no fields.
        poll_seconds: The minimum interval between polls. Work that arrives in one interval
            shares a job.
    """

    find_projects: Callable[[], Iterable[Project]]
    plan_project: Callable[[Project], Sequence[JobFields]] = lambda project: [{}]
    poll_seconds: float = 0


@dataclass(frozen=True)
class JobKind:
    """Binds a value of `Job.kind` to its code.

    Attributes:
        handler: Runs a job and returns its closing message. It must be idempotent, since a job
            may start twice. InputError fails the job with its message. A long handler calls
            `runner.report_progress` periodically, which raises if the job should stop.
    """

    name: str
    handler: Callable[[Job], str | None]
    planner: Planner | None = None


def register_job_kinds(dotted_path: str) -> None:
    """Register the list of JobKind at `dotted_path`. Only a process that runs jobs imports it."""
    if dotted_path not in _declaration_paths:
        _declaration_paths.append(dotted_path)


def load_job_kinds() -> dict[str, JobKind]:
    """Import the registered job kinds, and return them by name."""
    kinds: dict[str, JobKind] = {}
    for dotted_path in _declaration_paths:
        for kind in import_string(dotted_path):
            if kinds.setdefault(kind.name, kind) is not kind:
                raise ImproperlyConfigured(f"{dotted_path} redeclares job kind {kind.name!r}.")
    return kinds
