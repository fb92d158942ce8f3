"""Faulty kernels and their corrected twins, in plain runs.

A case is a folder with `bad.metal`, `good.metal` and `case.py`. The last names the fault's KIND and its LINES,
describes the dispatch, makes its `args()`, and can `verify()` the result.
"""

import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest

import metalloid

FOLDERS = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("cases/*/case.py"))}
CASES = {name: runpy.run_path(str(folder / "case.py")) for name, folder in FOLDERS.items()}

STOPS = {"deadlock": metalloid.KernelTimeout, "limit-exceeded": metalloid.LimitError}
# Their faults are of other kinds, and lead to an overrun too.
ALSO_OVERRUN = {"mask-column-short", "row-add-guard-off-by-one"}
MARGIN, MARK = 1 << 17, 0xA5


def inputs(case):
    """The buffers, and then the textures' arrays if the case has any, as `verify()` takes them."""
    return [case[maker]() for maker in ("args", "textures") if maker in case]


def dispatch(name, file, arguments, images=()):
    case = CASES[name]
    kernel = metalloid.load(FOLDERS[name] / file).kernel("k", target=case.get("TARGET", "m1"))
    kernel(
        *arguments,
        textures=[metalloid.Texture(image) for image in images],
        grid=case["GRID"],
        threadgroup=case["THREADGROUP"],
        threadgroup_memory=case.get("THREADGROUP_MEMORY", ()),
    )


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
    arrays = inputs(CASES[name])
    dispatch(name, "good.metal", *arrays)
    CASES[name]["verify"](*arrays)


@pytest.mark.parametrize("name", CASES)
def test_the_faulty_kernel_does_no_harm(name):
    case = CASES[name]
    arrays, margins = zip(*map(between_margins, inputs(case)), strict=True)
    with warnings.catch_warnings(record=True, action="always", category=metalloid.FaultWarning) as caught:
        if case["KIND"] in STOPS:
            with pytest.raises(STOPS[case["KIND"]]) as stop:
                dispatch(name, "bad.metal", *arrays)
            message = str(stop.value)
        else:
            dispatch(name, "bad.metal", *arrays)
            message = "\n".join(str(warning.message) for warning in caught)

    assert all((margin == MARK).all() for group in margins for margin in group)
    overruns = case["KIND"] == "out-of-bounds" or name in ALSO_OVERRUN
    assert [warning.category for warning in caught] == [metalloid.FaultWarning] * overruns
    if overruns or case["KIND"] == "deadlock":
        assert case["LINES"] & {int(line) for line in re.findall(r"bad\.metal:(\d+)", message)}, message
