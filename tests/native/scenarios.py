"""Uses of the pool that need a process of their own. `test_pool.py` runs each by name."""

import os
import resource
import signal
import sys
import threading
import time

import numpy as np
import pytest
from entries import SITES, launcher, run, visits

from metalloid.backends.outcome import Outcome, Stop
from metalloid.errors import Error, KernelError

THREADS = int(os.environ["METALLOID_THREADS"]) if os.environ.get("METALLOID_THREADS", "").isdecimal() else 0

# Counts the threadgroups that are inside it, in the first element, and ends when the second is set.
ENDLESS = """
    _Atomic u32 *state = BUFFER(_Atomic u32, 0);
    state[0]++;
    while (!state[1] && !worker->stopped) if (worker->attention) worker->attend(worker, 7);
    state[0]--;
    if (worker->stopped) return;
"""

# Ends only when as many threadgroups as the second element says run at once.
MEETING = """
    _Atomic u32 *state = BUFFER(_Atomic u32, 0);
    state[0]++;
    for (u32 stalled = 0; state[0] < state[1]; stalled = 1) WAIT(9, stalled);
"""


def when(condition, action):
    def watch():
        while not condition():
            time.sleep(0.002)
        action()

    threading.Thread(target=watch, daemon=True).start()


def meet(groups, needed):
    return run(launcher(MEETING), groups, np.array([0, needed], np.uint32))


def every_group_runs_once():
    for groups in [*range(1, 70), 1000, 100_003]:
        assert (visits(groups) == 1).all()


def all_threads_take_part():
    for pause in [0, 0, 0.002] * 10:  # After a pause, the helpers are asleep.
        for groups in range(1, THREADS + 1):
            time.sleep(pause)
            assert meet(groups, groups) is None


def certain_deadlocks_end():
    for groups in (1, 2, THREADS, THREADS + 1, 1000):
        assert meet(groups, min(groups, THREADS) + 1) == Outcome((), Stop("deadlock", SITES[9]))
    assert meet(THREADS, THREADS) is None


def long_waits_are_no_deadlock():
    # Each threadgroup waits for the one before it, and is slow to report what it has seen or done.
    chain = launcher("""
        _Atomic u32 *turn = BUFFER(_Atomic u32, 0);
        for (u32 stalled = 0; *turn != group; stalled = 1) {
            for (volatile u32 i = 0; i < group * 7919 % 5 * 300; i++) {}
            WAIT(3, stalled);
        }
        for (volatile u32 i = 0; i < (group % 97 ? 0 : 300000); i++) {}
        ++*turn;
    """)
    for groups in [2, 3, 5, 17, 400] * 20:
        turn = np.zeros(1, np.uint32)
        assert run(chain, groups, turn) is None
        assert turn[0] == groups


def interrupt_stops_every_thread():
    state = np.zeros(2, np.uint32)
    when(lambda: state[0] == THREADS, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run(launcher(ENDLESS), 1000, state)
    assert state[0] == 0
    assert (visits(100) == 1).all()


def interrupt_reaches_a_waiting_caller():
    # The caller's arena is marked by a dispatch of one threadgroup. It leaves when a helper has come.
    run(launcher("*(u32 *)worker->arena = 77;"), 1)
    only_helpers = launcher(
        "if (*(u32 *)worker->arena == 77) { while (!*BUFFER(_Atomic u32, 0)) {} continue; }" + ENDLESS
    )
    state = np.zeros(2, np.uint32)
    when(lambda: state[0], lambda: (time.sleep(0.05), os.kill(os.getpid(), signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        run(only_helpers, 2, state)
    assert state[0] == 0


def handlers_run_as_ordinary_python():
    state, seen = np.zeros(2, np.uint32), []
    tiny = np.array([1e-40], np.float32)

    def handler(number, frame):
        seen.append(((tiny * 2).view(np.uint32)[0] > 0, visits(50).tolist()))
        state[1] = 1

    signal.signal(signal.SIGUSR1, handler)
    when(lambda: state[0] == THREADS, lambda: os.kill(os.getpid(), signal.SIGUSR1))
    assert run(launcher(ENDLESS), THREADS, state) is None
    assert seen == [(True, [1] * 50)]


def exit_status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def fork_during_another_threads_dispatch():
    state = np.zeros(2, np.uint32)
    assert meet(THREADS, THREADS) is None
    thread = threading.Thread(target=run, args=(launcher(ENDLESS), THREADS, state))
    thread.start()
    while state[0] < THREADS:
        time.sleep(0.002)
    if (child := os.fork()) == 0:
        stop = run(launcher(ENDLESS), 5, state, timeout=0.01).stop
        os._exit(0 if stop.reason == "timeout" and meet(THREADS, THREADS) is None else 1)
    assert exit_status(child) == 0
    state[1] = 1
    thread.join()


def fork_in_a_signal_handler():
    state, children = np.zeros(2, np.uint32), []

    def handler(number, frame):
        children.append(os.fork())
        state[1] = children[0] != 0

    signal.signal(signal.SIGUSR1, handler)
    when(lambda: state[0] == THREADS, lambda: os.kill(os.getpid(), signal.SIGUSR1))
    try:
        assert run(launcher(ENDLESS), THREADS, state) is None
    except KernelError:
        os._exit(5 if children == [0] and (visits(100) == 1).all() else 1)
    assert exit_status(children[0]) == 5


def exit_during_a_dispatch():
    state = np.zeros(2, np.uint32)
    threading.Thread(target=run, args=(launcher(ENDLESS), 100, state), daemon=True).start()
    while state[0] < THREADS:
        time.sleep(0.002)


def large_frames_on_a_small_stack():
    deep = launcher("""
        volatile u8 frame[2 << 20];
        for (u32 i = 0; i < sizeof frame; i += 1024) frame[i] = 1;
        for (u32 i = 0; i < sizeof frame; i += 1024) BUFFER(u32, 0)[group] += frame[i];
    """)
    sums = np.zeros(8, np.uint32)
    visits(1)
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=run, args=(deep, 8, sums))
    thread.start()
    thread.join()
    assert (sums == 2048).all()


def lack_of_memory_is_an_error():
    greedy = launcher("worker->arena[group] = 1;", arena_bytes=1000 << 20)
    visits(100)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, limits[1]))
    with pytest.raises(KernelError, match="out of memory"):
        run(greedy, 100)
    resource.setrlimit(resource.RLIMIT_AS, limits)
    assert run(greedy, 100) is None


def bad_thread_count():
    with pytest.raises(Error, match="METALLOID_THREADS must be a number from 1 to 1024, not 'many'"):
        visits(1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
