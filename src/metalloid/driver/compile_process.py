"""Runs the jobs that need LLVM in processes of their own, which can be killed and may crash."""

import atexit
import os
import pickle
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from metalloid import cache
from metalloid.errors import CompileError, Diagnostic, Error
from metalloid.ir.job import Result
from metalloid.ir.signature import Signature

TIME_LIMIT_SECONDS = 600
MEMORY_LIMIT_BYTES = 8 << 30

_OUT_OF_MEMORY = ("MemoryError", "out of memory", "bad_alloc", "failed to map segment", "can't start new thread")
_SERVER = str(Path(__file__).with_name("compile_server.py"))


class _Process:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(True)  # Whatever default timeout the program has set.
        theirs.setblocking(True)
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        paths = [os.path.abspath(path) for path in sys.path]  # noqa: PTH100
        with theirs:
            streams = theirs.fileno(), self.log.fileno(), self.log.fileno()
            self.pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-S", "-P", _SERVER, str(MEMORY_LIMIT_BYTES), *paths],
                {**os.environ, "PYTHONPATH": "", "METALLOID_CACHE_DIR": str(cache.directory())},
                file_actions=[(os.POSIX_SPAWN_DUP2, source, stream) for stream, source in enumerate(streams)],
                setpgroup=0,  # Out of the way of the terminal's Ctrl-C, and killable together with its tools.
                setsigmask=(),
            )
        _all.add(self)

    def send(self, task: Callable[[], object]) -> None:
        self.channel.sendall(pickle.dumps((task, TIME_LIMIT_SECONDS), pickle.HIGHEST_PROTOCOL))

    def has_ended(self) -> bool:
        try:
            return self.channel.recv(1, socket.MSG_DONTWAIT) == b""
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def end(self) -> tuple[int, str]:
        """Its exit code, which is negative for a signal, and all that it has printed."""
        code = 0
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self.log.seek(0)
        output = self.log.read().decode(errors="replace")
        self.forget()
        return code, output

    def forget(self) -> None:
        _all.discard(self)
        self.channel.close()
        self.log.close()


_all: set[_Process] = set()
_idle: list[_Process] = []
_vacancies = threading.Semaphore(os.cpu_count() or 1)


def start(get_ready: Callable[[], None]) -> None:
    """Gets a process ready, so that its imports and one-off builds overlap with the caller's own work."""
    if not _all:
        process = _Process()
        with suppress(ConnectionError):  # The first real job will report it.
            process.send(get_ready)
        _idle.append(process)


def run(task: Callable[[], Result], subject: Signature) -> Result:
    """The task and its result travel as pickles. If the process dies of it, the error points at `subject`."""
    with _vacancies:
        process = _take()
        try:
            process.send(task)
            with open(process.channel.fileno(), "rb", closefd=False) as replies:
                reply: Result | Error = pickle.load(replies)
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            raise _failure(subject, *process.end()) from None
        except BaseException:
            process.end()
            raise
        _idle.append(process)
    if isinstance(reply, Error):
        raise reply
    return reply


def _take() -> _Process:
    while True:
        try:
            process = _idle.pop()
        except IndexError:
            return _Process()
        if not process.has_ended():
            return process
        process.end()


def _failure(subject: Signature, code: int, output: str) -> CompileError:
    if code == -signal.SIGALRM:
        cause = f"that takes more than {TIME_LIMIT_SECONDS} seconds"
    elif any(sign in output for sign in _OUT_OF_MEMORY):
        cause = f"that takes more than {MEMORY_LIMIT_BYTES >> 20} MiB of memory, or more than the system grants"
    else:
        ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        last_words = output.strip().rpartition("\n")[2][:500]
        cause = f"the compiler failed ({last_words or ending}), which is a fault in metalloid and not in the kernel"
    place = subject.place
    error = CompileError(
        [Diagnostic(place.file, place.line, place.column, f"cannot compile '{subject.name}': {cause}")]
    )
    if output:
        error.add_note(f"The compiler's output:\n{output[-8000:]}")
    return error


def _after_fork() -> None:
    """A child starts processes of its own, and must not keep its parent's alive by holding their sockets."""
    global _vacancies
    _vacancies = threading.Semaphore(os.cpu_count() or 1)
    _idle.clear()
    for process in list(_all):
        process.forget()


def _at_exit() -> None:
    """A thread that compiles ahead may still take one, so each is claimed before it is ended."""
    with suppress(IndexError):
        while True:
            _idle.pop().end()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
