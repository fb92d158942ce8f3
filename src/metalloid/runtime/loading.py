"""The ways to a library: from a file, from a string, or from other libraries."""

import re
from collections.abc import Callable, Iterable
from typing import Unpack

from metalloid.air.module import read_modules
from metalloid.driver.file_kinds import is_metallib, is_saved_library, read_file
from metalloid.driver.flags import Defines, Flags, Folders, Standards, StrPath, read_choices, read_macros, read_path
from metalloid.driver.linking import link_modules
from metalloid.driver.source_module import SourceModule
from metalloid.errors import LibraryError
from metalloid.options import MoreFlags
from metalloid.runtime.library import Library
from metalloid.runtime.modules import Module, compiled_among, sources_among
from metalloid.wording import listing, shown

_STRING_SOURCE_NAME = "program_source"  # What Metal calls it.
_FILE_NAME = re.compile(r"(?!//|#)[^\n;{]*\.(metal|mtllib|metallib)")


def load(
    path: StrPath,
    *,
    include_dirs: Folders = (),
    defines: Defines | None = None,
    std: Standards = None,
    fast_math: bool = True,
    deployment_target: str | None = None,
    saved_code: bool = True,
    **more: Unpack[MoreFlags],
) -> Library:
    """Reads a `.metal` file, a library that was saved, or Apple's `.metallib`.

    `defines` holds macros, as `-D` would give them. `std` is a language version such as "metal2.4", or a list of them
    for a variant of each. `deployment_target` is the oldest system that must load the library, such as "macos13".
    Of a saved library, these two leave out the variants that are newer. Without `saved_code`, its machine code is not
    used.

    `fast_math=False` is `math_mode="safe"` with `math_functions="precise"`, and either of those can be given alone. The
    other options are `fp_contract`, `conversion_rounding`, `texture_write_rounding`, `prefix_headers` and
    `max_total_threads_per_threadgroup`.
    """
    name = read_path(path, "load()")
    return _open(
        read_file(name), name, Flags(include_dirs, defines, std, fast_math, deployment_target, more), saved_code
    )


def compile(
    source: str | bytes,
    *,
    include_dirs: Folders = (),
    defines: Defines | None = None,
    std: Standards = None,
    fast_math: bool = True,
    deployment_target: str | None = None,
    saved_code: bool = True,
    **more: Unpack[MoreFlags],
) -> Library:
    """Compiles Metal source in a string, or opens the bytes of a saved library. It takes the options of `load`."""
    flags = Flags(include_dirs, defines, std, fast_math, deployment_target, more)
    return _open(_encoded(source), _STRING_SOURCE_NAME, flags, saved_code)


def link(libraries: Iterable[Library]) -> Library:
    """One library with the kernels of all, whose sources can use each other's functions and variables.

    A kernel's name may come again only as a variant for another language version.
    """
    parts = list(libraries) if isinstance(libraries, Iterable) else []
    if not parts or not all(isinstance(part, Library) for part in parts):
        raise LibraryError(f"link() takes a list of libraries, not {shown(libraries)}")
    modules = dict.fromkeys(module for part in parts for module in part._modules)
    sources = {module.alone: module for module in sources_among(modules)}
    linked: list[Module] = [*link_modules(list(sources.values())), *compiled_among(modules)]
    return Library(linked, listing(list(dict.fromkeys(part._name for part in parts))))


def preprocess(
    source: str | bytes,
    *,
    path: StrPath = _STRING_SOURCE_NAME,
    include_dirs: Folders = (),
    defines: Defines | None = None,
    std: str | None = None,
    fast_math: bool = True,
    deployment_target: str | None = None,
    on_include: Callable[[str, int], object] | None = None,
    **more: Unpack[MoreFlags],
) -> str:
    """The text with its includes and macros expanded, and no blank lines. Includes are looked for beside `path`.

    `on_include` is given each file that is included, but for Metal's own, and its depth from 1.
    """
    from metalloid import frontend
    from metalloid.frontend.tokens import as_text

    flags = Flags(include_dirs, defines, std, fast_math, deployment_target, more)
    newest = flags.sources(_encoded(source), read_path(path, "path="))[-1]
    unit = frontend.preprocess(newest.text, newest.path, newest.options)
    if on_include is not None:
        for file, depth in unit.inclusions:
            on_include(file, depth)
    return "".join(f"{as_text(line)}\n" for line in unit.text.split("\n") if line.strip())


def _encoded(source: object) -> bytes:
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if not isinstance(source, str | bytes) or (isinstance(source, str) and _FILE_NAME.fullmatch(source)):
        raise LibraryError(f"compile() takes source text, not {shown(source)}: for a file, use metalloid.load()")
    return source.encode(errors="replace") if isinstance(source, str) else source


def _open(data: bytes, name: str, flags: Flags, saved_code: bool) -> Library:
    modules: tuple[Module, ...]
    if is_metallib(data):
        modules = tuple(read_modules(data, name))
    elif is_saved_library(data, name):
        from metalloid.runtime.mtllib.reading import unpack

        modules = unpack(data, name, bool(saved_code))
    else:
        return Library(list(map(SourceModule, flags.sources(data, name))), name)
    macros, chosen = set(read_macros(flags.defines)), read_choices(flags.fast_math, flags.more)
    for module in modules if macros or chosen else ():
        if not isinstance(module, SourceModule):
            raise LibraryError(f"{name} was compiled by Apple's tools, which fixed its macros and its maths flags")
        saved = module.source.options
        if not macros <= set(saved.defines) or saved != saved._replace(**chosen):
            raise LibraryError(f"{name} was saved with other macros or other maths flags: compile {module.path} again")
    if (for_ios := flags.is_for_ios()) is not None:
        modules = tuple(module for module in modules if module.language.is_ios == for_ios)
        if not modules:
            raise LibraryError(
                f"{name} was saved for {'macOS' if for_ios else 'iOS'}, and not {flags.deployment_target}"
            )
    limit = flags.newest_version(name)
    loadable = [module for module in modules if limit is None or module.language.version <= limit]
    if not loadable:
        oldest = min(module.language for module in modules).standard
        raise LibraryError(f"{name} is too new for that language version or deployment target: it needs {oldest}")
    return Library(loadable, name)
