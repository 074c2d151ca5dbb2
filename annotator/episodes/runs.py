"""Assign imported episodes to a run, and rename runs."""

from collections.abc import Sequence
from itertools import count

from annotator.core.database import replace_nul, write_transaction
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Pack, Run
from annotator.episodes.packs import find_matching_pack
from annotator.episodes.signals import run_renamed
from annotator.episodes.summary import hash_conversation
from annotator.episodes.superseding import is_continuation
from annotator.projects import audit
from annotator.projects.models import Project, User
from evaluation import episode as core
from evaluation.errors import InputError

MAX_NAME_LENGTH = 190


def clean_run_name(name: str) -> str:
    """Return `name` with its whitespace normalised. Raises InputError if empty or too long."""
    name = " ".join(replace_nul(name).split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A run's name needs between 1 and {MAX_NAME_LENGTH} characters.")
    return name


def get_or_build_run(
    project: Project, name: str, sample: Sequence[core.Episode], pack: Pack | None
) -> Run:
    """Return the run called `name`, or a new unsaved one if there is none."""
    name = clean_run_name(name)
    if not (run := project.runs.select_related("pack").filter(name=name).first()):
        return _build_run(project, name, sample, pack)
    _check_same_domain(run, sample, pack)
    return run


def choose_default_run(
    project: Project, name: str, sample: Sequence[core.Episode], pack: Pack | None
) -> Run:
    """Return the run for a file that names none and has no stored episode.

    If `name` is taken, it gets a numeric suffix, unless `sample` continues that run's
    conversations.
    """
    name = clean_run_name(name[: MAX_NAME_LENGTH - 10].strip() or "run")
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    unused_name = next(
        candidate for candidate in names if not project.runs.filter(name=candidate).exists()
    )
    if unused_name != name and _continues_run(project, name, sample):
        return get_or_build_run(project, name, sample, pack)
    return _build_run(project, unused_name, sample, pack)


def find_predecessor_run(
    project: Project, sample: Sequence[core.Episode], pack: Pack | None
) -> str | None:
    """Return the name of the run of an episode that `sample` supersedes, if its pack fits."""
    keys = [key for episode in sample for key in episode.supersedes[-5:]]
    if not (row := project.episodes.filter(key__in=keys).select_related("run__pack").first()):
        return None
    if row.run.pack is None:
        return None if pack or find_matching_pack(project, sample) else row.run.name
    try:
        _check_same_domain(row.run, sample, pack)
    except InputError:
        return None
    return row.run.name


def _build_run(
    project: Project, name: str, sample: Sequence[core.Episode], pack: Pack | None
) -> Run:
    return Run(
        project=project,
        name=name,
        pack=pack or find_matching_pack(project, sample),
        source_domain=replace_nul(sample[0].domain or ""),
        model=replace_nul(sample[0].model or ""),
    )


def rename_run(run: Run, name: str, *, by: User | None = None) -> None:
    """Rename `run`. Saved filters that name it are rewritten in the same transaction."""
    name = clean_run_name(name)
    with write_transaction():
        run.project.lock_row()
        if run.project.runs.filter(name=name).exclude(pk=run.pk).exists():
            raise InputError(f"There is already a run named {name}.")
        run.refresh_from_db(fields=["name"])
        old_name, run.name = run.name, name
        run.save(update_fields=["name"])
        run_renamed.send(Run, run=run, old_name=old_name)
        run.project.invalidate_episodes()
        audit.record_event(run.project, by, f"renamed the run {old_name} to {name}")


def _continues_run(project: Project, run_name: str, sample: Sequence[core.Episode]) -> bool:
    """Return whether an episode of `sample` continues one in the run `run_name`.

    Ids can't show this: if every conversation of a log has grown, none of its ids is stored.
    """
    digests = {hash_conversation(episode) for episode in sample if episode.conversation}
    rows = project.episodes.filter(run__name=run_name, conversation__in=digests)
    stored_episodes = load_episodes(rows.values_list("pk", flat=True)[: len(sample)])
    return any(is_continuation(new, old) for _, old in stored_episodes for new in sample)


def _check_same_domain(
    run: Run, sample: Sequence[core.Episode], requested_pack: Pack | None
) -> None:
    bound = run.pack.name if run.pack else None
    if requested_pack:
        other = requested_pack if requested_pack.name != bound else None
    else:
        matching_pack = find_matching_pack(run.project, sample)
        # The run may be bound to a pack that extends the one that the file would get alone.
        shares_tools = (
            run.domain
            and matching_pack
            and any(map(run.domain.is_writing_tool, matching_pack.domain.writing_tools))
        )
        other = matching_pack if bound and not shares_tools else None
    if other:
        raise InputError(
            f"The run {run.name} is bound to {f'the {bound} pack' if bound else 'no pack'}, and"
            f" these episodes need {other.name}. Import them as another run, or change the run's"
            " pack on the Domains page."
        )
