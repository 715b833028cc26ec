"""The links whose time has changed at some date."""

import pandas as pd

from tadoru.roads.model.fitted import Model


def changes(model: Model, *, progress: bool = True) -> pd.DataFrame:
    return pd.DataFrame(columns=["link_id", "group", "since", "before", "after", "probability"])
