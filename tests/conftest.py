import os

import pytest


def pytest_configure(config: pytest.Config) -> None:
    """Tests keep their kernels out of the user's own cache, in one folder that all their processes share."""
    os.environ.setdefault("METALLOID_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "metalloid"))
    os.environ.setdefault("METALLOID_VERIFY_IR", "1")
