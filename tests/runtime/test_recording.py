import gc
import signal

import numpy as np
import pytest

import metalloid

SOURCE = """
kernel void add(device const float* a, device float* sum, constant float& more, uint i [[thread_position_in_grid]]) {
    sum[i] += a[i] + more;
}
kernel void endless(device atomic_int* flag) {
    while (atomic_fetch_add_explicit(flag, 2, memory_order_relaxed) != 1) {}
}
"""


@pytest.fixture(scope="module")
def kernels():
    return metalloid.compile(f"#include <metal_stdlib>\nusing namespace metal;{SOURCE}")


def test_a_replay_runs_in_order_on_what_the_arrays_then_hold(kernels):
    a, b, c = (np.zeros(3, np.float32) for _ in range(3))
    recording = metalloid.Recording()
    recording.add(kernels.kernel("add"), a, b, 1, grid=3)
    recording.add(kernels.kernel("add"), b, buffers={"sum": c, "more": 10}, grid=2)
    assert len(recording) == 2 and not b.any()
    recording.replay()
    a[:] = 100
    recording.replay()
    assert (b.tolist(), c.tolist()) == ([102] * 3, [123, 123, 0])


def test_it_keeps_its_arrays_alive(kernels):
    recording, total = metalloid.Recording(), np.zeros(1 << 18, np.float32)
    recording.add(kernels.kernel("add"), np.ones_like(total), total, 0, grid=len(total))
    gc.collect()
    recording.replay()
    assert (total == 1).all()


def test_a_tensor_that_moves_is_followed(kernels):
    torch = pytest.importorskip("torch")
    recording, total = metalloid.Recording(), torch.zeros(2)
    recording.add(kernels.kernel("add"), np.ones(2, np.float32), total, 0, grid=2)
    total.set_(torch.full((2,), 5.0))
    recording.replay()
    assert total.tolist() == [6, 6]


def test_faults_are_warned_of_and_found(kernels):
    recording = metalloid.Recording()
    recording.add(kernels.kernel("add"), np.ones(2, np.float32), np.ones(3, np.float32), 0, grid=3)
    with pytest.warns(metalloid.FaultWarning):
        recording.replay()
    with metalloid.checking() as report:
        recording.replay()
    assert [finding.kind for finding in report.findings] == ["out-of-bounds"]


def test_errors(kernels):
    recording = metalloid.Recording()
    with pytest.raises(metalloid.DispatchError, match="float64"):
        recording.add(kernels.kernel("add"), np.ones(2), np.ones(2), 0, grid=2)
    with pytest.raises(metalloid.DispatchError, match="takes a kernel"):
        recording.add("add", grid=2)
    assert len(recording) == 0
    recording.add(kernels.kernel("endless"), np.zeros(1, np.int32), grid=1, timeout=0.01)
    with pytest.raises(metalloid.KernelTimeout):
        recording.replay()


@pytest.mark.parametrize("stays_bound", [True, False])
def test_a_fault_is_warned_of_in_its_turn_at_the_replays_line(kernels, monkeypatch, stays_bound):
    if not stays_bound:
        monkeypatch.setattr("metalloid.runtime.call.Call.can_stay_bound", False)
    recording, one, total = metalloid.Recording(), np.ones(2, np.float32), np.zeros(3, np.float32)
    for grid in (2, 2, 3, 2, 3):
        recording.add(kernels.kernel("add"), one, total, 0, grid=grid)
    with pytest.warns(metalloid.FaultWarning) as warned:
        recording.replay()
    assert total.tolist() == [5, 5, 0] and [each.filename for each in warned] == [__file__] * 2


def test_an_error_ends_the_replay(kernels):
    recording, one, total = metalloid.Recording(), np.ones(1, np.float32), np.zeros(1, np.float32)
    recording.add(kernels.kernel("add"), one, total, 0, grid=1)
    recording.replay()
    recording.add(kernels.kernel("endless"), np.zeros(1, np.int32), grid=1, timeout=0.01)
    recording.add(kernels.kernel("add"), one, total, 100, grid=1)
    for count in (2, 3, 4):
        with pytest.raises(metalloid.KernelTimeout, match=r"timeout of 0\.01 s"):
            recording.replay()
        assert total == count


def test_a_signal_is_handled_amid_short_dispatches(kernels):
    recording, one, total = metalloid.Recording(), np.ones(1, np.float32), np.zeros(1, np.float32)
    for _ in range(1000):
        recording.add(kernels.kernel("add"), one, total, 0, grid=1)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            while True:
                recording.replay()
    finally:
        signal.signal(signal.SIGALRM, before)
    total[0] = 0
    recording.replay()
    assert total == 1000
