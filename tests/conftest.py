import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CELLCOMB_TEST_DATA")
    if not folder:
        pytest.skip("CELLCOMB_TEST_DATA does not name the folder of real datasets")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def workspace_folder(tmp_path, monkeypatch):
    """No test touches the user's own workspace."""
    folder = tmp_path / "workspace"
    monkeypatch.setenv("CELLCOMB_WORKSPACE", str(folder))
    return folder
