"""Runs one kernel, and prints or saves what it wrote. Or runs a Python program."""

import argparse
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import metalloid
from metalloid.cli.bfloats import bfloat_fields, to_numbers
from metalloid.cli.call import Call, add_call_arguments, claim_saves
from metalloid.cli.common import Status
from metalloid.cli.expect import Expectations, add_expect_arguments
from metalloid.cli.script import run_script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    add_expect_arguments(parser)


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    """A plain run of a program has no options of its own."""


def execute_script(options: argparse.Namespace) -> int:
    return run_script(options)


def execute(options: argparse.Namespace) -> Status:
    call = Call(options, claim_saves(options))
    expected = Expectations(options, call.array_names)
    with expected.watching():
        status = call.dispatch()
    call.save()
    for parameter, value in call.values.items():
        if (
            parameter.may_write
            and parameter not in call.saves
            and parameter.name not in expected.arrays
            and value is not None
        ):
            _print(parameter, value)
    return max(status, expected.report(sys.stdout))


def _print(parameter: metalloid.Parameter, array: NDArray[Any]) -> None:
    if bfloats := bfloat_fields(parameter):
        array = to_numbers(array, bfloats)
    print(f"{parameter.name} =\n{np.array2string(array, max_line_width=120)}")
