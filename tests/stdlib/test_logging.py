"""os_log, against Python's formatting, and assert."""

import numpy as np
import pytest

import metalloid
from tests.stdlib.harness import kernel


def test_messages_are_formatted_and_in_the_order_of_the_threadgroups(capsys):
    kernel(r"""
        constant os_log mine("com.example", "tiles");
        kernel void k(uint i [[thread_position_in_grid]]) {
            if (i % 32 == 1) os_log_default.log("thread %u has %.2f\n", i, i / 4.0);
            if (i != 4095) return;
            mine.log_error("%d %5ld|%-4x|%c %hhu 100%%", -7, -(1l << 40), 255, 'm', uchar(200));
            mine.log_with_type(log_type_debug, "%v3hlf %v2hd %g %a", float3(1, 2, 3), short2(-1, 2), 0.5h, 1.5);
            os_log_default.log_fault("%f %d %d", 3, 2.5);
        }""")(grid=4096, threadgroup=32)
    assert capsys.readouterr().err.splitlines() == [
        *(f"thread {i} has {i / 4:.2f}" for i in range(1, 4096, 32)),
        f"[com.example:tiles] error: -7 {-(1 << 40)}|ff  |m 200 100%",
        "[com.example:tiles] debug: 1.000000,2.000000,3.000000 -1,2 0.5 0x1.8p+0",
        "fault: <3 is no %f> <2.5 is no %d> <missing>",
    ]


def test_a_full_log_drops_messages_and_a_timeout_keeps_them(capsys):
    text = "x" * 4000
    endless = kernel(f"""kernel void k(device volatile int* p) {{
        for (int n = 0; n < 2000; ++n) os_log_default.log("{text}");
        while (*p == 0) p[1] += 1;
    }}""")
    with pytest.raises(metalloid.KernelTimeout):
        endless(np.zeros(2, "i"), grid=1, timeout=2)
    *lines, last = capsys.readouterr().err.splitlines()
    assert set(lines) == {text}
    assert 1000 < len(lines) < 1050
    assert "further messages were dropped" in last


def test_a_failed_assertion_warns_unless_assertions_are_off():
    source = "kernel void k(device int* p, uint i [[thread_position_in_grid]]) {\nassert(i < 3);\np[i] = 1; }"
    out = np.zeros(5, "i")
    with pytest.warns(metalloid.FaultWarning, match=r":4:1: kernel 'k' fails an assertion \(2 times\)"):
        kernel(source)(out, grid=5)
    assert out.all()
    kernel(source, defines={"NDEBUG": 1})(out, grid=5)
