"""Restore a release atomically, in a project that has no episodes yet."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path

import msgspec
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError

from annotator.core.cache import invalidate_cache
from annotator.core.database import bulk_transaction, write_transaction
from annotator.core.formatting import format_quantity
from annotator.episodes.models import Episode, Run
from annotator.episodes.packs import get_current_packs, store_pack
from annotator.episodes.runs import clean_run_name
from annotator.episodes.storage import store_incrementally
from annotator.labeling.models import Round, Rubric, Study
from annotator.labeling.rubrics import clean_axes
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.models import Evaluator, EvaluatorVersion
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import list_versions, promote_version
from annotator.transfer.export_tables import find_counted_labels
from annotator.transfer.import_episodes import ProgressGenerator
from annotator.transfer.release import records, redacting
from annotator.transfer.release.bundle import Bundle, open_bundle
from evaluation import episode as core
from evaluation.domains.pack import decode_domain
from evaluation.errors import InputError
from evaluation.evaluators.specs import DEFINABLE_KINDS, load_spec
from evaluation.readers.limits import check_episode
from evaluation.verdict import Usage, Verdict

VERDICTS_PER_TRANSACTION = 2000

Versions = list[tuple[records.Record, EvaluatorVersion]]  # each as released, and as it is here

_CORRUPTION_ERRORS = (
    *(ValueError, LookupError, TypeError, AttributeError, RecursionError, ValidationError),
    *(DataError, IntegrityError, zipfile.BadZipFile, zlib.error),
)


def preview_release(project: Project, path: Path) -> str:
    with _translate_errors(), open_bundle(path) as bundle:
        if not _is_restored(project, bundle):
            _require_empty(project)
        return f"A release whose checksums hold: {_describe_contents(bundle)}"


def restore_release(project: Project, user: User | None, path: Path) -> ProgressGenerator[str]:
    with _translate_errors(), open_bundle(path) as bundle:
        if _is_restored(project, bundle):
            return "added nothing; this release was already restored."
        _require_empty(project)
        with _restore_evaluators(project, bundle) as versions:
            yield from _restore_data(project, user, bundle, versions, source=path.name)
        return f"restored {_describe_contents(bundle)}"


def _restore_data(
    project: Project, user: User | None, bundle: Bundle, versions: Versions, *, source: str
) -> ProgressGenerator[None]:
    keys: dict[int, str] = {}
    verdicts = _read_verdict_batches(project, bundle, versions)

    def restore_dependents() -> None:
        for batch in verdicts:
            store_verdicts(batch)
        _restore_studies(project, bundle, keys, versions)
        redacting.restore_settings(project, user, bundle.header)
        audit.record_event(project, user, _format_audit_action(bundle))

    steps = store_incrementally(
        project,
        _read_episodes(bundle, keys),
        source=source,
        default_name="release",
        runs=_build_runs(project, bundle),
        on_publish=restore_dependents,
    )
    with closing(steps):
        for stored in steps:
            yield stored.added
            if stored.added == bundle.header["episodes"]:
                # Verdicts are hidden with their episodes, so short transactions are safe.
                for batch in verdicts:
                    with bulk_transaction():
                        store_verdicts(batch)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"The release can't be read: {error.strerror}.") from error
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"This is not a release, or it is damaged: {str(error)[:200]}") from error


def _format_audit_action(bundle: Bundle) -> str:
    return f"restored the release {bundle.checksum}"


def _is_restored(project: Project, bundle: Bundle) -> bool:
    was_restored = project.audit_events.filter(action=_format_audit_action(bundle)).exists()
    return was_restored and project.episodes.exists()


def _require_empty(project: Project) -> None:
    if project.episodes.exists() or project.studies.exists():
        raise InputError(
            f"The project {project.name} has episodes or studies already. Restore the release in a"
            " new project, so that it gives the same report."
        )


def _describe_contents(bundle: Bundle) -> str:
    nouns = ("episode", "verdict", "label")
    counts = ", ".join(format_quantity(bundle.header.get(f"{noun}s", 0), noun) for noun in nouns)
    if not (orphan_ids := _find_orphan_label_ids(bundle)):
        return f"{counts}."
    return (
        f"{counts}. Left out: {format_quantity(len(orphan_ids), 'late label')} in"
        f" {records.LABELS.file}"
        " that never counted. The release doesn't record the annotator or episode of a late label."
    )


def _find_orphan_label_ids(bundle: Bundle) -> set[int]:
    """Return the labels without an assignment, which format 1 omitted if a label came too late."""
    if bundle.header["format"] > 1:
        return set()
    assignment_ids = {row["id"] for row in bundle.read_rows(records.ASSIGNMENTS.file)}
    labels = bundle.read_rows(records.LABELS.file)
    return {row["id"] for row in labels if row["assignment_id"] not in assignment_ids}


def _read_episodes(bundle: Bundle, keys: dict[int, str]) -> Iterator[core.Episode]:
    for row in bundle.read_rows("data/episodes.jsonl"):
        episode = msgspec.json.decode(row["content"], type=core.Episode)
        check_episode(episode)
        episode.run, keys[row["id"]] = row["run"], episode.id
        yield episode


def _build_runs(project: Project, bundle: Bundle) -> list[Run]:
    packs = {}
    with write_transaction():
        for row in bundle.read_rows("restore/packs.jsonl"):
            domain = decode_domain(row["resolved"])
            existing = project.packs.filter(name=row["name"], version=row["version"]).first()
            candidates = (existing, get_current_packs(project).get(row["name"]))
            matching = next((pack for pack in candidates if pack and pack.domain == domain), None)
            packs[row["id"]] = matching or store_pack(project, row["source"], domain)
    return [
        Run(
            project=project,
            name=clean_run_name(row["name"]),
            pack=row["pack_id"] and packs[row["pack_id"]],
            source_domain=row["source_domain"],
            model=row["model"],
        )
        for row in bundle.read_rows("restore/runs.jsonl")
    ]


@contextmanager
def _restore_evaluators(project: Project, bundle: Bundle) -> Iterator[Versions]:
    """Create and yield the release's evaluator versions. Delete the new ones on failure."""
    existing_ids = [version.pk for version in list_versions(project)]
    with write_transaction():
        versions = [
            (row, _restore_version(project, row))
            for row in bundle.read_rows("data/evaluators.jsonl")
        ]
    try:
        yield versions
    except BaseException:
        restored = EvaluatorVersion.objects.filter(pk__in=[version.pk for _, version in versions])
        with write_transaction():
            restored.exclude(pk__in=existing_ids).delete()
            project.evaluators.filter(versions=None).delete()
        raise


def _load_episode_ids(project: Project) -> dict[str, int]:
    return dict(Episode.including_hidden.filter(project=project).values_list("key", "pk"))


def _read_verdict_batches(
    project: Project, bundle: Bundle, versions: Versions
) -> Iterator[list[NewVerdict]]:
    episodes = _load_episode_ids(project)
    ids = {(row["evaluator"], row["version"]): version.pk for row, version in versions}
    for batch in batched(bundle.read_rows("data/verdicts.jsonl"), VERDICTS_PER_TRANSACTION):
        yield [
            NewVerdict(
                ids[row["evaluator"], row["version"]],
                episodes[row["episode"]],
                _decode_verdict(row),
                row["repeat"],
            )
            for row in batch
        ]


def _restore_studies(
    project: Project, bundle: Bundle, keys: dict[int, str], versions: Versions
) -> None:
    episodes = _load_episode_ids(project)
    ids: records.IdMap = {
        Episode: {old_id: episodes[key] for old_id, key in keys.items()},
        Rubric: {
            row["id"]: _restore_rubric(project, row)
            for row in bundle.read_rows("data/rubrics.jsonl")
        },
        Evaluator: {row["id"]: version.evaluator_id for row, version in versions},
        EvaluatorVersion: {row.get("version_id", 0): version.pk for row, version in versions},
    }
    redacting.restore_relations(project, bundle.read_rows(redacting.RELATIONS_FILE), ids[Episode])
    orphan_ids = _find_orphan_label_ids(bundle)
    project.mode_sources.all().delete()  # edits that were made before it had episodes
    for kind in records.ALL_KINDS:
        rows = bundle.read_rows(kind.file)
        if kind is records.LABELS:
            rows = (row for row in rows if row["id"] not in orphan_ids)
        records.restore_rows(project, kind, rows, ids)
    records.check_restored_answers(project)
    _restore_statuses(versions)
    Round.objects.bulk_create(  # before format 3, a study was one draw
        Round(study=study, number=1, created_at=study.created_at)
        for study in project.studies.filter(rounds=None).exclude(kind=Study.Kind.IMPORTED)
    )
    label_count = find_counted_labels(project, None).count()
    if label_count != (expected_count := bundle.header.get("labels", 0)):
        raise ValueError(f"it declares {expected_count} labels, but {label_count} can be restored.")


def _restore_statuses(versions: Versions) -> None:
    """Mark the tuned versions, and promote each current version that is not the newest."""
    for row, version in versions:
        if version.tuning_episodes.exists():
            invalidate_cache(version, is_append=True, is_tuned=True)
        if row.get("status") == "current" and version.evaluator.kind in DEFINABLE_KINDS:
            promote_version(version, None)


def _restore_rubric(project: Project, row: records.Record) -> int:
    content = {"axes": json.loads(row["axes"]), "guidance": row["guidance"]}
    if any("type" in axis for axis in content["axes"]):  # an older one may use a reserved key
        clean_axes(content["axes"])
    existing = project.rubrics.filter(version=row["rubric"]).first()
    if existing and [existing.axes, existing.guidance] == list(content.values()):
        return existing.pk
    return project.rubrics.create(version=project.rubrics.count() + 1, **content).pk


def _restore_version(project: Project, row: records.Record) -> EvaluatorVersion:
    name, spec = row["evaluator"], json.loads(row["spec"])
    load_spec(row["kind"], spec)  # raises SpecError, before an invalid spec is stored
    evaluator, _ = project.evaluators.get_or_create(name=name, defaults={"kind": row["kind"]})
    version, _ = evaluator.versions.get_or_create(
        name=row["version"], defaults={"spec": spec, "is_draft": row.get("status") == "draft"}
    )
    if (evaluator.kind, version.spec) != (row["kind"], spec):
        raise InputError(f"This project has another evaluator named {name}. Use a new project.")
    return version


def _decode_verdict(row: records.Record) -> Verdict:
    usage = {name: row[name] for name in Usage.__struct_fields__ if row[name] is not None}
    nested = {name: json.loads(row[name]) for name in ("steps", "details")}
    return msgspec.convert(
        row | nested | {"outcome": row["verdict"], "usage": usage or None}, Verdict
    )
