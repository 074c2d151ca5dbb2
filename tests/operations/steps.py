"""What the tests of real processes do to an installation, from outside it."""

import csv
import socket
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import httpx
import msgspec
import psutil
import psycopg

from evaluation.episode import Reward
from tests.builders import agent, call, episode, user
from tests.fixtures.installation import wait_until

LOCAL_EVALUATOR_COUNT = 5
ANSWERS = {"task": "pass", "policy": "fail", "commitment": "unsure"}


def write_episode_file(installation, count, name="episodes"):
    steps = [
        user("Cancel AAA111."),
        call("cancel_reservation", reservation_id="AAA111"),
        agent("Ok"),
    ]
    episodes = [
        episode(*steps, id=f"{name}-{number}", domain="airline", gold=[], reward=Reward(0))
        for number in range(count)
    ]
    path = installation.directory / f"{name}.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(episodes))
    return path


def export_rows(installation, kind):
    return list(csv.DictReader(installation.run("export", kind).stdout.splitlines()))


def run_python(installation, source):
    command = [sys.executable, "-c", source]
    result = subprocess.run(
        command, env=installation.env, cwd=installation.directory, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def connect_database(installation):
    url = installation.env.get("DATABASE_URL")
    path = installation.directory / "data" / "dissensus.sqlite3"
    return closing(psycopg.connect(url) if url else sqlite3.connect(path, timeout=60))


def count_rows(installation, table):
    """Count the rows of `table` directly, since a command would start a worker of its own."""
    with connect_database(installation) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def assert_scored_once_by_worker(installation, episode_count):
    wait_until(
        lambda: (
            count_rows(installation, "scoring_verdict") >= episode_count * LOCAL_EVALUATOR_COUNT
        ),
        180,
    )
    verdicts = export_rows(installation, "verdicts")
    counts = Counter((row["episode"], row["evaluator"]) for row in verdicts)
    assert (len(counts), set(counts.values())) == (episode_count * LOCAL_EVALUATOR_COUNT, {1})
    assert "error" not in {row["verdict"] for row in verdicts}


def find_workers(server):
    children = psutil.Process(server.pid).children()
    return [child for child in children if "annotator.cli.worker" in child.cmdline()]


def assert_all_exit(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_running, processes)), 20)


class Annotator:
    """Labels over the API, and remembers which labels the server acknowledged."""

    def __init__(self, installation, size):
        self.installation = installation
        for name in ("first", "second"):
            installation.run("user", "add", name, "--role", "annotator")
        installation.run("study", "create", "pilot", "--size", size, "--annotators", "first,second")
        self.token = installation.run("user", "token", "first").stdout.strip()
        self.acknowledged = []

    def label(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        note = f"note {len(self.acknowledged)}"
        with httpx.Client(base_url=self.installation.url, headers=headers, trust_env=False) as http:
            response = http.post("/api/projects/default/studies/pilot/next/").raise_for_status()
            url = f"/api/assignments/{response.json()['assignment']}/label/"
            http.put(url, json={"answers": ANSWERS, "note": note}).raise_for_status()
        self.acknowledged.append(note)

    def label_until_error(self):
        try:
            while True:
                self.label()
        except httpx.HTTPError:
            return

    def assert_none_lost(self):
        assert self.acknowledged
        stored = {row["note"] for row in export_rows(self.installation, "labels")}
        assert stored >= set(self.acknowledged)
