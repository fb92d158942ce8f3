import signal
import time
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid import FaultWarning, KernelError, KernelTimeout

LINES = Path(__file__).with_name("kernels.metal").read_text().splitlines()


def place(comment):
    """The file and line that end with this comment."""
    return next(f"kernels.metal:{n}:" for n, line in enumerate(LINES, 1) if line.endswith(f"// {comment}"))


def warning_of(kernel, *arguments, **sizes):
    with pytest.warns(FaultWarning) as caught:
        kernel(*arguments, **sizes)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


def test_a_stray_read_gives_zero_and_names_the_call_chain(kernel):
    heap = np.full(8, 5, np.float32)
    first, second = warning_of(kernel("stray"), heap[:4], heap[7:], 4, 0, grid=1).splitlines()
    assert heap[7] == 1
    assert place("peek's read") in first
    assert "kernel 'stray' reads out of bounds: element 4 of 'source', which has 4" in first
    assert "called from" in second and place("stray's call") in second


@pytest.mark.parametrize("element", [-1, 2, 2**31 - 1, -(2**31)])
def test_a_stray_write_is_dropped(kernel, element):
    heap = np.zeros(8, np.float32)
    message = warning_of(kernel("stray"), heap, heap[3:5], 0, element, grid=3)
    assert not heap.any()
    assert place("stray's write") in message
    assert f"element {element} of 'result', which has 2; the write was dropped (3 times)" in message


def test_null_and_short_buffers(kernel):
    result = np.zeros(1, np.float32)
    assert "null" in warning_of(kernel("stray"), None, result, 0, 0, grid=1)
    message = warning_of(kernel("stray"), result, result, b"\0\0", 0, grid=1)
    assert "4 bytes at offset 0 of 'read_at', which has 2 bytes" in message


def test_without_guards_a_correct_kernel_gives_the_same(kernel):
    result = np.zeros(50, np.float32)
    kernel("scale", guards=False)(np.arange(50, dtype=np.float32), result, 2, grid=50)
    assert result.tolist() == list(range(0, 100, 2))


def test_a_timeout_names_the_line_and_leaves_the_kernel_usable(kernel):
    state = np.zeros(2, np.uint32)
    with pytest.raises(KernelTimeout, match=place("endless loop") + ".*timeout of 0.05 s"):
        kernel("endless")(state, grid=1, timeout=0.05)
    kernel("endless")(np.ones(2, np.uint32), grid=1, timeout=60)


def test_a_certain_deadlock_needs_no_timeout(kernel):
    with pytest.raises(KernelTimeout, match=place("hopeless wait") + ".*deadlock"):
        kernel("wait_for_ever")(np.zeros(1, np.uint32), grid=1)


def test_recursion_has_a_limit(kernel):
    shallow = kernel("recursive", max_call_stack_depth=16)
    result = np.zeros(1, np.uint32)
    with pytest.raises(KernelError, match=r"more than 16 deep.*max_call_stack_depth"):
        shallow(result, 1000, grid=1)
    shallow(result, 3, grid=1)
    assert result[0] == 3 * (3 * (3 * 1 ^ 1) ^ 2) ^ 3


def test_ctrl_c_ends_a_kernel(start_python):
    process = start_python("""
        endless = metalloid.load(KERNELS).kernel("endless")
        endless(np.ones(2, np.uint32), grid=1)
        try:
            print("running", flush=True)
            endless(np.zeros(2, np.uint32), grid=1)
        except KeyboardInterrupt:
            endless(np.ones(2, np.uint32), grid=1)
            print("recovered")
    """)
    assert process.stdout.readline() == "running\n"
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "recovered\n"


def test_every_error_is_a_metalloid_error():
    kinds = "CompileError", "DispatchError", "LimitError", "KernelError", "KernelTimeout", "LibraryError"
    assert all(issubclass(getattr(metalloid, kind), metalloid.Error) for kind in kinds)
