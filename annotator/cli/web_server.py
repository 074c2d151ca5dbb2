"""The supervisor of the web processes and the worker."""

import gc
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

lazy from django.db import connection
lazy from django.urls import get_resolver
lazy from granian import Granian
lazy from granian.constants import Interfaces
lazy from granian.log import LogLevels

from annotator.cli.processes import exit_with_parent, supervise_worker
lazy from annotator import wsgi
lazy from annotator.cli.context import exit_on_expected_error, open_project, print_message
lazy from annotator.projects.invitations import create_first_owner_link
lazy from evaluation.temporary_directories import delete_abandoned_directories


def run_server(address: str, port: int, process_count: int, project: str, *, worker: bool) -> None:
    """Serve `project` until a signal stops the server. With `worker`, also supervise a worker."""
    server = Granian(
        "annotator.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        workers=process_count,
        blocking_threads=8,
        log_level=LogLevels.critical,
        workers_kill_timeout=2,
    )
    with supervise_worker() if worker else nullcontext():
        server.serve(target_loader=partial(_load_application, project), wrap_loader=False)


def _load_application(project: str) -> Callable[..., Any]:
    """Initialise a web process, and return its WSGI application."""
    exit_with_parent(os.getppid())
    with exit_on_expected_error():
        db_project = open_project(project, create=True)

    delete_abandoned_directories()
    if link := create_first_owner_link(db_project):
        print_message("Open this link to create the owner's account. It works once.")
        print(link, flush=True)
    connection.close()
    get_resolver().check()  # loads every view now, not during a request
    application = wsgi.application
    gc.freeze()  # objects loaded so far are permanent, so the collector can skip them
    return application
