"""Mutate episode files at random. Each must be read, or rejected with InputError.

python -m benchmarks.fuzz_readers [SAMPLE...] [--seconds 60] [--seed 0]

The default samples are the SDK recordings, and one conversation in every dialect and container.
The first input that crashes at each source line is kept, and its path is printed.
"""

import argparse
import copy
import gzip
import json
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.readers import read
from tests.evaluation.readers.round_trip import container_writers, conversations, dialect_writers

RECORDINGS_DIRECTORY = Path(__file__).parents[1] / "tests/sdks/recordings"
# The fields on which a reader branches. Their values are exchanged between samples.
DISCRIMINATORS = ("type", "role", "kind", "part_kind", "state", "status", "from", "outcome", "key")
EDGE_VALUES: list[Any] = [
    *(None, True, -1, 10**30, 10**400, 1.5, float("nan"), "", "\0", "\ud800", "[", "²", "tool"),
    *([], [None], [[]], [1, 2], [{}], {}, {"": None}, {"type": []}, {"role": "user"}),
]


def mutate_bytes(content: bytes, rng: random.Random) -> bytes:
    start = rng.randrange(len(content))
    end = rng.choice([start, start + 1, start + 50, len(content)])
    return content[:start] + rng.randbytes(rng.randrange(3)) + content[end:]


def iter_slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_slots(value[key])


def collect_fields(samples: list[bytes]) -> list[tuple[str, str]]:
    """Return the samples' distinct discriminators and short fields, as (name, JSON value)."""
    fields, values = set(), [*map(parse_values, samples)]
    while values:
        for container, key in iter_slots(values.pop()):
            value = container[key]
            if inner := parse_embedded(value):
                values.append(inner)
            elif key in DISCRIMINATORS or (isinstance(key, str) and isinstance(value, dict | list)):
                fields.add((key, json.dumps(value)))
    return sorted(field for field in fields if len(field[1]) < 200)


def mutate_json(value: Any, rng: random.Random, fields: list[tuple[str, str]]) -> None:
    """Replace, remove or add a few values, also inside JSON that is kept in a string."""
    slots = list(iter_slots(value))
    embedded_slots = [slot for slot in slots if parse_embedded(slot[0][slot[1]])]
    if embedded_slots and rng.random() < 0.5:  # most dialects are inside a span's attributes
        slots = embedded_slots
    for container, key in rng.sample(slots, min(len(slots), rng.choice([1, 3, 20]))):
        if inner := parse_embedded(container[key]):
            mutate_json(inner, rng, fields)
            container[key] = json.dumps(inner[0])
        elif isinstance(container, dict) and rng.random() < 0.2:
            del container[key]
        elif isinstance(container, dict) and fields and rng.random() < 0.4:
            name, encoded_value = rng.choice([f for f in fields if f[0] == key] or fields)
            container[name] = json.loads(encoded_value)
        else:
            container[key] = copy.deepcopy(rng.choice(EDGE_VALUES))


def parse_embedded(value: Any) -> list[Any]:
    return parse_values(value) if isinstance(value, str) and value.startswith(('{"', "[{")) else []


def parse_values(content: bytes | str) -> list[Any]:
    for chunks in ([content], content.splitlines()):
        try:
            return [json.loads(chunk) for chunk in chunks]
        except ValueError:
            continue
    return []


def build_mutant(content: bytes, rng: random.Random, fields: list[tuple[str, str]]) -> bytes:
    if rng.random() < 0.2 or not (values := parse_values(content)):
        return mutate_bytes(content, rng)
    mutate_json(values, rng, fields)
    return encode_lines(values)


def encode_lines(values: list[Any]) -> bytes:
    return "\n".join(map(json.dumps, values)).encode()


def load_sample(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def build_default_samples() -> list[bytes]:
    samples = [*map(load_sample, sorted(RECORDINGS_DIRECTORY.rglob("*.gz")))]
    for dialect in dialect_writers.DIALECT_WRITERS.values():
        operations = container_writers.build_operations(
            conversations.RETRIED_CALLS, dialect, has_tool_spans=True
        )
        writers = container_writers.CONTAINER_WRITERS.values()
        samples += [encode_lines(write_records(operations)) for write_records in writers]
    return samples


def try_read(path: Path) -> str:
    try:
        episodes = list(read(path))
    except InputError as error:
        str(error).encode()  # it must be possible to show the message
        return "rejected"
    msgspec.json.decode(msgspec.json.encode(episodes), type=list[Episode])
    return "incomplete" if any(episode.incomplete for episode in episodes) else "read"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("samples", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    samples = [*map(load_sample, options.samples)] or build_default_samples()
    fields = collect_fields(samples)
    rng, outcomes, crashes = random.Random(options.seed), Counter[str](), set()
    deadline = time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "variant")
        while time.monotonic() < deadline:
            path.write_bytes(build_mutant(rng.choice(samples), rng, fields))
            try:
                outcomes[try_read(path)] += 1
            except Exception as error:
                outcomes["crashed"] += 1
                frame = traceback.format_tb(error.__traceback__)[-1]
                if frame not in crashes:
                    crashes.add(frame)
                    traceback.print_exc(limit=-2)
                    print("Input:", path.copy_into(tempfile.mkdtemp()), file=sys.stderr)
    print(dict(outcomes))
    return 1 if crashes else 0


if __name__ == "__main__":
    sys.exit(main())
