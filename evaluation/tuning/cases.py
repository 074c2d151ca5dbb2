"""An episode on which a judge and people disagree, as redacted text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from msgspec.structs import replace

from evaluation.episode import Episode
from evaluation.evaluators.judge.guidance import Example
from evaluation.evaluators.judge.presets import JudgeInput
from evaluation.evaluators.judge.transcript import serialize_visible_steps
from evaluation.llm.chat import Json
from evaluation.redaction import Redaction, Redactor
from evaluation.verdict import Verdict

CASE_LENGTH = 4000
EXAMPLE_LENGTH = 1500
STEP_LENGTH = 500
COMMENT_LENGTH = 600
POLICY_LENGTH = 12_000
MAX_COMMENTS = 3  # of each kind


@dataclass
class Feedback:
    """What people wrote about an episode."""

    notes: list[str] = field(default_factory=list)
    marked_steps: list[int] = field(default_factory=list)
    adjudication_reasons: list[str] = field(default_factory=list)
    review_causes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Case:
    episode_id: int
    fields: Json  # what the guideline writer reads
    policy: str
    example: Example | None  # None: the judge sees none of its steps


def build_case(
    episode_id: int,
    episode: Episode,
    *,
    human: Literal["pass", "fail"],
    verdict: Verdict,
    feedback: Feedback,
    sees: Collection[JudgeInput],
    redaction: Redaction,
) -> Case:
    """Return the case, redacted at the level `personal` whatever the level of `redaction`.

    Text made from it is stored in a spec, and is sent with every later request of the judge.
    """
    redactor = Redactor(episode, redaction.with_level("personal"))
    steps = serialize_visible_steps(
        replace(episode, steps=redactor.redact_steps(episode.steps)), sees
    )

    def redact_comments(texts: Sequence[str]) -> list[str]:
        redacted = redactor.redact_value(list(texts[:MAX_COMMENTS]))
        return [_truncate_text(text, COMMENT_LENGTH) for text in redacted]

    notes, reasons = map(redact_comments, (feedback.notes, feedback.adjudication_reasons))
    focus_steps = feedback.marked_steps or verdict.steps or [len(episode.steps)]
    fields = {
        "excerpt": format_excerpt(steps, focus_steps, CASE_LENGTH),
        "judge_verdict": verdict.outcome.value,
        "judge_reason": redact_comments([verdict.reason])[0],
        "correct_verdict": human,
        "annotator_notes": notes,
        "marked_steps": feedback.marked_steps[:50],
        "adjudication_reasons": reasons,
        "review_causes": redact_comments(feedback.review_causes),
    }
    excerpt = format_excerpt(steps, focus_steps, EXAMPLE_LENGTH)
    policy = redactor.redact_value(episode.policy or "") if "policy" in sees else ""
    return Case(
        episode_id,
        {name: value for name, value in fields.items() if value},
        _truncate_text(policy, POLICY_LENGTH),
        Example(excerpt, human, next(iter(reasons + notes), "")) if excerpt else None,
    )


def format_excerpt(steps: Sequence[Json], focus_steps: Collection[int], max_length: int) -> str:
    """Return the `steps` nearest to `focus_steps` that fit in `max_length`, one to a line."""
    focus_steps = sorted(focus_steps)[:50]
    lines: dict[int, str] = {}
    for step in sorted(steps, key=lambda step: min(abs(step["step"] - n) for n in focus_steps)):
        line = _truncate_text(_format_step(step), STEP_LENGTH)
        if (max_length := max_length - len(line) - 1) < 0:
            break
        lines[step["step"]] = line
    return "\n".join(lines[number] for number in sorted(lines))


def _format_step(step: Json) -> str:
    if "call" not in step:
        return f"{step['step']}. {step['from']}: {step['text']}"
    arguments, result = (msgspec.json.encode(step[key]).decode() for key in ("arguments", "result"))
    outcome = "error" if step.get("error") else "result"
    return f"{step['step']}. {step['from']} calls {step['call']} {arguments}, {outcome}: {result}"


def _truncate_text(text: str, max_length: int) -> str:
    text = " ".join(text.replace("\0", " ").split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
