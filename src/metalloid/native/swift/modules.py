"""Builds our Swift modules with the user's compiler, once for each compiler."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from metalloid.errors import Error
from metalloid.native import sdk
from metalloid.native.building import digest, provide, write

_HERE = Path(__file__).absolute().parent
_SOURCES = _HERE / "sources"
_MODULES = {
    "MetalloidSupport": ("MetalloidSupport",),
    "simd": ("Vectors", "Matrices"),
    "Metal": ("Messages", "Errors", "DefaultLibraries", "Overlay"),
    "QuartzCore": ("QuartzCore",),
    "MetalKit": ("MetalKit",),
}
"""In the order in which they import each other, with their files."""
_SIMD_TYPES = ("vector_types.h", "matrix_types.h")


def provide_modules(swiftc: Path) -> Path:
    """Their folder, which has their libraries too."""
    sdk.provide_libraries()
    real = swiftc.resolve()
    folder = sdk.folder() / f"swift-{digest(real, real.stat().st_mtime)}"
    headers = [_HERE.with_name("include") / name for name in ("metalloid.h", *(f"simd/{each}" for each in _SIMD_TYPES))]
    table = [_HERE.parents[1] / "api" / name for name in ("signatures.txt", "enums.py")]
    generators = [_HERE / name for name in ("modules.py", "names.py", "metal_module.py", "simd_module.py")]
    stamp = digest([path.read_bytes() for path in (*headers, *table, *generators, *sorted(_SOURCES.iterdir()))])
    provide(folder, "headers", stamp, lambda output: _write_headers(output, headers))
    provide(folder, "modules", stamp, lambda output: _build(swiftc, folder, output))
    return folder


def search_flags(folder: Path) -> list[str]:
    return ["-I", str(folder), "-L", str(folder), "-L", str(sdk.folder() / "lib")]


def run_paths(folder: Path) -> list[str]:
    """For the linker."""
    return ["-rpath", str(folder), "-rpath", str(sdk.folder() / "lib")]


def _write_headers(output: Path, headers: list[Path]) -> None:
    """A header that is shared with kernels gets the types of <simd/simd.h>. Its functions are Swift's."""
    write(output / "simd/simd.h", "".join(f"#include <simd/{name}>\n" for name in _SIMD_TYPES))
    for path in *headers, _SOURCES / "mach_time.h", _SOURCES / "module.modulemap":
        shutil.copy(path, output / "simd" if path.name in _SIMD_TYPES else output)


def _build(swiftc: Path, folder: Path, output: Path) -> None:
    from metalloid.native.swift.metal_module import metal_source  # It loads the model, which a warm start does not.
    from metalloid.native.swift.simd_module import simd_source

    if sys.stderr.isatty():
        print("metalloid: building Swift's modules, once for this compiler", file=sys.stderr)
    generated = {"Metal": metal_source(), "simd": simd_source()}
    linker = [word for each in run_paths(folder) for word in ("-Xlinker", each)]
    for name, files in _MODULES.items():
        sources = [_SOURCES / f"{each}.swift" for each in files]
        if name in generated:
            write(path := output / f"{name}+Generated.swift", generated[name])
            sources.append(path)
        library = f"Metalloid{name.removeprefix('Metalloid')}"
        names = ["-module-name", name, "-module-link-name", library, "-o", f"lib{library}.so"]
        kind = ["-emit-library", "-emit-module", "-parse-as-library", "-O", "-wmo", "-swift-version", "5"]
        paths = ["-I", ".", "-L", ".", *search_flags(folder), *linker]
        command: list[str | Path] = [swiftc, *kind, "-suppress-warnings", *names, *paths, *sources]
        done = subprocess.run(command, cwd=output, capture_output=True, check=False)
        if done.returncode:
            raise Error(f"{swiftc} cannot build the module {name}:\n{os.fsdecode(done.stdout + done.stderr)}")
