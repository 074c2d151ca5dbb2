"""The replayed gate's decision on each write of one episode, for its case page."""

from typing import NamedTuple

from annotator.gating.replays import replay_episode
from annotator.raters.syntax import Term
from annotator.reports.replays import KIND_LABELS
from evaluation.errors import InputError
from evaluation.gates.decision import Answer
from evaluation.gates.replay import ReplayedWrite, WriteKind
from evaluation.gates.tags import ERROR, count_tags


class GateDecision(NamedTuple):
    step: int
    tool: str
    outcome: str  # allow, block, unsure or error
    reason: str
    rules: list[str]
    kind_description: str  # how the write compares with gold; empty if that is unknown
    missing_facts: dict[str, list[str]]  # by digest, if the filter names digests
    matches_filter: bool


class GateReplay(NamedTuple):
    decisions: list[GateDecision]
    error_message: str = ""

    @property
    def first_step(self) -> int | None:
        """The first write that the filter selected, else the first that the gate didn't allow."""
        first = min(
            self.decisions,
            key=lambda entry: (not entry.matches_filter, entry.outcome == Answer.ALLOW, entry.step),
            default=None,
        )
        return first.step if first else None


def load_gate_replay(episode_id: int, terms: list[Term]) -> GateReplay:
    """Replay the episode's writes, and mark those that one of the filter's `terms` selects."""
    try:
        writes = replay_episode(episode_id)
    except InputError as error:
        return GateReplay([], f"The replay failed. {error}")
    return GateReplay([_build_decision(write, terms) for write in writes])


def _build_decision(replayed: ReplayedWrite, terms: list[Term]) -> GateDecision:
    write, kind, decision, missing_facts = replayed
    tags = {f"{t.key}:{value}".casefold() for t in terms if not t.negated for value in t.values}
    names_digest = any(term.key == "digest" for term in terms)
    return GateDecision(
        step=write.step,
        tool=write.call.tool,
        outcome=ERROR if decision.failed else decision.answer,
        reason=decision.reason,
        rules=decision.rules,
        kind_description="" if kind is WriteKind.UNKNOWN else KIND_LABELS[kind].description,
        missing_facts={
            digest: facts
            for digest, facts in (missing_facts or {}).items()
            if facts and names_digest
        },
        matches_filter=any(tag.casefold() in tags for tag in count_tags([replayed])),
    )
