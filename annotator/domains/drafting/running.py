"""Run a drafting job: request rules, check them in a subprocess, and request repairs."""

from functools import partial

import msgspec

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.domains.coverage import load_random_sample
from annotator.domains.drafting.planning import (
    Context,
    add_source_episodes,
    list_related_runs,
    load_context,
    load_known_packs,
)
from annotator.domains.models import RuleDraft
from annotator.jobs.models import Job, State
from annotator.jobs.runner import JobStoppedError, report_progress
from annotator.projects.redaction import load_redaction
from annotator.raters.holdout import find_holdout
from annotator.raters.table import RaterTable
from annotator.scoring.completions import CompletionRequest, send_completions
from annotator.scoring.paid_jobs import get_model_settings
from annotator.scoring.spending import sum_charges
from evaluation.domains.drafting.checking import (
    REPLAY_SECONDS,
    CheckInput,
    CheckResult,
    check_rules,
)
from evaluation.domains.drafting.rounds import Request
from evaluation.domains.drafting.rules import DraftedRule
from evaluation.domains.loading import parse_pack
from evaluation.errors import InputError
from evaluation.isolation import run_isolated
from evaluation.llm.errors import ProviderError
from evaluation.llm.json_reply import InvalidReplyError

CHARGE_NAME = "rule drafts"
CHECK_TIMEOUT_SECONDS = 3 * REPLAY_SECONDS
DELETED_MESSAGE = "The draft was deleted, since an episode that it used was erased."


def run_drafting(job: Job) -> str:
    draft = RuleDraft.objects.filter(job=job).select_related("run__project", "run__pack").first()
    if draft is None:
        raise InputError(DELETED_MESSAGE)
    run, state, table = draft.run, draft.state, RaterTable(job.project)
    holdout_ids = set(table.ids[find_holdout(table)].tolist())
    episodes = load_random_sample(job.project, list_related_runs(table, run), holdout_ids)
    inputs = CheckInput(
        draft.pack_text,
        load_known_packs(run),
        state.sentences,
        episodes,
        load_redaction(job.project_id),
    )
    is_run_pack = run.pack and run.pack.source == draft.pack_text
    domain = run.domain if is_run_pack else None
    domain = domain or parse_pack(draft.pack_text, inputs.decode_known_packs())
    errors: list[str] = []
    while not state.is_finished:
        context = load_context(table, run, domain, state)
        try:
            errors = _send_round(job, draft, context)
        except ProviderError, JobStoppedError:
            # Rules that were paid for become usable, even if the job is never resumed.
            if Job.objects.filter(pk=job.pk, lease=job.lease).exclude(state=State.QUEUED).exists():
                result = _check_isolated(inputs, state.rules)
                state.rules = result.rules
                _save_draft(job, draft, result.quoted_episode_ids)
            raise
        result = _check_isolated(inputs, state.rules)
        state.finish_round(result.rules)
        _save_draft(job, draft, result.quoted_episode_ids)
    return _format_summary(job, draft, errors)


def _send_round(job: Job, draft: RuleDraft, context: Context) -> list[str]:
    """Send the pending requests of `draft`, and return the errors of those with no usable reply."""
    state, model, errors = draft.state, get_model_settings(job).model, []

    def store_reply(request: Request, text: str) -> None:
        try:
            state.store_reply(request, text)
        except InvalidReplyError as error:
            if not state.rules:  # the job fails if no call is usable
                raise
            errors.append(str(error))
        job.done += 1
        _store_state(job, draft)

    _save_draft(job, draft, context.episode_ids)
    report_progress(job, job.done, job.done + len(state.pending))
    requests = [
        CompletionRequest(
            state.build_body(request, model, context.text),
            request.output_tokens,
            partial(store_reply, request),
        )
        for request in state.pending
    ]
    return send_completions(job, requests, charge_name=CHARGE_NAME, unit="call") + errors


def _store_state(job: Job, draft: RuleDraft) -> bool:
    """Store the state of `draft`, and return whether it exists and `job` still has its lease."""
    rows = RuleDraft.objects.filter(pk=draft.pk, job__lease=job.lease)
    return bool(rows.update(content=msgspec.json.encode(draft.state).decode()))


def _save_draft(job: Job, draft: RuleDraft, source_ids: set[int]) -> None:
    with write_transaction():
        if not RuleDraft.objects.filter(pk=draft.pk).exists():
            raise InputError(DELETED_MESSAGE)
        if not _store_state(job, draft):
            raise JobStoppedError
        add_source_episodes(draft, source_ids)


def _check_isolated(inputs: CheckInput, rules: list[DraftedRule]) -> CheckResult:
    """Check the unchecked `rules`. After a crash or a timeout, check them one at a time."""
    checked = [rule for rule in rules if rule.is_checked]
    unchecked = [rule for rule in rules if not rule.is_checked]
    if not unchecked:
        return CheckResult(rules, set())
    try:
        return run_isolated(check_rules, inputs, rules, timeout=CHECK_TIMEOUT_SECONDS)
    except InputError as error:
        if len(unchecked) == 1:
            failed = DraftedRule(unchecked[0].id, unchecked[0].fields, True, [str(error)])
            return CheckResult([*checked, failed], set())
    quoted_ids: set[int] = set()
    for rule in unchecked:
        checked, new_ids = _check_isolated(inputs, [*checked, rule])
        quoted_ids |= new_ids
    return CheckResult(checked, quoted_ids)


def _format_summary(job: Job, draft: RuleDraft, errors: list[str]) -> str:
    state = draft.state
    valid_count = sum(rule.is_valid for rule in state.rules)
    rules = format_quantity(len(state.rules), "rule")
    summary = f"{job.title}: {valid_count:,} of {rules} passed the checks."
    if state.pending:
        ranges = ", ".join(f"{request.first} to {request.last}" for request in state.pending)
        summary += f" No reply was usable for sentences {ranges}. {' '.join(errors[:1])}".rstrip()
    return f"{summary} Spent: {sum_charges(job.charges.all())}."
