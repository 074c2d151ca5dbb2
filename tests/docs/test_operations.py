"""The blocks of docs/operations.md that need processes of their own."""

import shlex
from contextlib import suppress

import httpx

from tests.docs.manual import find_block, runs_blocks
from tests.fixtures.installation import find_free_port, wait_until

PAGE = "docs/operations.md"


def start_command(installation, line, *arguments):
    words = shlex.split(line, comments=True)
    index = words.index("dissensus")
    installation.env |= dict(word.split("=", 1) for word in words[:index])
    installation.start(*words[index + 1 :], *arguments)


def try_get(installation, url, **headers):
    """Return the response, or None if the server is not listening yet."""
    assert all(process.poll() is None for process in installation.processes)
    with suppress(httpx.TransportError):
        return httpx.get(url, headers=headers, trust_env=False)


@runs_blocks(PAGE, "DISSENSUS_URL=")
def test_behind_https_plain_http_redirects(installation):
    port = find_free_port()
    start_command(installation, find_block(PAGE, "DISSENSUS_URL=").text, "--port", port)
    public = httpx.URL(installation.env["DISSENSUS_URL"])
    url = f"http://127.0.0.1:{port}/sign-in/"
    response = wait_until(lambda: try_get(installation, url, Host=public.host))
    assert response.headers["Location"] == str(public.join("/sign-in/"))


@runs_blocks(PAGE, "dissensus serve")
def test_web_processes_find_a_worker_that_runs_apart(installation):
    serve, worker = find_block(PAGE, "dissensus serve").text.splitlines()
    port = find_free_port()
    start_command(installation, serve, "--port", port)
    url = f"http://127.0.0.1:{port}/healthz"
    assert wait_until(lambda: try_get(installation, url)).json()["workers"] == 0
    start_command(installation, worker)
    wait_until(lambda: (response := try_get(installation, url)) and response.json()["workers"] == 1)


@runs_blocks(PAGE, "dissensus backup")
def test_postgresql_takes_a_backup_from_sqlite(team_installation, installation, terminal):
    terminal.substitutions["postgres://..."] = team_installation.env["DATABASE_URL"]
    terminal.run_in_bash(find_block(PAGE, "dissensus backup").text, installation.env)
    assert terminal.get_output("backup") == "all.sqlite3\n"
