"""Call a judge on one episode."""

from threading import Event

from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.evaluators.judge import state
from evaluation.evaluators.judge.answer import parse_answer
from evaluation.evaluators.judge.guidance import compute_guidance_digest
from evaluation.evaluators.judge.request import build_requests, get_precheck_verdict
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.billing import Bill, BillCallback, sum_bills
from evaluation.llm.chat import Json, Reply
from evaluation.llm.client import Client, get_client
from evaluation.redaction.config import DEFAULT_REDACTION, Redaction
from evaluation.verdict import Verdict
lazy from evaluation.evaluators.judge import per_write


def judge_episode(
    spec: JudgeSpec,
    episode: Episode,
    domain: Domain | None = None,
    *,
    referral: str = "",
    redaction: Redaction = DEFAULT_REDACTION,
    client: Client | None = None,
    stop: Event | None = None,
    on_bill: BillCallback | None = None,
) -> Verdict:
    """Return one repeat's verdict. Call it `spec.repeats` times, through `run_concurrently`.

    Raises ProviderError when the job should stop, and StoppedError if `stop` was set before the
    call. Any other failure is a verdict, whose `usage` is None if nothing can have been billed.
    `details` holds `reply` (raw) and `attempts`; where they apply, `unmetered_attempts`,
    `dropped_parameters` and `guidance_digest`; from a state-aware judge, `state` (its answers) and
    `blind_spots`; and from a per-write judge, `writes` (the answers about each).
    """
    try:
        bodies = build_requests(spec, episode, domain, referral, redaction=redaction)
        if verdict := get_precheck_verdict(spec, episode, domain, *bodies):
            return verdict
    except Exception as error:  # a malformed episode fails one verdict, not the job
        return Verdict.error(f"The request couldn't be built: {error!r}", "crashed")
    client = client or get_client(spec.provider)
    if spec.is_per_write and domain:
        replies = _send_in_order(client, spec, bodies, stop, on_bill)
        answers = [_parse_reply(reply, episode) for reply in replies]
        verdict = per_write.combine_answers(episode, domain, answers)
        return _attach_reply(verdict, spec, _merge_replies(replies))
    reply = client.complete(bodies[0], prices=spec.prices, stop=stop, on_bill=on_bill)
    verdict, answer = _parse_reply(reply, episode)
    if answer and "state" in spec.sees and domain is not None:
        verdict = state.cross_check_answer(verdict, answer, episode, domain)
    return _attach_reply(verdict, spec, reply)


def _parse_reply(reply: Reply, episode: Episode) -> tuple[Verdict, Json]:
    if reply.fault:
        return Verdict.error(reply.problem, reply.fault), {}
    return parse_answer(reply.text, len(episode.steps))


def _send_in_order(
    client: Client,
    spec: JudgeSpec,
    bodies: list[Json],
    stop: Event | None,
    on_bill: BillCallback | None,
) -> list[Reply]:
    """Return the reply to each of `bodies`, and call `on_bill` once with their total.

    `stop` is ignored once a call has been billed, since its reply would be lost.
    """
    bills: list[Bill] = []
    try:
        return [
            client.complete(
                body, prices=spec.prices, stop=None if bills else stop, on_bill=bills.append
            )
            for body in bodies
        ]
    finally:
        if bills and on_bill:
            on_bill(sum_bills(bills))


def _merge_replies(replies: list[Reply]) -> Reply:
    bills = [Bill(reply.usage, reply.unmetered) for reply in replies if reply.usage]
    usage, unmetered_count = sum_bills(bills) if bills else (None, 0)
    return Reply(
        text="\n\n".join(reply.text for reply in replies),
        usage=usage,
        attempts=sum(reply.attempts for reply in replies),
        unmetered=unmetered_count,
        dropped=sorted({*reply.dropped for reply in replies}),
    )


def _attach_reply(verdict: Verdict, spec: JudgeSpec, reply: Reply) -> Verdict:
    optional_details = {
        "unmetered_attempts": reply.unmetered,
        "dropped_parameters": reply.dropped,
        "guidance_digest": compute_guidance_digest(spec.guidelines, spec.examples),
    }
    verdict.details |= {"reply": reply.text, "attempts": reply.attempts}
    verdict.details |= {key: value for key, value in optional_details.items() if value}
    verdict.usage = reply.usage
    return verdict
