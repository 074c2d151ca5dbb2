"""Time Dissensus beside Label Studio, Phoenix and Potato, with the harness in ../shared/peers.

python -m benchmarks.peers [--episodes N] [dissensus] [dissensus-tau2] [PEER...]
"""

import csv
import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT.parent / "shared" / "peers"))
sys.dont_write_bytecode = True

import run  # noqa: E402
import workload  # noqa: E402
from peer import LIST_DOMAIN, QUESTIONS, Annotator, Label, Peer, Shown, batches  # noqa: E402
from server import Server  # noqa: E402

PAGES = "/p/default"
API = "/api/projects/default"
STUDY = f"{API}/studies/timing"
OUTCOMES = {"yes": "pass", "no": "fail"}
WORDS = {outcome: word for word, outcome in OUTCOMES.items()}


class ScoringServer(Server):
    def settle(self) -> None:
        """Wait until the CPU is idle. The harness stops when a process exits, or after a minute."""
        idle_count = 0
        while idle_count < 2:
            before = self._cpu_s()
            time.sleep(1)
            idle_count = idle_count + 1 if self._cpu_s() - before < 0.1 else 0

    def _cpu_s(self) -> float:
        """Return the server's CPU seconds, including those of exited children."""
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total


class Dissensus(Peer):
    """Gets the same converted conversations as the peers. Everyone signs in, as in real use."""

    name = "dissensus"
    requirements = ("--constraint", str(ROOT / "constraints.txt"), str(ROOT))
    ready_path = "/healthz"

    def __init__(self, venv: Path, folder: Path) -> None:
        super().__init__(venv, folder)
        self.server = ScoringServer(folder)
        self.admin = self.server.client()

    def prepare(self, count: int) -> None:
        self.size = count
        self.uploads = self.build_uploads(count)
        self.has_study = False
        self.assignments: dict[tuple[str, str], str] = {}

    def build_uploads(self, count: int) -> list[tuple[workload.Json, bytes]]:
        return [
            ({}, batch) for batch in batches(map(convert_episode, workload.episodes(count)), 5000)
        ]

    def command(self) -> tuple[list[str], dict[str, str]]:
        command = [str(self.bin / "dissensus"), "serve", "--port", str(self.server.port)]
        return command, {"DISSENSUS_DATA": str(self.folder / "data")}

    def set_up(self) -> None:
        self._accept_invitation(self.admin, "owner", (self.folder / "server.log").read_text())

    def load(self) -> None:
        for params, content in self.uploads:
            headers = {"Content-Type": "application/json"}
            self.admin.post(f"{API}/episodes/", params=params, content=content, headers=headers)

    def count(self) -> int:
        return int(self.admin.get(f"{API}/episodes/?limit=1").json()["count"])

    def sign_in(self, annotator: Annotator) -> None:
        invitation = self.admin.post(f"{PAGES}/settings/invitations/", data={"role": "annotator"})
        self._accept_invitation(annotator.http, annotator.name, invitation.text)
        if not self.has_study:
            study = {"name": "timing", "size": self.size, "labels_per_episode": 2}
            self.admin.post(
                f"{API}/studies/", json=study | {"annotators": ["owner", annotator.name]}
            )
            self.has_study = True
        else:
            self.admin.post(f"{STUDY}/annotators/", json={"name": annotator.name})

    def next(self, annotator: Annotator) -> Shown | None:
        response = annotator.http.post(f"{STUDY}/next/")
        if response.status_code == 204:
            return None
        # The reply is blind, so the episode is known only by the workload's own marker.
        [episode] = re.findall(rf"{workload.MARKER} ([\w-]+)", response.text)
        self.assignments[annotator.name, episode] = response.json()["assignment"]
        return Shown(episode, response.text)

    def save(self, annotator: Annotator, label: Label) -> None:
        assignment = self.assignments[annotator.name, label.episode]
        answers = {
            axis: OUTCOMES[word] for axis, word in zip(QUESTIONS, label.answers, strict=True)
        }
        body = {"answers": answers, "note": label.note}
        annotator.http.put(f"/api/assignments/{assignment}/label/", json=body)

    def list_page(self) -> int:
        page = self.admin.get(f"{PAGES}/episodes/", params={"where": f"domain:{LIST_DOMAIN}"})
        return page.text.count('<td class="opening">')

    def export(self) -> list[Label]:
        text = self.admin.get(f"{API}/export/labels/?format=csv").content.decode("utf-8-sig")
        return [
            Label(row["episode"], tuple(WORDS[row[axis]] for axis in QUESTIONS), row["note"])
            for row in csv.DictReader(text.splitlines())
        ]

    def _accept_invitation(self, http: httpx.Client, name: str, text_with_link: str) -> None:
        link = re.findall(r"/join/[\w-]+/", text_with_link)[0]
        http.get(link)
        form = {"username": name, "password1": self.password, "password2": self.password}
        http.post(link, data=form, headers={"X-CSRFToken": http.cookies["csrftoken"]})
        http.headers["X-CSRFToken"] = http.cookies["csrftoken"]


class DissensusOnTau2(Dissensus):
    """Gets the full tau2-bench files, which are about 2.5 times the bytes."""

    name = "dissensus-tau2"

    def build_uploads(self, count: int) -> list[tuple[workload.Json, bytes]]:
        files = workload.result_files(count)
        return [({"run": name}, json.dumps(results).encode()) for name, results in files]


def convert_episode(episode: workload.Episode) -> workload.Json:
    """Convert the conversation and its five fields to Dissensus's own format."""
    steps, pending_calls = [], {}
    for message in episode.messages:
        if message["role"] == "tool":
            pending_calls[message["id"]]["result"] = message["content"]
            continue
        if message.get("content"):
            role = "user" if message["role"] == "user" else "agent"
            steps.append({"type": "message", "role": role, "text": message["content"]})
        for call in message.get("tool_calls") or []:
            step = {"type": "call", "tool": call["name"], "arguments": call["arguments"]}
            pending_calls[call["id"]] = step
            steps.append(step)
    return {
        "id": episode.id,
        "run": episode.domain,
        "domain": episode.domain,
        "model": episode.model,
        "task_id": episode.task_id,
        "reward": {"value": episode.reward},
        "steps": steps,
    }


if __name__ == "__main__":
    run.PEERS |= {tool.name: tool for tool in (Dissensus, DissensusOnTau2)}
    sys.exit(run.main())
