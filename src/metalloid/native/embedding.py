"""Inputs that Clang cannot take as they are: Metal's sources, and assembly that is spelt for Mach-O."""

import io
import re
from pathlib import Path
from typing import Any

import metalloid
from metalloid.native.building import write
from metalloid.native.flags import Command
from metalloid.native.installation import c_string

_MACH_O_SECTION = re.compile(r"^[ \t]*\.(section\s+__(DATA|TEXT)\w*\s*,.*|const(_data)?[ \t]*)$", re.MULTILINE)
_GLOBAL = re.compile(r"^\s*\.globa?l\s+(_\w+)", re.MULTILINE)
_EMBEDDING = """.section {section},"a"
.balign 8
.quad 2f - 1f
1: .ascii {title}
.incbin {file}
2: .balign 8
"""


def stand_in(path: str, command: Command, folder: Path) -> Path | None:
    """Assembly in `folder` that takes the input's place, under the same stem, or None if it needs none."""
    source = Path(path)
    text = None
    if source.suffix in (".metal", ".air", ".metallib"):
        text = _embed_library(source, command, folder)
    elif source.suffix.lower() == ".s" and source.is_file():
        text = _respell(source.read_text(errors="surrogateescape"))
    if text is None:
        return None
    assembly = folder / (source.stem + (".S" if source.suffix == ".S" else ".s"))
    write(assembly, text)
    return assembly


def _embed_library(source: Path, command: Command, folder: Path) -> str:
    """The linker strings these sections together, and so makes the default library."""
    macros = (each.partition("=") for each in command.values("-D"))
    options: dict[str, Any] = {
        "defines": {name: value if equals else "1" for name, equals, value in macros},
        "include_dirs": [Path(each).absolute() for each in command.values("-I") if Path(each).is_dir()],
        "std": command.metal_version,
        "fast_math": "-fno-fast-math" not in command.arguments,
    }
    library = metalloid.load(source.absolute(), **options if source.suffix == ".metal" else {})
    library.validate()
    library.save(saved := io.BytesIO(), kernels=())
    (file := folder / "library").write_bytes(saved.getvalue())
    return _EMBEDDING.format(section="metalloid_libraries", title='""', file=c_string(file))


def check_default_library(folder: Path) -> None:
    """The libraries that `stand_in` has left below the folder must go together."""
    if parts := sorted(folder.glob("*/library")):
        metalloid.link([metalloid.compile(part.read_bytes()) for part in parts])


def created_sections(command: Command) -> str:
    """Assembly for what `getsectiondata` looks through."""
    return "".join(
        _EMBEDDING.format(
            section="metalloid_sections", title=c_string(f"{a:\0<16.16}{b:\0<16.16}"), file=c_string(file)
        )
        for a, b, file in command.sections
    )


def _respell(text: str) -> str | None:
    """Projects embed their shaders with a few lines of assembly. On a Mac, C's names begin with an underscore."""
    if not _MACH_O_SECTION.search(text):
        return None
    for name in _GLOBAL.findall(text):
        text = re.sub(rf"(?<![\w/\"]){name}\b", name[1:], text)
    return _MACH_O_SECTION.sub(lambda found: ".text" if "__text" in found[0] else ".data", text)
