"""Record each SDK's outputs for each scenario, as tests/sdks/recordings/SDK/OUTPUT/*.jsonl.gz.

The SDKs need an environment of their own, on Python 3.14 until OpenInference supports 3.15:

    python3.14 -m venv ../sdk-env
    ../sdk-env/bin/pip install -r tests/sdks/recorder/requirements.txt
    xargs npm install --prefix ../sdk-env < tests/sdks/recorder/javascript/requirements.txt
    NODE_PATH=$(realpath ../sdk-env/node_modules) ../sdk-env/bin/python -m tests.sdks.recorder

The model is a scripted server on loopback, and no exporter sends to any other host.
"""

import gzip
import json
import os
import sys
import sysconfig
from functools import partial
from pathlib import Path
from threading import Thread

from tests.sdks.recorder import langgraph_agents, node_agents, openai_agents, pydantic_agents
from tests.sdks.recorder.server import ScriptedServer
from tests.sdks.scenarios import SCENARIOS

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "recordings"
RECORDERS = {
    "openai_agents_responses": openai_agents.record_responses_api,
    "openai_agents_chat": openai_agents.record_chat_api,
    "langgraph": langgraph_agents.record_outputs,
    "langgraph_langfuse": langgraph_agents.record_langfuse_spans,
    "openai_agents_js": partial(node_agents.record_outputs, "openai_agents.cjs"),
    "langgraph_js": partial(node_agents.record_outputs, "langgraph.cjs"),
    "pydantic_ai": pydantic_agents.record_outputs,
}
# Stack traces in the recordings name these directories.
LOCAL_DIRECTORIES = {
    sysconfig.get_path("purelib"): "site-packages",
    sysconfig.get_path("stdlib"): "stdlib",
    os.environ.get("NODE_PATH") or "node_modules": "node_modules",
    str(Path(__file__).parents[3]): ".",
}
TELEMETRY_PREFIXES = ("LANGSMITH_", "LANGFUSE_", "LANGCHAIN_", "LOGFIRE_", "OPENAI_", "OTEL_")


def record_scenario(record_outputs, scenario):
    """Return the records of each output of one run, by the output's name."""
    with ScriptedServer(scenario) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        outputs = record_outputs(scenario, server)
        server.shutdown()
    outputs |= {"requests": server.request_log, "langsmith": list(server.runs_by_id.values())}
    return {name: records for name, records in outputs.items() if records}


def write_recording(path, records):
    text = "".join(f"{json.dumps(record)}\n" for record in records)
    for directory, replacement in LOCAL_DIRECTORIES.items():
        text = text.replace(directory, replacement)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main():
    for name in [name for name in os.environ if name.startswith(TELEMETRY_PREFIXES)]:
        del os.environ[name]
    for sdk in sys.argv[1:] or RECORDERS:
        for scenario in SCENARIOS:
            for output, records in record_scenario(RECORDERS[sdk], scenario).items():
                path = OUTPUT_DIRECTORY / sdk / output / f"{scenario.name}.jsonl.gz"
                write_recording(path, records)


if __name__ == "__main__":
    main()
