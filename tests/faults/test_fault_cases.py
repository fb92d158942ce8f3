"""Faulty kernels and their corrected twins, plain and checked."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pytest

import metalloid
from tests.faults.twins import CASES, dispatch, inputs, load

STOPS = {"deadlock": metalloid.KernelTimeout, "limit-exceeded": metalloid.LimitError}
# Their faults are of other kinds, and lead to an overrun too.
ALSO_OVERRUN = {"mask-column-short", "row-add-guard-off-by-one"}
MARGIN, MARK = 1 << 17, 0xA5


def between_margins(arguments):
    """Copies of the arrays that each lie between marked bytes, and those bytes."""
    copies, margins = [], []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            allocation = np.full(MARGIN + argument.nbytes + MARGIN, MARK, np.uint8)
            allocation[MARGIN:-MARGIN] = argument.reshape(-1).view(np.uint8)
            argument = allocation[MARGIN:-MARGIN].view(argument.dtype).reshape(argument.shape)
            margins += [allocation[:MARGIN], allocation[-MARGIN:]]
        copies.append(argument)
    return copies, margins


@pytest.mark.parametrize("name", CASES)
def test_the_corrected_kernel_is_right(name):
    arrays = inputs(name)
    dispatch(name, load(name, "good"), *arrays)
    CASES[name]["verify"](*arrays)


@pytest.mark.parametrize("name", CASES)
def test_the_faulty_kernel_does_no_harm(name):
    case = CASES[name]
    arrays, margins = zip(*map(between_margins, inputs(name)), strict=True)
    with warnings.catch_warnings(record=True, action="always", category=metalloid.FaultWarning) as caught:
        if case["KIND"] in STOPS:
            with pytest.raises(STOPS[case["KIND"]]) as stop:
                dispatch(name, load(name, "bad"), *arrays)
            message = str(stop.value)
        else:
            dispatch(name, load(name, "bad"), *arrays)
            message = "\n".join(str(warning.message) for warning in caught)

    assert all((margin == MARK).all() for group in margins for margin in group)
    overruns = case["KIND"] == "out-of-bounds" or name in ALSO_OVERRUN
    assert [warning.category for warning in caught] == [metalloid.FaultWarning] * overruns
    if overruns or case["KIND"] == "deadlock":
        assert case["LINES"] & {int(line) for line in re.findall(r"bad\.metal:(\d+)", message)}, message


@pytest.mark.parametrize("name", CASES)
def test_the_corrected_kernel_has_no_finding(name):
    arrays = inputs(name)
    with metalloid.checking() as report:
        dispatch(name, load(name, "good"), *arrays)
    assert (report.findings, report.dispatches) == ([], 1), report
    CASES[name]["verify"](*arrays)


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_found_on_its_line(name):
    case = CASES[name]
    arrays, margins = zip(*map(between_margins, inputs(name)), strict=True)
    with suppress(metalloid.LimitError), metalloid.checking() as report:
        dispatch(name, load(name, "bad"), *arrays)
    found = [finding for finding in report.findings if finding.kind == case["KIND"]]
    lines = {place.line for finding in found for place in (finding, *finding.related)}
    assert found and (not case["LINES"] or case["LINES"] & lines), report
    assert all((margin == MARK).all() for group in margins for margin in group)
