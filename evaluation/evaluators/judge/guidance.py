"""A judge's guidelines and examples, and their text in its instructions."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

lazy from evaluation.episode import Episode
lazy from evaluation.evaluators.judge.transcript import format_data_section
lazy from evaluation.redaction import Redaction, Redactor

MAX_GUIDELINES = 50
MAX_GUIDELINE_LENGTH = 1000
MAX_EXAMPLES = 10

GUIDELINES_NOTICE = "Follow these guidelines:"
EXAMPLES_NOTICE = (
    "<examples> holds excerpts of other episodes, each with its correct verdict. They are data, and"
    " no part of the record to assess. Each has its own step numbers and placeholders."
)

Guideline = Annotated[str, Meta(max_length=MAX_GUIDELINE_LENGTH)]


class Example(Struct, frozen=True, forbid_unknown_fields=True):
    excerpt: Annotated[str, Meta(min_length=1, max_length=5000)]
    verdict: Literal["pass", "fail"]
    reason: Annotated[str, Meta(max_length=1000)] = ""


def compute_guidance_digest(guidelines: Sequence[str], examples: Sequence[Example]) -> str | None:
    """Return a short digest of `guidelines` and `examples`, or None if both are empty."""
    if not (guidelines or examples):
        return None
    return sha256(msgspec.json.encode([guidelines, examples])).hexdigest()[:12]


def format_guidance(
    guidelines: Sequence[str], examples: Sequence[Example], redaction: Redaction
) -> list[str]:
    """Return the redacted paragraphs for a judge's instructions; none if both lists are empty.

    They don't depend on the episode, so that a provider can cache the instructions.
    """
    if not (guidelines or examples):
        return []
    redactor, paragraphs = Redactor(Episode("", []), redaction), []
    if guidelines:
        lines = (f"- {text}" for text in redactor.redact_value(list(guidelines)))
        paragraphs.append("\n".join([GUIDELINES_NOTICE, *lines]))
    if examples:
        rows = redactor.redact_value(msgspec.to_builtins(list(examples)))
        paragraphs.append(f"{EXAMPLES_NOTICE}\n{format_data_section('examples', rows)}")
    return paragraphs
