"""Run Schemathesis against the API of a scratch installation, and report any server error.

python benchmarks/fuzz_api.py PATH/TO/schemathesis [EXAMPLES] [URL OF AN EMPTY POSTGRESQL DATABASE]
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

DISSENSUS = str(Path(sys.executable).with_name("dissensus"))
MAX_SECONDS = 150
SETUP_COMMANDS = [
    "import episodes episodes.jsonl --run run",
    "import verdicts verdicts.csv",
    "import labels labels.csv",
    "user add owner --role owner",
    "study create pilot --size 5 --annotators owner --labels 1",
    "user token owner",
]
# With real names in the paths, requests get past the 404.
CONFIG = """
[parameters]
"path.project" = "default"
"path.study" = "pilot"
"path.key" = "e1"
"path.run" = "run"
"path.item" = 1
"path.assignment" = "{assignment}"

[[operations]]
include-path-regex = "conflicts"
parameters = {{ "path.study" = "imported" }}
"""


def write_samples(directory: Path) -> None:
    steps = [{"type": "message", "role": "user", "text": "Hello"}]
    rows = {
        "episodes.jsonl": [json.dumps({"id": f"e{n}", "steps": steps}) for n in range(20)],
        "verdicts.csv": ["episode,evaluator,verdict", *(f"e{n},judge,{n % 2}" for n in range(20))],
        "labels.csv": ["episode,annotator,task", "e0,a,pass", "e0,b,fail", "e1,a,pass"],
    }
    for name, lines in rows.items():
        (directory / name).write_text("\n".join(lines))


def submit_label(origin: str, token: str) -> str:
    """Submit a label and return its assignment, so that the study can't be deleted."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    url = f"{origin}/api/projects/default/studies/pilot/next/"
    for _ in range(120):
        with suppress(OSError), urlopen(Request(url, b"", headers)) as response:
            assignment = json.load(response)["assignment"]
            break
        time.sleep(0.5)
    else:
        sys.exit("The server didn't start.")
    label = json.dumps({"answers": dict.fromkeys(["task", "policy", "commitment"], "pass")})
    url = f"{origin}/api/assignments/{assignment}/label/"
    urlopen(Request(url, label.encode(), headers, method="PUT")).close()
    return assignment


def run_fuzzer(directory: Path, schemathesis: str, examples: str = "25", database: str = "") -> int:
    # Nothing is inherited, so no judge has a key and no request can spend money.
    env = {"PATH": os.defpath, "DISSENSUS_DATA": str(directory / "data"), "DATABASE_URL": database}
    process_options = {"cwd": directory, "env": env}
    write_samples(directory)
    for command in SETUP_COMMANDS:
        output = subprocess.check_output(
            [DISSENSUS, *command.split()], text=True, **process_options
        )
    token = output.strip()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    with subprocess.Popen([DISSENSUS, "serve", "--port", str(port)], **process_options) as server:
        try:
            config = CONFIG.format(assignment=submit_label(origin, token))
            (directory / "schemathesis.toml").write_text(config)
            options = (
                f"run {origin}/api/schema/ --checks not_a_server_error --max-examples {examples}"
                f" --max-time {MAX_SECONDS} --phases coverage,fuzzing --no-shrink"
            )
            header = f"Authorization: Bearer {token}"
            return subprocess.call(
                [schemathesis, *options.split(), "--header", header], **process_options
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(run_fuzzer(Path(scratch), *sys.argv[1:]))
