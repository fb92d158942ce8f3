"""The life of the compile process, among threads, forks and signals."""

import os
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid.driver import compile_process

needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads /proc")

UNCACHED = """
    from metalloid.driver import compile_process
    def uncached():
        return metalloid.compile(f"kernel void k(device int* out) {{ *out = 7; }} // {os.urandom(8).hex()}")
    def run(library):
        out = np.zeros(1, np.int32)
        library.kernel("k")(out, grid=1)
        return int(out[0])
"""


def uncached(value=7):
    return metalloid.compile(f"kernel void k(device int* out) {{ *out = {value}; }} // {uuid.uuid4()}")


def run(library):
    out = np.zeros(1, np.int32)
    library.kernel("k")(out, grid=1)
    return out[0]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until_ended(pid):
    deadline = time.monotonic() + 30
    while is_running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_threads_compile_at_once():
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda value: run(uncached(value)), range(3))) == [0, 1, 2]


def test_both_sides_of_a_fork_run_and_compile(run_python):
    program = """
    old = uncached()
    run(old)
    child = os.fork()
    results = run(old), run(uncached())
    if child == 0:
        sys.exit(results != (7, 7))
    print(results, os.waitpid(child, 0)[1], run(uncached()))
    """
    assert run_python(UNCACHED + program) == "(7, 7) 0 7"


def test_the_compile_process_keeps_clear_of_the_users_modules(tmp_path, run_python):
    (tmp_path / "queue.py").write_text("SimpleQueue = None")
    program = "    print(run(uncached()), 'llvmlite' in sys.modules)"
    assert run_python(UNCACHED + program, PYTHONPATH=str(tmp_path)) == "7 False"


@needs_proc
def test_the_compile_process_ends_with_its_parent(start_python):
    program = """
    run(uncached())
    pid = compile_process._idle[0].pid
    child = os.fork()  # A child that lives on must not keep it alive.
    if child:
        print(pid, child, "numpy" in open(f"/proc/{pid}/maps").read(), flush=True)
    time.sleep(60)
    """
    process = start_python(UNCACHED + program)
    pid, child, has_numpy = process.stdout.readline().split()
    try:
        assert has_numpy == "False"
        process.kill()
        wait_until_ended(pid)
    finally:
        os.kill(int(child), signal.SIGKILL)


@needs_proc
def test_a_compile_process_that_died_idle_is_replaced():
    assert run(uncached()) == 7
    for process in compile_process._idle:
        os.kill(process.pid, signal.SIGKILL)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Until its last thread has closed the socket.
    assert run(uncached()) == 7


@pytest.mark.parametrize(
    ("signal_number", "message"),
    [(signal.SIGABRT, r"the compiler failed \(Abort.*fault in metalloid"), (signal.SIGALRM, "more than 600 seconds")],
)
def test_a_compile_process_that_dies_at_work_is_a_compile_error(monkeypatch, signal_number, message):
    library = uncached()
    take = compile_process._take

    def take_doomed():
        process = take()
        os.kill(process.pid, signal_number)
        return process

    with monkeypatch.context() as patch:
        patch.setattr(compile_process, "_take", take_doomed)
        with pytest.raises(metalloid.CompileError, match=message):
            library.kernel("k")
    assert run(library) == 7


@needs_proc
def test_ctrl_c_ends_a_compilation(run_python):
    program = """
    import signal, threading
    run(uncached())
    library, pid = uncached(), compile_process._idle[0].pid
    os.kill(pid, signal.SIGSTOP)  # Stands for a job that takes for ever.
    def interrupt():
        while compile_process._idle:
            time.sleep(0.01)
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Thread(target=interrupt).start()
    try:
        run(library)
    except KeyboardInterrupt:
        print(os.path.exists(f"/proc/{pid}"), run(library))
    """
    assert run_python(UNCACHED + program) == "False 7"
