"""A strategy and its settings, in a file."""

from pathlib import Path

from tadoru.ahc003.solvers.settings import DEFAULTS
from tadoru.ahc003.strategies import Strategy
from tadoru.files.documents import reading_document, write_document

FORMAT_VERSION = 1
_KIND = "settings file"


def write_settings(path: Path, strategy: Strategy) -> None:
    """Every setting is written, so that the file means the same if a default changes."""
    settings = {**DEFAULTS[strategy.name]._asdict(), **strategy.settings}
    write_document(path, _KIND, FORMAT_VERSION, {"strategy": strategy.name, "settings": settings})


def read_settings(path: Path) -> Strategy:
    with reading_document(path, _KIND, FORMAT_VERSION) as content:
        return Strategy(content["strategy"], content["settings"])
