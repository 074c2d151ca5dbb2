"""Write inputs unlike the peer workload: long telecom episodes in 50 runs, and span formats.

python -m benchmarks.scale.other_inputs CORPUS FOLDER
"""

import json
import re
import sys
from itertools import cycle, islice
from pathlib import Path

RUN_COUNT, EPISODES_PER_RUN, COPIES_PER_TRACE = 50, 100, 300
TRACES = ("otlp-*", "langsmith-*", "langfuse-*", "otel-*")
ID_START = re.compile(r'(?<=")(?!\d+")[0-9a-f]{4}(?=[0-9a-f]{4}[0-9a-f-]{8,28}")')


def write_telecom(corpus: Path, directory: Path) -> None:
    sources = [json.loads(path.read_bytes()) for path in sorted(corpus.glob("tau2/telecom_*"))]
    for run, source in zip(range(RUN_COUNT), cycle(sources), strict=False):
        cycled = islice(cycle(source["simulations"]), EPISODES_PER_RUN)
        copies = [
            simulation | {"id": f"{run}-{number}"} for number, simulation in enumerate(cycled)
        ]
        (directory / f"telecom-{run}.json").write_text(json.dumps(source | {"simulations": copies}))


def write_traces(corpus: Path, directory: Path) -> None:
    """Write copies of each trace, with new hexadecimal ids. Others merge into one episode."""
    for path in (path for pattern in TRACES for path in corpus.glob(f"formats/{pattern}")):
        text = path.read_text()
        values = text.splitlines() if path.suffix == ".jsonl" else [text]
        records = [json.loads(value) for value in values]
        records = records[0] if isinstance(records[0], list) else records
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        with (directory / f"{path.stem}.jsonl").open("w") as file:
            for copy in range(COPIES_PER_TRACE):
                file.write(ID_START.sub(f"{copy:04x}", lines))


if __name__ == "__main__":
    corpus, output_directory = map(Path, sys.argv[1:])
    output_directory.mkdir()
    write_telecom(corpus, output_directory)
    write_traces(corpus, output_directory)
