"""Tell the user how their tables were read."""

import logging
from typing import NamedTuple

from tadoru.errors import printable
from tadoru.files.table import Table

LOGGER = logging.getLogger("tadoru")


class Account(NamedTuple):
    columns: tuple[str, ...]  # a line for each table, with what was used as what
    notes: tuple[str, ...]  # whatever was assumed, and those lines that hold any surprise


def account_for(*tables: Table | None) -> Account:
    columns, notes, surprises = [], [], []
    for table in (table for table in tables if table is not None):
        line, is_plain = table.account()
        columns.append(line)
        notes += table.notes
        surprises += [line] * (not is_plain)
    return Account(tuple(map(printable, columns)), tuple(map(printable, notes + surprises)))


def log(notes: tuple[str, ...]) -> None:
    for note in notes:
        LOGGER.warning("Note: %s", note)
