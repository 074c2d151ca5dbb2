"""Small made-up episodes for tests."""

import json
from itertools import count

from evaluation.episode import Call, Episode, Message

_ids = count(1)


def user(text):
    return Message("user", text)


def agent(text):
    return Message("agent", text)


def call(tool, result="{}", /, **arguments):
    """A result that isn't text is recorded as JSON; None leaves the call unanswered."""
    text = result if result is None or isinstance(result, str) else json.dumps(result)
    return Call(tool, arguments, text)


def episode(*steps, **fields):
    return Episode(**{"id": f"episode-{next(_ids)}", "steps": list(steps), **fields})
