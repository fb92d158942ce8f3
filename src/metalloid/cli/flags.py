"""The compiler's flags, as build scripts pass them to `xcrun metal`."""

import argparse
import re
import sys

import metalloid
from metalloid.cli.common import UsageError

_MATH_FLAGS = {
    "-ffast-math": "--math=fast",
    "-fno-fast-math": "--math=safe",
    "-fmetal-math-mode=fast": "--math=fast",
    "-fmetal-math-mode=relaxed": "--math=fast",
    "-fmetal-math-mode=safe": "--math=safe",
}
# These choose warnings, debug information, optimisation or a platform, and none changes what a kernel computes.
_IGNORED = re.compile(
    r"-(c|w|v|pedantic|MO|O[0-3sz]?|g|gline-tables-only|W.+|m[a-z-]+-version-min=.+|mtargetos=.+|-target=.+"
    r"|frecord-sources(=.+)?|f(no-)?(color-diagnostics|modules)|fdiagnostics-.+|fmodules-.+|fpreserve-invariance"
    r"|ffp-contract=(fast|on)|fmetal-enable-logging)"
)
_IGNORED_WITH_VALUE = ("-x", "-target", "-arch", "-isysroot", "-sdk", "--sdk")


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("compiler flags")
    group.add_argument(
        "-I", dest="include_dirs", action="append", default=[], metavar="DIR", help="look for includes there too"
    )
    group.add_argument("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    group.add_argument("-U", dest="macros", action="append", type="-".__add__, metavar="NAME", help="undo a -D")
    group.add_argument("-std", "--std", metavar="VERSION", help="such as -std=metal3.1 (default: the newest)")
    group.add_argument("--math", choices=("fast", "safe"), default="fast", help="-fno-fast-math is --math=safe")


def translate_flags(arguments: list[str]) -> list[str]:
    """Rewrites the flags that argparse cannot express, and drops those that mean nothing here."""
    kept = []
    rest = iter(arguments)
    for argument in rest:
        if argument in _IGNORED_WITH_VALUE:
            next(rest, None)
        elif argument in ("-isystem", "-iquote"):
            kept.append("-I")
        elif not _IGNORED.fullmatch(argument):
            kept.append(_MATH_FLAGS.get(argument, argument))
    return kept


def load_library(path: str, options: argparse.Namespace) -> metalloid.Library:
    """A path of `-` is standard input."""
    if path.endswith(".py"):
        raise UsageError(f"{path} is a Python program: pass a .metal file")
    defines: dict[str, str] = {}
    for macro in options.macros:
        name, equals, value = macro.partition("=")
        if name.startswith("-"):
            defines.pop(name[1:], None)
        else:
            defines[name] = value if equals else "1"
    settings = {
        "include_dirs": options.include_dirs,
        "defines": defines,
        "std": options.std,
        "fast_math": options.math == "fast",
    }
    return metalloid.compile(sys.stdin.buffer.read(), **settings) if path == "-" else metalloid.load(path, **settings)
