"""Plan the pending requests of a judge or a cascade, and estimate their cost."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, cast

from django.db.models import Q, QuerySet
from msgspec.structs import replace

from annotator.core.formatting import format_quantity
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Episode as EpisodeRow
from annotator.projects.redaction import load_redaction
from annotator.scoring.members import filter_rated_by_all, resolve_members
from annotator.scoring.models import EvaluatorVersion, Verdict
from annotator.scoring.paid_answers import AnswerStore
from annotator.scoring.routing import (
    AnswerKey,
    CascadeRouter,
    list_versions_with_same_judge,
    load_answers,
)
from annotator.scoring.spending import format_usd
from annotator.scoring.versions import get_versions_by_name
from evaluation import verdict as core
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.evaluators.combining.cascade import (
    AUDIT_ERROR,
    Route,
    Routing,
    build_cascade_verdict,
)
from evaluation.evaluators.judge.request import CallEstimate, estimate_call
from evaluation.evaluators.specs import CascadeSpec, JudgeSpec
from evaluation.redaction import Redaction
from evaluation.stats.codes import ERROR

BATCH_SIZE = 100
ESTIMATE_SAMPLE_SIZE = 400
FAILED_CALL = Q(code=ERROR) | Q(finding=AUDIT_ERROR)


class JudgeRequest(NamedTuple):
    episode_id: int
    repeat: int
    episode: Episode
    domain: Domain | None
    redaction: Redaction
    routing: Routing | None = None
    known_verdict: core.Verdict | None = None  # set if no call is needed
    replaced_id: int | None = None  # the id of the stored error verdict that it retries
    digest: str = ""  # set if the answer is to be kept for reuse

    def estimate_cost(self, spec: JudgeSpec) -> CallEstimate:
        return (
            CallEstimate(0, 0, 0, 0.0)
            if self.known_verdict
            else estimate_call(spec, self.episode, self.domain, redaction=self.redaction)
        )


class CostForecast(NamedTuple):
    episodes: int
    calls: int
    cost_usd: float | None  # None: the price is unknown
    waiting: int  # episodes left out, since the cascade's first stage hasn't rated them

    def __str__(self) -> str:
        cost = (
            "at an unknown price" if self.cost_usd is None else f"about {format_usd(self.cost_usd)}"
        )
        text = (
            f"{format_quantity(self.episodes)} to judge, with"
            f"{' about' * (self.episodes > ESTIMATE_SAMPLE_SIZE)}"
            f" {format_quantity(self.calls, 'call')}, {cost}."
        )
        excluded = f" Left out, until the first stage has rated them: {self.waiting:,}."
        return (text if self.episodes else "Nothing to judge.") + excluded * bool(self.waiting)


@dataclass
class RequestPlanner:
    """The pending requests of `version`. Raises InputError if its router isn't trained."""

    version: EvaluatorVersion
    retries_up_to: int = 0

    def __post_init__(self) -> None:
        versions = get_versions_by_name(self.version.evaluator.project_id)
        spec = self.version.typed_spec
        self.first_stage = resolve_members(self.version, versions)
        self.cascade = spec if isinstance(spec, CascadeSpec) else None
        judge = versions[spec.judge_name].typed_spec if spec.judge_name else spec
        self.judge = cast(JudgeSpec, judge)
        if self.cascade:  # an escalation includes the full trace, whatever the judge's own `sees`
            self.judge = replace(self.judge, sees=[*self.judge.sees, "conversation", "tool_calls"])
        self.router = (
            CascadeRouter(self.version, self.cascade, self.first_stage) if self.cascade else None
        )
        self._reusable_versions = (
            list_versions_with_same_judge(self.version) if self.cascade else []
        )

    def count_verdicts(self) -> Counter[int]:
        """Return the number of repeats per episode, excluding errors that will be retried."""
        return Counter(self._get_final_verdicts().values_list("episode", flat=True))

    def find_pending(self, ids: Iterable[int]) -> tuple[list[int], int]:
        """Return the `ids` with pending requests, and how many more wait for the first stage."""
        verdict_counts = self.count_verdicts()
        unfinished = [pk for pk in map(int, ids) if verdict_counts[pk] < self.judge.repeats]
        episodes = filter_rated_by_all(
            self.first_stage, self.version.evaluator.project.episodes.all()
        )
        ready_ids = set(episodes.values_list("pk", flat=True))
        pending_ids = [pk for pk in unfinished if pk in ready_ids]
        return pending_ids, len(unfinished) - len(pending_ids)

    def generate_requests(self, ids: list[int]) -> Iterator[JudgeRequest]:
        for batch in batched(ids, BATCH_SIZE):
            loaded = list(load_episodes(batch))
            redaction = load_redaction(self.version.evaluator.project_id)
            routings = self.router.route_episodes(loaded) if self.router else dict.fromkeys(batch)
            final_verdicts = self._get_final_verdicts().filter(episode__in=batch)
            completed = set(final_verdicts.values_list("episode", "repeat"))
            errors = self.version.verdicts.filter(self._retry_filter, episode__in=batch)
            error_ids = {(error.episode_id, error.repeat): error.pk for error in errors}
            answers = load_answers(self._reusable_versions, batch)
            paid = {} if self.cascade else self._load_paid_answers(loaded, redaction)
            for row, episode in loaded:
                for repeat in range(self.judge.repeats):
                    if row.pk in routings and (row.pk, repeat) not in completed:
                        routing, domain = routings[row.pk], row.run.domain
                        known = (
                            _get_known_verdict(routing, row.pk, repeat, answers)
                            if routing
                            else paid.get((row.pk, repeat))
                        )
                        replaces = error_ids.get((row.pk, repeat))
                        yield JudgeRequest(
                            row.pk, repeat, episode, domain, redaction, routing, known, replaces
                        )

    def forecast_cost(self, ids: Iterable[int]) -> CostForecast:
        """Estimate the calls and cost for `ids`, from a systematic sample if there are many."""
        pending_ids, waiting_count = self.find_pending(ids)
        sample = pending_ids[:: math.ceil(len(pending_ids) / ESTIMATE_SAMPLE_SIZE) or 1]
        scale = len(pending_ids) / len(sample) if sample else 0
        estimates = [
            request.estimate_cost(self.judge) for request in self.generate_requests(sample)
        ]
        costs = [estimate.cost_usd for estimate in estimates if estimate.cost_usd is not None]
        cost = scale * sum(costs) if len(costs) == len(estimates) else None
        call_count = round(scale * sum(estimate.calls for estimate in estimates))
        return CostForecast(len(pending_ids), call_count, cost, waiting_count)

    def _load_paid_answers(
        self, loaded: list[tuple[EpisodeRow, Episode]], redaction: Redaction
    ) -> dict[tuple[int, int], core.Verdict]:
        store = AnswerStore(self.version.evaluator.project_id, self.judge, redaction)
        return store.load_answers((row for row, _ in loaded), running=self.version)

    @property
    def _retry_filter(self) -> Q:
        return FAILED_CALL & Q(pk__lte=self.retries_up_to)

    def _get_final_verdicts(self) -> QuerySet[Verdict]:
        return self.version.verdicts.exclude(self._retry_filter)


def generate_trial_requests(
    store: AnswerStore, ids: Iterable[int], repeats: int
) -> Iterator[JudgeRequest]:
    """Yield the requests of a spec that need not be saved, with any answers that are paid for."""
    for batch in batched(ids, BATCH_SIZE):
        loaded = list(load_episodes(batch))
        answers = store.load_answers(row for row, _ in loaded)
        for row, episode in loaded:
            request = JudgeRequest(
                row.pk,
                0,
                episode,
                row.run.domain,
                store.redaction,
                digest=store.compute_digest(row),
            )
            for repeat in range(repeats):
                yield request._replace(repeat=repeat, known_verdict=answers.get((row.pk, repeat)))


def _get_known_verdict(
    routing: Routing, episode_id: int, repeat: int, answers: dict[AnswerKey, core.Verdict]
) -> core.Verdict | None:
    """Return the cascade's verdict if it needs no call, or if `answers` has the call's result."""
    if not routing.needs_judge or (routing.route is Route.AUDITED and repeat):
        return build_cascade_verdict(routing._replace(route=Route.SETTLED))
    answer = answers.get(AnswerKey(episode_id, repeat, routing.referral_key))
    return build_cascade_verdict(routing, answer) if answer else None
