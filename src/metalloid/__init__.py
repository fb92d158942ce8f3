"""Runs, checks and profiles Apple Metal compute kernels on any machine.

Each name is imported on first use, because every run of pytest imports this file for the plug-in. PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from metalloid.check.finding import Finding, Related
    from metalloid.check.report import Report
    from metalloid.coverage.report import Coverage, FileCoverage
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
    from metalloid.profile.advice import Advice
    from metalloid.profile.comparison import Comparison, compare
    from metalloid.profile.report import LineProfile, Profile
    from metalloid.runtime.binding.memory import Region, empty
    from metalloid.runtime.binding.relocation import address_of
    from metalloid.runtime.check_concurrency import Concurrency, concurrent
    from metalloid.runtime.checking import checking, mark_uninitialized
    from metalloid.runtime.covering import covering
    from metalloid.runtime.kernel import Kernel
    from metalloid.runtime.library import Library
    from metalloid.runtime.loading import compile, link, load, preprocess
    from metalloid.runtime.metallib import Metallib, MetallibFunction, read_metallib
    from metalloid.runtime.parameters import Parameter
    from metalloid.runtime.profiling import profiling
    from metalloid.runtime.recording import Recording
    from metalloid.runtime.requirements import Requirement, Requirements
    from metalloid.runtime.sampler import Sampler
    from metalloid.runtime.texture import Texture
    from metalloid.runtime.tune import Trial, Tuning, tune
    from metalloid.targets import Target, all_targets, find_target
    from metalloid.targets.occupancy import Occupancy
else:
    _NAMES = {
        "check.finding": "Finding Related",
        "check.report": "Report",
        "errors": "CompileError Diagnostic DispatchError Error FaultWarning KernelError KernelTimeout "
        "LibraryError LimitError",
        "ir.signature": "FunctionConstant",
        "profile.advice": "Advice",
        "profile.comparison": "Comparison compare",
        "coverage.report": "Coverage FileCoverage",
        "profile.report": "LineProfile Profile",
        "runtime.check_concurrency": "Concurrency concurrent",
        "runtime.checking": "checking mark_uninitialized",
        "runtime.covering": "covering",
        "runtime.kernel": "Kernel",
        "runtime.library": "Library",
        "runtime.loading": "compile link load preprocess",
        "runtime.binding.memory": "Region empty",
        "runtime.metallib": "Metallib MetallibFunction read_metallib",
        "runtime.parameters": "Parameter",
        "runtime.profiling": "profiling",
        "runtime.recording": "Recording",
        "runtime.binding.relocation": "address_of",
        "runtime.requirements": "Requirement Requirements",
        "runtime.sampler": "Sampler",
        "runtime.texture": "Texture",
        "runtime.tune": "Trial Tuning tune",
        "targets": "Target all_targets find_target",
        "targets.occupancy": "Occupancy",
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

    def __getattr__(name):
        if name in ("compat", "kernels"):
            return import_module(f"metalloid.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'metalloid' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"metalloid.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__", "compat", "kernels"]


__all__ = [
    "Advice",
    "Comparison",
    "CompileError",
    "Concurrency",
    "Coverage",
    "Diagnostic",
    "DispatchError",
    "Error",
    "FaultWarning",
    "FileCoverage",
    "Finding",
    "FunctionConstant",
    "Kernel",
    "KernelError",
    "KernelTimeout",
    "Library",
    "LibraryError",
    "LimitError",
    "LineProfile",
    "Metallib",
    "MetallibFunction",
    "Occupancy",
    "Parameter",
    "Profile",
    "Recording",
    "Region",
    "Related",
    "Report",
    "Requirement",
    "Requirements",
    "Sampler",
    "Target",
    "Texture",
    "Trial",
    "Tuning",
    "address_of",
    "all_targets",
    "checking",
    "compare",
    "compile",
    "concurrent",
    "covering",
    "empty",
    "find_target",
    "link",
    "load",
    "mark_uninitialized",
    "preprocess",
    "profiling",
    "read_metallib",
    "tune",
]
