"""Collect what a draft of rules starts from, estimate its cost, and start its job."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.domains.models import DRAFTING, RuleDraft
from annotator.domains.starter import propose_starter
from annotator.domains.tool_usage import load_tool_sample, sample_evenly
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Run
from annotator.episodes.packs import get_current_packs
from annotator.jobs.models import Job
from annotator.projects.models import User
from annotator.projects.redaction import load_redaction
from annotator.raters.holdout import find_holdout
from annotator.raters.table import RaterTable
from annotator.scoring.paid_jobs import cancel_job, create_paid_job, get_model_settings
from annotator.scoring.spending import format_usd
from evaluation.domains.drafting.policy import find_typical_episode, split_sentences
from evaluation.domains.drafting.rounds import (
    MAX_REPAIR_ROUNDS,
    DraftState,
    build_context,
    start_draft,
)
from evaluation.domains.drafting.samples import collect_samples
from evaluation.domains.loading import parse_pack
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.gates.digests import get_policy_text
from evaluation.llm.model_settings import ModelSettings
from evaluation.redaction import Redactor

POLICY_SAMPLE_SIZE = 50


class Context(NamedTuple):
    text: str  # redacted
    episode_ids: set[int]  # the episodes that it quotes


@dataclass(frozen=True)
class DraftPlan:
    run: Run
    settings: ModelSettings
    pack_text: str
    state: DraftState
    source_ids: set[int]
    continued: RuleDraft | None  # an unfinished draft, whose replies are reused
    cost_usd: float | None  # of the next round; None if the price is unknown

    @property
    def cost_with_repairs_usd(self) -> float | None:
        """An upper estimate, which assumes that each repair round costs as much as the next."""
        return self.cost_usd and self.cost_usd * (1 + MAX_REPAIR_ROUNDS - self.state.repair_round)

    def __str__(self) -> str:
        calls = format_quantity(len(self.state.pending), "call")
        text = f"A policy of {format_quantity(len(self.state.sentences), 'sentence')} takes {calls}"
        if self.continued:
            text = f"The unfinished draft continues with {calls}"
        if self.cost_usd is None:
            return f"{text} and any repairs, at an unknown price."
        total = format_usd(self.cost_with_repairs_usd)
        return f"{text}, about {format_usd(self.cost_usd)}. With repairs, up to about {total}."


def plan_draft(run: Run, settings: ModelSettings, policy: str = "", name: str = "") -> DraftPlan:
    """Return the plan for drafting rules from `policy`, by default the run's most common one.

    The rules extend the run's pack, or else a starter pack called `name`.
    """
    table = RaterTable(run.project)
    if run.pack and name:
        raise InputError(f"name is {name}, but the run {run.name} has the {run.pack.name} pack.")
    if run.pack:
        pack_text, domain = run.pack.source, run.pack.domain
    else:
        pack_text = propose_starter(table, run).build_default_text(name)
        domain = parse_pack(pack_text)
    if not domain.writing_tools:
        raise InputError(f"The run {run.name} has no writing tool, so there is no call to check.")
    policy, source_ids = _load_policy(run, policy)
    state = start_draft(split_sentences(policy), domain)
    continued = _find_unfinished_draft(run, settings, pack_text, state)
    if continued:
        state = continued.state
        source_ids |= set(continued.source_episodes.values_list("pk", flat=True))
    context = load_context(table, run, domain, state)
    costs = [
        settings.estimate_cost_usd(
            state.build_body(request, settings.model, context.text), request.output_tokens
        )
        for request in state.pending
    ]
    cost_usd = None if None in costs else sum(filter(None, costs), 0.0)
    return DraftPlan(run, settings, pack_text, state, source_ids, continued, cost_usd)


def start_drafting(plan: DraftPlan, user: User | None, budget_usd: float | None) -> Job:
    run, project = plan.run, plan.run.project
    with write_transaction():
        if project.jobs.filter_active().filter(rule_draft__run=run).exists():
            raise InputError(f"Rules for the run {run.name} are being drafted already.")
        title = f"A draft of rules for {run.name}"
        job = create_paid_job(
            project, user, plan.settings, kind=DRAFTING, title=title, budget_usd=budget_usd
        )
        content = msgspec.json.encode(plan.state).decode()
        draft = run.rule_drafts.create(job=job, pack_text=plan.pack_text, content=content)
        add_source_episodes(draft, plan.source_ids)
        if plan.continued:
            cancel_job(plan.continued.job)
            plan.continued.delete()
    return job


def add_source_episodes(draft: RuleDraft, ids: set[int]) -> None:
    """Record that `draft` may quote the episodes `ids`. Raises InputError if one was erased."""
    if draft.run.project.episodes.filter(pk__in=ids).count() < len(ids):
        raise InputError("An episode that the draft uses was erased. Start the draft again.")
    draft.source_episodes.add(*ids)


def list_related_runs(table: RaterTable, run: Run) -> list[Run]:
    """Return the runs that share the pack of `run`, or that its starter pack would cover."""
    if run.pack:
        return list(run.project.runs.filter(pack__name=run.pack.name))
    return propose_starter(table, run).runs


def load_context(table: RaterTable, run: Run, domain: Domain, state: DraftState) -> Context:
    """Return the data of the draft's requests, from episodes that are in no holdout."""
    holdout_ids = set(table.ids[find_holdout(table)].tolist())
    episodes = load_tool_sample(table, list_related_runs(table, run), holdout_ids)
    redaction = load_redaction(run.project_id)
    samples = collect_samples(episodes, domain, redaction)
    text = build_context(state.sentences, samples.rows, domain)
    return Context(Redactor(Episode("", []), redaction).redact_value(text), samples.episode_ids)


def load_known_packs(run: Run) -> dict[str, str]:
    return {name: pack.resolved for name, pack in get_current_packs(run.project).items()}


def _load_policy(run: Run, policy: str) -> tuple[str, set[int]]:
    """Return the redacted `policy`, or else the run's with the id of the episode that has it."""
    redaction = load_redaction(run.project_id)
    if policy.strip():
        return Redactor(Episode("", []), redaction).redact_value(policy), set()
    ids = sorted(run.episodes.values_list("pk", flat=True))
    episodes = {row.pk: e for row, e in load_episodes(sample_evenly(ids, POLICY_SAMPLE_SIZE))}
    if (typical := find_typical_episode(list(episodes.values()))) is None:
        raise InputError(
            f"The episodes of the run {run.name} have no policy or system prompt. Supply the"
            " policy's text, on the command line with --policy FILE."
        )
    policy = Redactor(typical, redaction).redact_value(get_policy_text(typical))
    return policy, {pk for pk, episode in episodes.items() if episode is typical}


def _find_unfinished_draft(
    run: Run, settings: ModelSettings, pack_text: str, state: DraftState
) -> RuleDraft | None:
    draft = run.rule_drafts.select_related("job").filter(pack_text=pack_text).order_by("pk").last()
    if draft is None or draft.state.is_finished or draft.state.sentences != state.sentences:
        return None
    return draft if get_model_settings(draft.job).model == settings.model else None
