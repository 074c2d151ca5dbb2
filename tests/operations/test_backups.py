import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.operations.steps import Annotator, export_rows, write_episode_file

MANAGE = Path(__file__).parents[2] / "manage.py"


def everything(installation):
    tables = [export_rows(installation, what) for what in ("episodes", "verdicts", "labels")]
    return tables, installation.run("report", "--format", "json", "--where", "aaa111").stdout


def test_a_running_installation_moves_to_postgresql_and_back(installation, team_installation):
    installation.run("import", "episodes", write_episode_file(installation, 30))
    annotator = Annotator(installation, 10)
    installation.serve()
    annotator.label()
    backup = installation.run("backup").stdout.strip()

    team_installation.serve()
    team_installation.run("restore", backup)
    assert everything(team_installation) == everything(installation)
    annotator.installation = team_installation
    annotator.label()
    team_installation.run("import", "episodes", write_episode_file(installation, 5, "later"))
    moved = everything(team_installation)

    back = team_installation.run("backup", team_installation.directory / "back").stdout.strip()
    assert "--replace" in installation.run("restore", back, status=1).stderr
    assert "before-restore" in installation.run("restore", back, "--replace").stderr
    assert everything(installation) == moved
    annotator.installation = installation
    annotator.label()
    assert len(export_rows(installation, "labels")) == 3


def test_a_damaged_backup_changes_nothing_and_a_backup_overwrites_nothing(installation):
    path = write_episode_file(installation, 3)
    installation.run("import", "episodes", path)
    assert "exists already" in installation.run("backup", path, status=1).stderr
    backup = Path(installation.run("backup").stdout.strip())
    backup.write_bytes(backup.read_bytes()[:50_000])
    for bad in (backup, path):
        refusal = installation.run("restore", bad, "--replace", status=1).stderr
        assert "not a Dissensus backup" in refusal
    assert len(export_rows(installation, "episodes")) == 3


def test_an_upgrade_migrates_by_itself_after_a_backup(installation):
    installation.run("import", "episodes", write_episode_file(installation, 3))
    older = [sys.executable, MANAGE, "migrate", "review", "zero"]
    subprocess.run(older, env=installation.env, check=True, capture_output=True)
    assert len(export_rows(installation, "episodes")) == 3
    [backup] = (installation.directory / "data" / "backups").iterdir()
    installation.run("restore", backup, "--replace")
    installation.run("report", "--where", "is:reviewed")


def test_data_from_a_later_version_is_left_alone(installation):
    installation.run("evaluate")
    with closing(
        sqlite3.connect(installation.directory / "data" / "dissensus.sqlite3")
    ) as database:
        database.execute(
            "INSERT INTO django_migrations VALUES (999, 'jobs', '9_next', '2030-01-01')"
        )
        database.commit()
    assert "later version" in installation.run("evaluate", status=1).stderr
