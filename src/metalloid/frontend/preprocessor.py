"""Expands includes and macros, and keeps what is needed to find the way back to the user's text."""

import codecs
import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from metalloid.errors import CompileError, Diagnostic
from metalloid.frontend import clang
from metalloid.frontend.overlay import overlay
from metalloid.frontend.source_map import describe
from metalloid.frontend.tokens import stray_character, with_plain_spaces
from metalloid.frontend.unit import Files, Stretch, Unit
from metalloid.frontend.versions import Language, language_of
from metalloid.ir.signature import Place
from metalloid.options import CONTRACTION_OF_MODE, Options

_DIRECTIVE = re.compile(r'^[ \t]*#(?: (\d+) "(.*)"([ \d]*)|.*)$', re.MULTILINE)
_KEPT_PRAGMA = re.compile(r"#\s*pragma\s+(pack\b|nounroll\s*$)")
_FP_PRAGMA = re.compile(r"#\s*pragma\s+(?:(?i:METAL)\s+fp\b|STDC\s+FP_CONTRACT\b|clang\s+fp\b(?=.*\bcontract\b))(.*)")
_FP_SETTING = re.compile(r"\b(contract|math_mode)\s*\(\s*(\w*)\s*\)")
# A file that `#line` names is shown in reports, so it must be a program.
_NAMED_SOURCES = (".py", ".metal", ".h")


class _Marker(NamedTuple):
    next_line: int
    file: str
    file_line: int
    step: int
    """1 if the file is entered, -1 if it is returned to, and otherwise 0."""


def preprocess(source: bytes, path: str, options: Options, files: Files | None) -> Unit:
    folder = Path(path).parent
    flags = [f"-I{Path(directory).absolute()}" for directory in options.include_dirs]
    predefined = _predefined(language_of(options.std, options.for_ios, path), options)
    flags += [f"-D{name}={value}" for name, value in (*predefined, *options.defines)]
    flags += [flag for header in options.prefix_headers for flag in ("-include", header)]
    if any("\0" in flag or "\n" in flag for flag in flags):
        raise CompileError([Diagnostic(path, 0, 0, "a macro's definition or an include folder must be one line")])
    plain = with_plain_spaces(source.decode("latin-1")).encode("latin-1")
    if files is None:
        result = clang.run_preprocessor(plain, path, flags, folder if os.path.isdir(folder) else None)  # noqa: PTH112
    else:
        with overlay(files) as overlay_flags:
            result = clang.run_preprocessor(plain, path, flags + overlay_flags, None)

    def rename(file: str) -> str:
        return path if file == clang.STDIN else file if file.startswith("<") else str(folder / file)

    def locate(file: str) -> str:
        return os.path.abspath(Path(folder if files is None else files.folder, file))  # noqa: PTH100

    def read(file: str) -> bytes:
        return _read(rename(file)) if files is None else files.contents.get(locate(file), b"")

    if not result.succeeded:
        raise CompileError(
            _diagnose(each, path, rename(each.file), source if rename(each.file) == path else read(each.file))
            for each in result.messages
        )

    text, markers = _take_directives(with_plain_spaces(result.output.decode("latin-1")), options)
    stretches = tuple(Stretch(line, rename(file), file_line) for line, file, file_line, _ in markers)
    sources, dependencies, names = {path: source.decode("latin-1")}, {}, {}
    inclusions = _inclusions(markers)
    included = {file for file, _ in inclusions}
    for file in dict.fromkeys(file for _, file, _, _ in markers if file in included or file.endswith(_NAMED_SOURCES)):
        if not Path(file).is_relative_to(clang.INCLUDE_DIR) and ((content := read(file)) or file in included):
            name = rename(file)
            sources.setdefault(name, content.decode("latin-1"))
            dependencies[str(Path(name).absolute())] = hashlib.sha256(content).hexdigest()
            names[locate(file)] = name
    identity = options._replace(include_dirs=(), defines=(), prefix_headers=()), text, stretches, sources
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()
    renamed = tuple((rename(file), depth) for file, depth in inclusions)
    return Unit(path, options, text, stretches, sources, dependencies, names, digest, renamed)


def _inclusions(markers: list[_Marker]) -> list[tuple[str, int]]:
    depths = accumulate(marker.step for marker in markers)
    entered = ((marker.file, depth) for marker, depth in zip(markers, depths, strict=True) if marker.step > 0)
    return [each for each in entered if each[0][:1] != "<" and not Path(each[0]).is_relative_to(clang.INCLUDE_DIR)]


def _predefined(language: Language, options: Options) -> list[tuple[str, int]]:
    system = "__METAL__" if language.version >= 300 else "__METAL_IOS__" if language.is_ios else "__METAL_MACOS__"
    macros = [("__METAL_VERSION__", language.version), (system, 1)]
    macros += [("__METAL_MAYBE_FAST_MATH__", int(options.math_functions == "fast"))]
    return (
        macros + [("__METALLOID_IOS__", 1)] * language.is_ios + [("__FAST_MATH__", 1)] * (options.math_mode == "fast")
    )


def _take_directives(output: str, options: Options) -> tuple[str, list[_Marker]]:
    """Blanks the line markers and lists them."""
    markers = []
    line, counted = 1, 0

    def take(match: re.Match[str]) -> str:
        nonlocal line, counted
        if match[1] is None:
            return _translate_pragma(match[0].strip(), options)
        line += output.count("\n", counted, match.start())
        counted = match.start()
        file = os.fsdecode(codecs.decode(match[2], "unicode_escape").encode("latin-1"))
        markers.append(_Marker(line + 1, file, int(match[1]), ("1" in match[3]) - ("2" in match[3])))
        return ""

    return _DIRECTIVE.sub(take, output), markers


def _translate_pragma(pragma: str, options: Options) -> str:
    """Keeps what changes a program's meaning. Loop hints may name macros, which are gone by now."""
    if _KEPT_PRAGMA.match(pragma):
        # Clang would take a macro after `push` for a label, and only warns of one that stands alone.
        return re.sub(r"\(\s*push\s*,(\s*[A-Za-z_]\w*\s*\))", r"(\1", pragma)
    if not (match := _FP_PRAGMA.match(pragma)):
        return ""
    # An unknown setting is kept, for Clang to refuse.
    contraction = {"ON": "on", "OFF": "off", "DEFAULT": options.fp_contract}.get(match[1].strip(), "")
    for name, value in _FP_SETTING.findall(match[1]):
        contraction = value if name == "contract" else CONTRACTION_OF_MODE.get(value, "")
    return f"#pragma clang fp contract({contraction})"


def _read(file: str) -> bytes:
    with suppress(OSError, ValueError):
        if Path(file).is_file():
            return Path(file).read_bytes()
    return b""


def _diagnose(message: clang.Message, path: str, file: str, content: bytes) -> Diagnostic:
    if not message.file or message.file == "<command line>":
        return Diagnostic(path, 0, 0, f"in the predefined macros: {message.text}" if message.file else message.text)
    if Path(file).is_relative_to(clang.INCLUDE_DIR):
        return Diagnostic(path, 0, 0, message.text)
    diagnostic = describe(Place(file, *message.position), content.decode("latin-1"), message.text)
    stray = stray_character(diagnostic.source_line[diagnostic.column - 1 :][:1].encode().decode("latin-1"))
    return replace(diagnostic, message=stray) if stray else diagnostic
