"""The test posteriors' data and answers. They belong to others, and live outside the project."""

import json

import numpy as np
from scipy import sparse

_FILES = {
    "gp_regr": "gp_pois_regr-gp_regr"
}  # posteriordb names a file after its data, then its model


def read_entry(folder, name):
    """A posterior's entry in a folder `samplers`, with the lists in its data as arrays.

    Whatever follows a comma in the name tells apart two ways to write the same model.
    """
    name = name.partition(",")[0]
    entry = json.loads((folder / "exact.json").read_text()).get(name)
    if entry is None:
        entry = json.loads(
            next((folder / "posteriordb").glob(f"{_FILES.get(name, name)}*.json")).read_text()
        )
    data = entry["data"].items()
    return entry | {"data": {k: np.array(v, float) if isinstance(v, list) else v for k, v in data}}


def sums_matrix(data):
    """The weights of many_sums."""
    rows, terms = data["index"].shape
    offsets, columns = np.arange(rows + 1) * terms, data["index"].astype(int).ravel()
    return sparse.csr_array((data["coefficient"].ravel(), columns, offsets), (rows, 120))
