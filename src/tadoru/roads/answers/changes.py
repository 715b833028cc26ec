"""The links whose time has changed at some date."""

import numpy as np
import pandas as pd

from tadoru.progress import long_call
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import ANY_TIME
from tadoru.roads.trips.clock import DAY, from_minutes


@long_call
def changes(model: Model, *, progress: bool = True) -> pd.DataFrame:
    """A row for each link whose change is more likely than not, with the likeliest first.

    Links that the trips cannot tell apart share a `group`. Its `probability` is that at least one
    of them has changed, and its change is shared among them by the chance that it is each one's.
    `after` is the link's seconds now, as in `link_times`, and `before` those until `since`.
    """
    warn_if_unconverged(model)
    links, groups, days, rises, chances = model.changes.findings
    after = model.timer.link_draws(links, ANY_TIME).mean(axis=1) if len(links) else np.empty(0)
    sizes = abs(np.bincount(groups, rises))[groups]
    table = pd.DataFrame(
        {
            "link_id": model.network.link_ids[links],
            "group": groups,
            "since": from_minutes(days * DAY).astype("datetime64[s]"),
            "before": np.maximum(after - rises, 0),
            "after": after.astype(np.float64),
            "probability": chances.round(3),
        }
    )
    table = table.iloc[np.lexsort((-abs(rises), groups, -sizes, -chances.round(3)))]
    return table.assign(group=pd.factorize(table["group"])[0] + 1).reset_index(drop=True)
