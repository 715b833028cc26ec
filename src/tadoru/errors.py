"""The errors that Tadoru raises for what a user can put right."""

from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and is fit to show as it is."""


class MissingExtraError(ModuleNotFoundError):
    """The message has the command that installs it."""


def import_extra(module: str, purpose: str) -> Any:
    """A library that Tadoru does not install by itself."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise MissingExtraError(f"{purpose} needs another package: pip install {module}") from None


def quoted(text: str, limit: int = 40) -> str:
    """Someone else's text, made short and printable for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
