"""Against a PostgreSQL and a Redis of the test's own, which it may stop."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import redis

from tests.fixtures.installation import Installation, find_free_port, wait_until
from tests.operations.leases import backdate_leases
from tests.operations.steps import (
    LOCAL_EVALUATOR_COUNT,
    Annotator,
    assert_scored_once_by_worker,
    count_rows,
    export_rows,
    write_episode_file,
)


class Services:
    def __init__(self, folder, postgres_programs):
        self.folder, self.programs = folder, postgres_programs
        self.owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.owner:
            shutil.chown(folder, self.owner)
        self.postgres_port, self.redis_port = find_free_port(), find_free_port()
        self._postgres("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "db")
        self.postgres("start")
        self.start_redis()

    def postgres(self, action):
        options = f"-h 127.0.0.1 -p {self.postgres_port} -k {self.folder}"
        self._postgres("pg_ctl", action, "-D", "db", "-l", "log", "-m", "immediate", "-o", options)

    def start_redis(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.redis_port)]
        self.redis = subprocess.Popen([*command, "--save", ""], stdout=subprocess.DEVNULL)

    def kill_redis(self):
        self.redis.kill()
        self.redis.wait()

    def _postgres(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(
            command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )


@pytest.fixture
def services():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not (programs and shutil.which("redis-server")):
        pytest.skip("needs Debian's postgresql and redis-server")
    with TemporaryDirectory() as folder:
        made = Services(folder, programs[-1])
        yield made
        made.kill_redis()
        made.postgres("stop")


@pytest.fixture
def team(services, tmp_path):
    made = Installation(
        tmp_path,
        DATABASE_URL=f"postgres://postgres@127.0.0.1:{services.postgres_port}/postgres",
        REDIS_URL=f"redis://127.0.0.1:{services.redis_port}/0",
    )
    yield made
    made.stop()


def test_redis_flushed_and_then_restarted_loses_no_verdict(team, services):
    team.serve()
    team.run("import", "episodes", write_episode_file(team, 1500))
    wait_until(lambda: count_rows(team, "scoring_verdict"))
    redis.Redis("127.0.0.1", services.redis_port).flushall()
    assert count_rows(team, "scoring_verdict") < 1500 * LOCAL_EVALUATOR_COUNT
    assert_scored_once_by_worker(team, 1500)

    services.kill_redis()
    team.run("import", "episodes", write_episode_file(team, 200, "later"))
    services.start_redis()
    backdate_leases(team)
    assert_scored_once_by_worker(team, 1700)


def test_postgresql_crashing_loses_no_label_and_no_verdict(team, services):
    team.run("import", "episodes", write_episode_file(team, 20))
    annotator = Annotator(team, 20)
    team.serve()
    annotator.label()
    team.run("import", "episodes", write_episode_file(team, 1500, "later"))
    wait_until(lambda: count_rows(team, "scoring_verdict") > 200)

    services.postgres("stop")
    assert "The database can't be used" in team.run("export", "labels", status=1).stderr
    services.postgres("start")
    assert count_rows(team, "scoring_verdict") < 1520 * LOCAL_EVALUATOR_COUNT
    backdate_leases(team)

    annotator.label()
    assert_scored_once_by_worker(team, 1520)
    annotator.assert_none_lost()


@pytest.fixture
def small_disk(installation):
    """resize("8m") changes the size of the disk that holds the data folder."""
    data = installation.directory / "data"
    data.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", data]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", data], check=True)
    installation.stop()
    subprocess.run(["umount", "--lazy", data], check=True)


@pytest.mark.unmigrated
def test_a_full_disk_refuses_an_import_whole_and_work_goes_on_afterwards(installation, small_disk):
    installation.run("import", "episodes", write_episode_file(installation, 200))
    annotator = Annotator(installation, 200)
    installation.serve()
    annotator.label()
    large = write_episode_file(installation, 10_000, "large")

    small_disk(shutil.disk_usage(installation.directory / "data").used + 200_000)
    assert "disk" in installation.run("import", "episodes", large, status=1).stderr
    annotator.label_until_error()

    small_disk("200m")
    assert len(export_rows(installation, "episodes")) == 200
    annotator.label()
    annotator.assert_none_lost()
    installation.run("import", "episodes", write_episode_file(installation, 100, "later"))
    assert_scored_once_by_worker(installation, 300)
