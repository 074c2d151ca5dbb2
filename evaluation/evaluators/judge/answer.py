"""Parse a judge's reply into a verdict. An ambiguous reply gives an `error` verdict."""

import json
import re
from typing import Any

from evaluation.llm.chat import Json
from evaluation.llm.json_reply import scan_objects, strip_reasoning
from evaluation.verdict import Outcome, Verdict, parse_outcome

VALID_OUTCOMES = (Outcome.PASS, Outcome.FAIL, Outcome.UNSURE)
REASON_KEYS = ("reason", "justification", "explanation", "reasoning", "rationale", "reasons")

_VERDICT_FIELD = re.compile(
    r"""(?:["']verdict["']|[{,]\s*verdict)\s*:\s*["']?(\w+)""", re.IGNORECASE
)
# Text that ends inside a malformed object: after a key, or within an unclosed answer.
_OPEN_OBJECT = re.compile(r'"\s*:[\s\[]*\Z|\{\s*"reason"[^{}]*\Z')
_STEP_RANGE = re.compile(r"(?<![\w.-])([0-9]{1,6})(?: ?[-\u2013] ?([0-9]{1,6}))?\b(?!\.[0-9])")


def parse_answer(text: str, step_count: int) -> tuple[Verdict, Json]:
    """Return the verdict in `text`, and the JSON object that it came from."""
    answers = [fields for fields in _find_objects(strip_reasoning(text)) if "verdict" in fields]
    if not answers:
        return Verdict.error("The reply holds no JSON object with a verdict.", "unreadable"), {}
    outcomes = {parse_outcome(str(fields["verdict"])) for fields in answers}
    # One of them may be a quotation of the transcript, and there is no telling which.
    if len(outcomes) > 1:
        return Verdict.error("The reply holds several verdicts that differ.", "unreadable"), {}
    answer, outcome = answers[-1], outcomes.pop()
    if outcome is None or outcome not in VALID_OUTCOMES:
        reason = f"The verdict {str(answer['verdict'])[:80]!r} is not pass, fail or unsure."
        return Verdict.error(reason, "unknown_verdict"), {}
    reason = next((_format_reason(answer[key]) for key in REASON_KEYS if answer.get(key)), "")
    steps = _parse_steps(answer.get("steps"), step_count)
    return Verdict(outcome, reason=reason, steps=steps), answer


def _find_objects(text: str) -> list[Json]:
    """Return the outermost JSON objects in `text`, or none if a malformed one may contradict them.

    Other malformed JSON, such as an abbreviated quotation of a tool call, is ignored.
    """
    objects, prose_verdicts = [], []
    for prose_start, prose_end, value in scan_objects(text):
        prose = text[prose_start:prose_end]
        fields = {key.lower(): item for key, item in (value or {}).items()}
        if "verdict" in fields and _OPEN_OBJECT.search(prose):
            return []
        prose_verdicts += _VERDICT_FIELD.findall(prose)
        objects.append(fields)
    outcomes = {parse_outcome(str(fields["verdict"])) for fields in objects if "verdict" in fields}
    return objects if outcomes.issuperset(map(parse_outcome, prose_verdicts)) else []


def _format_reason(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_format_reason, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse_steps(cited: Any, step_count: int) -> list[int]:
    """Return the valid step numbers in a value such as `[1, "2"]`, `3` or `"steps 4-6"`."""
    steps: set[int] = set()
    for item in cited if isinstance(cited, list) else [cited]:
        if isinstance(item, str):
            for first, last in _STEP_RANGE.findall(item):
                steps.update(range(int(first), min(int(last or first), step_count) + 1))
        elif type(item) in (int, float) and item in range(step_count + 1):
            steps.add(int(item))
    return sorted(steps - {0})
