"""Build candidate judges from the tuning disagreements, and choose one on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from random import Random
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from evaluation.errors import InputError
from evaluation.evaluators.judge.guidance import MAX_EXAMPLES, MAX_GUIDELINES
from evaluation.evaluators.specs import JudgeSpec
from evaluation.redaction import Redaction
from evaluation.stats.codes import FAIL, PASS, Column, Integers, Mask
from evaluation.tuning.cases import Case
from evaluation.tuning.comparison import Labels, get_answered_mask
from evaluation.tuning.writing import MAX_CASES, STRATEGIES, WritingRequest, build_writing_request

EXAMPLE_COUNTS = (0, 2, 4)  # for each of STRATEGIES


class ModelCalls(Protocol):
    """The calls of an alignment. Its implementation owns the budget and the reuse of answers."""

    def judge_episodes(self, spec: JudgeSpec, episode_ids: Integers) -> Column:
        """Return the majority verdict of `spec` on each episode."""

    def load_cases(self, labels: Labels) -> list[Case]:
        """Return the case of each of `labels`, in order. The baseline has judged them."""

    def write_guidelines(self, requests: Sequence[WritingRequest]) -> list[dict[str, list[int]]]:
        """Return `parse_guidelines` of each reply, or {} for a failed call."""


@dataclass(frozen=True)
class Candidate:
    spec: JudgeSpec
    sources: dict[str, list[int]]  # episode ids, by a new guideline or a new example's excerpt


@dataclass(frozen=True)
class Choice:
    """The result of validation. With no disagreement there is no candidate, and no score."""

    winner: Candidate | None  # None: every candidate is worse than the baseline
    scores: list[float]  # weighted agreement: the baseline's, then each candidate's


def choose_candidate(
    baseline: JudgeSpec,
    tuning: Labels,
    validation: Labels,
    calls: ModelCalls,
    redaction: Redaction,
) -> Choice:
    """Return the candidate with the highest agreement on `validation`; of equals, the first."""
    if not (candidates := build_candidates(baseline, tuning, calls, redaction)):
        return Choice(None, [])
    before = calls.judge_episodes(baseline, validation.episode_ids)
    is_answered = _require_answers(before, "validation")
    labels = validation.select_rows(is_answered)

    def compute_score(verdicts: Column) -> float:
        return round(float(np.average(verdicts == labels.human, weights=labels.weights)), 9)

    baseline_score = compute_score(before[is_answered])
    scores = [
        compute_score(calls.judge_episodes(candidate.spec, labels.episode_ids))
        for candidate in candidates
    ]
    winner = candidates[scores.index(max(scores))] if max(scores) >= baseline_score else None
    return Choice(winner, [baseline_score, *scores])


def build_candidates(
    baseline: JudgeSpec, tuning: Labels, calls: ModelCalls, redaction: Redaction
) -> list[Candidate]:
    """Return a distinct candidate for each strategy, or none if `baseline` is never wrong."""
    verdicts = calls.judge_episodes(baseline, tuning.episode_ids)
    disagreements = tuning.select_rows(
        _require_answers(verdicts, "tuning") & (verdicts != tuning.human)
    )
    if not len(disagreements.human):
        return []
    requests = [
        build_writing_request(
            baseline, calls.load_cases(_sample_cases(disagreements, seed)), strategy, redaction
        )
        for seed, strategy in enumerate(STRATEGIES)
    ]
    candidates: list[Candidate] = []
    replies = calls.write_guidelines(requests)
    for request, guidelines, example_count in zip(requests, replies, EXAMPLE_COUNTS, strict=True):
        candidate = _build_candidate(baseline, guidelines, request.cases, example_count)
        if candidate.spec not in [baseline, *(other.spec for other in candidates)]:
            candidates.append(candidate)
    if not candidates:
        raise InputError(
            "The model wrote no guideline that the judge lacks, and no disagreement gives a new"
            " example. Label more tasks, or edit the judge by hand."
        )
    return candidates


def _require_answers(verdicts: Column, split: str) -> Mask:
    if not (is_answered := get_answered_mask(verdicts)).any():
        raise InputError(
            f"The judge skipped or gave an error on all {len(verdicts):,} {split} episodes."
            " Try it out in the editor to see why."
        )
    return is_answered


def _sample_cases(disagreements: Labels, seed: int) -> Labels:
    """Return up to MAX_CASES rows: distinct tasks first, alternating the two human verdicts."""
    rows = list(range(len(disagreements.human)))
    Random(seed).shuffle(rows)
    first_rows = set({disagreements.tasks[row]: row for row in rows}.values())
    rows.sort(key=lambda row: row not in first_rows)
    groups = [[row for row in rows if disagreements.human[row] == code] for code in (FAIL, PASS)]
    alternating = [row for row in chain.from_iterable(zip_longest(*groups)) if row is not None]
    return disagreements.select_rows(np.array(alternating[:MAX_CASES]))


def _build_candidate(
    baseline: JudgeSpec, guidelines: dict[str, list[int]], cases: Sequence[Case], example_count: int
) -> Candidate:
    """Append to the baseline's guidelines and examples. Past a limit, the oldest are dropped."""
    unused = {
        case.example: case.episode_id
        for case in cases
        if case.example and case.example not in baseline.examples
    }
    examples = sorted(unused, key=lambda example: not example.reason)[:example_count]
    spec = replace(
        baseline,
        guidelines=list(dict.fromkeys([*baseline.guidelines, *guidelines]))[-MAX_GUIDELINES:],
        examples=[*baseline.examples, *examples][-MAX_EXAMPLES:],
    )
    return Candidate(
        spec, guidelines | {example.excerpt: [unused[example]] for example in examples}
    )
