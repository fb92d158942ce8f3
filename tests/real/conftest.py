import os

import pytest

from tests.real import dispatching


def pytest_configure(config):
    config.addinivalue_line("markers", "checks_itself: a test on real kernels that has no separate checked run")


def pytest_generate_tests(metafunc):
    """With METALLOID_TEST_CHECKED set, each test runs twice."""
    if os.environ.get("METALLOID_TEST_CHECKED") and not metafunc.definition.get_closest_marker("checks_itself"):
        metafunc.parametrize("dispatches", ["plain", "checked"], indirect=True)


@pytest.fixture(autouse=True)
def dispatches(request, monkeypatch, record_property):
    run = dispatching.Run(is_checked=getattr(request, "param", None) == "checked")
    monkeypatch.setattr(dispatching, "current", run)
    yield run
    if hasattr(request, "param"):
        record_property("checked", run.is_checked)
    record_property("kernels", sorted(run.kernels))
