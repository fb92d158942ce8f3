"""Builds `native/` against the installed PyTorch, once for each of its versions."""

import ctypes
import hashlib
import sys
from pathlib import Path

import torch

from metalloid import Error, cache

_NATIVE = Path(__file__).with_name("native")
_TORCH = Path(torch.__file__).parent
_FLAGS = ("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-w")


def load_device() -> ctypes.PyDLL:
    # Not `cache.key`: the build is slow, and no other file of ours goes into it.
    sources = [path.read_bytes() for path in sorted(_NATIVE.iterdir())]
    identity = repr((sources, _FLAGS, torch.__version__, torch.version.git_version, torch.__config__.show()))
    try:
        return ctypes.PyDLL(str(cache.fetch_file(hashlib.sha256(identity.encode()).hexdigest()[:40], _build)))
    except OSError as error:
        raise _failure(str(error)) from None


def _build(library: Path) -> None:
    from metalloid.toolchain import run_tool, zig_path

    if sys.stderr is not None and sys.stderr.isatty():
        print(f'metalloid: building the device "mps" for PyTorch {torch.__version__}, once', file=sys.stderr)
    code = f"{library}.o"
    includes = ["-isystem", str(_TORCH / "include"), "-idirafter", str(zig_path().with_name("lib") / "include")]
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}"
    for command in (
        ["clang", *_FLAGS, abi, *includes, "-c", str(_NATIVE / "device.cpp"), "-o", code],
        [
            "ld.lld",
            "-shared",
            "--eh-frame-hdr",
            "-soname=libmetalloid_mps.so",
            code,
            f"-L{_TORCH / 'lib'}",
            "-lc10",
            "-ltorch_cpu",
            "-o",
            str(library),
        ],
    ):
        if (done := run_tool(command)).returncode:
            raise _failure(done.stderr.decode(errors="replace"))


def _failure(output: str) -> Error:
    cure = "metalloid is tested with PyTorch 2.13"
    if "file not found" in output:
        cure = "it needs the headers of the GNU C++ library, which come with the package g++ or gcc-c++"
    return Error(f'cannot build the device "mps" for PyTorch {torch.__version__}: {cure}\n{output[-2000:]}')
