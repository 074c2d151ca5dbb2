"""Schema evaluator: validates calls and results against tool schemas. Needs no gold and no pack.

The agent writes the arguments, so invalid arguments fail. The tool writes the result, so an invalid
result is drift: the verdict is unsure, and the agent is not at fault.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluation.domains.pack import Domain
from evaluation.episode import UNPARSED, Call, Episode, Tool
from evaluation.evaluators.evidence import require_evidence
from evaluation.schemas.results import has_result, validate_result
from evaluation.schemas.validation import WARNING_KINDS, UnusableSchemaError, validate_value
from evaluation.verdict import Outcome, Verdict, join_sentences

DRIFT = "schema_drift"
SEVERITY_ORDER = [Outcome.FAIL, Outcome.ERROR, Outcome.UNSURE]
MAX_LISTED = 5
MAX_DETAILS = 50


class Violation(NamedTuple):
    outcome: Outcome
    finding: str
    text: str

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """The sort key. The most severe violation sorts first, and gives the verdict's finding."""
        return (
            SEVERITY_ORDER.index(self.outcome),
            self.finding != DRIFT,
            self.finding in WARNING_KINDS,
        )


def _has_invalid_arguments(verdict: Verdict, episode: Episode, domain: Domain | None) -> bool:
    """Return whether a call fails on arguments that were captured."""
    tools = {tool.name: tool for tool in episode.tools}
    return any(
        violation.outcome is Outcome.FAIL
        for _, call in episode.agent_calls()
        if call.has_arguments
        for violation in _find_violations(call, tools.get(call.tool), domain)
    )


@require_evidence(_has_invalid_arguments)
def evaluate_schema(episode: Episode, domain: Domain | None) -> Verdict:
    tools = {tool.name: tool for tool in episode.tools}
    checkable = {name for name, tool in tools.items() if tool.input_schema or tool.output_schema}
    calls = episode.agent_calls()
    checked_count = sum(call.tool in checkable for _, call in calls)
    if not checkable or (calls and not checked_count):
        return Verdict.skipped("No schema is known for this episode's tools.", "no_schema")

    violations = [
        (step, call.tool, violation)
        for step, call in calls
        for violation in _find_violations(call, tools.get(call.tool), domain)
    ]
    if not violations:
        reason = f"No call breaks its tool's schema ({checked_count} of {len(calls)} have one)."
        return Verdict(Outcome.PASS, "valid", reason)
    violations.sort(key=lambda entry: entry[2].rank)
    sentences = [
        f"{tool} at step {step}: {violation.text}." for step, tool, violation in violations
    ]
    reason = join_sentences(sentences, MAX_LISTED)
    details = [
        {"step": step, "tool": tool, "finding": violation.finding, "text": violation.text}
        for step, tool, violation in violations[:MAX_DETAILS]
    ]
    worst, steps = violations[0][2], sorted({step for step, _, _ in violations})
    return Verdict(worst.outcome, worst.finding, reason, steps, {"problems": details})


def _find_violations(call: Call, tool: Tool | None, domain: Domain | None) -> Iterator[Violation]:
    if tool is None:
        yield Violation(Outcome.UNSURE, "unknown_tool", "the tool is not among those listed")
        return
    try:
        if tool.input_schema:
            yield from _find_argument_violations(call, tool.input_schema)
        if tool.output_schema and has_result(call, domain):
            for problem in validate_result(tool.output_schema, call):
                finding = DRIFT if problem.is_violation else problem.kind
                yield Violation(Outcome.UNSURE, finding, f"in the tool's result, {problem}")
    except UnusableSchemaError as error:
        yield Violation(Outcome.ERROR, "unusable_schema", f"the schema can't be used: {error}")


def _find_argument_violations(call: Call, schema: dict[str, Any]) -> Iterator[Violation]:
    argument_problems = validate_value(schema, call.arguments)
    if call.arguments.keys() == {UNPARSED} and UNPARSED not in schema.get("properties", {}):
        yield Violation(Outcome.FAIL, "malformed_arguments", "the arguments are not a JSON object")
        return
    for problem in argument_problems:
        outcome = Outcome.FAIL if problem.is_violation else Outcome.UNSURE
        yield Violation(outcome, problem.kind, f"in the arguments, {problem}")
