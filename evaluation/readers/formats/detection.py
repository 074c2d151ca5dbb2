"""Selects the reader for a file's content."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Raw

from evaluation.errors import InputError
from evaluation.readers import limits, unsupported_files
from evaluation.readers.dialects.messages import is_message
from evaluation.readers.dialects.payloads import detect_request_dialect
from evaluation.readers.entries import Entry
from evaluation.readers.file_content import Content
from evaluation.readers.formats import (
    atif,
    episode_lines,
    inspect_log,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    openai_agents_trace,
    otel,
    tau1,
    tau2,
)
from evaluation.readers.formats.exchange import get_request_body
from evaluation.readers.formats.request_log import group_by_session, read_log
from evaluation.readers.records import (
    RawRecord,
    Records,
    decode_record,
    parse_with_repair,
    split_fields,
    split_records,
)


class FormatReader(Protocol):
    """A module that reads one format."""

    NAME: str

    def matches_record(self, record: dict[str, Any]) -> bool:
        """Return whether a file that starts with `record` has this format."""

    def read_episodes(self, records: Records) -> Iterator[Entry]: ...


class DetectedFormat(NamedTuple):
    format: str
    record_count: int
    entries: Iterator[Entry]


# The first that matches wins, so the formats with the most generic fields come last.
FORMATS: list[FormatReader] = [
    tau1,
    tau2,
    atif,
    episode_lines,
    langsmith,
    langfuse,
    mlflow,
    jaeger,
    openai_agents_trace,
    otel,
]

# Where API replies and exports put their list of records.
_ENVELOPE_FIELDS = ("data", "runs", "spans", "traces", "episodes", "results")


def detect_format(content: Content, directory: Path) -> DetectedFormat:
    parsed = parse_with_repair(content, _decode_results_or_records)
    if isinstance(parsed, Records):
        return _detect_by_first_record(parsed, directory)
    return _read_tau2_results(parsed, directory)


def _decode_results_or_records(content: Content) -> tau2.Results | Records:
    # tau2-bench writes the largest files, so they skip the pass that only finds their fields.
    with suppress(msgspec.DecodeError):
        results = msgspec.json.decode(content, type=tau2.Results)
        if results.simulations:
            return results
    return split_records(content)


def _read_tau2_results(results: tau2.Results, directory: Path) -> DetectedFormat:
    simulations = tau2.load_simulations(results, directory)
    if not simulations:
        raise InputError("The run has no episodes.")
    return DetectedFormat(tau2.NAME, len(simulations), tau2.read_episodes(simulations, results))


def _detect_by_first_record(records: Records, directory: Path) -> DetectedFormat:
    if not records:
        raise InputError("The file holds an empty list: there are no episodes.")
    fields = split_fields(records.get_raw(0))
    if len(records) == 1 and tau2.is_results(fields):
        return _read_tau2_results(decode_record(records.get_raw(0), tau2.Results), directory)
    if len(records) == 1 and inspect_log.is_log(fields):
        log = decode_record(records.get_raw(0), inspect_log.Log)
        return read_inspect_samples(log, Records.from_rows(log.samples or [], "Sample"))
    record = _decode_sample(records.get_raw(0), fields)
    if is_message(record) and "messages" not in record:
        return _detect_by_first_record(group_by_session(records), directory)._replace(
            record_count=len(records)
        )
    if detected := _match_format(record, records):
        return detected
    for name in _ENVELOPE_FIELDS:
        if name in fields and memoryview(fields[name])[0] == ord("["):
            pages = (split_fields(records.get_raw(index)) for index in range(len(records)))
            rows = [*decode_record(page.get(name, b"null"), list[Raw]) for page in pages]
            return _detect_by_first_record(Records.from_rows(rows), directory)
    # The sample may lack the deciding field, such as a `request` that holds images.
    is_partial = len(records.get_raw(0)) > limits.MAX_EPISODE_BYTES
    if is_partial and (
        detected := records.decode_at(0, Any, partial(_match_format, records=records))
    ):
        return detected
    raise unsupported_files.build_unknown_format_error(fields)


def _match_format(record: Any, records: Records) -> DetectedFormat | None:
    """Return the format of `records`, whose first is `record`."""
    fields = _as_record(record)
    for candidate in FORMATS:
        if candidate.matches_record(fields):
            return DetectedFormat(candidate.NAME, len(records), candidate.read_episodes(records))
    if dialect := detect_request_dialect(get_request_body(fields)):
        return DetectedFormat(dialect, len(records), read_log(records))
    return None


def _as_record(value: Any) -> dict[str, Any]:
    """Return `value` if it is an object, or a request if it is a list of messages."""
    if isinstance(value, list) and any(map(is_message, value)):
        return {"messages": value}
    return value if isinstance(value, dict) else {}


def read_inspect_samples(log: inspect_log.Log, samples: Records) -> DetectedFormat:
    return DetectedFormat(inspect_log.NAME, len(samples), inspect_log.read_episodes(samples, log))


def _decode_sample(row: RawRecord, fields: dict[str, Raw]) -> dict[str, Any]:
    """Return the first record's smallest fields, up to MAX_EPISODE_BYTES. The rest are None."""
    if not fields:
        return _as_record(decode_record(row, Any)) if len(row) <= limits.MAX_EPISODE_BYTES else {}
    sample: dict[str, Any] = dict.fromkeys(fields)
    size = 0
    for name in sorted(fields, key=lambda name: len(fields[name])):
        if (size := size + len(fields[name])) > limits.MAX_EPISODE_BYTES:
            break
        sample[name] = decode_record(fields[name], Any)
    return sample
