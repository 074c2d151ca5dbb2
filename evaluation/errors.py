"""The exception for errors that the user can fix."""

__all__ = ["InputError"]


class InputError(ValueError):
    """Input was rejected. The message names the cause, and is shown to the user verbatim."""

    field = ""  # the invalid form or API field, if a subclass knows it
