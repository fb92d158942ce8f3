import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from entries import SITES, launcher, run, visits

from metalloid.backends.cpu.launch import MAX_ARENA_BYTES
from metalloid.backends.outcome import Fault, FaultKind, Outcome, Stop
from metalloid.errors import DispatchError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce RLIMIT_AS")


@pytest.mark.parametrize(
    ("scenario", "threads"),
    [
        ("every_group_runs_once", 1),
        ("every_group_runs_once", 7),
        ("all_threads_take_part", 5),
        ("certain_deadlocks_end", 1),
        ("certain_deadlocks_end", 5),
        ("long_waits_are_no_deadlock", 5),
        ("interrupt_stops_every_thread", 3),
        ("interrupt_reaches_a_waiting_caller", 2),
        ("handlers_run_as_ordinary_python", 2),
        ("fork_during_another_threads_dispatch", 3),
        ("fork_in_a_signal_handler", 3),
        ("exit_during_a_dispatch", 3),
        ("large_frames_on_a_small_stack", 2),
        pytest.param("lack_of_memory_is_an_error", 2, marks=linux_only),
        ("bad_thread_count", "many"),
    ],
)
def test_in_a_process(scenario, threads):
    command = [sys.executable, Path(__file__).with_name("scenarios.py"), scenario]
    environment = {**os.environ, "METALLOID_THREADS": str(threads)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


def test_the_kernel_sees_its_dispatch():
    seen = np.zeros(16, np.uint32)
    copy = launcher("if (group == 3 * 2 * 4 - 1) __builtin_memcpy(BUFFER(u8, 0), worker->dispatch, 64);")
    assert copy((9, 4, 7), (4, 2, 2), [seen.ctypes.data, 64, 60], [], None) is None
    assert seen[:9].tolist() == [9, 4, 7, 4, 2, 2, 3, 2, 4]
    assert seen[10:].view(np.uint64).tolist() == [seen.ctypes.data, 64, 60]


def test_an_empty_grid_runs_nothing():
    assert run(launcher("worker->overflow(worker, 1);"), 0) is None


def test_timeout_names_the_loop():
    assert run(launcher("for (;;) POLL(4);"), 3, timeout=0.02) == Outcome((), Stop("timeout", SITES[4]))
    assert (visits(100) == 1).all()


def test_timeout_ends_a_vast_grid_without_loops():
    assert launcher("(void)worker;")((2**32 - 1,) * 3, (1, 1, 1), [], [], 0.02) == Outcome((), Stop("timeout", None))


def test_an_endless_timeout_is_none():
    assert run(launcher("(void)worker;"), 100, timeout=float("inf")) is None


def test_overflow_names_its_own_site():
    body = "if (group == 1) return worker->overflow(worker, 6); for (u32 i = 0; i < 1000000; i++) POLL(2);"
    assert run(launcher(body), 8) == Outcome((), Stop("stack-overflow", SITES[6]))


def test_faults_are_summed_and_keep_the_lowest_offset():
    faulty = launcher("""
        worker->fault(worker, 5, FAULT_WRITE, 2, 400 + 4 * ((group + 31337) % 100000), 4, 400, 3);
        if (group % 2) worker->fault(worker, 5, FAULT_READ, 99, -(i64)group, 2, 0, 1);
    """)
    expected = (
        Fault(SITES[5], FaultKind.READ, "", 99, -99_999, 2, 0, 50_000),
        Fault(SITES[5], FaultKind.WRITE, "second", 2, 400, 4, 400, 300_000),
    )
    for _ in range(3):
        assert run(faulty, 100_000) == Outcome(expected, None)
    assert (visits(100) == 1).all()


def test_the_first_sites_are_kept_with_exact_counts():
    faulty = launcher("worker->fault(worker, 199 - group % 199, FAULT_ASSERTION, 0, 0, 0, 0, 1);")
    faults = run(faulty, 199 * 500).faults
    assert [(fault.site, fault.count) for fault in faults] == [(site, 500) for site in SITES[1:65]]


def test_denormals_are_flushed_only_inside():
    values = np.full(5000, 1e-40, np.float32)
    assert run(launcher("BUFFER(float, 0)[group] *= 2;"), 4999, values) is None
    assert not values[:-1].view(np.uint32).any()
    assert (values * 2).view(np.uint32)[-1] == 2 * values.view(np.uint32)[-1]


@pytest.mark.parametrize("size", [64, 65536, 3 << 20, 100 << 20])
def test_arenas_are_aligned_and_private(size):
    sound = np.zeros(50, np.uint8)
    body = """
        volatile u64 *last = (u64 *)(worker->arena + BUFFER(u64, 1)[0]) - 1;
        *last = group;
        for (volatile u32 i = 0; i < 10000; i++) {}
        BUFFER(u8, 0)[group] = *last == group && (u64)worker->arena % 64 == 0;
    """
    assert run(launcher(body, size), 50, sound, np.array([size], np.uint64)) is None
    assert sound.all()


def test_arenas_are_bounded():
    with pytest.raises(DispatchError, match="use a smaller threadgroup"):
        run(launcher("(void)worker;", MAX_ARENA_BYTES + 1), 1)


def test_threads_dispatch_at_once():
    visits(1)
    with ThreadPoolExecutor(6) as executor:
        assert all((counts == 1).all() for counts in executor.map(visits, [1, 2, 50, 20_000] * 200))
