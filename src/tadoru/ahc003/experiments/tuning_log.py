"""Every game of a tuning run, in a file from which the run can go on."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tadoru.ahc003.solvers.settings import checked_settings
from tadoru.errors import InputError
from tadoru.files.documents import reading_document, write_document

FORMAT_VERSION = 1
_KIND = "tuning log"
_MOST_SHARE_SAVING = 0.05  # of the time, as a long log on a large cluster would take more


@dataclass
class Trial:
    settings: dict[str, float]  # those that are searched
    scores: dict[int, int] = field(default_factory=dict)  # by seed
    value: float | None = None  # what the search was told, once the trial is over
    pruned: bool = False


class TuningLog:
    """`task` says what is tuned. A file of another task is refused, and never replaced."""

    def __init__(self, path: Path, task: dict[str, Any]) -> None:
        self._path, self._task, self._due = path, task, 0.0
        self.trials: list[Trial] = []
        if not path.exists():
            return
        with reading_document(path, _KIND, FORMAT_VERSION) as content:
            content.setdefault("guard", True)
            if changed := [name for name in task if content[name] != task[name]]:
                raise InputError(
                    f"it is of a run that differs in its {changed[0].replace('_', ' ')}; "
                    "delete it, or choose another --out"
                )
            for trial in content["trials"]:
                checked_settings(task["strategy"], trial["settings"])
                scores = {int(seed): int(score) for seed, score in trial["scores"].items()}
                value = None if trial["value"] is None else float(trial["value"])
                self.trials.append(Trial(trial["settings"], scores, value, bool(trial["pruned"])))

    def save(self) -> None:
        began = time.monotonic()
        content = {**self._task, "trials": list(map(asdict, self.trials))}
        write_document(self._path, _KIND, FORMAT_VERSION, content)
        self._due = began + (time.monotonic() - began) / _MOST_SHARE_SAVING

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()
