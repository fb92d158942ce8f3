"""The compiler's flags, as build scripts pass them to `xcrun metal`."""

import argparse
import re
import sys
from typing import Any

import metalloid
from metalloid.cli.common import UsageError

_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "prefix_headers": ("-include", {"action": "append", "metavar": "FILE", "help": "include it first"}),
    "math_mode": ("-fmetal-math-mode", {"choices": ("fast", "relaxed", "safe"), "help": "safe is -ffp-contract=on"}),
    "math_functions": (
        "-fmetal-math-fp32-functions",
        {"choices": ("fast", "precise"), "help": "-fno-fast-math is precise, with the safe mode"},
    ),
    "fp_contract": ("-ffp-contract", {"choices": ("fast", "on", "off"), "help": "where a * b + c may be fused"}),
    "conversion_rounding": (
        "-fmetal-rtz-fp-conversion",
        {"action": "store_const", "const": "rtz", "help": "round toward zero from float to half and bfloat"},
    ),
    "texture_write_rounding": ("-ftexture-write-rounding-mode", {"choices": ("rte", "rtz"), "help": "native is rte"}),
    "max_total_threads_per_threadgroup": (
        "-fmax-total-threads-per-threadgroup",
        {"type": int, "metavar": "COUNT", "help": "for the kernels that have no such attribute"},
    ),
}
"""By the names that `metalloid.load` has for them."""
_ALIASES = {
    "-ffast-math": ("-fmetal-math-mode=fast", "-fmetal-math-fp32-functions=fast"),
    "-fno-fast-math": ("-fmetal-math-mode=safe", "-fmetal-math-fp32-functions=precise"),
    "-isystem": ("-I",),
    "-iquote": ("-I",),
    "-ftexture-write-rounding-mode=native": ("-ftexture-write-rounding-mode=rte",),
    "-ffp-contract=fast-honor-pragmas": ("-ffp-contract=fast",),
}
# These choose warnings, debug information, optimisation or a GPU's binary. None changes what a kernel computes.
_IGNORED = re.compile(
    r"-(c|w|v|pedantic|pipe|emit-llvm|MO|O[0-3sz]?|g[0-3]?|gline-tables-only|W.+|frecord-sources(=.+)?"
    r"|f(no-)?(color-diagnostics|modules|implicit-module-maps|inline(-functions)?|unroll-loops)|fdiagnostics-.+"
    r"|fmodules[-=].+|fpreserve-invariance|fmetal-enable-logging|fmodule-map-file=.+|dynamiclib"
    r"|f(no-)?caret-diagnostics|-driver-mode=metal)"
)
_IGNORED_WITH_VALUE = (
    *("-x", "-arch", "-gpu-family", "-N", "-install_name", "-isysroot", "-sdk", "--sdk"),
    *("-index-store-path", "-serialize-diagnostics"),
)
_FIX_ITS = ("-fixit", "-fix-what-you-can")
_DEPLOYMENT_TARGET = re.compile(
    r"-m(?P<system>[a-z]+?)(?:-?simulator)?-version-min=(?P<release>.+)|(?:-mtargetos=|--?target=air\w*-apple-)(?P<both>.+)"
)
_TRIPLE = re.compile(r"air\w*-apple-.+")


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("compiler flags")
    group.add_argument(
        "-I", dest="include_dirs", action="append", default=[], metavar="DIR", help="look for includes there too"
    )
    group.add_argument("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    group.add_argument("-U", dest="macros", action="append", type="-".__add__, metavar="NAME", help="undo a -D")
    group.add_argument(
        "-std",
        "--std",
        action="append",
        metavar="VERSION",
        help="such as -std=metal3.1 (default: the newest); several give a variant for each",
    )
    group.add_argument(
        "--deployment-target",
        metavar="SYSTEM",
        help="the oldest that must load it, such as macos13; also as -mmacosx-version-min=13 and the like",
    )
    for name, (flag, settings) in _OPTIONS.items():
        group.add_argument(flag, dest=name, **settings)


def translate_flags(arguments: list[str]) -> list[str]:
    """Rewrites the flags that argparse cannot express, and drops those that mean nothing here."""
    kept: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if kept[-1:] in (["-target"], ["--target"]) and _TRIPLE.fullmatch(argument):
            argument = f"{kept.pop()}={argument}"
        if argument in _IGNORED_WITH_VALUE:
            next(rest, None)
        elif kept[-1:] == ["-Xclang"] and argument in _FIX_ITS:
            kept.pop()
        elif match := _DEPLOYMENT_TARGET.fullmatch(argument):
            kept.append(f"--deployment-target={match['both'] or match['system'] + match['release']}")
        elif not _IGNORED.fullmatch(argument):
            kept += _ALIASES.get(argument, [argument])
    return kept


def read_settings(options: argparse.Namespace) -> dict[str, Any]:
    """As `metalloid.load` takes them."""
    defines: dict[str, str] = {}
    for macro in options.macros:
        name, equals, value = macro.partition("=")
        if name.startswith("-"):
            defines.pop(name[1:], None)
        else:
            defines[name] = value if equals else "1"
    return {
        "include_dirs": options.include_dirs,
        "defines": defines,
        "std": options.std[0] if options.std and len(options.std) == 1 else options.std,
        "deployment_target": options.deployment_target,
        **{name: getattr(options, name) for name in _OPTIONS},
    }


def load_library(path: str, options: argparse.Namespace) -> metalloid.Library:
    """A path of `-` is standard input."""
    if path.lower().endswith(".py"):
        raise UsageError(f"{path} is a Python program: pass a .metal file")
    settings = read_settings(options)
    library = (
        metalloid.compile(sys.stdin.buffer.read(), **settings) if path == "-" else metalloid.load(path, **settings)
    )
    asked, used = min((std[-3:] for std in options.std or ()), default=""), library.stds[0]
    if options.deployment_target and path.endswith(".metal") and used[-3:] < asked:
        print(f"warning: {options.deployment_target} cannot load Metal {asked}, so {used} is used", file=sys.stderr)
    return library
