import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample_files():
    """The folder of real files that other programs wrote."""
    folder = os.environ.get("GRAPHWIDGET_TEST_FILES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GRAPHWIDGET_TEST_FILES does not name a folder of sample files")
    return Path(folder)
