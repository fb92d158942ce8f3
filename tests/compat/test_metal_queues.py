"""The stand-in for PyObjC's Metal: what follows from `commit` returning before the work is done."""

import inspect
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext, suppress

import numpy as np
import pytest

import metalloid
from metalloid.api.queue import settle
from metalloid.compat import metal as Metal
from tests.compat.metal_programs import affine, bind_affine, buffer_of, device, pipeline, submitted, values_of

PROGRAM = """
import sys, Metal, numpy as np
device = Metal.MTLCreateSystemDefaultDevice()
library, _ = device.newLibraryWithSource_options_error_('''
    kernel void stray(device uint* x) { x[x[0] + 9] = 1; }
    kernel void endless(volatile device uint* x) { for (;;) x[0] = x[0] | 1, x[1] += 1; }''', None, None)
state, _ = device.newComputePipelineStateWithFunction_error_(library.newFunctionWithName_(sys.argv[1]), None)
buffer, commands = device.newBufferWithLength_options_(8, 0), device.newCommandQueue().commandBuffer()
seen = np.frombuffer(buffer.contents().as_buffer(8), np.uint32)
encoder = commands.computeCommandEncoder()
encoder.setComputePipelineState_(state)
encoder.setBuffer_offset_atIndex_(buffer, 0, 0)
encoder.dispatchThreads_threadsPerThreadgroup_((1, 1, 1), (1, 1, 1))
encoder.endEncoding()
commands.addCompletedHandler_(lambda _: print("handled"))
commands.commit()
"""


def command(tmp_path, mode, kernel, more=""):
    (script := tmp_path / "program.py").write_text(PROGRAM + more)
    return [sys.executable, "-m", "metalloid", mode, script, kernel]


def waiting_for(flag, queue=None):
    command_buffer = (queue or device.newCommandQueue()).commandBuffer()
    encoder = command_buffer.computeCommandEncoder()
    encoder.setComputePipelineState_(pipeline("wait_for"))
    encoder.setBuffer_offset_atIndex_(flag, 0, 0)
    encoder.dispatchThreads_threadsPerThreadgroup_((1, 1, 1), (1, 1, 1))
    encoder.endEncoding()
    return command_buffer


@pytest.mark.parametrize("is_checked", [False, True])
def test_a_kernel_can_wait_for_a_flag_from_the_host(is_checked):
    flag = buffer_of([1], np.uint32)
    with metalloid.checking() if is_checked else nullcontext() as report:
        for value in 1, 0:  # The first compiles it.
            flag.contents()[0] = value
            command_buffer = waiting_for(flag)
            command_buffer.commit()
            command_buffer.waitUntilScheduled()
            if not value:
                time.sleep(0.1)
                assert command_buffer.status() == Metal.MTLCommandBufferStatusScheduled
                flag.contents()[0] = 1
            command_buffer.waitUntilCompleted()
            assert command_buffer.status() == Metal.MTLCommandBufferStatusCompleted
    assert not is_checked or report.findings == []


def test_a_kernel_waits_for_as_long_as_another_queue_works(monkeypatch):
    monkeypatch.setattr("metalloid.api.queue.WATCHDOG_SECONDS", 0.05)
    flag, started, has_waited = buffer_of([1], np.uint32), threading.Event(), threading.Event()
    waiting_for(flag).commit()
    settle(is_patient=True)
    flag.contents()[0], copy = 0, np.copyto
    monkeypatch.setattr(np, "copyto", lambda *arrays: (started.set(), has_waited.wait(60), copy(*arrays)))
    slow, waiting = device.newCommandQueue().commandBuffer(), waiting_for(flag)
    blit = slow.blitCommandEncoder()
    blit.fillBuffer_range_value_(flag, (0, 1), 1)
    blit.endEncoding()
    slow.commit()
    started.wait(60)
    waiting.commit()
    threading.Timer(0.3, has_waited.set).start()
    waiting.waitUntilCompleted()
    assert waiting.error() is None


def test_a_block_hears_what_was_committed_inside_it_and_not_waited_for():
    command_buffer = device.newCommandQueue().commandBuffer()
    encoder = command_buffer.computeCommandEncoder()
    affine(encoder, buffer_of([1] * 4), buffer_of([0]))
    encoder.endEncoding()
    with metalloid.checking() as report:
        command_buffer.commit()
    assert [finding.kind for finding in report.findings] == ["out-of-bounds"]


def test_workers_with_blocks_of_their_own_do_not_hear_each_others_queues():
    counts, together = {}, threading.Barrier(2)

    def work(count):
        with metalloid.checking() as report:
            together.wait()
            for _ in range(count):
                with submitted() as encoder:
                    affine(encoder, buffer_of([1]), buffer_of([0]))
            together.wait()
        counts[count] = report.dispatches

    threads = [threading.Thread(target=work, args=[count]) for count in (1, 2)]
    for action in "start", "join":
        for thread in threads:
            getattr(thread, action)()
    assert counts == {1: 1, 2: 2}


def test_a_finding_has_the_hosts_line_and_labels_and_is_one_for_all_such_lines():
    result = buffer_of([0])
    result.setLabel_("logits")
    with metalloid.checking() as report, submitted() as encoder:
        bind_affine(encoder, buffer_of([1] * 4), result)
        line = inspect.currentframe().f_lineno + 1
        encoder.dispatchThreads_threadsPerThreadgroup_((4, 1, 1), (4, 1, 1))
        encoder.dispatchThreads_threadsPerThreadgroup_((4, 1, 1), (4, 1, 1))
    (finding,) = report.findings
    host = finding.related[-1]
    assert (host.file, host.line, host.message) == (__file__, line, "dispatched here")
    assert "'out' is labelled \"logits\"" in finding.notes and "encoder.dispatchThreads" in str(finding)


def test_a_plain_run_warns_at_the_hosts_line_and_cures_name_selectors():
    with pytest.warns(metalloid.FaultWarning, match="setThreadgroupMemoryLength_atIndex_") as caught:  # noqa: SIM117
        with submitted() as encoder:
            encoder.setComputePipelineState_(pipeline("reverse"))
            encoder.setBuffer_offset_atIndex_(buffer_of(range(8)), 0, 0)
            line = inspect.currentframe().f_lineno + 1
            encoder.dispatchThreadgroups_threadsPerThreadgroup_((1, 1, 1), (8, 1, 1))
    assert (caught[0].filename, caught[0].lineno) == (__file__, line)


def test_a_warning_that_is_an_error_is_raised_by_the_wait():
    with pytest.raises(metalloid.FaultWarning), submitted() as encoder:
        affine(encoder, buffer_of([1] * 4), buffer_of([0]))


def test_a_program_that_exits_without_waiting_loses_neither_findings_nor_handlers(tmp_path):
    done = subprocess.run(command(tmp_path, "check", "stray"), capture_output=True, text=True, timeout=300)
    assert done.returncode == 1 and "handled" in done.stdout and "out-of-bounds" in done.stdout + done.stderr


@pytest.mark.parametrize(("mode", "then"), [("run", "commands.waitUntilCompleted()"), ("check", "time.sleep(300)")])
def test_ctrl_c_stops_a_kernel_on_a_queue(tmp_path, mode, then):
    more = f"import time\nwhile not seen[0]: time.sleep(0.01)\nprint('running', flush=True)\n{then}\n"
    with subprocess.Popen(
        command(tmp_path, mode, "endless", more),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert process.stdout.readline() == b"running\n"
            os.killpg(process.pid, signal.SIGINT)
            _, said = process.communicate(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert b"KeyboardInterrupt" in said and process.returncode != 0


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_a_child_of_fork_has_working_queues_but_not_its_parents_work():
    queue, flag = device.newCommandQueue(), buffer_of([0], np.uint32)
    with submitted() as encoder:
        affine(encoder, buffer_of([1]), buffer_of([0]))
    gate, event = queue.commandBuffer(), device.newSharedEvent()
    gate.encodeWaitForEvent_value_(event, 1)
    gate.commit()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(120)
            gate.waitUntilCompleted()
            encoder = (commands := queue.commandBuffer()).computeCommandEncoder()
            affine(encoder, buffer_of([1]), flag)
            encoder.endEncoding()
            commands.commit()
            os._exit(int((gate.status(), values_of(flag)) != (Metal.MTLCommandBufferStatusError, [3])))
        finally:
            os._exit(2)
    event.setSignaledValue_(1)
    gate.waitUntilCompleted()
    assert (os.waitpid(child, 0)[1], gate.error()) == (0, None)


def test_queues_that_load_the_checker_at_once_keep_its_code(tmp_path):
    """Each waits in the loading until the other is there too."""
    meeting = (
        "import threading\nfrom metalloid.backends.cpu import observer\n"
        "from metalloid.api import command_buffer\ncommand_buffer._SECONDS_FOR_CHECKER = 0\n"
        "together, build = threading.Barrier(2), observer.build_image\n"
        "observer.build_image = lambda *what: (together.wait(60), build(*what))[1]\n"
    )
    (script := tmp_path / "program.py").write_text(meeting + PROGRAM.replace("seen = ", "# ") * 2)
    done = subprocess.run(
        [sys.executable, "-m", "metalloid", "check", script, "stray"], capture_output=True, timeout=300
    )
    assert b"in 2 dispatches" in done.stdout, done.stdout + done.stderr
