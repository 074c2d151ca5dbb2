"""The `serve` and `worker` commands."""

import os
import socket
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName
from annotator.cli.web_server import run_server
from annotator.cli.worker import run_worker
from evaluation.errors import InputError
lazy from annotator.core.data_directory import (
    SERVED_URL_FILENAME,
    ensure_data_directory,
    get_public_url,
)
lazy from annotator.jobs.models import Queue, Worker

commands = typer.Typer()


@commands.command()
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="The number of web processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Whether to run a worker too.")] = True,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Serve the web app, with a worker beside it."""
    _check_port_available(host, port)
    data_directory = ensure_data_directory()
    url_host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    (data_directory / SERVED_URL_FILENAME).write_text(f"http://{url_host}:{port}")
    print_message(
        f"Dissensus is at {get_public_url(data_directory)}, with its data in {data_directory}"
    )
    address = str(socket.getaddrinfo(host, port)[0][4][0])
    run_server(address, port, processes, project, worker=worker)


@commands.command()
def worker(
    queue: Annotated[list[str] | None, typer.Option(help="free or judge. Default: both.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 unless a worker runs on this host.")
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Run a worker on its own. It serves every project."""
    open_project(project)

    if check:
        if (
            not Worker.objects.filter_alive()
            .filter(name__startswith=f"{socket.gethostname()}:")
            .exists()
        ):
            raise InputError("No worker is alive on this machine.")
        return
    if set(queue or []) - set(Queue.values):
        raise typer.BadParameter(f"The queues are {' and '.join(Queue.values)}.")
    run_worker(queue or [])


def _check_port_available(host: str, port: int) -> None:
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"Can't serve on {host}:{port}: {cause}.") from error
