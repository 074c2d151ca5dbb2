"""Replaces sensitive values with typed placeholders, such as `[EMAIL_1]`.

`redact_episode` is enough for code that sends only an episode. Code that also sends text derived
from it (a note, a rule's message, a ledger) uses one `Redactor`, so that the placeholders agree.
"""

from evaluation.redaction.config import Redaction
lazy from evaluation.redaction.redactor import Redactor, redact_episode

__all__ = ["Redaction", "Redactor", "redact_episode"]
