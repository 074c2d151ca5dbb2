"""Write a release, with its dataset card."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from django.db import connection
from django.db.models import Exists, OuterRef
from django.template.loader import render_to_string
from django.utils import timezone
lazy import yaml

from annotator.core.database import write_transaction
from annotator.labeling.answers import find_study
from annotator.labeling.axes import Axis
from annotator.labeling.models import Assignment, Label, Participant, Study
from annotator.modes.exporting import list_portable_sources
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.selection import select_episodes
from annotator.transfer.export_redaction import ExportRedactor, describe_level
from annotator.transfer.export_tables import COUNT_COLUMNS
from annotator.transfer.release import bundle, records, redacting
from annotator.transfer.release.datasets import DatasetBuilder
from evaluation.errors import InputError
from evaluation.redaction.config import Level
from evaluation.tables.writing import write_jsonl

_USAGE_COLUMNS = ("input_tokens", "output_tokens", "latency_ms")


class _Pseudonymizer:
    """Gives each person one pseudonym, the same in every study."""

    def __init__(self, project: Project, *, real_names: bool) -> None:
        self.real_names = real_names
        self.pseudonyms: dict[str, str] = {}
        participants = Participant.objects.filter(study__project=project).order_by("pk")
        for name in participants.values_list("name", flat=True):
            self(name)

    def __call__(self, name: str) -> str:
        alias = self.pseudonyms.setdefault(name, f"annotator-{len(self.pseudonyms) + 1}")
        return name if self.real_names else alias

    def rewrite_record(self, kind: records.RecordKind, record: records.Record) -> None:
        for field in ("name",) if kind.model is Participant else ("adjudicator", "reviewer"):
            if field in record:
                record[field] = self(record[field])
        if kind.model is Study and self.pseudonyms:  # its filter may hold annotator.NAME.AXIS
            names = "|".join(map(re.escape, self.pseudonyms))
            pattern = rf"(?<=annotator\.)({names})(?=\.)"
            record["where"] = re.sub(pattern, lambda match: self(match[0]), record["where"])


def create_release(
    project: Project,
    user: User | None,
    target: Path,
    *,
    where: str = "",
    study: str = "",
    real_names: bool = False,
    redaction: Level | None = None,
) -> str:
    """Write a release to `target`, a directory unless it ends in .zip. Return its checksum.

    `redaction` is the level to redact it at; see `redacting.choose_level` for the default.
    """
    level = redacting.choose_level(project, redaction)
    if target.exists():
        raise InputError(f"{target} exists already, and a release is never overwritten.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".release-") as staging:
            output = directory = Path(staging, "release")
            with _read_snapshot():
                aliases = _Pseudonymizer(project, real_names=real_names)
                _write_files(project, directory, where, study, aliases, level)
            bundle.write_checksums(directory)
            checksum = bundle.Bundle(directory).checksum
            if target.suffix == ".zip":
                bundle.write_zip(directory, output := Path(staging, "release.zip"))
            shutil.move(output, target)
    except OSError as error:
        raise InputError(f"{target} can't be written: {error.strerror}.") from error
    with write_transaction():
        audit.record_event(project, user, f"exported the release {checksum}{describe_level(level)}")
    return checksum


@contextmanager
def _read_snapshot() -> Iterator[None]:
    """Read every table from one database snapshot, while labelling continues."""
    if connection.in_atomic_block:
        yield
        return
    isolation = "" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write_files(
    project: Project, directory: Path, where: str, study: str, aliases: _Pseudonymizer, level: Level
) -> None:
    selection = select_episodes(
        project, where, study or None, with_superseded=True, with_simulated=False
    )
    if not (ids := selection.ids.tolist()):
        raise InputError("There are no episodes to release.")
    studies = _select_complete_studies(project, study, set(ids), set(selection.table.ids.tolist()))
    builder = DatasetBuilder(project, ids, studies, aliases)
    tables = builder.build_tables()
    redactor = ExportRedactor(project, project.redaction.with_level(level))
    tables = {name: redactor.redact_table(table) for name, table in tables.items()}
    counts = {
        name: _write_chunks(
            directory / "data" / f"{name}.jsonl", write_jsonl(table.columns, table.rows)
        )
        for name, table in tables.items()
    }
    for name, rows in _dump_records(project, set(ids), studies, aliases, redactor, builder.axes):
        _write_chunks(directory / name, [msgspec.json.Encoder().encode_lines(rows)])
    counts = {name: count for name, count in counts.items() if count}
    header = {
        "format": bundle.FORMAT_VERSION,
        "project": project.name,
        "made": timezone.now(),
        **redacting.build_header_fields(project, level),
        **counts,
    }
    _write_chunks(directory / bundle.HEADER_FILE, [msgspec.json.encode(header) + b"\n"])
    columns = {name: tables[name].columns for name in counts}
    card = render_dataset_card(header, columns, studies, real_names=aliases.real_names)
    _write_chunks(directory / "README.md", [card.encode()])


def _select_complete_studies(
    project: Project, name: str, selected_ids: set[int], all_ids: set[int]
) -> list[Study]:
    """Return the studies whose whole frame is selected. A partial one has wrong weights."""
    all_studies = project.studies.select_related("rubric").order_by("pk")
    complete = []
    for study in [find_study(project, name)] if name else all_studies:
        sample = set(study.items.values_list("episode", flat=True))
        frames = (np.frombuffer(stratum.frame, "<i8").tolist() for stratum in study.strata.all())
        if (sample.union(*frames) & all_ids) <= selected_ids:
            complete.append(study)
        elif name or sample & selected_ids:
            raise InputError(
                f"The filter leaves out episodes that the study {study.name} needs. Widen it, or"
                " name the study to release."
            )
    return complete


def _dump_records(
    project: Project,
    ids: set[int],
    studies: list[Study],
    aliases: _Pseudonymizer,
    redactor: ExportRedactor,
    axes: Mapping[str, Axis],
) -> Iterator[tuple[str, list[records.Record]]]:
    record_redactor = redacting.RecordRedactor(redactor, axes)
    if redactor.is_enabled:
        yield redacting.RELATIONS_FILE, redacting.dump_relations(project, ids)
    yield "restore/packs.jsonl", records.dump_rows(project.packs.order_by("pk"))
    runs = {run for pk, run in project.episodes.values_list("pk", "run") if pk in ids}
    yield "restore/runs.jsonl", records.dump_rows(project.runs.filter(pk__in=runs).order_by("pk"))
    for kind in records.ALL_KINDS:
        rows = kind.find_rows(project)
        if kind is records.MODE_SOURCES:
            dumped = records.dump_rows(list_portable_sources(project, ids))
        elif kind in records.EPISODE_KINDS:
            dumped = [row for row in records.dump_rows(rows) if row["episode_id"] in ids]
        else:
            rows = rows.filter(**{f"{kind.lookup_prefix}pk__in": [study.pk for study in studies]})
            has_labels = Exists(Label.objects.filter(assignment=OuterRef("pk")))
            is_assignment = kind.model is Assignment
            dumped = records.dump_rows(rows.filter(has_labels) if is_assignment else rows)
        for record in dumped:
            aliases.rewrite_record(kind, record)
            record_redactor.redact_record(kind, record)
        yield kind.file, dumped


def _write_chunks(path: Path, chunks: Iterable[bytes]) -> int:
    """Write `chunks` and return the line count. Delete an empty file, which loaders reject."""
    path.parent.mkdir(parents=True, exist_ok=True)
    line_count = 0
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            line_count += chunk.count(b"\n")
    if not line_count:
        path.unlink()
    return line_count


_INTEGER_COLUMNS = (
    "id",
    "version_id",
    "trial",
    *COUNT_COLUMNS,
    "repeat",
    "rubric",
    "stratum_size",
    "round",
    "stratum_round",
)
# Stated, since a column that starts with many nulls would otherwise be given no type.
_COLUMN_TYPES = dict.fromkeys(_INTEGER_COLUMNS + _USAGE_COLUMNS, "int64") | {
    "cost_usd": "float64",
    "weight": "float64",
}


def render_dataset_card(
    header: Mapping[str, Any],
    tables: Mapping[str, Sequence[str]],
    studies: list[Study],
    *,
    real_names: bool,
) -> str:
    front_matter = {
        "pretty_name": header["project"],
        "configs": [
            {"config_name": name, "data_files": f"data/{name}.jsonl", "default": name == "episodes"}
            for name in tables
        ],
        "dataset_info": [
            {
                "config_name": name,
                "features": [
                    {"name": column, "dtype": _COLUMN_TYPES.get(column, "string")}
                    for column in columns
                ],
            }
            for name, columns in tables.items()
        ],
    }
    context = {"header": header, "studies": studies, "real_names": real_names}
    text = render_to_string("transfer/dataset_card.md", context)
    return f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---\n\n{text}"
