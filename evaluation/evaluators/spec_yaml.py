"""Read the YAML text of an evaluator spec."""

from typing import Any

import yaml

from evaluation.errors import InputError

MAX_SPEC_CHARACTERS = 100_000


class SpecError(InputError):
    def __init__(self, field: str, cause: str) -> None:
        subject = f"The spec's field {field}" if field else "The spec"
        super().__init__(f"{subject} is not valid: {cause.rstrip('.')}.")
        self.field = field


class _NoAliasLoader(yaml.SafeLoader):
    """A YAML loader that rejects aliases, since merging them can take exponential time."""

    def fetch_alias(self) -> None:
        raise SpecError("", "YAML aliases aren't allowed; quote a value that starts with *")


def read_yaml(text: str | bytes) -> Any:
    if len(text) > MAX_SPEC_CHARACTERS:
        raise SpecError("", f"it is longer than {MAX_SPEC_CHARACTERS:,} characters")
    try:
        return yaml.load(text, _NoAliasLoader)
    except SpecError:
        raise
    except Exception as error:  # PyYAML lets its constructors' own errors through
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}" if mark else ""
        raise SpecError("", f"it isn't well-formed YAML{location}") from None
