"""How instruments combine, and that none hides what a plain run tells."""

import re
import warnings
from contextlib import ExitStack
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid.dispatch.gathering import gathering
from metalloid.dispatch.instrument import Instrument, Observation, Role

SOURCE = Path(__file__).with_name("kernels.metal")
BLOCKS = {"check": metalloid.checking, "profile": metalloid.profiling, "cover": lambda: metalloid.covering(SOURCE)}
FAULTS = dict(enumerate(["out-of-bounds"] * 4 + ["assertion", "misaligned-access", "read-only-write"]))


@cache
def kernel(name):
    return metalloid.load(SOURCE).kernel(name)


class Outputs(Instrument):
    """All that an instrument takes. This one notes the sizes of the buffers that may be written."""

    role = Role.FOLLOWS

    def run(self, dispatch):
        return Observation({each.parameter.name: each.length for each in dispatch.bindings if each.may_be_written})


def test_a_new_instrument_joins_the_others():
    seen, x = [], np.zeros(5, np.int32)
    with gathering(Outputs(), seen.append):
        kernel("fill")(x, grid=2)
        assert not kernel("fill").check(x[:3], grid=4).ok
    assert [each.data for each in seen] == [{"out": 20}, {"out": 12}] and x.tolist() == [7, 7, 7, 0, 0]


@pytest.mark.parametrize("names", [names for count in (1, 2, 3) for names in combinations(BLOCKS, count)], ids="+".join)
def test_any_blocks_together_run_a_dispatch_once_to_all_appearances(names):
    x = np.ones(4, np.int32)
    with ExitStack() as stack:
        results = [stack.enter_context(BLOCKS[name]()) for name in names]
        kernel("shift")(x, x[1:], grid=1)
    assert x.tolist() == [1, 2, 3, 4] and {result.dispatches for result in results} == {1}


def test_the_others_end_a_loop_that_the_checker_finds_endless(monkeypatch):
    monkeypatch.setattr("metalloid.dispatch.audience._PATIENCE", 0.05)
    kernel("endless").check(np.int32([1, 0]), grid=1)  # The time to compile would count as the checker's.
    with metalloid.checking() as report, metalloid.profiling(), metalloid.covering(SOURCE) as coverage:
        kernel("endless")(np.int32([300, 0]), grid=1)
    assert [finding.message for finding in report.findings] == ["a loop never ends"]
    assert coverage.files[0].kernels["endless"] == 1


def stray(run, what, **options):
    return run(np.zeros(4, np.int32), what, 1500, [0], grid=3200, threadgroup=32, **options)


def warning_of(run, what):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stray(run, what)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


@pytest.mark.parametrize("what", FAULTS)
def test_profiled_and_covered_runs_warn_as_a_plain_one(what):
    plain = warning_of(kernel("stray"), what)
    assert warning_of(kernel("stray").profile, what) == plain
    for name in "profile", "cover":
        with BLOCKS[name]():
            assert warning_of(kernel("stray"), what) == plain


@pytest.mark.parametrize(("what", "kind"), FAULTS.items())
def test_what_a_plain_run_warns_of_is_found_outside_a_sample(what, kind):
    (finding,) = stray(kernel("stray").check, what, sample=2).findings
    line = int(re.search(r":(\d+):", warning_of(kernel("stray"), what))[1])
    assert (finding.kind, finding.line, finding.label) == (kind, line, "in a threadgroup outside the sample")


@pytest.mark.parametrize("sample", [2, 100])
def test_an_unwritten_output_is_found_whatever_the_sample(sample):
    (finding,) = kernel("gap").check(metalloid.empty(3200, np.int32), grid=3200, threadgroup=32, sample=sample).findings
    assert (finding.kind, finding.label) == ("unwritten-output", "nothing writes 1 of 3200 elements, the first at 1500")
