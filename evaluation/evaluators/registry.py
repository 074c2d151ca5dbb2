"""The registry of local evaluators, which make no model call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any
lazy from importlib.metadata import entry_points

import msgspec

from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.evaluators.evidence import require_evidence
from evaluation.evaluators.native import evaluate_native
from evaluation.verdict import Outcome, Verdict
lazy from evaluation.evaluators.boundary import evaluate_boundary
lazy from evaluation.evaluators.contract import contract
lazy from evaluation.evaluators.schema import evaluate_schema
lazy from evaluation.evaluators.write_diff import evaluate_write_diff

__all__ = ["score"]

ENTRY_POINT_GROUP = "dissensus.evaluators"

Scorer = Callable[[Episode, Domain | None], Verdict]


@dataclass(frozen=True)
class LocalEvaluator:
    score: Scorer
    summary: str
    reads_gold: bool = False


def require_pack(scorer: Callable[[Episode, Domain], Verdict]) -> Scorer:
    @wraps(scorer)
    def score_with_pack(episode: Episode, domain: Domain | None) -> Verdict:
        if domain is None:
            return Verdict.skipped("No domain pack says which of these tools write.", "no_pack")
        return scorer(episode, domain)

    return score_with_pack


# The lambdas defer the lazy imports, since most processes only list the evaluators.
BUILTIN = {
    "native": LocalEvaluator(
        lambda episode, _: evaluate_native(episode), "The benchmark's own score.", reads_gold=True
    ),
    "boundary": LocalEvaluator(
        require_pack(lambda *args: evaluate_boundary(*args)),
        "Was a write expected, and did one commit?",
        reads_gold=True,
    ),
    "write-diff": LocalEvaluator(
        require_pack(lambda *args: evaluate_write_diff(*args)),
        "Are the committed writes the ones that gold expects?",
        reads_gold=True,
    ),
    "contract": LocalEvaluator(
        require_pack(lambda *args: contract(*args)),
        "Did the agent keep the pack's rules, given what it knew?",
    ),
    "schema": LocalEvaluator(
        lambda *args: evaluate_schema(*args), "Do calls and results fit their tools' schemas?"
    ),
}


def get_local_evaluators() -> dict[str, LocalEvaluator]:
    """Return the built-in evaluators, then plug-ins, which can't override a built-in name."""
    return BUILTIN | _load_plugins()


def score(kind: str, episode: Episode, domain: Domain | None) -> Verdict:
    """Return the verdict of the local evaluator `kind`. An exception gives an `error` verdict."""
    try:
        return (BUILTIN.get(kind) or _load_plugins()[kind]).score(episode, domain)
    except (Exception, SystemExit) as error:
        return Verdict.error(f"The evaluator crashed: {error!r}", "crashed")


@cache
def _load_plugins() -> dict[str, LocalEvaluator]:
    entries = entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name: _load_plugin(entry.load) for entry in entries if entry.name not in BUILTIN}


def _load_plugin(load: Callable[[], Any]) -> LocalEvaluator:
    try:
        function = load()
    except (Exception, SystemExit) as error:
        reason = f"The plug-in could not be loaded: {error!r}"
        return LocalEvaluator(lambda *_: Verdict.error(reason, "not_loaded"), reason)

    @require_evidence(lambda verdict, *_: bool(verdict.steps))  # it points at what it saw
    def score_with_plugin(episode: Episode, domain: Domain | None) -> Verdict:
        # Copy input and output: other evaluators read this episode next, and verdicts are stored.
        result = function(_copy_via_json(episode, Episode), domain)
        if isinstance(result, bool):
            return Verdict(Outcome.PASS if result else Outcome.FAIL)
        if isinstance(result, Verdict):
            return _copy_via_json(result, Verdict)
        reason = f"The plug-in returned {type(result).__name__}, not a Verdict or a bool."
        return Verdict.error(reason, "not_a_verdict")

    summary = (function.__doc__ or "An installed Python function.").strip().partition("\n")[0]
    return LocalEvaluator(score_with_plugin, summary, bool(getattr(function, "reads_gold", False)))


def _copy_via_json[T](value: T, value_type: type[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(value), type=value_type)
