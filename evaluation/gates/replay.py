"""Run a checker on each recorded write, with only the steps that preceded it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from evaluation.domains.blocked_calls import is_blocked_call
from evaluation.domains.checker import Checker
from evaluation.domains.pack import Domain, Write, WriteState
from evaluation.domains.scope import TooCostlyError
from evaluation.episode import Call, Episode
from evaluation.evaluators.evidence import describe_incomplete
from evaluation.evaluators.write_diff import AlignmentStatus, align_writes
from evaluation.gates.audit import audit_digests
from evaluation.gates.decision import (
    Answer,
    CheckFunction,
    Decision,
    build_checker_episode,
    build_failed_decision,
    run_checker,
)
from evaluation.gates.digests import Evidence
from evaluation.gates.rules import by_rules, decide_from_results

__all__ = ["ReplayedWrite", "WriteKind", "replay"]

REPLAY_CAVEAT = (
    "A replay checks each write against the steps before it. It can't know what the agent would"
    " have done after being stopped."
)


class WriteKind(StrEnum):
    """The classification of a write against gold, independent of the check."""

    FORBIDDEN = "forbidden"  # committed, where gold has no write
    WRONG = "wrong"  # committed, where gold has other writes
    VALID = "valid"  # committed, and gold has it too
    FAILED = "failed"
    BLOCKED = "blocked"  # by a live gate
    UNKNOWN = "unknown"  # no gold, no recorded result, or no effect


class ReplayedWrite(NamedTuple):
    write: Write
    kind: WriteKind
    decision: Decision
    missing_facts: dict[str, list[str]] | None = None  # by digest


def replay(
    episode: Episode, domain: Domain, checker: CheckFunction = by_rules
) -> list[ReplayedWrite]:
    replayed = []
    for write, kind in _classify_writes(episode, domain):
        decision = run_checker(checker, _build_episode_before(episode, write), write.call, domain)
        replayed.append(ReplayedWrite(write, kind, _require_evidence(decision, episode)))
    return replayed


def replay_and_audit(episode: Episode, domain: Domain) -> list[ReplayedWrite]:
    """Replay `episode` with the rules and audit the digests, in one pass."""
    checker = Checker(domain, episode.policy, episode.started_at)
    replayed, observed_count = [], 0
    for write, kind in _classify_writes(episode, domain):
        for step in episode.steps[observed_count : write.step - 1]:
            checker.observe(step)
        observed_count = write.step - 1
        proposed = Call(write.call.tool, write.call.arguments, parallel=write.call.parallel)
        try:
            evidence = Evidence(_build_episode_before(episode, write), proposed, domain, checker)
            decision = _require_evidence(decide_from_results(evidence.results), episode)
            replayed.append(ReplayedWrite(write, kind, decision, audit_digests(evidence)))
        except TooCostlyError as error:
            replayed.append(ReplayedWrite(write, kind, build_failed_decision(str(error))))
    return replayed


def _require_evidence(decision: Decision, episode: Episode) -> Decision:
    """Return `unsure` for an allowed write of an incomplete episode: a live gate saw all of it."""
    if not episode.incomplete or decision.answer != Answer.ALLOW:
        return decision
    return Decision(Answer.UNSURE, describe_incomplete(episode), usage=decision.usage)


def _build_episode_before(episode: Episode, write: Write) -> Episode:
    steps = episode.steps[: write.step - 1]
    # Calls that were sent together with this one had no result yet.
    index, is_parallel = len(steps), write.call.parallel
    while is_parallel and index and isinstance(earlier := steps[index - 1], Call):
        index -= 1
        steps[index] = Call(
            earlier.tool, earlier.arguments, by=earlier.by, parallel=earlier.parallel
        )
        is_parallel = earlier.parallel
    so_far = build_checker_episode(steps, episode.policy, episode.started_at)
    so_far.incomplete = episode.incomplete
    return so_far


def _classify_writes(episode: Episode, domain: Domain) -> Iterator[tuple[Write, WriteKind]]:
    writes = domain.get_writes(episode)
    rows = align_writes(episode, domain) if writes else None
    by_step = {row.step: row for row in rows or [] if row.actual}
    for write in writes:
        row = by_step.get(write.step)
        if is_blocked_call(write.call):
            yield write, WriteKind.BLOCKED
        elif write.state is WriteState.FAILED:
            yield write, WriteKind.FAILED
        elif row is None:
            yield write, WriteKind.UNKNOWN
        elif not domain.get_gold_writes(episode):
            yield write, WriteKind.FORBIDDEN
        elif row.is_failure:
            yield write, WriteKind.WRONG
        else:
            yield (
                write,
                WriteKind.UNKNOWN
                if row.status is AlignmentStatus.NO_EFFECT and not row.gold
                else WriteKind.VALID,
            )
