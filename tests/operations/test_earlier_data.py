"""Data that released versions wrote. Every later version must open all of it.

0.1.0.tar.xz is a data directory with the output of `dissensus demo`. The other archives have the
kinds of data that the demo lacks, and come from generate_earlier_data.py.
"""

import hashlib
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

from tests.operations.steps import export_rows, run_python, write_episode_file

ARCHIVE_DIRECTORY = Path(__file__).parent / "earlier_data"
DEMO_ARCHIVE = ARCHIVE_DIRECTORY / "0.1.0.tar.xz"
EXPORT_KINDS = ("episodes", "verdicts", "labels", "human-verdicts")
COLUMNS = {
    "episodes": "id run task_id trial steps policy gold reward final_state gold_state",
    "verdicts": "episode evaluator version repeat verdict finding reason",
    "labels": "episode study annotator task policy commitment note",
    "human-verdicts": "episode study task policy commitment",
}

# Migrations request new verdicts from these evaluators, and from combinations of them.
RESCORED_EVALUATORS = {"boundary", "write-diff", "contract", "cheap"}
# Tables that are recomputed, or that belong to Django. Verdicts are compared through their export.
UNCOMPARED_TABLE_PREFIXES = (
    "auth_",
    "django_",
    "gating_replay",
    "schemas_watch",
    "scoring_verdict",
    "search_",
    "sqlite_",
)
# Cache versions, a password login's time, and a pack's resolved form, which gains inherited rules.
UNCOMPARED_COLUMN_SUFFIXES = ("stamp", "last_login", "resolved")
# The worker checks monitors again, and deletes a background job once it has run it.
UNCOMPARED_COLUMNS = {("monitoring_monitor", "status"), ("monitoring_monitor", "summary")}
# Budgets were columns of a judging, and are now columns of its job.
BUDGET_COLUMNS = ("budget_usd", "budget_scale")
UNCOMPARED_COLUMNS |= {("scoring_judging", column) for column in BUDGET_COLUMNS}
# One process serves every request, since starting a process takes longer than all of them.
CLIENT_SOURCE = """
import django, json, pathlib
django.setup()
from django.test import Client

token = json.loads(pathlib.Path("archive/token.json").read_text())
client = Client(SERVER_NAME="localhost")
api_client = Client(SERVER_NAME="localhost", headers={{"Authorization": f"Bearer {{token}}"}})
assert client.login(username="owner", password="a long test password")
bodies = {{}}
for path in {paths!r}:
    response = (api_client if path.startswith("/api/") else client).get(path)
    assert response.status_code == 200, (path, response.status_code)
    bodies[path] = response.getvalue().decode()
print(json.dumps(bodies))
"""


def contents(installation):
    """The count and a digest of each export of the simulated demo."""
    found = {}
    for what, columns in COLUMNS.items():
        lines = installation.run("export", what, "--format", "jsonl", "--project", "demo").stdout
        rows = [json.loads(line) for line in lines.splitlines()]
        kept = sorted(json.dumps([row.get(name) for name in columns.split()]) for row in rows)
        found[what] = [len(kept), hashlib.sha256("\n".join(kept).encode()).hexdigest()]
    return found


@pytest.mark.unmigrated
def test_an_earlier_versions_data_opens_whole(installation):
    with tarfile.open(DEMO_ARCHIVE) as packed:
        packed.extractall(installation.directory, filter="data")
    expected = json.loads((installation.directory / "expected.json").read_text())
    assert all(count for count, _ in expected.values())
    assert contents(installation) == expected
    report = json.loads(installation.run("report", "--format", "json", "--project", "demo").stdout)
    simulated = installation.run(
        "export", "episodes", "--format", "jsonl", "--where", "is:simulated", "--project", "demo"
    )
    assert report["episodes"] + len(simulated.stdout.splitlines()) == expected["episodes"][0]
    assert report["against_humans"]
    found = installation.run(
        "export", "episodes", "--where", '"please cancel"', "--project", "demo"
    )
    assert 1 < len(found.stdout.splitlines()) < report["episodes"]


def test_an_earlier_versions_backup_replaces_existing_data(each_installation):
    installation, directory = each_installation, each_installation.directory / "earlier"
    with tarfile.open(DEMO_ARCHIVE) as packed:
        packed.extractall(directory, filter="data")
    installation.run("import", "episodes", write_episode_file(installation, 3))

    installation.run("restore", directory / "data" / "dissensus.sqlite3", "--replace")
    assert contents(installation) == json.loads((directory / "expected.json").read_text())

    [previous_backup] = (installation.directory / "data" / "backups").iterdir()
    installation.run("restore", previous_backup, "--replace")
    assert len(export_rows(installation, "episodes")) == 3


@pytest.fixture(params=["ac6c9d5"])
def archive_directory(request, each_installation):
    directory = each_installation.directory / "archive"
    with tarfile.open(ARCHIVE_DIRECTORY / f"{request.param}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def assert_export_preserved(archive_directory, kind, actual_text):
    """Assert that the export `kind` has the archived rows, with every archived field."""
    expected_text = (archive_directory / f"{kind}.jsonl").read_text()
    expected_rows, actual_rows = (
        [json.loads(line) for line in text.splitlines()] for text in (expected_text, actual_text)
    )
    assert len(actual_rows) == len(expected_rows) > 0, kind
    for row in expected_rows:
        if row.get("evaluator") in RESCORED_EVALUATORS:
            row = {name: row[name] for name in ("episode", "evaluator", "version", "verdict")}
        assert any(row.items() <= actual.items() for actual in actual_rows), (kind, row)


def normalize_value(value):
    """Undo the differences in how SQLite and PostgreSQL write JSON and timestamps."""
    if isinstance(value, str):
        with suppress(ValueError):
            return json.dumps(json.loads(value), sort_keys=True)
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return value


def read_tables(path):
    """Return each compared table of a SQLite file as a list of rows, each a set of values."""
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {
            name: [
                {
                    normalize_value(value)
                    for column, value in dict(row).items()
                    if not column.endswith(UNCOMPARED_COLUMN_SUFFIXES)
                    and (name, column) not in UNCOMPARED_COLUMNS
                }
                for row in database.execute(f"SELECT * FROM {name}")
                if not dict(row).get("is_upkeep")
            ]
            for (name,) in names
            if not name.startswith(UNCOMPARED_TABLE_PREFIXES)
        }


def read_budgets(path, table, key):
    query = f"SELECT {key}, {', '.join(BUDGET_COLUMNS)} FROM {table} WHERE budget_usd IS NOT NULL"
    with closing(sqlite3.connect(path)) as database:
        return set(database.execute(query))


def assert_rows_preserved(installation, archive_directory):
    """Assert that some table has each archived table's rows. Tables and columns may be renamed."""
    path = installation.directory / "data" / "dissensus.sqlite3"
    if "DATABASE_URL" in installation.env:
        path = installation.run("backup").stdout.strip()
    actual_tables = read_tables(path).values()
    incomplete_tables = {
        name: rows
        for name, rows in read_tables(archive_directory / "backup.sqlite3").items()
        if not any(
            all(any(row <= actual for actual in actual_rows) for row in rows)
            for actual_rows in actual_tables
        )
    }
    assert not incomplete_tables
    budgets = read_budgets(archive_directory / "backup.sqlite3", "scoring_judging", "job_id")
    assert set() < budgets <= read_budgets(path, "jobs_job", "id")


def assert_installation_preserved(installation, archive_directory):
    installation.run("check", "core")  # also waits for the rescoring
    api = "/api/projects/default"
    export_paths = {kind: f"{api}/export/{kind}/?format=jsonl" for kind in EXPORT_KINDS}
    expected_texts = {
        f"{api}/episodes/?where=café+contract:fail": '"order-3"',
        f"{api}/report/": "model-judge",
        "/p/default/evaluators/": "cheap",
        "/p/default/monitor/": "agreement",
    }
    source = CLIENT_SOURCE.format(paths=[*export_paths.values(), *expected_texts])
    bodies = json.loads(run_python(installation, source).stdout)
    for kind, path in export_paths.items():
        assert_export_preserved(archive_directory, kind, bodies[path])
    for path, text in expected_texts.items():
        assert text in bodies[path], path
    assert_rows_preserved(installation, archive_directory)


@pytest.mark.unmigrated
def test_a_released_database_is_upgraded_in_place(each_installation, archive_directory):
    if url := each_installation.env.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            database.execute((archive_directory / "postgresql.sql").read_bytes())
    else:
        shutil.copytree(archive_directory / "data", each_installation.directory / "data")
    assert_installation_preserved(each_installation, archive_directory)


def test_a_released_backup_is_restored(each_installation, archive_directory):
    each_installation.run("restore", archive_directory / "backup.sqlite3")
    assert_installation_preserved(each_installation, archive_directory)


def test_a_release_and_a_suite_file_are_imported(each_installation, archive_directory):
    run = each_installation.run
    run("import", "release", archive_directory / "release.zip")
    run("suite", "import", archive_directory / "suite.json")
    run("check", "core")
    expected_suite = json.loads((archive_directory / "suite.json").read_text())
    assert json.loads(run("suite", "export", "core").stdout) == expected_suite
    for kind in EXPORT_KINDS:
        actual_text = run("export", kind, "--format", "jsonl").stdout
        assert_export_preserved(archive_directory, kind, actual_text)
