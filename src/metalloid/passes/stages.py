"""Marks the end of a named stage of compiling."""

import os
from collections.abc import Callable

from metalloid.ir.model import Module
from metalloid.ir.printer import format_module
from metalloid.ir.verify import verify

Dump = Callable[[str, str], None]
"""Is given each stage's name and text."""

_VERIFY = bool(os.environ.get("METALLOID_VERIFY_IR"))


def finish_stage(name: str, module: Module, dump: Dump | None) -> None:
    if _VERIFY:
        verify(module)
    if dump:
        dump(name, format_module(module))
