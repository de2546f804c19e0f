"""The public data sets, which live beside the checkout and not in it."""

import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(relative):
    """A path under the shared data. Without that data the test skips, except in CI."""
    if not DATA.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the shared data at {DATA}")
        pytest.skip("the shared data is not beside this checkout", allow_module_level=True)
    return DATA / relative
