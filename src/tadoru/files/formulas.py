"""Keep a spreadsheet from taking text in a CSV file for a formula."""

import re

FORMULA = r"'*[=+\-@]"  # with any guards, so that text which starts with one round-trips too
_NEEDS_GUARD = re.compile(rf"(?!-[0-9]+(?:\.[0-9]+)?\Z){FORMULA}")  # a plain number is harmless


def guarded_cell(text: str) -> str:
    """With an apostrophe before whatever could start a formula."""
    return "'" + text if _NEEDS_GUARD.match(text) else text
