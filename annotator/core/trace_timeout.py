"""Validate `DISSENSUS_TRACE_TIMEOUT`."""

import os
from contextlib import suppress
from datetime import timedelta

from evaluation.errors import InputError

DEFAULT_SECONDS, MAX_SECONDS = 300, 7 * 24 * 3600


def get_trace_timeout() -> timedelta:
    """Return how long after its last span a trace waits for its root span."""
    text = os.environ.get("DISSENSUS_TRACE_TIMEOUT", "").strip() or str(DEFAULT_SECONDS)
    with suppress(ValueError):
        if 0 <= float(text) <= MAX_SECONDS:
            return timedelta(seconds=float(text))
    raise InputError(
        f"DISSENSUS_TRACE_TIMEOUT must be a number of seconds from 0 to {MAX_SECONDS}, not {text}."
    )
