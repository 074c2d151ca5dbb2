"""Export what a filter selects, for the command, the page and the API alike."""

from collections.abc import Iterator
from itertools import batched, chain
from typing import Any, NamedTuple

import msgspec

from annotator.core.database import write_transaction
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Episode
from annotator.labeling.models import Study
from annotator.modes.exporting import load_mode_names
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.selection import Selection, select_episodes
from annotator.transfer import export_raters, export_tables
from annotator.transfer.export_redaction import ExportRedactor, describe_level
from evaluation import episode as core
from evaluation.errors import InputError
from evaluation.redaction.config import Level
from evaluation.tables.writing import FORMATS

EXPORT_KINDS = {
    "episodes": ("Episodes", "A summary of each. JSON Lines holds them whole, and imports again."),
    "verdicts": ("Verdicts", "Every evaluator's, of every version and repeat, with reasons."),
    "labels": ("Individual labels", "Each person's latest answers, note and marked steps."),
    "human-verdicts": ("Human verdicts", "One study's adjudicated or unanimous answers."),
    "wide": ("Side by side", "One row an episode, with every evaluator beside the people."),
}
SOURCE_DOMAIN = "source_domain"


class ExportFile(NamedTuple):
    file_name: str
    content_type: str
    chunks: Iterator[bytes]


def create_export(
    project: Project,
    user: User | None,
    *,
    kind: str,
    file_format: str,
    where: str = "",
    study: str = "",
    redaction: Level = "off",
) -> ExportFile:
    """Return a streamed export. Any InputError is raised here, before the first byte is sent."""
    if kind not in EXPORT_KINDS:
        raise InputError(f"There is no export named {kind}. There are: {', '.join(EXPORT_KINDS)}.")
    if file_format not in FORMATS:
        raise InputError(f"There is no format {file_format}. There are: {', '.join(FORMATS)}.")
    # Records include superseded episodes. Tables used for rates count a conversation once.
    is_record = kind in ("episodes", "verdicts", "labels")
    selection = select_episodes(project, where, study or None, with_superseded=is_record)
    redactor = ExportRedactor(project, project.redaction.with_level(redaction))
    if (kind, file_format) == ("episodes", "jsonl"):
        chunks = encode_episode_lines(selection, redactor)
    else:
        table = redactor.redact_table(_build_table(kind, selection, study))
        table = table if file_format == "jsonl" else table.spell_empty_answers()
        chunks = FORMATS[file_format].write(table.columns, table.rows)
    first_chunk = next(chunks, b"")
    action = f"exported {kind} of {len(selection):,} episodes as {file_format}"
    with write_transaction():
        audit.record_event(project, user, action + describe_level(redaction))
    name = f"{project.name}-{kind}.{file_format}"
    return ExportFile(name, FORMATS[file_format].content_type, chain([first_chunk], chunks))


def _build_table(kind: str, selection: Selection, study: str) -> export_tables.ExportTable:
    project, ids = selection.table.project, selection.ids.tolist()
    match kind:
        case "episodes":
            return export_tables.build_episodes_table(selection)
        case "verdicts":
            return export_tables.build_verdicts_table(project, ids)
        case "labels":
            return export_tables.build_labels_table(
                project, ids, get_requested_study(selection, study)
            )
        case "human-verdicts":
            return export_raters.build_human_verdicts_table(selection)
    return export_raters.build_wide_table(selection)


def get_requested_study(selection: Selection, study: str) -> Study | None:
    """Return the study that `study` or the filter names, or None for all studies."""
    keys = {term.key for term in selection.terms if not term.negated}
    return selection.table.study if study or keys & {"study", "labels"} else None


def encode_episode_lines(selection: Selection, redactor: ExportRedactor) -> Iterator[bytes]:
    encoder = msgspec.json.Encoder()
    mode_columns = load_mode_names(selection).items()
    for batch in batched(load_episodes(selection.ids.tolist()), 50):
        yield encoder.encode_lines(
            [
                build_episode_record(row, redactor.redact_episode(row.pk, episode))
                | {
                    key: redactor.redact_value(row.pk, names.get(row.pk, []))
                    for key, names in mode_columns
                }
                for row, episode in batch
            ]
        )


def build_episode_record(row: Episode, episode: core.Episode) -> dict[str, Any]:
    """Return an episode's JSON record. `domain` names the run's pack, which an import rebinds."""
    domain = row.run.domain_name or episode.domain
    if episode.domain not in (None, domain):
        episode.metadata = {SOURCE_DOMAIN: episode.domain} | episode.metadata
    key_cells = (episode.id, row.run.name, domain, episode.task_id, episode.trial)
    summary = dict(zip(export_tables.KEY_COLUMNS, key_cells, strict=True))
    summary |= {name: getattr(row, name) for name in export_tables.COUNT_COLUMNS}
    episode.run, episode.domain = row.run.name, domain
    fields: dict[str, Any] = msgspec.to_builtins(episode)
    return summary | fields | {"incomplete": episode.incomplete}
