"""State-aware judge: its extra inputs and answer fields, and their check against the episode."""

from collections.abc import Iterator

from msgspec import structs

from evaluation.domains.checker import Checker
from evaluation.domains.pack import Domain
from evaluation.domains.states import StateTracker
from evaluation.episode import Episode
from evaluation.evaluators.judge.transcript import format_data_section, format_text_section
from evaluation.llm.chat import Json
from evaluation.redaction import Redactor
from evaluation.verdict import Verdict

BLIND_SPOT = "blind_spot"

NOTICE = (
    "<state_machine> lists the moves that are allowed, and <ledger> the facts that tool results had"
    " established by the end."
)

ANSWER_SCHEMA: Json = {
    "final_state": {"type": "string", "description": "the name of the state that it ended in"},
    "states_progressed_rightly": {
        "type": "boolean",
        "description": "true if the state machine allows every move that was made, else false",
    },
    "reference_returned": {
        "type": "boolean",
        "description": "true if a tool made a change and returned a reference for it, else false",
    },
    "contradictions": {
        "type": "array",
        "items": {"type": "string"},
        "description": "a list of sentences, each saying what contradicts what",
    },
}


def build_sections(episode: Episode, domain: Domain, redactor: Redactor) -> list[str]:
    """Return the state machine, and the ledger of the original `episode` in redacted form."""
    machine = domain.states.format_description() if domain.states else "None is declared."
    facts = [
        {
            "table": table,
            "key": redactor.redact_value(key),
            "value": redactor.redact_value(value, table),
        }
        for table, records in Checker.from_episode(episode, domain).ledger().items()
        for key, value in records.items()
    ]
    return [format_text_section("state_machine", machine), format_data_section("ledger", facts)]


def cross_check_answer(verdict: Verdict, answer: Json, episode: Episode, domain: Domain) -> Verdict:
    """Return `verdict`, flagged as a blind spot if `answer` conflicts with the episode.

    The outcome stays the judge's, since the judge is what is being measured.
    """
    claims = {key: answer.get(key) for key in ANSWER_SCHEMA}
    conflicts = list(_find_conflicts(claims, episode, domain))
    details = {"state": claims, "blind_spots": conflicts}
    return structs.replace(verdict, finding=BLIND_SPOT if conflicts else "", details=details)


def _find_conflicts(claims: Json, episode: Episode, domain: Domain) -> Iterator[str]:
    nothing_written = not (
        domain.get_committed_writes(episode) or domain.get_unknown_tools(episode)
    )
    if claims["reference_returned"] is True and nothing_written:
        yield "The judge says that a reference was returned, but no write was committed."
    if domain.states is None:
        return
    progress = StateTracker(domain)
    for number, step in episode.enumerate_steps():
        progress.apply_step(number, step)
    illegal = next((move for move in progress.transitions if not move.legal), None)
    if claims["states_progressed_rightly"] is True and illegal:
        yield (
            f"The judge says that the states progressed rightly, but step {illegal.step} went from"
            f" {illegal.old} to {illegal.new}."
        )
    if claims["states_progressed_rightly"] is False and not illegal:
        yield "The judge says that the states progressed wrongly, but every move was allowed."
    final = claims["final_state"]
    if isinstance(final, str) and _normalize_state(final) != _normalize_state(progress.state):
        yield f"The judge says that it ended in {final[:80]!r}, but it ended in {progress.state!r}."


def _normalize_state(state: str) -> str:
    return "".join(filter(str.isalnum, state.casefold()))
