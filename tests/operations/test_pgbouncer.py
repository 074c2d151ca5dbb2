"""PostgreSQL behind a real PgBouncer in transaction pooling mode."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.fixtures.installation import find_free_port, wait_until
from tests.operations.steps import (
    Annotator,
    export_rows,
    is_listening,
    run_python,
    write_episode_file,
)

# Round robin gives consecutive transactions different server connections, which exposes any
# dependence on session state.
CONFIGURATION = """
[databases]
* = host={host} port={server_port} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
min_pool_size = 3
server_round_robin = 1
"""
ITERATE_EPISODES = """
from annotator.core.startup import set_up_django
set_up_django()
from annotator.episodes.models import Episode
print(sum(1 for _ in Episode.objects.iterator(chunk_size=2)))
"""


@pytest.fixture
def pooled_installation(team_installation):
    executable = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not executable:
        pytest.skip("needs pgbouncer")
    url, port = urlsplit(team_installation.env["DATABASE_URL"]), find_free_port()
    with TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        path = Path(directory, "pgbouncer.ini")
        path.write_text(
            CONFIGURATION.format(
                host=url.hostname, server_port=url.port, user=url.username, port=port
            )
        )
        user = "postgres" if os.geteuid() == 0 else None  # PgBouncer exits when run as root
        with subprocess.Popen([executable, "--quiet", path], user=user) as process:
            try:
                wait_until(lambda: is_listening(port))
                pooled_url = url._replace(netloc=f"{url.username}@127.0.0.1:{port}")
                team_installation.env["DATABASE_URL"] = pooled_url.geturl()
                yield team_installation
                team_installation.stop()
            finally:
                process.kill()


@pytest.mark.unmigrated
def test_the_app_works_under_transaction_pooling(pooled_installation):
    installation = pooled_installation
    first_commands = [installation.start("export", "labels") for _ in range(3)]
    assert [process.wait(240) for process in first_commands] == [0, 0, 0]
    with psycopg.connect(installation.env["DATABASE_URL"]) as database:
        advisory_locks = database.execute(
            "SELECT * FROM pg_locks JOIN pg_database ON oid = database"
            " WHERE locktype = 'advisory' AND datname = current_database()"
        )
        assert advisory_locks.fetchall() == []

    installation.run("import", "episodes", write_episode_file(installation, 20))
    assert run_python(installation, ITERATE_EPISODES).stdout == "20\n"
    annotator = Annotator(installation, 5)
    installation.serve()
    annotator.label()
    annotator.assert_none_lost()

    backup = installation.run("backup", installation.directory / "copy").stdout.strip()
    installation.run("erase", "--where", "AAA111", "--yes")
    assert export_rows(installation, "episodes") == []
    installation.run("restore", backup, "--replace")
    assert (
        len(installation.run("export", "episodes", "--where", "aaa111").stdout.splitlines()) == 21
    )
