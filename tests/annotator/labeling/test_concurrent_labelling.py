"""Eight concurrent annotators against a real server, on each database."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec

from tests.fixtures.labelling import ALL_PASS, build_numbered_episodes

NAMES = [f"annotator-{number}" for number in range(8)]
EPISODES = 120
# One process for all eight, where the commands would take sixteen.
ISSUE_TOKENS = """
import sys
from annotator.cli.context import open_project
project = open_project("default")
from annotator.projects.members import add_member
from annotator.projects.tokens import issue_token
for name in sys.argv[1:]:
    print(issue_token(add_member(project, name, "annotator").user))
"""


def label_until_done(url, name, token):
    """Save each label twice, skip the episodes numbered for `name`, and return the labels."""
    saved, headers = [], {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
        while (response := client.post("/api/projects/default/studies/s/next/")).status_code != 204:
            lease = response.raise_for_status().json()
            number = int(lease["episode"]["steps"][0]["text"].removeprefix("Request "))
            route = f"/api/assignments/{lease['assignment']}"
            if number % 16 == NAMES.index(name):
                client.put(f"{route}/skip/", json={"reason": "Not for me"}).raise_for_status()
                continue
            for _ in range(2):
                label = {"answers": ALL_PASS, "note": f"{name} on {number}"}
                client.put(f"{route}/label/", json=label).raise_for_status()
            saved.append((number, name, label["note"]))
    return saved


def test_no_label_is_lost_and_no_episode_gets_more_than_its_number(each_installation):
    installation, episodes = each_installation, build_numbered_episodes(EPISODES)
    (installation.directory / "run.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(episodes)
    )
    installation.run("import", "episodes", "run.jsonl")
    command = [sys.executable, "-P", "-c", ISSUE_TOKENS, *NAMES]
    tokens = subprocess.check_output(command, env=installation.env, text=True).split()
    drawn = installation.run(
        "study", "create", "s", "--size", EPISODES, "--annotators", ",".join(NAMES)
    )
    assert drawn.stdout.endswith("/p/default/label/s/\n")
    installation.serve()

    with ThreadPoolExecutor(len(NAMES)) as pool:
        results = list(pool.map(label_until_done, [installation.url] * len(NAMES), NAMES, tokens))
    # A slot that was released at the very end may have opened after the others had finished.
    results += map(label_until_done, [installation.url] * len(NAMES), NAMES, tokens, strict=True)

    exported = map(
        json.loads, installation.run("export", "labels", "--format", "jsonl").stdout.splitlines()
    )
    stored = [(row["episode"], row["annotator"], row["note"]) for row in exported]
    sent = [(episodes[number].id, name, note) for entry in results for number, name, note in entry]
    assert sorted(stored) == sorted(sent)
    assert Counter(episode for episode, _, _ in stored) == {entry.id: 2 for entry in episodes}
