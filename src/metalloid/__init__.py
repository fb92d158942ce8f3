"""Runs, checks and profiles Apple Metal compute kernels on any machine."""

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
from metalloid.runtime.kernel import Kernel
from metalloid.runtime.library import Library, compile, load
from metalloid.runtime.memory import Region, empty
from metalloid.runtime.parameters import Parameter
from metalloid.runtime.sampler import Sampler
from metalloid.runtime.texture import Texture

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "Diagnostic",
    "DispatchError",
    "Error",
    "FaultWarning",
    "FunctionConstant",
    "Kernel",
    "KernelError",
    "KernelTimeout",
    "Library",
    "LibraryError",
    "LimitError",
    "Parameter",
    "Region",
    "Sampler",
    "Texture",
    "compile",
    "empty",
    "load",
]
