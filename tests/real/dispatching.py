"""The one way by which these tests run a kernel, so that one switch checks them all, or moves them to a GPU."""

import os
from dataclasses import dataclass, field

import numpy as np

import metalloid
from tests.real.findings import explain

DEVICE = os.environ.get("METALLOID_TEST_DEVICE", "cpu")


@dataclass
class Run:
    """What the current test does, and what it has dispatched."""

    is_checked: bool = False
    kernels: set[str] = field(default_factory=set)
    findings: set[str] = field(default_factory=set)


current = Run()


def run(library, name, *arguments, constants=None, memory=(), **options):
    """`memory` is dropped for a kernel that has no use for it, as hosts rely on Metal to do."""
    kernel = library.kernel(name, constants=constants, device=DEVICE)
    if any(parameter.role == "threadgroup" for parameter in kernel.parameters):
        options["threadgroup_memory"] = [round_up(length, 16) for length in memory]
    current.kernels.add(name)
    if current.is_checked:
        report = kernel.check(*arguments, **options)
        causes = [explain(finding) for finding in report.findings]
        assert all(causes), f"a finding is new:\n{report}"
        current.findings.update(causes)
    else:
        kernel(*arguments, **options)


def blank(shape, dtype):
    """Filled with NaN, or -1, so that whatever a kernel leaves out shows."""
    result = np.empty(shape, dtype)
    result.reshape(-1).view(np.uint8).fill(0xFF)
    return result


def with_slack(array, length):
    """The array at the start of a larger allocation, whose other bytes would spoil any sum."""
    allocation = np.append(array.view(np.uint8), np.full(length, 0xFF, np.uint8))
    return metalloid.Region(allocation, 0, array.nbytes)


def ceiling(dividend, divisor):
    return -(-dividend // divisor)


def round_up(number, multiple):
    return ceiling(number, multiple) * multiple


def power_of_two(number, least=1, most=1024):
    """The first that is at least `number`, within limits."""
    return min(max(1 << (number - 1).bit_length(), least), most)
