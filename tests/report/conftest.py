import os

import pytest
from report.browser import PROGRAMS, Browser, programs


@pytest.fixture(
    scope="session", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    if not all(programs(request.param)):
        needed = " and ".join(names[0] for names in PROGRAMS[request.param])
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {needed} on PATH")
    yield (opened := Browser(request.param))
    opened.close()
