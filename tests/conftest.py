import functools
import os
import re
import signal
import zlib

import pytest

import metalloid
from metalloid.driver import ahead

# What has no meaning on another device, or starts processes that would not follow the option.
CPU_ONLY = re.compile(
    r"tests/(native|passes|project|cli|check|profile|random_kernels)/|test_(cache|processes|compile_process)\.py"
    r"|_fork|_deadlock|no_harm\[bin-lock|move it to the CPU|arithmetic_takes_denormals|with_only_cpu_code"
    r"|while_the_drop_ins_are_off"
    r"|test_running\.py::test_(ctrl_c|exit_while|a_timeout_stops_only)"  # A GPU writes to a copy of their flag.
    r"|test_compiling_ahead|at_once_lose_no_update"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", default="cpu", help="where kernels run unless a test says otherwise, such as cuda")
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="run a fixed sample of the tests")
    parser.addoption("--update-expected", action="store_true", help="write the results of tests/passes as expected")


def pytest_configure(config: pytest.Config) -> None:
    """Tests keep their kernels out of the user's own cache, in one folder that all their processes share."""
    os.environ.setdefault("METALLOID_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "metalloid"))
    os.environ.setdefault("METALLOID_SDK_DIR", os.environ["METALLOID_CACHE_DIR"])
    os.environ.setdefault("METALLOID_VERIFY_IR", "1")
    # A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "exhaustive: more kernels than a normal run has time for")
    if (device := config.getoption("device")) != "cpu":
        os.environ["METALLOID_TEST_DEVICE"] = os.environ["METALLOID_DEVICE"] = device
        _skip_wide_targets()


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def is_left_out(item: pytest.Item) -> bool:
        if item.get_closest_marker("exhaustive") and "exhaustive" not in config.option.markexpr:
            return True
        if zlib.crc32(item.nodeid.encode()) % config.getoption("one_in"):
            return True
        return config.getoption("device") != "cpu" and bool(CPU_ONLY.search(item.nodeid))

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(autouse=True)
def _end_guesses():
    """A kernel that a test never dispatched is not compiled during the next."""
    yield
    for kernel in list(ahead.scheduler._guesses):
        ahead.scheduler.withdraw(kernel)


def _skip_wide_targets() -> None:
    make_kernel = metalloid.Library.kernel

    @functools.wraps(make_kernel)
    def kernel(*arguments, **options):
        try:
            return make_kernel(*arguments, **options)
        except metalloid.Error as error:
            if "SIMD-groups are 64 wide: choose" in str(error):
                pytest.skip(str(error))
            raise

    metalloid.Library.kernel = kernel
