import os

import pytest

from tests import browser as driver


@pytest.fixture(scope="module")
def browser():
    if not driver.find_chromium():
        if os.environ.get("CELLCOMB_REQUIRE_BROWSER"):
            pytest.fail("Chromium is required here, and was not found")
        pytest.skip("Chromium is not on PATH; install it, or name it in CELLCOMB_CHROMIUM")
    with driver.chromium() as started:
        yield started
