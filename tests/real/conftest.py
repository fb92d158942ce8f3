def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive: more real kernels than a normal run has time for")


def pytest_collection_modifyitems(config, items):
    """Exhaustive tests run only when `-m` names them."""
    if "exhaustive" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
