"""PyTorch's extensions in Objective-C++. They must use its C++ library, which is the system's GNU one and not ours."""

import platform
import re
from pathlib import Path

from metalloid import cache
from metalloid.errors import Error
from metalloid.native.building import digest, provide, write
from metalloid.native.flags import Command

_HEADERS = Path(__file__).absolute().with_name("pytorch")
_STORAGE = "c10/core/Storage.h"
_DATA = re.compile(r"((?:const )?void\* (?:mutable_)?data\(\) const \{)")
_AS_BUFFER = (
    r"__attribute__((always_inline)) \1"
    r' if (device_type() == kMPS) return metalloid::ask("buffer", storage_impl_.get());'
)


def compiler_flags(command: Command, ours: list[str]) -> list[str]:
    """Our own flags, changed if PyTorch's headers are among those of the command."""
    folders = [Path(each) for flag in ("-I", "-isystem") for each in command.values(flag)]
    if not (headers := next((each for each in folders if (each / _STORAGE).is_file()), None)):
        return ours
    version = _gnu_library().name
    gnu = [Path("/usr/include/c++", version), *Path("/usr/include").glob(f"{platform.machine()}*/c++/{version}")]
    gnu += gnu[0].glob(f"{platform.machine()}*")
    return [
        *(flag for flag in ours if not flag.startswith(("-cxx-isystem", "-D_LIBCPP_"))),
        *(f"-cxx-isystem{each}" for each in gnu),
        *(f"-I{_HEADERS}", f"-I{_changed_headers(headers)}", "-include", "__metalloid_pytorch.h"),
    ]


def cxx_libraries(command: Command) -> list[str]:
    """The GNU ones if the command links with PyTorch, and otherwise none."""
    if {"c10", "torch", "torch_cpu", "torch_python"}.isdisjoint(command.values("-l")):
        return []
    return [
        f"-L{_gnu_library()}",
        f"-L{_gnu_library().parents[2] / _gnu_library().parent.name}",
        "-lstdc++",
        "-l:libgcc_s.so.1",
    ]


def _gnu_library() -> Path:
    folders = [each.parent for each in Path("/usr/lib/gcc").glob(f"{platform.machine()}*/*/libstdc++.so")]
    if not folders:
        raise Error("an extension of PyTorch needs the GNU C++ library, which comes with the package g++ or gcc-c++")
    return max(folders, key=lambda each: [int(part) for part in re.findall(r"\d+", each.name)])


def _changed_headers(headers: Path) -> Path:
    """On a Mac the data of a storage is its MTLBuffer, and extensions cast it to one. So theirs must give that."""
    text, changes = _DATA.subn(_AS_BUFFER, (headers / _STORAGE).read_text())
    if changes != 2:
        raise Error(f"{headers / _STORAGE} is not as in PyTorch 2.13, with which metalloid is tested")
    folder = cache.directory() / f"pytorch-{digest(text)}"
    provide(folder, "headers", "written", lambda output: write(output / _STORAGE, text))
    return folder
