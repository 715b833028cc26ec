"""Say why some of a matrix is blank."""

import numpy as np
import pandas as pd

from tadoru.arrays import Flags
from tadoru.errors import InputError, quoted
from tadoru.roads.answers.matrices.stops import Located

_MOST_NAMED = 10


def on_places(places: Located) -> list[str]:
    faults, count = places.faults, len(places.ids)
    lines = [f"  {quoted(places.ids[k])} {faults[k]}" for k in faults.index[:_MOST_NAMED]]
    lines += [f"  and {len(faults) - len(lines):,} more"] * (len(faults) > len(lines))
    if len(faults) == count:
        advice = "Check that the model's network covers them, and their --crs."
        raise InputError(
            "\n".join([f"none of the places in {places.name} is on the network", *lines, advice])
        )
    said = f"{len(faults):,} of {count:,} places are not on the network, so their times are blank"
    return ["\n".join([said, *lines])] * bool(lines)


def on_pairs(origins: Located, ends: Located, is_blank: Flags) -> list[str]:
    """A place that is cut off is named, rather than each of its pairs."""
    is_blank[origins.faults.index], is_blank[:, ends.faults.index] = False, False
    count, lines = np.count_nonzero(is_blank), list[str]()
    leaving, entering = is_blank.sum(axis=1), is_blank.sum(axis=0)
    while leaving.any() and len(lines) < _MOST_NAMED:
        row, column = int(leaving.argmax()), int(entering.argmax())
        if leaving[row] >= entering[column]:
            way = f"from {quoted(origins.ids[row])} to {_some(ends.ids[is_blank[row]])}"
            entering -= is_blank[row]
            leaving[row], is_blank[row] = 0, False
        else:
            way = f"to {quoted(ends.ids[column])} from {_some(origins.ids[is_blank[:, column]])}"
            leaving -= is_blank[:, column]
            entering[column], is_blank[:, column] = 0, False
        lines.append(f"  {way}")
    lines += [f"  and {leaving.sum():,} more"] * bool(leaving.any())
    return ["\n".join([f"no route joins {count:,} of the pairs, which are blank", *lines])] * bool(
        count
    )


def _some(ids: pd.Index) -> str:
    return quoted(ids[0]) + f" and {len(ids) - 1:,} more" * (len(ids) > 1)
