"""The error that Tadoru raises for bad input."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and is fit to show as it is."""


def quoted(text: str, limit: int = 40) -> str:
    """Someone else's text, made short and printable for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
