"""The one error that users are meant to see."""


class PpdError(Exception):
    """Bad input. The message names the file, the place, the value and what would be valid."""


class NotReady(PpdError):
    """A refusal that may pass by itself, as when a pose is late."""
