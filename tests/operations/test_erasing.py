"""Erasure reaches the backups in the data directory, on both databases."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from tests.operations.steps import export_rows, run_python
from tests.operations.test_earlier_data import DEMO_ARCHIVE

STORE_WAITING_TRACE = """
import django
django.setup()
from django.utils import timezone
from annotator.projects.models import Project
from evaluation.readers.spans import Span, pack_spans
span = Span(id="b", trace_id="t", parent_id="a", start=0, end=0, metadata={"user": "Ada Zyxwell"})
now = timezone.now()
Project.objects.get().fragments.create(
    trace_id="t", has_root=False, content=pack_spans([span]), received_at=now, due_at=now
)
"""

STORE_TUNED_JUDGE = """
import django
django.setup()
from annotator.projects.models import Project
from annotator.scoring.provenance import record_tuning
from annotator.scoring.versions import add_version
project, excerpt = Project.objects.get(), "1. user: For Ada Zyxwell."
examples = [{"excerpt": excerpt, "verdict": "fail", "reason": ""}]
version = add_version(project, "j", "judge", {"name": "j", "model": "m", "examples": examples})
record_tuning(version, [], {excerpt: [project.episodes.get(key="live").pk]})
"""


def import_policies(installation, **policies):
    """Policies are stored uncompressed, so a search of a file's bytes finds them."""
    path = installation.directory / "log.jsonl"
    records = [
        {"id": key, "policy": text, "steps": [{"type": "message", "role": "user", "text": text}]}
        for key, text in policies.items()
    ]
    path.write_text("\n".join(map(json.dumps, records)))
    installation.run("import", "episodes", path)


def read_data_directory(installation):
    paths = [path for path in (installation.directory / "data").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in paths).lower()


def query_backup(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def test_erased_text_leaves_every_backup_and_each_still_restores(each_installation):
    installation = each_installation
    import_policies(installation, live="For Ada Zyxwell.", other="For Ada Zyxton.")
    run_python(installation, STORE_WAITING_TRACE + STORE_TUNED_JUDGE)
    first_backup = Path(installation.run("backup").stdout.strip())
    import_policies(installation, replaced="Ada Zyxwell again.", kept="For Bo.")
    installation.run("restore", first_backup, "--replace")
    directory = first_backup.parent
    (directory / ".draft-killed").mkdir()
    shutil.copy(first_backup, directory / ".draft-killed")
    (directory / "damaged.sqlite3").write_bytes(first_backup.read_bytes()[:200])

    declined = installation.run("erase", "--where", "Ada Zyxwell", status=1).stderr
    assert "live (run log)  step 1: For Ada Zyxwell." in declined
    assert "in backups only)  step 1: Ada Zyxwell again." in declined
    assert "Zyxton" not in declined
    assert b"zyxwell" in first_backup.read_bytes().lower()

    result = installation.run("erase", "--where", "Ada Zyxwell", "--yes")
    assert (
        "1 episode and 0 labels, plus 1 waiting trace, plus 1 episode in backups" in result.stdout
    )
    assert query_backup(first_backup, "SELECT trace_id FROM ingest_tracefragment") == []
    assert f"Nothing was erased from {directory / 'damaged.sqlite3'}" in result.stderr
    assert b"zyxwell" not in read_data_directory(installation)
    assert [row["episode"] for row in export_rows(installation, "episodes")] == ["other"]

    installation.run("restore", next(directory.glob("*before-restore*")), "--replace")
    assert {row["episode"] for row in export_rows(installation, "episodes")} == {"other", "kept"}


def test_a_backup_of_an_earlier_version_keeps_its_schema(installation):
    with tarfile.open(DEMO_ARCHIVE) as archive:
        archive.extractall(installation.directory, filter="data")
    backup = installation.directory / "data" / "backups" / "old.sqlite3"
    backup.parent.mkdir()
    shutil.copy(installation.directory / "data" / "dissensus.sqlite3", backup)
    migrations = query_backup(backup, "SELECT * FROM django_migrations")
    labelled_keys = "SELECT key FROM episodes_episode e JOIN labeling_item ON episode_id = e.id"
    [key] = query_backup(backup, labelled_keys)[0]
    [(episode_count,)] = query_backup(backup, "SELECT count(*) FROM episodes_episode")

    installation.run("erase", "--where", f'"{key}"', "--yes", "--project", "demo")
    for path in backup.parent.iterdir():
        assert query_backup(path, "SELECT count(*) FROM episodes_episode") == [(episode_count - 1,)]
        assert (key,) not in query_backup(path, labelled_keys)
        assert query_backup(path, "PRAGMA foreign_key_check") == []
    assert query_backup(backup, "SELECT * FROM django_migrations") == migrations
    installation.run("restore", backup, "--replace")
