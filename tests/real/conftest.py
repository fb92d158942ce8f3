import os
from pathlib import Path

import pytest

from tests.real import dispatching


def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive: more real kernels than a normal run has time for")


def pytest_generate_tests(metafunc):
    """The folders below this one dispatch through `dispatching.run`."""
    if os.environ.get("METALLOID_TEST_CHECKED") and metafunc.definition.path.parent != Path(__file__).parent:
        metafunc.parametrize("dispatches", ["plain", "checked"], indirect=True)


def pytest_collection_modifyitems(config, items):
    """Exhaustive tests run only when `-m` names them."""
    if "exhaustive" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.fixture(autouse=True)
def dispatches(request, monkeypatch, record_property):
    run = dispatching.Run(is_checked=getattr(request, "param", None) == "checked")
    monkeypatch.setattr(dispatching, "current", run)
    yield run
    record_property("run", {"checked": run.is_checked, "kernels": [*run.kernels], "findings": [*run.findings]})
