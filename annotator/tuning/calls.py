"""An experiment's model calls: within its budget, and with paid answers reused."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.episodes.loading import load_episodes
from annotator.jobs.models import Job
from annotator.projects.redaction import load_redaction
from annotator.scoring.completions import CompletionRequest, send_completions
from annotator.scoring.judge_calls import (
    JudgeResults,
    record_trial_results,
    send_requests,
    update_breaker,
)
from annotator.scoring.judge_requests import generate_trial_requests
from annotator.scoring.model_calls import CircuitBreaker
from annotator.scoring.paid_answers import AnswerStore, compute_request_digest
from annotator.scoring.paid_jobs import enforce_budget, save_progress
from annotator.scoring.spending import sum_charges
from annotator.tuning.feedback import load_feedback
from annotator.tuning.planning import get_judge_spec
from evaluation.evaluators.specs import JudgeSpec
from evaluation.stats.codes import CODES, FAIL, Column, Integers
from evaluation.stats.repeats import majority
from evaluation.tuning.cases import Case, build_case
from evaluation.tuning.comparison import Labels
from evaluation.tuning.writing import REPLY_TOKENS, WritingRequest, parse_guidelines
from evaluation.verdict import Verdict

Repeats = dict[int, Verdict]  # by repeat number


class ExperimentCalls:
    """Implements `ModelCalls` for the experiment of `job`."""

    def __init__(self, job: Job) -> None:
        self.job, self.experiment = job, job.experiment
        self.baseline = get_judge_spec(self.experiment.baseline)
        self._baseline_answers: dict[int, Repeats] = {}

    def request_answers(self, spec: JudgeSpec, episode_ids: Integers) -> dict[int, Repeats]:
        """Return the repeats of `spec` by episode id. An erased episode has none."""
        job, answers = self.job, defaultdict[int, Repeats](dict)
        store = AnswerStore(job.project_id, spec, load_redaction(job.project_id))
        breaker = CircuitBreaker(spec.provider, False, "Fix the cause, then resume the job.")

        def store_results(results: JudgeResults) -> None:
            update_breaker(breaker, results)
            for request, result in results:
                breaker.has_successful_call |= bool(request.known_verdict)
                if result.value:
                    answers[request.episode_id][request.repeat] = result.value
                    job.done += 1
            with write_transaction():
                record_trial_results(job, store, results)
                save_progress(job, budget)

        with enforce_budget(job, lambda: format_quantity(job.done, "answer")) as budget:
            requests = generate_trial_requests(store, episode_ids.tolist(), spec.repeats)
            send_requests(job, spec, breaker.guard_requests(requests), store_results, budget)
        if spec == self.baseline:  # a candidate whose every call fails just loses
            breaker.check_final_state(sum_charges(job.charges.all()))
            self._baseline_answers |= answers
        return answers

    def judge_episodes(self, spec: JudgeSpec, episode_ids: Integers) -> Column:
        answers = self.request_answers(spec, episode_ids)
        return compute_majorities([answers[pk] for pk in episode_ids.tolist()])

    def load_cases(self, labels: Labels) -> list[Case]:
        ids, redaction = labels.episode_ids.tolist(), load_redaction(self.job.project_id)
        is_failure = dict(zip(ids, labels.human == FAIL, strict=True))
        feedback = load_feedback(
            self.experiment, {pk: "fail" if is_failure[pk] else "pass" for pk in ids}
        )
        return [
            build_case(
                row.pk,
                episode,
                human="fail" if is_failure[row.pk] else "pass",
                verdict=_get_majority_verdict(self._baseline_answers[row.pk]),
                feedback=feedback[row.pk],
                sees=self.baseline.sees,
                redaction=redaction,
            )
            for row, episode in load_episodes(ids)
        ]

    def write_guidelines(self, requests: Sequence[WritingRequest]) -> list[dict[str, list[int]]]:
        job, project = self.job, self.job.project
        digests = [compute_request_digest(self.baseline.provider, entry.body) for entry in requests]
        paid = project.paid_answers.filter(episode=None, request_digest__in=digests)
        replies = {answer.request_digest: bytes(answer.content).decode() for answer in paid}

        def store_reply(request: WritingRequest, digest: str, text: str) -> None:
            parse_guidelines(text, request.cases)  # raises InvalidReplyError
            replies[digest], ids = text, [case.episode_id for case in request.cases]
            job.done += 1
            if project.episodes.filter(pk__in=ids).count() == len(ids):  # none was erased meanwhile
                content = text.encode(errors="replace")
                project.paid_answers.create(
                    request_digest=digest, has_other_episodes=True, content=content
                )

        pairs = list(zip(requests, digests, strict=True))
        pending = [
            CompletionRequest(request.body, REPLY_TOKENS, partial(store_reply, request, digest))
            for request, digest in pairs
            if digest not in replies
        ]
        job.done += len(requests) - len(pending)
        send_completions(
            job,
            pending,
            charge_name=self.baseline.name,
            unit="answer",
            has_successful_call=bool(replies),
        )
        return [
            parse_guidelines(replies[digest], request.cases) if digest in replies else {}
            for request, digest in pairs
        ]


def compute_majorities(answers: Sequence[Repeats]) -> Column:
    counts = np.zeros((len(answers), len(CODES) + 1), np.int64)
    for index, repeats in enumerate(answers):
        for verdict in repeats.values():
            counts[index, CODES[verdict.outcome]] += 1
    return majority(counts)


def _get_majority_verdict(repeats: Repeats) -> Verdict:
    """Return the first repeat that agrees with the majority, or the first of all in a tie."""
    [code], verdicts = compute_majorities([repeats]), [repeats[key] for key in sorted(repeats)]
    return next((entry for entry in verdicts if CODES[entry.outcome] == code), verdicts[0])
