"""Runs, checks and profiles Apple Metal compute kernels on any machine."""

from importlib import import_module
from typing import TYPE_CHECKING

from metalloid.errors import (
    CompileError,
    Diagnostic,
    DispatchError,
    Error,
    FaultWarning,
    KernelError,
    KernelTimeout,
    LibraryError,
    LimitError,
)
from metalloid.ir.signature import FunctionConstant
from metalloid.runtime.checking import checking
from metalloid.runtime.kernel import Kernel
from metalloid.runtime.library import Library, compile, load
from metalloid.runtime.memory import Region, empty
from metalloid.runtime.parameters import Parameter
from metalloid.runtime.sampler import Sampler
from metalloid.runtime.texture import Texture

if TYPE_CHECKING:
    from metalloid.check.finding import Finding, Related
    from metalloid.check.report import Report
else:
    _IMPORTED_ON_USE = {"Finding": "check.finding", "Related": "check.finding", "Report": "check.report"}

    def __getattr__(name):
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module 'metalloid' has no attribute {name!r}")
        return getattr(import_module(f"metalloid.{_IMPORTED_ON_USE[name]}"), name)


__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "Diagnostic",
    "DispatchError",
    "Error",
    "FaultWarning",
    "Finding",
    "FunctionConstant",
    "Kernel",
    "KernelError",
    "KernelTimeout",
    "Library",
    "LibraryError",
    "LimitError",
    "Parameter",
    "Region",
    "Related",
    "Report",
    "Sampler",
    "Texture",
    "checking",
    "compile",
    "empty",
    "load",
]
