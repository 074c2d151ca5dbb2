"""Show what a redaction does to an episode, before the settings are saved."""

from typing import NamedTuple

import msgspec

from evaluation.episode import Call, Episode, Step
from evaluation.redaction import Redaction, Redactor
from evaluation.redaction.findings import PLACEHOLDER

MAX_VALUE_COUNT, MAX_STEP_COUNT, MAX_STEP_LENGTH = 200, 200, 5000


class StepPreview(NamedTuple):
    author: str
    segments: list[tuple[str, str]]  # pairs of a text and the placeholder that follows it, if any


class RedactionPreview(NamedTuple):
    episode_id: str  # empty for sample text
    value_count: int
    values: list[tuple[str, str]]  # pairs of a placeholder and its original value
    steps: list[StepPreview]
    omitted_step_count: int


def build_preview(episode: Episode, redaction: Redaction) -> RedactionPreview:
    redactor = Redactor(episode, redaction)
    steps = redactor.redact_steps(episode.steps)
    values = list(redactor.get_originals().items())
    return RedactionPreview(
        episode.id,
        len(values),
        values[:MAX_VALUE_COUNT],
        list(map(_build_step_preview, steps[:MAX_STEP_COUNT])),
        len(steps[MAX_STEP_COUNT:]),
    )


def _build_step_preview(step: Step) -> StepPreview:
    if isinstance(step, Call):
        arguments = msgspec.json.encode(step.arguments).decode()
        author, text = step.tool, f"{arguments}\n→ {step.result or ''}"
    else:
        author, text = step.role.capitalize(), step.text
    text = text if len(text) <= MAX_STEP_LENGTH else f"{text[:MAX_STEP_LENGTH]}…"
    segments = zip(PLACEHOLDER.split(text), [*PLACEHOLDER.findall(text), ""], strict=True)
    return StepPreview(author, list(segments))
