"""Time the commands, pages and routes of a real installation.

python -m benchmarks.scale FOLDER [--more FOLDER] [--evaluators N] [--keep FOLDER]

DATABASE_URL and REDIS_URL are honoured; the database must be empty.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import psutil

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # only to list the routes

from annotator.raters.syntax import format_term
from benchmarks.scale import routes, simulated
from benchmarks.scale.timing import measure_seconds, print_timing, time_command
from tests.fixtures.app import PASSWORD
from tests.fixtures.installation import Installation, wait_until
from tests.operations.steps import count_rows, export_rows


def seed_installation(installation: Installation, directory: Path, evaluators: int) -> None:
    timed = partial(time_command, installation)
    timed("--help")
    installation.run("evaluate")
    timed("import", "episodes", directory)
    timed("evaluate")
    episodes = [row["episode"] for row in export_rows(installation, "episodes")]
    timed("import", "labels", simulated.write_labels_file(installation.directory, episodes))
    if evaluators:
        verdicts = simulated.write_verdicts_file(installation.directory, episodes, evaluators)
        timed("import", "verdicts", verdicts)


def time_commands(installation: Installation) -> None:
    timed = partial(time_command, installation)
    timed("backup", installation.directory / "backup")
    timed("study", "create", "live", "--size", 1000, "--annotators", "owner")
    timed("suite", "create", "named")
    timed("check", "named")
    for file_format in ("text", "json", "html"):
        timed("report", "--format", file_format)
    for kind in ("labels", "human-verdicts", "wide", "verdicts", "episodes"):
        timed("export", kind)
    timed("export", "episodes", "--format", "jsonl")
    timed("gate", "replay")
    for group in ("domain", "evaluator", "suite"):
        timed(group, "list")
    timed("schema", "drift")


def time_last_commands(installation: Installation) -> None:
    timed = partial(time_command, installation)
    timed("release", installation.directory / "release", "--study", "imported")
    first = export_rows(installation, "episodes")[0]["episode"]
    timed("erase", "--where", format_term("same-task", first), "--yes")


def sign_in(installation: Installation) -> httpx.Client:
    link = installation.run("user", "add", "owner", "--role", "owner").stdout.strip()
    http = httpx.Client(base_url=installation.url, trust_env=False, timeout=600)
    http.get(link)
    file_format = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    http.post(link, data=file_format, headers={"X-CSRFToken": http.cookies["csrftoken"]})
    http.headers["X-CSRFToken"] = http.cookies["csrftoken"]
    http.event_hooks["response"] = [httpx.Response.raise_for_status]
    return http


def is_idle(installation: Installation) -> bool:
    """Return whether the job table stays empty. It is briefly empty between two jobs too."""
    return not any(time.sleep(0.3) or count_rows(installation, "jobs_job") for _ in range(5))


def run_benchmark(installation: Installation, options: argparse.Namespace) -> None:
    if options.folder:
        seed_installation(installation, options.folder.resolve(), options.evaluators)
    else:
        time_command(installation, "restore", options.backup.resolve())
    server = psutil.Process(installation.serve().pid)
    http = sign_in(installation)
    wait_until_idle = partial(wait_until, partial(is_idle, installation), 3600)
    print_timing(
        "maintenance: search index, gate replay and drift", measure_seconds(wait_until_idle)
    )
    time_commands(installation)
    routes.time_routes(http)
    memory = sum(
        process.memory_info().rss for process in [server, *server.children(recursive=True)]
    )
    print(f"The server's processes now hold {memory // 10**6} MB.")
    time_last_commands(installation)
    if options.more:
        wait_until_idle()
        routes.time_labelling_under_load(installation, http, options.more.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("folder", type=Path, nargs="?", help="the episodes")
    source.add_argument("--backup", type=Path, help="or the one that an earlier run left")
    parser.add_argument("--more", type=Path, help="others, to import while one person labels")
    parser.add_argument("--evaluators", type=int, default=0, help="simulated ones to add")
    parser.add_argument("--keep", type=Path, help="where to leave the installation")
    options = parser.parse_args()
    services = {name: os.environ[name] for name in {"DATABASE_URL", "REDIS_URL"} & set(os.environ)}
    with tempfile.TemporaryDirectory() as scratch:
        directory = (options.keep or Path(scratch)).resolve()
        directory.mkdir(exist_ok=True)
        installation = Installation(directory, **services)
        try:
            run_benchmark(installation, options)
        finally:
            installation.stop()


if __name__ == "__main__":
    main()
