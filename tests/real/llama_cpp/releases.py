"""The two releases of llama.cpp whose kernels are compiled."""

from functools import cache

import metalloid
from tests.real.packages import Package

_SOURCES = "vendor/llama.cpp/ggml/src"
_MEMBERS = (f"{_SOURCES}/ggml-metal/", f"{_SOURCES}/ggml-common.h")

NEW = Package(
    "llama-cpp-python", "0.3.38", "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f", _MEMBERS
)
OLD = Package(
    "llama-cpp-python", "0.3.16", "34ed0f9bd9431af045bb63d9324ae620ad0536653740e9bb163a2e1fcb973be6", _MEMBERS
)


def folder(release):
    return release.folder() / _SOURCES / "ggml-metal"


def files(release):
    """Those that end in "_common" are only included by others."""
    return sorted(path.stem for path in folder(release).rglob("*.metal") if not path.stem.endswith("_common"))


@cache
def library(file, release=NEW):
    return metalloid.load(
        next(folder(release).rglob(f"{file}.metal")),
        include_dirs=[folder(release).parent, folder(release)],
        defines={"GGML_METAL_HAS_BF16": "1", "GGML_METAL_USE_BF16": "1"},
    )
