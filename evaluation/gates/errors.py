"""The exception that a guarded tool raises."""


class GateEndedError(Exception):
    """The gate ended the conversation. The message is fit to show to the user."""
