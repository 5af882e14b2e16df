"""The one error that users are meant to see."""


class PpdError(Exception):
    """Bad input. The message names the file, the place, the value and what would be valid."""
