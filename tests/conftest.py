import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# As in a solver's own process. Results then agree to the bit, and workers do not fight for cores.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs other people's data, in a folder named shared beside the checkout")
    return SHARED
