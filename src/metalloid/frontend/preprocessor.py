"""Expands includes and macros, and keeps what is needed to find the way back to the user's text."""

import codecs
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from metalloid.errors import CompileError, Diagnostic
from metalloid.frontend import clang
from metalloid.frontend.options import NEWEST_STANDARD, Options
from metalloid.frontend.source_map import describe
from metalloid.frontend.unit import Stretch, Unit
from metalloid.frontend.versions import version_of
from metalloid.ir.signature import Place

_EARLY_VERSIONS = ("1.1", "1.2", "2.0", "2.1", "2.2", "2.3", "2.4")
_STANDARDS = (
    "ios-metal1.0",
    *(f"{system}metal{version}" for system in ("", "ios-", "macos-", "osx-") for version in _EARLY_VERSIONS),
    *("metal3.0", "metal3.1", "metal3.2", "metal4.0", "metal4.1"),
)

_DIRECTIVE = re.compile(r'^[ \t]*#(?: (\d+) "(.*)"([ \d]*)|.*)$', re.MULTILINE)
_KEPT_PRAGMA = re.compile(r"#\s*pragma\s+(pack\b|STDC\s+FP_CONTRACT\b|clang\s+fp\s+contract\b|nounroll\s*$)")
_CONTRACT_PRAGMA = re.compile(r"#\s*pragma\s+METAL\s+fp\s+(?:contract|math_mode)\s*\(\s*(\w+)\s*\)", re.IGNORECASE)
_CONTRACTIONS = {"off": "off", "on": "on", "safe": "on", "relaxed": "fast", "fast": "fast"}


def preprocess(source: bytes, path: str, options: Options) -> Unit:
    folder = Path(path).parent
    flags = [f"-I{Path(directory).absolute()}" for directory in options.include_dirs]
    flags += [f"-D{name}={value}" for name, value in (*_predefined(path, options), *options.defines)]
    if any("\0" in flag or "\n" in flag for flag in flags):
        raise CompileError([Diagnostic(path, 0, 0, "a macro's definition or an include folder must be one line")])
    result = clang.run_preprocessor(source, path, flags, folder if os.path.isdir(folder) else None)  # noqa: PTH112

    def rename(file: str) -> str:
        return path if file == clang.STDIN else file if file.startswith("<") else str(folder / file)

    sources = {path: source.decode("latin-1")}
    if not result.succeeded:
        raise CompileError(_diagnose(message, path, rename(message.file), sources) for message in result.messages)

    text, markers = _take_directives(result.output.decode("latin-1"))
    stretches = tuple(Stretch(line, rename(file), file_line) for line, file, file_line, _ in markers)
    dependencies = {}
    for file in dict.fromkeys(rename(file) for _, file, _, entered in markers if entered and file[0] != "<"):
        if not Path(file).is_relative_to(clang.INCLUDE_DIR):
            content = _read(file)
            sources.setdefault(file, content.decode("latin-1"))
            dependencies[str(Path(file).absolute())] = hashlib.sha256(content).hexdigest()
    digest = hashlib.sha256(ascii((options.fast_math, options.std, text, stretches, sources)).encode()).hexdigest()
    return Unit(path, options, text, stretches, sources, dependencies, digest)


def _predefined(path: str, options: Options) -> list[tuple[str, int]]:
    standard = NEWEST_STANDARD if options.std is None else options.std
    if standard not in _STANDARDS:
        choices = ", ".join(name for name in _STANDARDS if name.startswith("metal"))
        text = f"unknown language version {standard!r}: the choices are {choices}; before 3.0 also with ios- or macos-"
        raise CompileError([Diagnostic(path, 0, 0, text)])
    version = version_of(standard)
    system = "__METAL__" if version >= 300 else "__METAL_IOS__" if standard.startswith("ios") else "__METAL_MACOS__"
    return [("__METAL_VERSION__", version), (system, 1), ("__METAL_MAYBE_FAST_MATH__", int(options.fast_math))]


def _take_directives(output: str) -> tuple[str, list[tuple[int, str, int, bool]]]:
    """Blanks the line markers and lists them: next line, file, its line there, and whether it is newly entered."""
    markers = []
    line, counted = 1, 0

    def take(match: re.Match[str]) -> str:
        nonlocal line, counted
        if match[1] is None:
            return _translate_pragma(match[0].strip())
        line += output.count("\n", counted, match.start())
        counted = match.start()
        file = os.fsdecode(codecs.decode(match[2], "unicode_escape").encode("latin-1"))
        markers.append((line + 1, file, int(match[1]), "1" in match[3].split()))
        return ""

    return _DIRECTIVE.sub(take, output), markers


def _translate_pragma(pragma: str) -> str:
    """Keeps what changes a program's meaning. Loop hints may name macros, which are gone by now."""
    if _KEPT_PRAGMA.match(pragma):
        return pragma
    if (match := _CONTRACT_PRAGMA.match(pragma)) and match[1] in _CONTRACTIONS:
        return f"#pragma clang fp contract({_CONTRACTIONS[match[1]]})"
    return ""


def _read(file: str) -> bytes:
    with suppress(OSError, ValueError):
        if Path(file).is_file():
            return Path(file).read_bytes()
    return b""


def _diagnose(message: clang.Message, path: str, file: str, sources: dict[str, str]) -> Diagnostic:
    if not message.file or message.file == "<command line>":
        return Diagnostic(path, 0, 0, f"in the predefined macros: {message.text}" if message.file else message.text)
    if Path(file).is_relative_to(clang.INCLUDE_DIR):
        return Diagnostic(path, 0, 0, message.text)
    content = sources[file] if file in sources else _read(file).decode("latin-1")
    return describe(Place(file, *message.position), content, message.text)
