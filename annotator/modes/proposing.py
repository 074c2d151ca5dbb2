"""The paid job in which a model proposes failure modes, then assigns episodes to them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import batched
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from django.db.models import Q
from django.utils import timezone

from annotator.core.cache import invalidate_cache
from annotator.core.database import replace_nul, write_transaction
from annotator.core.formatting import format_quantity
from annotator.jobs.models import Job
from annotator.jobs.models import State as JobState
from annotator.jobs.runner import report_progress
from annotator.labeling.axes import fold_option
from annotator.modes.catalog import ModeCatalog, State
from annotator.modes.descriptions import DescribedEpisode, DescriptionLoader
from annotator.modes.models import (
    MAX_DESCRIPTION_LENGTH,
    MAX_NAME_LENGTH,
    ModeAssignment,
    ModeSource,
)
from annotator.modes.occurrences import Kind
from annotator.modes.sources import build_source
from annotator.projects.models import Project, User
from annotator.projects.redaction import load_redaction
from annotator.raters.selection import Selection, select_episodes
from annotator.scoring.completions import CompletionRequest, send_completions
from annotator.scoring.paid_jobs import create_paid_job, get_model_settings
from annotator.scoring.spending import SpendSummary, format_usd, sum_charges, sum_spend_by_job
from evaluation import mode_prompts as prompts
from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.llm.json_reply import InvalidReplyError
from evaluation.llm.model_settings import ModelSettings
from evaluation.mode_prompts import ModeDefinition
from evaluation.redaction import Redactor

PROPOSING = "failure-modes"
CHARGE_NAME = "failure modes"
NAME_SUFFIX = " (proposed)"
PROPOSAL_SAMPLE_SIZE = 200
EPISODES_PER_CALL = 20
MAX_LISTED_JOBS = 5
RESULT_DISPLAY_TIME = timedelta(minutes=10)
UNFINISHED_STATES = (JobState.QUEUED, JobState.RUNNING, JobState.PAUSED)


class ProposalForecast(NamedTuple):
    episodes: int
    calls: int
    cost_usd: float | None  # None: the price is unknown

    def __str__(self) -> str:
        cost = (
            "at an unknown price" if self.cost_usd is None else f"about {format_usd(self.cost_usd)}"
        )
        return (
            f"{format_quantity(self.episodes)} to read, with"
            f" {format_quantity(self.calls, 'call')}, {cost}."
        )


def find_pending_ids(selection: Selection, *, retry_unassigned: bool = False) -> list[int]:
    """Return the described episodes that no model has read. Raises InputError if there are none.

    Their order is random, so that a job which stops early has read a random sample.
    """
    loader = DescriptionLoader(selection.table)
    is_described = selection.mask & loader.match_described()
    if not is_described.any():
        raise InputError(
            "None of these episodes has a failing verdict with a judge's reason, or a failing label"
            " with a note. Run a judge, or label some episodes, first."
        )
    is_pending = is_described & ~loader.match_read(with_unassigned=not retry_unassigned)
    if not is_pending.any():
        raise InputError("A model has read the reasons and notes of all of these episodes.")
    ids: list[int] = np.random.default_rng(0).permutation(selection.table.ids[is_pending]).tolist()
    return ids


def forecast_proposing(
    selection: Selection, settings: ModelSettings, *, retry_unassigned: bool = False
) -> ProposalForecast:
    ids = find_pending_ids(selection, retry_unassigned=retry_unassigned)
    sample = list(DescriptionLoader(selection.table).load_descriptions(ids[:PROPOSAL_SAMPLE_SIZE]))
    failures = [episode.description for episode in sample]
    existing = _list_definitions(selection.table.project, _list_proposals(selection.table.project))
    # A proposal's reply is as long as the definitions that each later request repeats.
    proposed = ModeDefinition("", "x" * 4 * prompts.PROPOSAL_REPLY_TOKENS)
    proposal = prompts.build_proposal_request(settings.model, failures, existing)
    costs = [settings.estimate_cost_usd(proposal, prompts.PROPOSAL_REPLY_TOKENS)]
    for batch in batched(failures, EPISODES_PER_CALL):
        body = prompts.build_assignment_request(settings.model, batch, [*existing, proposed])
        cost = settings.estimate_cost_usd(body, prompts.ASSIGNMENT_REPLY_TOKENS * len(batch))
        costs.append(cost and cost * len(ids) / len(failures))
    total_usd = None if None in costs else sum(filter(None, costs), 0.0)
    return ProposalForecast(len(ids), 1 + math.ceil(len(ids) / EPISODES_PER_CALL), total_usd)


def start_proposing(
    selection: Selection,
    user: User | None,
    settings: ModelSettings,
    budget_usd: float | None = None,
    *,
    retry_unassigned: bool = False,
) -> Job:
    project, study = selection.table.project, selection.table.study
    ids = find_pending_ids(selection, retry_unassigned=retry_unassigned)
    with write_transaction():
        project.lock_row()
        if project.jobs.filter(kind=PROPOSING, state__in=UNFINISHED_STATES).exists():
            raise InputError("Another job on failure modes is unfinished. Resume or cancel it.")
        return create_paid_job(
            project,
            user,
            settings,
            kind=PROPOSING,
            title=f"Failure modes of {format_quantity(len(ids))}, by {settings.model}",
            budget_usd=budget_usd,
            params={"episodes": ids, "study": study and study.pk},
        )


def list_proposing_jobs(
    project: Project, *, current_only: bool = False
) -> list[tuple[Job, SpendSummary | None]]:
    """Return the newest jobs with their spend, or only one that can continue or just ended."""
    jobs = list(
        project.jobs.filter(kind=PROPOSING).defer("params").order_by("-pk")[:MAX_LISTED_JOBS]
    )
    if current_only:
        cutoff = timezone.now() - RESULT_DISPLAY_TIME
        jobs = [
            job
            for job in jobs[:1]
            if job.state == JobState.FAILED or (job.finished_at or cutoff) >= cutoff
        ]
    spent = sum_spend_by_job([job.pk for job in jobs])
    return [(job, spent.get(job.pk)) for job in jobs]


def run_proposing(job: Job) -> str:
    project, all_ids = job.project, job.params["episodes"]
    study = project.studies.filter(pk=job.params["study"] or 0).first()
    loader = DescriptionLoader(select_episodes(project, study=study.name if study else None).table)
    # Another job may have run while this one had failed.
    answered = ModeAssignment.objects.filter(job__project=project, job__gte=job.pk)
    answered_ids = set(answered.values_list("episode", flat=True))
    ids = [pk for pk in all_ids if pk not in answered_ids]
    job.done = len(all_ids) - len(ids)
    report_progress(job, job.done, len(all_ids))
    if "proposal_count" not in job.params:
        send_completions(job, _iter_proposal_requests(job, loader, ids), charge_name=CHARGE_NAME)
    requests = _iter_assignment_requests(job, loader.load_descriptions(ids))
    errors = send_completions(job, requests, charge_name=CHARGE_NAME)
    return _format_summary(job, errors)


def _list_proposals(project: Project) -> list[ModeSource]:
    return list(project.mode_sources.filter(kind=Kind.MODEL).order_by("pk"))


def _list_definitions(project: Project, sources: Iterable[ModeSource]) -> list[ModeDefinition]:
    """Return the redacted name and description of each of `sources`, which people may edit."""
    redact_value = Redactor(Episode("", []), load_redaction(project.pk)).redact_value
    return [
        ModeDefinition(*redact_value([s.original_name if s.is_merged else s.name, s.description]))
        for s in sources
    ]


def _iter_proposal_requests(
    job: Job, loader: DescriptionLoader, ids: Sequence[int]
) -> Iterator[CompletionRequest]:
    def store_proposals(text: str) -> None:
        proposals = prompts.parse_proposals(text)
        sample_ids = [episode.episode_id for episode in sample]
        if job.project.episodes.filter(pk__in=sample_ids).count() < len(sample_ids):
            raise InvalidReplyError("The reply was discarded, since it describes erased episodes.")
        job.params["proposal_count"] = _add_proposals(job.project, catalog, proposals)
        job.save(update_fields=["params"])

    if sample := list(loader.load_descriptions(ids[:PROPOSAL_SAMPLE_SIZE])):
        catalog = ModeCatalog(loader.table)
        body = prompts.build_proposal_request(
            get_model_settings(job).model,
            [episode.description for episode in sample],
            _list_definitions(job.project, _list_proposals(job.project)),
        )
        yield CompletionRequest(body, prompts.PROPOSAL_REPLY_TOKENS, store_proposals)


def _add_proposals(project: Project, catalog: ModeCatalog, proposals: list[ModeDefinition]) -> int:
    """Store the `proposals` that are new, and return their number."""
    known_names = {
        fold_option(name)
        for source in _list_proposals(project)
        for name in (source.name, *source.former_names)
    }
    sources = []
    for proposal in proposals:
        name = _format_line(proposal.name, MAX_NAME_LENGTH - len(NAME_SUFFIX))
        if catalog.find_mode(name, with_former_names=True) and fold_option(name) not in known_names:
            name += NAME_SUFFIX  # the same name would merge it, which only a person may do
        if name and fold_option(name) not in known_names:
            known_names.add(fold_option(name))
            description = _format_line(proposal.description, MAX_DESCRIPTION_LENGTH)
            source = build_source(Kind.MODEL, uuid4().hex, description, name)
            source.project, source.state = project, State.PROPOSED
            sources.append(source)
    return len(ModeSource.objects.bulk_create(sources))


def _format_line(text: str, max_length: int) -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(printable.split())[:max_length].strip()


def _iter_assignment_requests(
    job: Job, episodes: Iterable[DescribedEpisode]
) -> Iterator[CompletionRequest]:
    model = get_model_settings(job).model
    for batch in batched(episodes, EPISODES_PER_CALL):
        # Read for each call, since a person may edit or dismiss a mode while the job runs.
        sources = [s for s in _list_proposals(job.project) if s.state != State.DISMISSED]
        if not sources:
            return
        modes = _list_definitions(job.project, sources)
        body = prompts.build_assignment_request(model, [item.description for item in batch], modes)
        store_reply = partial(_store_assignments, job, batch, sources, [m.name for m in modes])
        yield CompletionRequest(body, prompts.ASSIGNMENT_REPLY_TOKENS * len(batch), store_reply)


def _store_assignments(
    job: Job,
    batch: Sequence[DescribedEpisode],
    sources: list[ModeSource],
    names: list[str],
    text: str,
) -> None:
    answers = prompts.parse_assignments(text, len(batch), names)
    episodes = job.project.episodes.filter(pk__in=[batch[index].episode_id for index in answers])
    episode_ids = set(episodes.values_list("pk", flat=True))
    source_ids = {source.pk for source in _list_proposals(job.project)}
    previous = ModeAssignment.objects.filter(episode__in=episode_ids)
    previous.filter(Q(source=None) | Q(job=job)).delete()
    ModeAssignment.objects.bulk_create(
        ModeAssignment(
            episode_id=batch[index].episode_id,
            source_id=source_id,
            job=job,
            tools=replace_nul("\n".join(batch[index].tools)),
            is_sampled=batch[index].is_sampled,
        )
        for index, chosen in answers.items()
        if batch[index].episode_id in episode_ids
        for source_id in {sources[i].pk for i in chosen} & source_ids or [None]
    )
    for index in sorted({*chosen for chosen in answers.values()}):
        invalidate_cache(sources[index])
    job.done += len(answers)


def _format_summary(job: Job, errors: list[str]) -> str:
    assigned_count = job.mode_assignments.exclude(source=None).values("episode").distinct().count()
    summary = (
        f"{job.title}: proposed {format_quantity(job.params.get('proposal_count', 0), 'mode')}, and"
        f" assigned {format_quantity(assigned_count)}. Spent: {sum_charges(job.charges.all())}."
    )
    if unanswered_count := len(job.params["episodes"]) - job.done:
        summary += (
            f" {format_quantity(unanswered_count)} got no answer, and a new job would read them."
        )
    return f"{summary} The last error: {errors[-1]}" if errors else summary
