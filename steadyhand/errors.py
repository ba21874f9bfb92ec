"""The one error that users are meant to read."""


class SteadyhandError(Exception):
    """The work could not be done. The text names the input, the cause and the next step."""
