"""Makes flat images of machine code, and maps them into this process."""

import ctypes
import mmap
import os
import sys
from functools import cache
from pathlib import Path

from metalloid import cache as disk_cache
from metalloid.backends.cpu.machine import Machine
from metalloid.errors import Error

NATIVE = Path(__file__).with_name("native")

_C_FLAGS = (
    *("-std=c23", "-O2", "-vectorize-loops", "-vectorize-slp", "-ffp-contract=off", "-relaxed-aliasing"),
    *("-ffreestanding", "-fno-builtin", "-nostdsysteminc", "-nobuiltininc", "-fgnuc-version=4.2.1"),
    *("-mrelocation-model", "pic", "-pic-level", "2", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"),
    *("-Wall", "-Wextra"),
)
_LINK_FLAGS = ("-pie", "--no-dynamic-linker", "-z", "norelro", "--gc-sections", "--oformat", "binary", "--threads=1")


def _run(arguments: list[str], stdin: bytes = b"") -> bytes:
    from metalloid.toolchain import run_tool  # Like tempfile, it is slow to import, and cached kernels need neither.

    result = run_tool(arguments, stdin)
    if result.returncode:
        raise Error(f"cannot build machine code:\n{result.stderr.decode(errors='replace').strip()}")
    return result.stdout


def compile_c(source: bytes, machine: Machine, folder: Path = NATIVE / "support") -> bytes:
    """Object code for freestanding C, which may include the headers of `native/` and of `folder`."""
    target = ["-triple", machine.triple, "-target-cpu", machine.cpu]
    for feature in filter(None, machine.features.split(",")):
        target += ["-target-feature", feature]
    includes = ["-I", str(NATIVE), "-I", str(folder)]
    return _run(["clang", "-cc1", *target, *_C_FLAGS, *includes, "-emit-obj", "-x", "c", "-o", "-", "-"], source)


@cache
def _support_objects(machine: Machine) -> tuple[bytes, ...]:
    def build() -> tuple[bytes, ...]:
        return tuple(compile_c(path.read_bytes(), machine) for path in sorted(NATIVE.glob("support/*.c")))

    return disk_cache.fetch(disk_cache.key("support objects", repr(machine)), build)


def link(object_code: bytes, machine: Machine) -> bytes:
    """A flat image that starts with `mtl_entry`, and holds the support routines that it calls."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="metalloid-") as folder:
        inputs = []
        for number, code in enumerate((object_code, *_support_objects(machine))):
            inputs.append(Path(folder, f"{number}.o"))
            inputs[-1].write_bytes(code)
        return _run(["ld.lld", *_LINK_FLAGS, "-T", str(NATIVE / "image.ld"), *map(str, inputs), "-o", "-"])


def build_image(source: Path, machine: Machine) -> bytes:
    """The image of one of the package's own C files, which may include the headers beside it."""

    def build() -> bytes:
        return link(compile_c(source.read_bytes(), machine, source.parent), machine)

    return disk_cache.fetch(disk_cache.key("image", source.name, repr(machine)), build)


class Image:
    """An image that is executable at `address` for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        self._mapping = mmap.mmap(-1, len(code), flags=mmap.MAP_PRIVATE)
        self._mapping.write(code)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
        libc = ctypes.CDLL(None, use_errno=True)
        span = ctypes.c_void_p(self.address), ctypes.c_size_t(len(code))
        if libc.mprotect(*span, mmap.PROT_READ | mmap.PROT_EXEC):
            raise Error(f"this process may not run generated code: {os.strerror(ctypes.get_errno())}")
        # AArch64's instruction cache does not follow writes. Linux and the BSDs bring it up to date when a page
        # first becomes executable, and macOS leaves that to us.
        if sys.platform == "darwin":
            libc.sys_icache_invalidate(*span)
