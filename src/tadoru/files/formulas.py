"""Keep a spreadsheet from taking text in a CSV file for a formula."""

import re

FORMULA = r"'*[=+\-@]"  # with any guards, so that text which starts with one round-trips too
# A minus sign before one number or word calls nothing: SUMO's -E12, -5540#0 and -5540#0-Ramp.
_HARMLESS = r"-[\w.]+(?:#[0-9][\w.#-]*)?\Z"
_NEEDS_GUARD = re.compile(rf"(?!{_HARMLESS}){FORMULA}")


def guarded_cell(text: str) -> str:
    """With an apostrophe before whatever could start a formula."""
    return "'" + text if _NEEDS_GUARD.match(text) else text
