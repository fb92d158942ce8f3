import functools
import os
import re

import pytest

import metalloid

# What has no meaning on another device, or starts processes that would not follow the option.
CPU_ONLY = re.compile(
    r"tests/(native|project|cli|check|faults|random_kernels)/|test_(cache|processes|compile_process)\.py"
    r"|_fork|_deadlock|move it to the CPU"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", default="cpu", help="where kernels run unless a test says otherwise, such as cuda")


def pytest_configure(config: pytest.Config) -> None:
    """Tests keep their kernels out of the user's own cache, in one folder that all their processes share."""
    os.environ.setdefault("METALLOID_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "metalloid"))
    os.environ.setdefault("METALLOID_VERIFY_IR", "1")
    if (device := config.getoption("device")) != "cpu":
        os.environ["METALLOID_TEST_DEVICE"] = device
        _move_kernels(device)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("device") != "cpu":
        config.hook.pytest_deselected(items=[item for item in items if CPU_ONLY.search(item.nodeid)])
        items[:] = [item for item in items if not CPU_ONLY.search(item.nodeid)]


def _move_kernels(default: str) -> None:
    make_kernel = metalloid.Library.kernel

    @functools.wraps(make_kernel)
    def kernel(*arguments, device=None, **options):
        try:
            return make_kernel(*arguments, device=device or default, **options)
        except metalloid.Error as error:
            if device is None and "SIMD-groups are 64 wide: choose" in str(error):
                pytest.skip(str(error))
            raise

    metalloid.Library.kernel = kernel
