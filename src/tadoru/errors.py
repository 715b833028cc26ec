"""The errors that Tadoru raises for what a user can put right."""

import re
from importlib import import_module
from typing import Any

# Control codes but for tab and newline, and the marks that turn the direction of text round.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and is fit to show as it is."""

    def __str__(self) -> str:
        return printable(super().__str__())


class MissingExtraError(ModuleNotFoundError):
    """The message has the command that installs it."""


class WorkerLost(BaseException):
    """A worker process has gone. Not an `Exception`, which a chain could take for a rejection."""


def import_extra(module: str, purpose: str) -> Any:
    """A library that Tadoru does not install by itself."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise MissingExtraError(f"{purpose} needs another package: pip install {module}") from None


def quoted(text: str, limit: int = 40) -> str:
    """Someone else's text, made short and printable for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def printable(text: str) -> str:
    """With whatever a terminal could take for a command spelt out, as `\\x1b`. Lines stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
