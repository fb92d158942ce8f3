"""A dispatch that does not end names the loop that is to blame."""

import signal

import numpy as np
import pytest

import metalloid
from metalloid.check import patience

SPIN = metalloid.compile("""kernel void spin(device ulong* out, constant uint& n) {
    for (ulong k = 0; k < ~0ul; ++k) {
        for (uint j = 0; j < n; ++j)
            out[j % 2] ^= k + j;
    }
}""").kernel("spin")


def run(dispatch, inner=300, **options):
    return dispatch(np.zeros(2, np.uint64), inner, grid=1, **options)


@pytest.mark.parametrize(("inner", "line"), [(300, 2), (2**32 - 1, 3)])
def test_a_timeout_names_the_outermost_loop_that_comes_round(inner, line):
    assert [finding.line for finding in run(SPIN.check, inner, timeout=0.05).findings] == [line]


def test_ctrl_c_names_it_too():
    with pytest.raises(metalloid.KernelTimeout, match="program_source:2:"):
        run(SPIN, timeout=0.05)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt, match="in the loop at program_source:2:"):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            run(SPIN)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_long_check_says_where_it_stands(monkeypatch, capsys):
    monkeypatch.setattr(patience, "FIRST_WORD_SECONDS", 0.2)
    run(SPIN.check, timeout=1.5)
    assert "checking kernel 'spin' has taken 0.2 s, and is in the loop at program_source:" in capsys.readouterr().err
