"""`dissensus evaluator align` against llama.cpp's server, with a tiny model and 40 short episodes.

    python -m benchmarks.llama_align MODEL.gguf [--server PATH/TO/llama-server]

It shows the protocol, and nothing about quality. The labels are made up with the episodes.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import msgspec

from benchmarks.llama_judge import KEY, SPEC, run_llama_server
from tests.fake_judge import SITUATIONS, build_refund
from tests.fixtures.installation import COMMAND

TASK_COUNT = 40


def write_inputs(directory):
    situations = [list(SITUATIONS)[task % len(SITUATIONS)] for task in range(TASK_COUNT)]
    episodes = [build_refund(task, situation) for task, situation in enumerate(situations)]
    (directory / "run.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(episodes))
    rows = [
        f"{episode.id},script,{SITUATIONS[situation]}"
        for episode, situation in zip(episodes, situations, strict=True)
    ]
    (directory / "labels.csv").write_text("\n".join(["episode,annotator,task", *rows]))
    limits = {"preset": "conversation", "context_tokens": 4096, "max_output_tokens": 120}
    (directory / "judge.yaml").write_text(json.dumps(SPEC | limits))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--server", default="llama-server")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        run_llama_server(arguments.server, arguments.model, context_tokens=4096) as url,
    ):
        write_inputs(Path(directory))
        provider = {"BASE_URL": url, "API_KEY": KEY, "CONCURRENCY": "1", "TIMEOUT": "600"}
        environment = os.environ | {f"OPENAI_{name}": value for name, value in provider.items()}
        environment["DISSENSUS_DATA"] = f"{directory}/data"
        environment.pop("DATABASE_URL", None)
        for command in (
            "import episodes run.jsonl",
            "import labels labels.csv --study pilot",
            "evaluator add judge.yaml",
            "evaluator align smol --study pilot --yes",
        ):
            subprocess.run([*COMMAND, *command.split()], cwd=directory, env=environment, check=True)


if __name__ == "__main__":
    main()
